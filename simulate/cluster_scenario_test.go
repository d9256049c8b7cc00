package simulate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/simulate"
)

// formatCluster formats the fields that %+v would print as addresses.
func formatCluster(settings *simulate.Cluster) string {
	if settings == nil {
		return "one engine"
	}
	return fmt.Sprintf("%+v\n%+v", *settings, settings.Disaggregation)
}

// newClusterGenerator generates scenarios with 1 to 3 initial replicas. All replica events occur within the first
// steps, at multiples of 1 ms, which make events simultaneous.
func newClusterGenerator() *rapid.Generator[testScenario] {
	return rapid.Custom(func(t *rapid.T) testScenario {
		scenario := newScenarioGenerator().Draw(t, "scenario")
		seed := rapid.SliceOfN(rapid.Uint64(), 4, 4).Draw(t, "cluster")
		rng := randomSource{rand.New(rand.NewPCG(seed[0]*31+seed[1], seed[2]*31+seed[3]))}
		settings := &simulate.Cluster{
			Replicas:       drawReplicas(rng),
			Routing:        drawRouting(rng),
			RequestTimeout: drawChoice(rng, 0, 0, 0, 0, 5*ms, 40*ms),
		}
		for rng.drawOneIn(2) {
			record := drawChoice(rng, scenario.records...)
			settings.Cancellations = append(settings.Cancellations, simulate.Cancellation{
				ID: record.ID,
				At: time.Duration(record.TimestampMicros)*us + drawEventTime(rng)/4,
			})
		}
		scenario.config.Load = drawChoice(rng, simulate.Load{}, simulate.Load{}, simulate.Load{RateScale: 0.1},
			simulate.Load{SessionRate: 200}, simulate.Load{Concurrency: 4})
		scenario.config.Load.Seed = rng.Uint64()
		scenario.config.Tiers = slices.Clone(scenario.config.Tiers)
		scenario.config.Cluster = settings
		isShared := rng.drawOneIn(2)
		if len(scenario.config.Tiers) > 0 {
			scenario.config.Tiers[0].Shared = isShared
		}
		scenario.config.Explain, scenario.records = rng.drawOneIn(2), slices.Clone(scenario.records)
		for i := range scenario.records {
			scenario.records[i].Replica = drawChoice(rng, []string{"", "a", "b", "c"}[:settings.Replicas.Count+1]...)
		}
		if !rng.drawOneIn(3) {
			settings.Disaggregation = drawDisaggregation(rng, &scenario.config)
		}
		return scenario
	})
}

func drawEventTime(rng randomSource) time.Duration {
	return ms * time.Duration(rng.IntN(drawChoice(rng, 10, 60, 300)))
}

func drawReplicas(rng randomSource) simulate.Replicas {
	replicas := simulate.Replicas{Count: rng.drawInt(1, 3), MaxOngoing: drawChoice(rng, 0, 0, 0, 1, 3, 6)}
	for rng.drawOneIn(4) {
		replicas.Joins = append(replicas.Joins, drawEventTime(rng))
	}
	joinTimes := append(make([]time.Duration, replicas.Count), slices.Sorted(slices.Values(replicas.Joins))...)
	for replicaIndex, joinTime := range joinTimes {
		if rng.drawOneIn(8) {
			replicas.Leaves = append(replicas.Leaves,
				simulate.ReplicaEvent{Replica: replicaIndex, At: joinTime + drawEventTime(rng)})
		}
		if rng.drawOneIn(6) {
			replicas.Failures = append(replicas.Failures,
				simulate.ReplicaEvent{Replica: replicaIndex, At: joinTime + drawEventTime(rng)})
		}
	}
	return replicas
}

func drawRouting(rng randomSource) simulate.Routing {
	routing := simulate.NewCluster(1).Routing
	routing.Router = drawChoice(rng, simulate.Routers()...)
	routing.MaxTasks, routing.Legacy = drawChoice(rng, 1, 3, 50), rng.drawOneIn(6)
	routing.Backoff, routing.QueueCacheLife = drawChoice(rng, ms, 25*ms), drawChoice(rng, 0, 3*ms, 10*time.Second)
	routing.SelectionLatency = drawChoice(rng, 0, 0, 500*us, 2*ms)
	routing.ProbeLatency = drawChoice(rng, 0, 0, 0, ms, ms, 150*ms)
	routing.ImbalancedThreshold = drawChoice(rng, -1, 1)
	routing.Temperature = drawChoice(rng, 0, 0, 0.5)
	routing.EventDelay = drawChoice(rng, 0, 0, 2*ms)
	routing.HashedBlocks, routing.IndexBlocks = drawChoice(rng, 3, 256), drawChoice(rng, 0, 5)
	outageStart := drawEventTime(rng)
	if rng.drawOneIn(6) {
		routing.Outages = []simulate.Period{{From: outageStart, To: outageStart + ms + drawEventTime(rng)}}
	}
	return routing
}

func drawDisaggregation(rng randomSource, prefill *simulate.Config) *simulate.Disaggregation {
	decode := drawConfig(rng)
	decode.BlockSize = prefill.BlockSize
	decode.MaxModelLen = min((decode.NumGPUBlocks-1)*decode.BlockSize, drawChoice(rng, 32, 64))
	if rng.drawOneIn(2) && len(prefill.Tiers) > 0 {
		decode.Tiers = append(decode.Tiers, prefill.Tiers[0])
	}
	disaggregation := simulate.NewDisaggregation(decode, 1)
	disaggregation.Replicas, disaggregation.Connectors = drawReplicas(rng), nil
	for len(disaggregation.Connectors) == 0 || rng.drawOneIn(4) {
		disaggregation.Connectors = append(disaggregation.Connectors,
			drawChoice(rng, append(simulate.Connectors(), simulate.ConcurrentUnbound)...))
	}
	disaggregation.Latency = drawChoice(rng, 0, ms)
	disaggregation.PerToken = drawChoice(rng, 0, 250*us, ms)
	disaggregation.Layers = drawChoice(rng, 0, 1, 4)
	disaggregation.Lease = drawChoice(rng, 2*ms, 12*ms, 30*time.Second)
	disaggregation.Heartbeats = rng.drawOneIn(2)
	disaggregation.Recompute = rng.drawOneIn(2)
	if rng.drawOneIn(5) {
		disaggregation.Gate = simulate.Gate{
			Size:       rng.drawInt(1, 3),
			Timeout:    drawChoice(rng, 0, time.Second, 600*time.Second),
			Keepalive:  rng.drawOneIn(2),
			Fallback:   rng.drawOneIn(3),
			SelfTest:   drawChoice(rng, 0, 150*ms),
			ErrorAfter: drawChoice(rng, 0, 0, 250*ms),
		}
		if disaggregation.Replicas.MaxOngoing > 0 {
			disaggregation.Replicas.MaxOngoing = max(disaggregation.Replicas.MaxOngoing, disaggregation.Gate.Size)
		}
	}
	return disaggregation
}
