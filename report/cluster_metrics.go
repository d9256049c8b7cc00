package report

import (
	"strings"

	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
)

// findDisaggregation returns the settings of the decode pool, or nil if config has one engine or one replica pool.
func findDisaggregation(config *simulate.Config) *simulate.Disaggregation {
	if config.Cluster == nil {
		return nil
	}
	return config.Cluster.Disaggregation
}

// selectReplicaPoolConfig returns the engine settings of the replica pool that has role.
func selectReplicaPoolConfig(result *simulate.Result, role simulate.Role) *simulate.Config {
	if role == simulate.Decode {
		return &result.Config.Cluster.Disaggregation.Decode
	}
	return &result.Config
}

// newCluster computes the cluster metrics of result, whose measured, finished requests are in requests. The result is
// nil for a single engine.
func newCluster(requests []*simulate.Request, result *simulate.Result) *Cluster {
	if len(result.Pools) == 0 {
		return nil
	}
	cluster := &Cluster{Router: string(result.Config.Cluster.Routing.Router), TTFTParts: computeTTFTParts(requests)}
	for i := range result.Pools {
		replicaPool := newReplicaPool(requests, &result.Pools[i], selectReplicaPoolConfig(result, result.Pools[i].Role))
		joinedReplicaCount := countJoinedReplicas(&result.Pools[i])
		cluster.Pools, cluster.Replicas = append(cluster.Pools, replicaPool), cluster.Replicas+joinedReplicaCount
		if replicaPool.Hardware != nil {
			cluster.GPUs = new(valueOrZero(cluster.GPUs) + joinedReplicaCount*replicaPool.Hardware.TensorParallelSize)
		}
	}
	cluster.Balance = cluster.Pools[0].Balance
	if disaggregation := findDisaggregation(&result.Config); disaggregation != nil {
		var connectorNames []string
		for _, name := range disaggregation.Connectors {
			connectorNames = append(connectorNames, string(name))
		}
		cluster.Connector = new(strings.Join(connectorNames, "+"))
		cluster.Transfer = newTransfer(requests, result)
		cluster.FillGate = newFillGate(result.Pools[1].Replicas, disaggregation.Gate.Keepalive)
	}
	return cluster
}

func valueOrZero[T int | float64](value *T) T {
	if value == nil {
		return 0
	}
	return *value
}

func computeTTFTParts(requests []*simulate.Request) (parts TTFTParts) {
	type request = simulate.Request
	summarizeLatency := (&latencySample{requests: requests}).summarizeLatency
	parts.Routing = summarizeLatency(func(r *request) int64 { return r.Route.RoutingMicros })
	parts.Queue = summarizeLatency(func(r *request) int64 { return computeQueueMicros(r) - r.Route.RoutingMicros })
	parts.Prefill = summarizeLatency(computePrefillMicros)
	if len(requests) > 0 && requests[0].Route.Handoff != nil {
		parts.DecodeQueue = summarizeLatency(func(r *request) int64 { return r.Route.Handoff.DecodeQueueMicros })
		parts.Transfer = summarizeLatency(func(r *request) int64 { return r.Route.Handoff.TransferMicros })
		parts.Gate = summarizeLatency(func(r *request) int64 { return r.Route.Handoff.GateMicros })
		parts.FirstDecode = summarizeLatency(func(r *request) int64 { return r.Route.Handoff.FirstDecodeMicros })
	}
	return parts
}

func computePrefillMicros(r *simulate.Request) int64 {
	if r.Route != nil && r.Route.Handoff != nil {
		return r.Route.Handoff.PrefillMicros
	}
	return r.FirstTokenMicros - r.FirstScheduledMicros
}

func newReplicaPool(requests []*simulate.Request, usage *simulate.PoolUsage, config *simulate.Config) ReplicaPool {
	replicaPool := ReplicaPool{
		Role: string(usage.Role), Timing: newTiming(config), Hardware: newHardware(config),
		CapacityBlocks: config.NumGPUBlocks - 1,
		Routing:        Routing{usage.Attempts, usage.Fallbacks, usage.Probes, usage.TurnedBack, usage.Stranded},
	}
	requestsByReplica := make([][]*simulate.Request, len(usage.Replicas))
	for _, r := range requests {
		replicaIndex := r.Route.Replica
		if usage.Role == simulate.Prefill {
			replicaIndex = r.Route.Handoff.PrefillReplica
		}
		requestsByReplica[replicaIndex] = append(requestsByReplica[replicaIndex], r)
	}
	for replicaIndex := range usage.Replicas {
		replica := newReplica(replicaIndex, &usage.Replicas[replicaIndex], config)
		replica.addRequests(requestsByReplica[replicaIndex], usage.Role)
		replicaPool.Replicas = append(replicaPool.Replicas, replica)
	}
	replicaPool.Balance = computeBalance(replicaPool.Replicas)
	return replicaPool
}

// The values of Replica.State.
const (
	stateServing = "serving"
	stateLeft    = "left"
	stateFailed  = "failed"
	stateAbsent  = "absent"
)

func hasNeverJoined(usage *simulate.ReplicaUsage) bool {
	return usage.ServiceMicros == 0 && usage.ElapsedMicros > 0 && !usage.Failed && !usage.Left
}

func countJoinedReplicas(replicaPool *simulate.PoolUsage) (joinedReplicaCount int) {
	for i := range replicaPool.Replicas {
		if !hasNeverJoined(&replicaPool.Replicas[i]) {
			joinedReplicaCount++
		}
	}
	return joinedReplicaCount
}

func newReplica(index int, usage *simulate.ReplicaUsage, config *simulate.Config) Replica {
	replica := Replica{
		Replica:                 index,
		State:                   stateServing,
		ServiceSeconds:          toSeconds(usage.ServiceMicros),
		Requests:                usage.Routed,
		PeakOngoing:             usage.PeakOngoing,
		Engine:                  newEngine(&usage.Usage),
		OccupiedBlocks:          stats.RoundToDecimals(usage.OccupiedBlocks, 3),
		DuplicatedBlocks:        stats.RoundToDecimals(usage.DuplicatedBlocks, 3),
		PinnedBlockSeconds:      usage.PinnedBlockMicros / 1e6,
		TierLinkBusySeconds:     toSeconds(usage.LinkBusyMicros),
		TransferredTokens:       usage.TransferredTokens,
		TransferLinkBusySeconds: toSeconds(usage.TransferBusyMicros),
	}
	replica.Pool.setUsage(&usage.Usage)
	replica.Pool.addCapacity(config, 1)
	switch {
	case usage.Failed:
		replica.State = stateFailed
	case usage.Left:
		replica.State = stateLeft
	case hasNeverJoined(usage):
		replica.State = stateAbsent
	}
	if usage.Fill != nil && usage.Fill.Opened {
		replica.FillSeconds = new(toSeconds(usage.Fill.ClosedMicros))
	}
	return replica
}

func (r *Replica) addRequests(requests []*simulate.Request, role simulate.Role) {
	for _, request := range requests {
		r.PromptTokens += int64(request.PromptTokens)
		if role != simulate.Prefill {
			r.ComputedTokens += int64(request.OutputTokens)
		}
		if role != simulate.Decode {
			r.LocalHitTokens += int64(request.LocalHitTokens)
			r.ExternalHitTokens += int64(request.ExternalHitTokens)
			r.ComputedTokens += int64(request.UncachedTokens())
		} else {
			r.ComputedTokens += countRecomputedTokens(request)
		}
	}
	r.TTFT = (&latencySample{requests: requests}).summarizeLatency((*simulate.Request).TTFTMicros)
	if role != simulate.Decode {
		r.HitRate = stats.ComputeRatio(r.LocalHitTokens+r.ExternalHitTokens, r.PromptTokens)
	}
}

func countRecomputedTokens(r *simulate.Request) int64 {
	handoff := r.Route.Handoff
	return int64(max(r.PromptTokens-handoff.DecodeHitTokens-handoff.TransferredTokens, 0))
}

func computeBalance(replicas []Replica) Balance {
	computeImbalance := func(readLoad func(*Replica) float64) *float64 {
		var maxLoad, totalLoad, replicaCount float64
		for i := range replicas {
			if r := &replicas[i]; r.State != stateAbsent {
				maxLoad = max(maxLoad, readLoad(r))
				totalLoad += readLoad(r)
				replicaCount++
			}
		}
		return stats.ComputeRatio(float64(maxLoad*replicaCount), totalLoad)
	}
	var occupiedBlocks, duplicatedBlocks float64
	for i := range replicas {
		occupiedBlocks += replicas[i].OccupiedBlocks
		duplicatedBlocks += replicas[i].DuplicatedBlocks
	}
	return Balance{
		RequestImbalance: computeImbalance(func(r *Replica) float64 { return float64(r.Requests) }),
		WorkImbalance:    computeImbalance(func(r *Replica) float64 { return float64(r.ComputedTokens) }),
		DuplicatedShare:  stats.ComputeRatio(duplicatedBlocks, occupiedBlocks),
	}
}

func newTransfer(requests []*simulate.Request, result *simulate.Result) *Transfer {
	prefill, decode := &result.Pools[0], &result.Pools[1]
	transfer := &Transfer{ExpiredHolds: prefill.ExpiredHolds}
	for _, r := range requests {
		transfer.TransferredTokens += int64(r.Route.Handoff.TransferredTokens)
		transfer.DecodeHitTokens += int64(r.Route.Handoff.DecodeHitTokens)
		transfer.RecomputedTokens += countRecomputedTokens(r)
	}
	for i := range result.Requests {
		if route := result.Requests[i].Route; route != nil && route.Handoff.LoadFailed {
			transfer.LoadFailures++
		}
	}
	var pinnedBlockMicros, linkBusyMicros float64
	for i := range prefill.Replicas {
		pinnedBlockMicros += prefill.Replicas[i].PinnedBlockMicros
	}
	for i := range decode.Replicas {
		linkBusyMicros += float64(decode.Replicas[i].TransferBusyMicros)
	}
	meanLinkBusyMicros := linkBusyMicros / float64(max(countJoinedReplicas(decode), 1))
	transfer.PinnedBlockSeconds = pinnedBlockMicros / 1e6
	transfer.LinkBusyShare = stats.ComputeRatio(meanLinkBusyMicros, float64(result.Usage.ElapsedMicros))
	return transfer
}

// newFillGate aggregates the gate statistics of decodeReplicas, or returns nil if no gate opened.
func newFillGate(decodeReplicas []simulate.ReplicaUsage, hasKeepalive bool) *FillGate {
	var gateCount, maxClosedMicros, closedMicros, keepaliveMicros, drainMicros, usefulMicros int64
	for i := range decodeReplicas {
		if fill := decodeReplicas[i].Fill; fill != nil && fill.Opened {
			gateCount++
			maxClosedMicros = max(maxClosedMicros, fill.ClosedMicros)
			usefulMicros += decodeReplicas[i].BusyMicros
			closedMicros += fill.ClosedMicros
			keepaliveMicros += fill.KeepaliveMicros
			drainMicros += fill.DrainMicros
		}
	}
	if gateCount == 0 {
		return nil
	}
	reportedMicros := usefulMicros
	if hasKeepalive {
		reportedMicros += keepaliveMicros + drainMicros
	}
	return &FillGate{
		Keepalive:                   hasKeepalive,
		FillSeconds:                 toSeconds(maxClosedMicros),
		IdleWithoutKeepaliveSeconds: toSeconds(closedMicros / gateCount),
		IdleWithKeepaliveSeconds:    toSeconds((closedMicros - keepaliveMicros) / gateCount),
		DrainSeconds:                toSeconds(drainMicros / gateCount),
		UsefulSeconds:               toSeconds(usefulMicros / gateCount),
		ReportedSeconds:             toSeconds(reportedMicros / gateCount),
	}
}
