package simulate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// buildPrompt returns 160 tokens: a common prefix of numCommonTokens tokens, followed by repetitions of letter.
func buildPrompt(numCommonTokens int, letter string) string {
	return strings.Repeat(".", numCommonTokens) + strings.Repeat(letter, 160-numCommonTokens)
}

// newDisaggregatedScenario returns one prefill replica with steps of 100 ms, and one decode replica with steps of 10
// ms. Transferring a token takes 0.25 ms. The first request is "r", with 160 tokens, at time 0.
func newDisaggregatedScenario(connectors ...simulate.Connector) testScenario {
	scenario := newSmallScenario(16, 100, newRecord("r", 0, buildPrompt(0, "r"), ""))
	scenario.config.MaxNumBatchedTokens, scenario.config.StepBase = 1024, 10*ms
	disaggregation := simulate.NewDisaggregation(scenario.config, 1)
	disaggregation.Connectors = connectors
	disaggregation.Latency = 0
	disaggregation.PerToken = 250 * us
	disaggregation.Layers = 40
	scenario.config.StepBase, scenario.config.Cluster = 100*ms, simulate.NewCluster(1)
	scenario.config.Cluster.Disaggregation = disaggregation
	return scenario
}

func (s testScenario) disaggregation() *simulate.Disaggregation {
	return s.config.Cluster.Disaggregation
}

func newReplicaEvents(eventTime time.Duration) []simulate.ReplicaEvent {
	return []simulate.ReplicaEvent{{At: eventTime}}
}

func (s testScenario) withCancellation(eventTime time.Duration) testScenario {
	s.config.Cluster.Cancellations = []simulate.Cancellation{{ID: "r", At: eventTime}}
	return s
}

// withBlockedDecode adds a request that arrives 150 ms before "r", and that occupies the only running slot of the
// decode replica for duration.
func (s testScenario) withBlockedDecode(duration time.Duration) testScenario {
	s.records[0].TimestampMicros = 150_000
	s.records = append(s.records, newRecord("blocker", 0, buildPrompt(0, "b"),
		strings.Repeat("b", 1+int(duration/(10*ms)))))
	s.disaggregation().Decode.NumGPUBlocks, s.disaggregation().Decode.MaxNumSeqs = 1000, 1
	return s
}

// A requestOutcome is the result of the request "r". endMillis is relative to its arrival.
type requestOutcome struct {
	status    simulate.Status
	endMillis int64
	// pinnedMillis is the time for which its 10 prefill blocks stayed pinned after the prefill.
	pinnedMillis int64
}

func (s testScenario) expectOutcome(t *testing.T, expected requestOutcome) (*simulate.Result, simulate.Handoff) {
	t.Helper()
	result := s.mustRun(t)
	r, pinnedMillis := result.Requests[0], int64(result.Pools[0].Replicas[0].PinnedBlockMicros)/10_000
	if len(s.records) > 1 && s.records[1].ID == "blocker" {
		pinnedMillis -= 40 // the duration of the blocker's transfer
	}
	expectEqual(t, "the outcome", requestOutcome{r.Status, (r.EndMicros() - r.ArrivalMicros) / 1000, pinnedMillis},
		expected)
	return result, *r.Route.Handoff
}

// computeUsedMillis returns the time for which the only replica of replicaPool had 10 blocks in use.
func computeUsedMillis(replicaPool simulate.PoolUsage) float64 {
	return replicaPool.Replicas[0].Pool.BlockMicros / 10_000
}

func TestSequentialHandoffTransfersAfterPrefill(t *testing.T) {
	for _, connector := range []simulate.Connector{simulate.NIXL, simulate.Pull} {
		result, handoff := newDisaggregatedScenario(connector).expectOutcome(t,
			requestOutcome{simulate.Finished, 150, 40})
		expectEqual(t, "the handoff", handoff, simulate.Handoff{
			PrefillMicros:     100_000,
			TransferMicros:    40_000,
			FirstDecodeMicros: 10_000,
			TransferredTokens: 160,
		})
		expectEqual(t, "prefill block time", computeUsedMillis(result.Pools[0]), 140)
		expectEqual(t, "decode block time", computeUsedMillis(result.Pools[1]), 50)
	}
}

func TestConcurrentHandoffOverlapsPrefill(t *testing.T) {
	result, handoff := newDisaggregatedScenario(simulate.Push).expectOutcome(t,
		requestOutcome{simulate.Finished, 111, 1})
	expectEqual(t, "the handoff", handoff, simulate.Handoff{
		PrefillMicros:     100_000,
		TransferMicros:    1000,
		FirstDecodeMicros: 10_000,
		TransferredTokens: 160,
	})
	expectEqual(t, "decode block time", computeUsedMillis(result.Pools[1]), 111)
}

// Both "r" and the other request's transfer end at 230 ms. The block usage sample after "r" must include the other
// prompt's partial block, which is still pinned.
func TestStepEndPrecedesSimultaneousTransferEnd(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.records = []trace.Request{
		newRecord("r", 0, buildPrompt(0, "r"), "123456789"),
		newRecord("other", 100, strings.Repeat("o", 120), ""),
	}
	result := scenario.mustRun(t)
	expectEqual(t, "the first end time", result.Requests[0].EndMicros(), 230_000)
	expectEqual(t, "the second end time", result.Requests[1].EndMicros(), 240_000)
	expectEqual(t, "the mean of 18 and 17 blocks", result.Pools[0].Replicas[0].OccupiedBlocks, 17.5)
}

func TestHeartbeatsRenewLease(t *testing.T) {
	_, handoff := newDisaggregatedScenario(simulate.NIXL).withBlockedDecode(time.Minute).
		expectOutcome(t, requestOutcome{simulate.Finished, 60_050, 59_940})
	expectEqual(t, "decode queue time", handoff.DecodeQueueMicros, 59_900_000)
}

func TestExpiredLeaseFailsOrRecomputes(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.NIXL).withBlockedDecode(time.Minute)
	scenario.disaggregation().Heartbeats = false
	result, handoff := scenario.expectOutcome(t, requestOutcome{simulate.Failed, 30_100, 30_000})
	expectEqual(t, "LoadFailed", handoff.LoadFailed, true)
	expectEqual(t, "expired leases", result.Pools[0].ExpiredHolds, 1)

	scenario.disaggregation().Recompute = true
	_, handoff = scenario.expectOutcome(t, requestOutcome{simulate.Finished, 60_010, 30_000})
	expectEqual(t, "LoadFailed", handoff.LoadFailed, true)
	expectEqual(t, "transferred tokens", handoff.TransferredTokens, 0)
}

func TestDecodeFailurePinsPrefillUntilLeaseExpires(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.disaggregation().Replicas.Failures = newReplicaEvents(120 * ms)
	result, _ := scenario.expectOutcome(t, requestOutcome{simulate.Failed, 120, 30_000})
	expectEqual(t, "elapsed time", result.Usage.ElapsedMicros, 120_000)
	expectEqual(t, "prefill block time until the failure", computeUsedMillis(result.Pools[0]), 120)
}

func TestLeaseExpiresAfterLastHeartbeat(t *testing.T) {
	// The request reaches the decode replica at 100 ms, and its last heartbeat is at 40,100 ms.
	scenario := newDisaggregatedScenario(simulate.NIXL).withBlockedDecode(time.Minute)
	scenario.disaggregation().Replicas.Failures = newReplicaEvents(42_150 * ms)
	scenario.expectOutcome(t, requestOutcome{simulate.Failed, 42_000, 60_000})
}

func TestUnboundPrefillIsAborted(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.ConcurrentUnbound)
	scenario.disaggregation().Replicas.Failures = newReplicaEvents(30 * ms)
	result, _ := scenario.expectOutcome(t, requestOutcome{simulate.Failed, 30, 0})
	expectEqual(t, "prefill block time", computeUsedMillis(result.Pools[0]), 100)

	scenario.config.MaxNumBatchedTokens = 80
	expectEqual(t, "the steps of a prefill of two chunks", scenario.mustRun(t).Pools[0].Replicas[0].Steps, 1)
}

func TestPeerBoundPrefillRunsToCompletion(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.Push).withCancellation(30 * ms)
	result, _ := scenario.expectOutcome(t, requestOutcome{simulate.Cancelled, 30, 0})
	expectEqual(t, "prefill block time", computeUsedMillis(result.Pools[0]), 100)
	expectEqual(t, "decode block time", computeUsedMillis(result.Pools[1]), 30)

	// The router slot is free at 200 ms, and the next request's retry finds the slot at 215 ms. Run checks that no
	// slot is freed twice.
	scenario.config.MaxNumBatchedTokens, scenario.config.Cluster.Replicas.MaxOngoing = 80, 1
	scenario.records = append(scenario.records, newRecord("next", 40, "n", ""))
	result = scenario.mustRun(t)
	expectEqual(t, "the prefill steps", result.Pools[0].Replicas[0].Steps, 3)
	expectEqual(t, "the next request's first step", result.Requests[1].FirstScheduledMicros, 215_000)
}

func TestCancelAfterPrefillUnpinsImmediately(t *testing.T) {
	result, _ := newDisaggregatedScenario(simulate.NIXL).withCancellation(120*ms).
		expectOutcome(t, requestOutcome{simulate.Cancelled, 120, 20})
	expectEqual(t, "the tokens on the link", result.Pools[1].Replicas[0].TransferredTokens, 160)
}

func TestPrefillFailureFreesDecodeBlocks(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.Push)
	scenario.config.Cluster.Replicas.Failures = newReplicaEvents(50 * ms)
	result, _ := scenario.expectOutcome(t, requestOutcome{simulate.Failed, 50, 0})
	expectEqual(t, "decode block time", computeUsedMillis(result.Pools[1]), 50)
}

func TestMultiConnectorUsesProtocolOfFirstMember(t *testing.T) {
	newDisaggregatedScenario(simulate.Push, simulate.LMCache).expectOutcome(t,
		requestOutcome{simulate.Finished, 111, 1})
	newDisaggregatedScenario(simulate.NIXL, simulate.Push).expectOutcome(t, requestOutcome{simulate.Finished, 150, 40})
	expectError(t, newDisaggregatedScenario().config.Validate(),
		"--kv-connector is empty; list one or more connectors")
}

func expectError(t *testing.T, err error, substring string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), substring) {
		t.Errorf("got error %v, expected an error containing %q", err, substring)
	}
}

func TestDecodeReceivesOnlyUncachedTokens(t *testing.T) {
	// The common prefix is still in the decode cache, but has been evicted from the prefill cache.
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.config.NumGPUBlocks = 12
	scenario.records = []trace.Request{
		newRecord("r", 2000, buildPrompt(80, "r"), ""),
		newRecord("old", 0, buildPrompt(80, "o"), ""),
		newRecord("evicts", 1000, buildPrompt(0, "e")+"e", ""),
	}
	r := scenario.mustRun(t).Requests[0]
	expectEqual(t, "the TTFT", r.TTFTMicros(), 130_000)
	expectEqual(t, "the uncached tokens", r.UncachedTokens(), 160)
	expectEqual(t, "the handoff", *r.Route.Handoff, simulate.Handoff{
		PrefillMicros:     100_000,
		TransferMicros:    20_000,
		FirstDecodeMicros: 10_000,
		DecodeHitTokens:   80,
		TransferredTokens: 80,
	})
}

func TestTransfersQueueOnLinkAndPinnedBlocksStallPrefill(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.records = append(scenario.records, newRecord("second", 0, buildPrompt(0, "s"), ""))
	expectEqual(t, "the second TTFT", scenario.mustRun(t).Requests[1].TTFTMicros(), 190_000)
	scenario.config.NumGPUBlocks = 16
	expectEqual(t, "the second start time when only one request fits",
		scenario.mustRun(t).Requests[1].FirstScheduledMicros, 140_000)
}

func TestLMCacheTransfersOnlyStoredBlocks(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.LMCache)
	scenario.expectOutcome(t, requestOutcome{simulate.Finished, 150, 0})
	for numBlocks, expected := range map[int]requestOutcome{
		100: {simulate.Finished, 175, 0}, 4: {simulate.Finished, 151, 0},
	} {
		scenario.config.Tiers = []simulate.Tier{
			{Kind: "lmcache", Blocks: numBlocks, SaveLatency: 25 * ms, Shared: true},
		}
		scenario.disaggregation().Decode.Tiers = scenario.config.Tiers
		_, handoff := scenario.expectOutcome(t, expected)
		expectEqual(t, "transferred tokens", handoff.TransferredTokens, min(numBlocks*16, 160))
	}
}

func TestTransferTimeDependsOnBandwidth(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.config.Cluster.Disaggregation = simulate.NewDisaggregation(scenario.disaggregation().Decode, 1)
	// 160 tokens of 128 KiB at 18 GB/s are 1,165.08 µs.
	expectEqual(t, "transfer time", scenario.mustRun(t).Requests[0].Route.Handoff.TransferMicros, 400+1166)
}

func TestPushDeadlockEndsAtLeaseExpiry(t *testing.T) {
	// Each replica pool has the capacity for one request. Prefill admits the urgent request, and decode admits the
	// older request.
	scenario := newDisaggregatedScenario(simulate.Push)
	scenario.config.SchedulingPolicy = simulate.Priority
	scenario.config.NumGPUBlocks = 16
	scenario.disaggregation().Decode.NumGPUBlocks = 16
	scenario.records = append(scenario.records, newRecord("urgent", 0, buildPrompt(0, "u"), ""))
	scenario.records[1].Priority = -1
	result := scenario.mustRun(t)
	expectEqual(t, "the urgent request", result.Requests[1].Status, simulate.Failed)
	expectEqual(t, "the urgent request's end time", result.Requests[1].EndMicros(), 3_600_100_000)
	expectEqual(t, "the older request's TTFT", result.Requests[0].TTFTMicros(), 3_600_211_000)
	expectEqual(t, "expired leases", result.Pools[0].ExpiredHolds, 1)
	expectEqual(t, "deadlocks", result.Pools[0].Deadlocks, 1)

	scenario.disaggregation().Connectors = []simulate.Connector{simulate.Push, simulate.NIXL}
	expectEqual(t, "the end time with heartbeats", scenario.mustRun(t).Requests[1].EndMicros(), 3_600_100_000)
	scenario.config.Cluster.RequestTimeout = time.Minute
	expectEqual(t, "deadlocks ended by the request timeout", scenario.mustRun(t).Pools[0].Deadlocks, 1)
}

func TestSlowLinkIsNotCountedAsDeadlock(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.Push)
	scenario.disaggregation().Latency = 2 * time.Hour
	prefill := scenario.mustRun(t).Pools[0]
	expectEqual(t, "expired leases and deadlocks", [2]int{prefill.ExpiredHolds, prefill.Deadlocks}, [2]int{1, 0})
}
