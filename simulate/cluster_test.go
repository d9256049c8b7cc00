package simulate_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// newRoutedScenario returns a cluster whose replicas have 15 usable blocks of 16 tokens, and steps of 1 ms.
func newRoutedScenario(router simulate.Router, replicaCount int, records ...trace.Request) testScenario {
	scenario := newSmallScenario(16, 15, records...)
	scenario.config.MaxNumBatchedTokens, scenario.config.Cluster = 1024, simulate.NewCluster(replicaCount)
	scenario.config.Cluster.Routing.Router = router
	return scenario
}

func countUsedReplicas(result *simulate.Result) (numUsedReplicas int) {
	for _, replica := range result.Pools[0].Replicas {
		numUsedReplicas += min(replica.Routed, 1)
	}
	return numUsedReplicas
}

func TestPrefixAwareRoutesCommonPrefixToOneReplica(t *testing.T) {
	scenario := newRoutedScenario(simulate.PrefixAware, 4)
	for i := range 100 {
		scenario.records = append(scenario.records,
			newRecord(strconv.Itoa(i), 0, buildPrompt(80, string(rune('A'+i))), ""))
	}
	expectEqual(t, "the number of replicas used", countUsedReplicas(scenario.mustRun(t)), 1)
	scenario.config.Cluster.Routing.ImbalancedThreshold = 4
	expectEqual(t, "the number of replicas used with a threshold", countUsedReplicas(scenario.mustRun(t)), 4)
}

func TestKVAwareDistributesSimultaneousRequests(t *testing.T) {
	scenario := newRoutedScenario(simulate.KVAware, 2, newRecord("a", 0, buildPrompt(0, "a"), ""),
		newRecord("b", 0, buildPrompt(0, "b"), ""))
	for scenario.config.Load.Seed = range 20 {
		expectEqual(t, "the number of replicas used", countUsedReplicas(scenario.mustRun(t)), 2)
	}
}

// countSameReplicaSeeds returns the number of seeds, out of 40, for which the last request is routed to the replica of
// the first request, and the last request's total hit tokens for those seeds.
func (s testScenario) countSameReplicaSeeds(t *testing.T) (sameReplicaCount, hitTokens int) {
	for s.config.Load.Seed = range 40 {
		requests := s.mustRun(t).Requests
		if lastRequest := requests[len(requests)-1]; lastRequest.Route.Replica == requests[0].Route.Replica {
			sameReplicaCount, hitTokens = sameReplicaCount+1, hitTokens+lastRequest.LocalHitTokens
		}
	}
	return sameReplicaCount, hitTokens
}

func TestOnlyEventBasedRoutersObserveEvictions(t *testing.T) {
	for router, expectsSameReplica := range map[simulate.Router]bool{
		simulate.PrefixAware: true, simulate.LLMD: true, simulate.KVAware: false, simulate.LLMDPrecise: false,
	} {
		// Prompts that fill a block pool evict the blocks of the first request on either replica.
		scenario := newRoutedScenario(router, 2, newRecord("first", 0, buildPrompt(0, "a"), ""))
		for i := range 30 {
			scenario.records = append(scenario.records,
				newRecord(strconv.Itoa(i), float64(100+i/2*100), strings.Repeat(string(rune('A'+i)), 239), ""))
		}
		scenario.records = append(scenario.records, newRecord("again", 9000, buildPrompt(0, "a"), ""))
		sameReplicaCount, hitTokens := scenario.countSameReplicaSeeds(t)
		if hitTokens != 0 || expectsSameReplica != (sameReplicaCount == 40) {
			t.Errorf("%s: got the same replica for %d of 40 seeds, with %d hit tokens", router, sameReplicaCount,
				hitTokens)
		}
	}
}

func TestEventDelayPostponesPrefixAffinity(t *testing.T) {
	for _, router := range []simulate.Router{simulate.KVAware, simulate.LLMDPrecise} {
		scenario := newRoutedScenario(router, 2, newRecord("first", 0, buildPrompt(0, "a"), ""),
			newRecord("again", 500, buildPrompt(0, "a"), ""))
		for delay, isVisible := range map[time.Duration]bool{0: true, 490 * ms: true, 510 * ms: false} {
			scenario.config.Cluster.Routing.EventDelay = delay
			if sameReplicaCount, _ := scenario.countSameReplicaSeeds(t); isVisible != (sameReplicaCount == 40) {
				t.Errorf("%s with event delay %v: got the same replica for %d of 40 seeds", router, delay,
					sameReplicaCount)
			}
		}
	}
}

func TestPositiveTemperatureSamplesHigherCostReplica(t *testing.T) {
	scenario := newRoutedScenario(simulate.KVAware, 2, newRecord("first", 0, buildPrompt(0, "a"), ""),
		newRecord("again", 500, buildPrompt(0, "a"), ""))
	scenario.config.Cluster.Routing.Temperature = 1
	// The sampling weights are 1 and 1/e.
	if sameReplicaCount, _ := scenario.countSameReplicaSeeds(t); sameReplicaCount <= 20 || sameReplicaCount == 40 {
		t.Errorf("got the same replica for %d of 40 seeds, expected 21 to 39", sameReplicaCount)
	}
}

func TestKVAwareWeightsDiskBelowHostMemory(t *testing.T) {
	// Replica 0 runs a request of 5 blocks, and has the prompt's 10 blocks only in its tier. Replica 1 is idle.
	scenario := newRoutedScenario(
		simulate.KVAware,
		1,
		newRecord("first", 0, buildPrompt(0, "a"), ""),
		newRecord("evicts", 100, strings.Repeat("e", 239), ""),
		newRecord("busy", 200, strings.Repeat("b", 80), strings.Repeat("b", 100)),
		newRecord("again", 250, buildPrompt(0, "a"), ""),
	)
	scenario.config.Cluster.Replicas.Joins = []time.Duration{210 * ms}
	for kind, replicaIndex := range map[simulate.TierKind]int{simulate.CPUTier: 0, simulate.NVMeTier: 1} {
		scenario.config.Tiers = []simulate.Tier{{Kind: kind, Blocks: 100}}
		expectEqual(t, "the replica with "+string(kind), scenario.mustRun(t).Requests[3].Route.Replica, replicaIndex)
	}
}

func TestTreeEvictionRemovesOldPrompts(t *testing.T) {
	// Replica 0 receives 120,000 tokens before replica 1 joins, so replica 1 has the smallest prefix tree.
	scenario := newRoutedScenario(simulate.PrefixAware, 1, newRecord("first", 0, buildPrompt(0, "a"), ""))
	for i := range 600 {
		scenario.records = append(scenario.records,
			newRecord(strconv.Itoa(i), float64(1+i), fmt.Sprintf("%-200d", i), ""))
	}
	scenario.records = append(scenario.records, newRecord("again", 11_000, buildPrompt(0, "a"), ""))
	scenario.config.Cluster.Replicas.Joins = []time.Duration{time.Second}
	for hasEviction, replicaIndex := range map[bool]int{false: 0, true: 1} {
		scenario.config.Cluster.Routing.TreeEviction = hasEviction
		expectEqual(t, "the replica index", scenario.mustRun(t).Requests[601].Route.Replica, replicaIndex)
	}
}

func TestLLMDUsesLatestMetricsSample(t *testing.T) {
	for arrivalMillis, expectsSameReplica := range map[float64]bool{49: true, 51: false} {
		scenario := newRoutedScenario(simulate.LLMD, 2,
			newRecord("busy", 0, buildPrompt(0, "a"), strings.Repeat("a", 70)),
			newRecord("next", arrivalMillis, buildPrompt(0, "b"), ""))
		if sameReplicaCount, _ := scenario.countSameReplicaSeeds(t); expectsSameReplica != (sameReplicaCount > 0) {
			t.Errorf("arrival at %v ms: got the busy replica for %d of 40 seeds", arrivalMillis, sameReplicaCount)
		}
	}
}

func TestReplicaFailureClearsPrivateTier(t *testing.T) {
	scenario := newRoutedScenario(simulate.RoundRobin, 2, newRecord("first", 0, buildPrompt(0, "a"), ""),
		newRecord("last", 999, "b", ""))
	scenario.config.Tiers = []simulate.Tier{{Blocks: 100}}
	scenario.config.Cluster.Replicas.Failures = newReplicaEvents(101 * ms)
	expectEqual(t, "BlockMicros of 10 blocks from 1 to 101 ms", scenario.mustRun(t).Tiers[0].Stored.BlockMicros,
		10*100_000)
}

func TestOutagesMayOverlapInAnyOrder(t *testing.T) {
	scenario := newRoutedScenario(simulate.KVAware, 2)
	for i := range 10 {
		scenario.records = append(scenario.records, newRecord(strconv.Itoa(i), float64(10*i), "a", ""))
	}
	scenario.config.Cluster.Routing.Outages = []simulate.Period{
		{From: 80 * ms, To: 81 * ms},
		{From: 20 * ms, To: 25 * ms},
		{From: 10 * ms, To: 50 * ms},
	}
	expectEqual(t, "the fallbacks", scenario.mustRun(t).Pools[0].Fallbacks, 5)
}

func TestCachedQueueLengthSkipsProbe(t *testing.T) {
	scenario := newRoutedScenario(simulate.RoundRobin, 1)
	for i, arrivalMillis := range []float64{0, 9000, 18_000, 29_000} {
		scenario.records = append(scenario.records, newRecord(strconv.Itoa(i), arrivalMillis, "a", ""))
	}
	expectEqual(t, "the probe count (at the start and after 11 idle seconds)", scenario.mustRun(t).Pools[0].Probes, 2)

	// The replica with a cached queue length is selected immediately. The new replica is probed in the background, for
	// the next request.
	scenario = newRoutedScenario(
		simulate.PowerOfTwo,
		1,
		newRecord("r", 0, "a", strings.Repeat("a", 100)),
		newRecord("second", 20, "b", strings.Repeat("b", 50)),
		newRecord("third", 30, "c", ""),
	)
	scenario.config.Cluster.Replicas.Joins = []time.Duration{10 * ms}
	expectOutcomes(t, scenario, "finished on 0 at 100, finished on 0 at 70, finished on 1 at 31")
}

func TestSharedTierServesEveryReplica(t *testing.T) {
	scenario := newRoutedScenario(simulate.RoundRobin, 2, newRecord("first", 0, buildPrompt(80, "a"), ""),
		newRecord("other", 100, buildPrompt(80, "b"), ""))
	for isShared, hitTokens := range map[bool]int{false: 0, true: 80} {
		scenario.config.Tiers = []simulate.Tier{{Blocks: 100, Shared: isShared}}
		result := scenario.mustRun(t)
		expectEqual(t, "the tokens from the tier", result.Requests[1].ExternalHitTokens, hitTokens)
		expectEqual(t, "the tier's peak blocks", result.Tiers[0].Stored.PeakBlocks, 20-hitTokens/16)
	}
}

func TestDuplicatedBlocksCountsBlocksOnTwoReplicas(t *testing.T) {
	scenario := newRoutedScenario(
		simulate.RoundRobin,
		3,
		newRecord("a", 0, buildPrompt(80, "a"), ""),
		newRecord("b", 0, buildPrompt(48, "b"), ""),
		newRecord("c", 0, buildPrompt(0, "c"), ""),
	)
	for replicaIndex, replica := range scenario.mustRun(t).Pools[0].Replicas {
		expectEqual(t, "occupied and duplicated blocks", [2]float64{replica.OccupiedBlocks, replica.DuplicatedBlocks},
			[2]float64{10, []float64{3, 3, 0}[replicaIndex]})
	}
}

func expectOutcomes(t *testing.T, scenario testScenario, expected string) {
	t.Helper()
	var outcomes []string
	for _, r := range scenario.mustRun(t).Requests {
		outcomes = append(outcomes, fmt.Sprintf("%s on %d at %d", r.Status, r.Route.Replica, r.EndMicros()/1000))
	}
	expectEqual(t, "the outcome", strings.Join(outcomes, ", "), expected)
}

// newSessionScenario returns one replica and two turns. The first turn takes 10 steps. The second arrives 5 ms after
// the first has ended, and takes one step.
func newSessionScenario() testScenario {
	firstTurn, secondTurn := newRecord("r", 0, "a", "0123456789"), newRecord("second", 0, "b", "")
	firstTurn.SessionID = "s"
	secondTurn.SessionID = "s"
	secondTurn.HasTimestamp = false
	secondTurn.HasDelay = true
	secondTurn.DelayMicros = 5000
	return newRoutedScenario(simulate.PowerOfTwo, 1, firstTurn, secondTurn)
}

func TestReplicasLeaveFailAndJoin(t *testing.T) {
	scenario := newSessionScenario()
	replicaPool := &scenario.config.Cluster.Replicas
	*replicaPool = simulate.Replicas{Count: 1, Leaves: newReplicaEvents(3 * ms), Joins: []time.Duration{40 * ms}}
	expectOutcomes(t, scenario, "finished on 0 at 10, finished on 1 at 41")
	*replicaPool = simulate.Replicas{Count: 1, Failures: newReplicaEvents(3 * ms), Joins: []time.Duration{ms}}
	expectOutcomes(t, scenario, "failed on 0 at 3, finished on 1 at 9")
}

func TestReplayEndsAfterAllReplicasFail(t *testing.T) {
	scenario := newSessionScenario()
	scenario.records = append(scenario.records, scenario.records[1])
	scenario.records[2].ID, scenario.config.Cluster.Replicas.Failures = "third", newReplicaEvents(3*ms)
	expectOutcomes(t, scenario, "failed on 0 at 3, abandoned on -1 at 8, abandoned on -1 at 0")
	expectEqual(t, "NeverArrived of the last turn", scenario.mustRun(t).Requests[2].Route.NeverArrived, true)
}

func TestCancelledTurnTriggersNextArrival(t *testing.T) {
	expectOutcomes(t, newSessionScenario().withCancellation(4*ms), "cancelled on 0 at 4, finished on 0 at 10")
	scenario := newSessionScenario()
	scenario.config.Cluster.RequestTimeout = 7 * ms
	expectOutcomes(t, scenario, "cancelled on 0 at 7, finished on 0 at 13")
}

func TestRouterWaitIsPartOfTTFT(t *testing.T) {
	scenario := newRoutedScenario(simulate.PowerOfTwo, 1, newRecord("busy", 0, "a", strings.Repeat("a", 200)),
		newRecord("waits", 0, "b", ""))
	scenario.config.Cluster.Replicas.MaxOngoing = 1
	r := scenario.mustRun(t).Requests[1]
	expectEqual(t, "routing time and TTFT", [2]int64{r.Route.RoutingMicros, r.TTFTMicros()}, [2]int64{375_000, 376_000})
}

func TestLegacyRouterAbandonsStrandedRequests(t *testing.T) {
	scenario := newRoutedScenario(
		simulate.PrefixAware,
		2,
		newRecord("a", 0, "a", ""),
		newRecord("b", 0, "b", ""),
		newRecord("c", 0, "c", ""),
		newRecord("d", 0, "d", ""),
	)
	scenario.config.Cluster.Replicas.Leaves = newReplicaEvents(20 * ms)
	scenario.config.Cluster.Routing.SelectionLatency = 50 * ms
	expectOutcomes(t, scenario, "finished on 1 at 51, finished on 1 at 51, finished on 1 at 51, finished on 1 at 51")
	scenario.config.Cluster.Routing.Legacy = true
	expectOutcomes(t, scenario,
		"abandoned on -1 at 50, abandoned on -1 at 50, finished on 1 at 51, finished on 1 at 51")
}

func TestInvalidClusterReturnsError(t *testing.T) {
	type cluster = simulate.Cluster
	for message, invalidate := range map[string]func(*cluster){
		"there is no decode replica": func(settings *cluster) {
			settings.Disaggregation.Replicas.Count = 0
		},
		"there is no prefill replica": func(settings *cluster) {
			settings.Replicas.Count = 0
		},
		"--replicas is 0": func(settings *cluster) {
			settings.Replicas.Count, settings.Disaggregation = 0, nil
		},
		"specify 1,025 replicas": func(settings *cluster) {
			settings.Replicas.Joins = make([]time.Duration, 1024)
		},
		`--kv-connector contains the unknown connector "multi"`: func(settings *cluster) {
			settings.Disaggregation.Connectors[0] = "multi"
		},
		"both require the same --block-size": func(settings *cluster) {
			settings.Disaggregation.Decode.BlockSize = 32
		},
		"in the decode pool: --max-num-seqs": func(settings *cluster) {
			settings.Disaggregation.Decode.MaxNumSeqs = -1
		},
		"--kv-transfer-bandwidth is 0": func(settings *cluster) {
			settings.Disaggregation.PerToken, settings.Disaggregation.BytesPerSecond = 0, 0
		},
		"--kv-lease is 0s": func(settings *cluster) {
			settings.Disaggregation.Lease = 0
		},
		"numbered from 0 to 0": func(settings *cluster) {
			settings.Replicas.Leaves = []simulate.ReplicaEvent{{Replica: 1}}
		},
		"specifies replica 0 twice": func(settings *cluster) {
			settings.Replicas.Failures = make([]simulate.ReplicaEvent, 2)
		},
		"before it joins": func(settings *cluster) {
			settings.Replicas.Failures = newReplicaEvents(-ms)
		},
		`--router is "best"`: func(settings *cluster) {
			settings.Routing.Router = "best"
		},
		"--router-backoff is 0s": func(settings *cluster) {
			settings.Routing.Backoff = 0
		},
		"is less than --router-backoff": func(settings *cluster) {
			settings.Routing.MaxBackoff = ms
		},
		"--router-probe-latency is 1s": func(settings *cluster) {
			settings.Routing.ProbeLatency = time.Second
		},
		"--router-max-tasks is 0": func(settings *cluster) {
			settings.Routing.MaxTasks = 0
		},
		"--router-temperature is NaN": func(settings *cluster) {
			settings.Routing.Temperature = math.NaN()
		},
		"its end must be after its start": func(settings *cluster) {
			settings.Routing.Outages = []simulate.Period{{From: ms}}
		},
		"specifies the unknown request id": func(settings *cluster) {
			settings.Cancellations = []simulate.Cancellation{{ID: "unknown"}}
		},
	} {
		scenario := newDisaggregatedScenario(simulate.NIXL)
		invalidate(scenario.config.Cluster)
		_, err := scenario.runReplay(t)
		expectError(t, err, message)
	}
}

func TestDataParallelRouterRefreshesCountsEvery100Millis(t *testing.T) {
	// Every request except the second ends immediately, but counts as waiting until the counts are refreshed.
	scenario := newRoutedScenario(simulate.VLLMDP, 2)
	for i, arrivalMillis := range []float64{0, 10, 20, 99, 110, 210, 220, 230} {
		scenario.records = append(scenario.records, newRecord(strconv.Itoa(i), arrivalMillis, "a", ""))
	}
	scenario.records[1].OutputLength = 230
	var actual []int
	for _, r := range scenario.mustRun(t).Requests {
		actual = append(actual, r.Route.Replica)
	}
	expectEqualSlices(t, "replica", actual, []int{0, 1, 0, 1, 0, 0, 1, 0})
}
