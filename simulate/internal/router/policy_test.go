package router

import (
	"math"
	"testing"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// routeRequests routes requestCount requests without prompts, and returns their replica indexes.
func (f *fixture) routeRequests(requestCount int) (replicaIndexes []int) {
	for range requestCount {
		replicaIndexes = append(replicaIndexes, f.routeRequest(&Request{}))
	}
	return replicaIndexes
}

// assertDistribution routes many requests that end immediately, and checks the fraction that each replica receives.
func (f *fixture) assertDistribution(t *testing.T, expectedFractions ...float64) {
	t.Helper()
	const sampleCount = 20_000
	fractions := make([]float64, len(expectedFractions))
	for i := range sampleCount {
		request := newRequest(i)
		fractions[f.routeRequest(request)] += 1.0 / sampleCount
		f.EndRequest(request)
	}
	for i := range expectedFractions {
		if math.Abs(fractions[i]-expectedFractions[i]) > 0.01 {
			t.Fatalf("request fractions: got %.3f, expected %.3f", fractions, expectedFractions)
		}
	}
}

func TestRoundRobinSkipsRemovedReplicas(t *testing.T) {
	f := newFixture(NewRoundRobin(), 3)
	assertEqual(t, "replicas before the removal", f.routeRequests(4), []int{0, 1, 2, 0})
	f.RemoveReplica(f.allReplicas[1])
	assertEqual(t, "replicas after the removal", f.routeRequests(3), []int{2, 0, 2})
}

func TestPowerOfTwoSelectsShorterQueue(t *testing.T) {
	for seed := range uint64(50) {
		f := newFixture(NewPowerOfTwo(), 2, withSeed(seed))
		for _, replicaIndex := range []int{0, 0, 0, 1} {
			f.occupySlot(replicaIndex)
		}
		assertEqual(t, "replica", f.routeRequest(&Request{}), 1)
	}
}

func TestPowerOfTwoDrawsDistinctPairsUniformly(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 3)
	for _, replicaIndex := range []int{0, 1, 1, 2, 2, 2} {
		f.occupySlot(replicaIndex)
	}
	f.assertDistribution(t, 2.0/3, 1.0/3, 0)
}

func TestSessionAffinityKeepsReplicaUntilRemoval(t *testing.T) {
	f := newFixture(NewSessionAffinity(), 2)
	initialIndex := f.routeRequest(&Request{SessionID: "s"})
	otherIndex := 1 - initialIndex
	assertEqual(t, "replica of the second turn", f.routeRequest(&Request{SessionID: "s"}), initialIndex)
	f.occupySlot(otherIndex)
	assertEqual(t, "replica of a request without a session", f.routeRequest(&Request{}), otherIndex)
	f.RemoveReplica(f.allReplicas[initialIndex])
	assertEqual(t, "replica of the third turn", f.routeRequest(&Request{SessionID: "s"}), otherIndex)
	f.startReplica()
	assertEqual(t, "replica of the fourth turn", f.routeRequest(&Request{SessionID: "s"}), otherIndex)
}

// newPrefixAwareFixture returns a fixture in which the prefix tree of replica i contains treeTokens[i] tokens of
// chain i. The prompt of a request starts with Request.Index tokens of chain 0.
func newPrefixAwareFixture(enableEviction bool, treeTokens ...int) *fixture {
	policy := PrefixAwareConfig{
		BuildTokenPath:     func(requestIndex int) prefix.Path { return newPath(0, requestIndex) },
		ImbalanceThreshold: math.MaxInt,
		MatchRateThreshold: 0.1,
		EnableEviction:     enableEviction,
	}.NewPolicy()
	f := newFixture(policy, len(treeTokens))
	for i, tokenCount := range treeTokens {
		tree := policy.(*prefixAwarePolicy).trees.lookupState(f.allReplicas[i])
		tree.MarkRecentlyUsed(newPath(i, tokenCount), 0, tokenCount)
	}
	return f
}

func TestPrefixAwareIgnoresMatchBelowThreshold(t *testing.T) {
	f := newPrefixAwareFixture(false, 5000, 10)
	assertEqual(t, "replica for a match of 100 tokens", f.routeRequest(&Request{Index: 100, PromptTokens: 1000}), 0)
	f = newPrefixAwareFixture(false, 5000, 10)
	assertEqual(t, "replica for a match of 99 tokens", f.routeRequest(&Request{Index: 99, PromptTokens: 1000}), 1)
}

func TestPrefixAwareEvictsEveryTenSeconds(t *testing.T) {
	// Replica 0 has the smallest prefix tree only after eviction has reduced the tree to 90,000 tokens.
	for _, testCase := range []struct {
		enableEviction       bool
		treeTokens           int
		timeMillis           int64
		expectedReplicaIndex int
	}{
		{true, 100_001, 10_000, 0},
		{true, 100_001, 9_999, 1},
		{true, 100_000, 10_000, 1},
		{false, 100_001, 10_000, 1},
	} {
		f := newPrefixAwareFixture(testCase.enableEviction, testCase.treeTokens, 90_001)
		f.clock.NowMicros = testCase.timeMillis * microsPerMilli
		replicaIndex := f.routeRequest(&Request{Index: 1, PromptTokens: 1000})
		if replicaIndex != testCase.expectedReplicaIndex {
			t.Errorf("%+v: got replica %d, expected %d", testCase, replicaIndex, testCase.expectedReplicaIndex)
		}
	}
}

func newLLMDFixture(isPrecise bool, indexBlocks int) (*fixture, *llmdPolicy) {
	policy := LLMDConfig{
		BlockSize:           16,
		MaxHashedBlocks:     256,
		IndexCapacityBlocks: indexBlocks,
		IsPrecise:           isPrecise,
	}.NewPolicy()
	return newFixture(policy, 2), policy.(*llmdPolicy)
}

func TestLLMDSumsWeightedPrefixQueueAndMemoryScores(t *testing.T) {
	f, policy := newLLMDFixture(true, 0)
	*f.lookupEngine(0) = fakeEngine{overlap: Overlap{GPUBlocks: 10}, waitingCount: 4, cacheUsage: 0.9}
	*f.lookupEngine(1) = fakeEngine{cacheUsage: 0.2}
	assertEqual(t, "replica", f.routeRequest(newRequest(0)), 1)
	scaledScores := []float64{math.Round(10 * policy.scores[0]), math.Round(10 * policy.scores[1])}
	assertEqual(t, "scores multiplied by 10", scaledScores, []float64{32, 36})
}

func TestLLMDMatchesOnlyHashedBlocks(t *testing.T) {
	for _, isPrecise := range []bool{false, true} {
		f, policy := newLLMDFixture(isPrecise, 31_250)
		request := &Request{PromptTokens: 32_000, BlockKeys: newPath(0, 2000)}
		for i, cachedTokens := range []int{32_000, 4096} {
			f.lookupEngine(i).overlap.GPUBlocks = cachedTokens / 16
			earlierRequest := &Request{PromptTokens: cachedTokens, BlockKeys: newPath(0, cachedTokens/16)}
			policy.onAssigned(0, earlierRequest, f.allReplicas[i])
			assertEqual(t, "prefix score", policy.scorePrefix(f.allReplicas[i], request), 1)
		}
		f.assertDistribution(t, 0.5, 0.5)
	}
}

func TestLLMDIndexEvictsLeastRecentlyUsedBlocks(t *testing.T) {
	f, policy := newLLMDFixture(false, 14)
	olderRequest, newerRequest, replica := newRequest(0), newRequest(1), f.allReplicas[0]
	policy.onAssigned(0, olderRequest, replica)
	policy.onAssigned(0, newerRequest, replica)
	assertEqual(t, "prefix score of the older request", policy.scorePrefix(replica, olderRequest), 0.4)
	assertEqual(t, "prefix score of the newer request", policy.scorePrefix(replica, newerRequest), 1)
}

func TestDataParallelScoresPublishedCountsAndRecentSelections(t *testing.T) {
	f := newFixture(NewDataParallel(), 3)
	publishCounts := func(timestampMicros int64, replicaCounts ...RequestCounts) {
		for i, counts := range replicaCounts {
			counts.TimestampMicros = timestampMicros
			f.lookupEngine(i).counts = counts
		}
	}
	publishCounts(1,
		RequestCounts{NumWaiting: 2, NumRunning: 1}, RequestCounts{NumRunning: 7}, RequestCounts{NumRunning: 2})
	assertEqual(t, "replicas for initial scores of 9, 7 and 2", f.routeRequests(5), []int{2, 2, 1, 0, 2})
	for i, expectedReplicaIndex := range []int{2, 0, 1} {
		publishCounts(int64(2+i), RequestCounts{}, RequestCounts{}, RequestCounts{})
		assertEqual(t, "replica for equal scores", f.routeRequest(&Request{}), expectedReplicaIndex)
	}
}

func TestRecordedFallsBackToPowerOfTwoWithoutRecordedReplica(t *testing.T) {
	recordedReplicaIndexes := []int{2, 2, 0, -1}
	f := newFixture(NewRecorded(func(requestIndex int) int { return recordedReplicaIndexes[requestIndex] }), 3)
	for i, expectedReplicaIndex := range recordedReplicaIndexes[:3] {
		assertEqual(t, "replica", f.routeRequest(&Request{Index: i}), expectedReplicaIndex)
	}
	f.RemoveReplica(f.allReplicas[2])
	f.occupySlot(1)() // caches a queue length of 0 for replica 1
	assertEqual(t, "replica after the removal of the recorded replica", f.routeRequest(&Request{Index: 0}), 1)
	f.occupySlot(1)
	assertEqual(t, "replica of a request without a recorded replica", f.routeRequest(&Request{Index: 3}), 0)
}
