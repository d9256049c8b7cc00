package simulate_test

import (
	"cmp"
	"strconv"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// Each test in this file checks a rule that extents, deferred caching or fast-forwarding could violate. The
// expected values are derived from the rules, and the reference implementation must also match every step.

// newSmallScenario returns a scenario on one engine whose steps all take 1 ms.
func newSmallScenario(blockSize, usableBlocks int, records ...trace.Request) testScenario {
	return testScenario{records, simulate.Config{
		BlockSize: blockSize, NumGPUBlocks: usableBlocks + 1, MaxNumBatchedTokens: 64,
		SchedulingPolicy: simulate.FCFS, EnablePrefixCaching: true, StepBase: time.Millisecond,
	}}
}

// newRecord returns a request whose tokens are the letters of prompt and output. If output is empty, the request
// generates one token.
func newRecord(id string, arrivalMillis float64, prompt, output string) trace.Request {
	tokenize := func(text string) (ids []int64) {
		for _, letter := range text {
			ids = append(ids, int64(letter))
		}
		return ids
	}
	return trace.Request{
		ID: id, HasTimestamp: true, TimestampMicros: int64(arrivalMillis * 1000),
		InputLength: len(prompt), PromptTokenIDs: tokenize(prompt),
		OutputLength: cmp.Or(len(output), 1), OutputTokenIDs: tokenize(output),
	}
}

func expectEqual[T comparable](t *testing.T, label string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: got %v, expected %v", label, actual, expected)
	}
}

func (s testScenario) expectLastStartMicros(t *testing.T, expectedMicros int64) {
	t.Helper()
	result, _ := s.compareWithReference(t)
	expectEqual(t, "the last request's first step", result.Requests[len(s.records)-1].FirstScheduledMicros,
		expectedMicros)
}

func TestDuplicateBlocksAreOrderedPerHash(t *testing.T) {
	// The decoder's extent was created first, but its blocks c, d and e are the newer copies.
	_, steps := newSmallScenario(1, 20,
		newRecord("decoder", 0, "ab", "cdefghij"),
		newRecord("ahead", 0, "abcde", ""),
		newRecord("probe", 5, "abcdex", ""),
	).compareWithReference(t)
	// The decoder references 7 blocks. The probe references the 3 evictable copies, and allocates 1 block.
	expectEqual(t, "free blocks", steps[5].FreeBlocks, 20-7-3-1)
}

func TestSplitExtentEvictsUpperPartFirst(t *testing.T) {
	result, _ := newSmallScenario(1, 6,
		newRecord("first", 0, "abcd", ""),
		newRecord("splitter", 1, "ab", ""), // its duplicate of b splits the free extent bcd
		newRecord("evictor", 2, "xy", ""),
		newRecord("probe", 3, "abcdz", ""),
	).compareWithReference(t)
	expectEqual(t, "the hit after d is evicted", result.Requests[3].LocalHitTokens, 3)
}

func TestPreemptedScheduledRequestKeepsCachedBlocks(t *testing.T) {
	victimRecord := newRecord("victim", 0, "abcdefghij", "")
	victimRecord.Priority = 1
	scenario := newSmallScenario(1, 11, victimRecord, newRecord("urgent", 1, "x", "yz"))
	scenario.config.SchedulingPolicy = simulate.Priority
	scenario.config.MaxNumBatchedTokens = 4
	scenario.config.LongPrefillTokenThreshold = 3
	result, steps := scenario.compareWithReference(t)
	expectEqual(t, "preemptions", result.Requests[0].Preemptions, 1)
	// The blocks h, i and j were cached but never computed, and only j has been evicted.
	expectEqual(t, "the first chunk after the preemption", steps[3].Scheduled[0],
		simulate.Scheduled{ID: "victim", Tokens: 1})
}

func TestFastForwardEndsBeforeSharedBlock(t *testing.T) {
	// The second block, which the decoder fills at 3 ms, lets the blocked request fit.
	newSmallScenario(4, 3,
		newRecord("decoder", 0, "abcde", "fghijk"),
		newRecord("blocked", 0, "abcdefghxyz", ""),
	).expectLastStartMicros(t, 3000)
}

// newTierScenario returns a scenario with a long decode, and a request at 5 ms whose first two tokens are cached only
// in tier.
func newTierScenario(tier simulate.Tier) testScenario {
	scenario := newSmallScenario(1, 40, newRecord("decoder", 0, "ab", "cdefghijklmnopqrst"),
		newRecord("late", 5, "abz", ""))
	tier.Blocks = 10
	scenario.config.Tiers, scenario.config.EnablePrefixCaching = []simulate.Tier{tier}, false
	return scenario
}

func TestTierEventInPrecedingStepPreventsFastForward(t *testing.T) {
	t.Run("lookup", func(t *testing.T) {
		// The schedule calls are at 1.5 ms, 2.5 ms and so on. The lookup lasts from 5.5 ms to 7 ms.
		tier := simulate.Tier{LookupLatency: 1500 * time.Microsecond, SaveLatency: time.Hour}
		newTierScenario(tier).expectLastStartMicros(t, 7500)
	})
	t.Run("load", func(t *testing.T) {
		newTierScenario(simulate.Tier{LoadLatency: 1500 * time.Microsecond}).expectLastStartMicros(t, 7000)
	})
}

func TestArrivalOvertakesOnlyUnderPriority(t *testing.T) {
	highPriorityRecord := newRecord("urgent", 4.5, "z", "")
	highPriorityRecord.Priority = -1
	scenario := newSmallScenario(1, 12, newRecord("decoder", 0, "a", "bcdefghij"),
		newRecord("blocked", 1, "ABCDEFGHIJK", ""), highPriorityRecord)
	scenario.expectLastStartMicros(t, 9000)
	scenario.config.SchedulingPolicy = simulate.Priority
	scenario.expectLastStartMicros(t, 5000)
}

func TestScheduleWithStateChangeIsNotFastForwarded(t *testing.T) {
	t.Run("load", func(t *testing.T) {
		// The load takes no time, but only the next schedule call may start its request.
		newTierScenario(simulate.Tier{}).expectLastStartMicros(t, 6000)
	})
	t.Run("lookup", func(t *testing.T) {
		// The request preempted at 4 ms is looked up at 5 ms, so the short request has a lower rank at 6 ms.
		scenario := newSmallScenario(
			1,
			12,
			newRecord("a", 0, "abc", "defghijkl"),
			newRecord("victim", 0, "ABC", "DEFGHIJKL"),
			newRecord("short", 3, "xy", ""),
		)
		scenario.config.SchedulingPolicy = simulate.ShortestPrefillFirst
		scenario.config.Tiers = []simulate.Tier{{Blocks: 10, SaveLatency: time.Hour}}
		scenario.expectLastStartMicros(t, 6000)
	})
	t.Run("start", func(t *testing.T) {
		// Admitting the first two requests at 1 ms moves the last request into the ranked window, and only that request
		// fits in the remaining blocks.
		scenario := newSmallScenario(1, 12, newRecord("first", 0, "a", "bcde"), newRecord("second", 0, "z", "yxwv"))
		for i := range 63 {
			scenario.records = append(scenario.records, newRecord("long"+strconv.Itoa(i), 0, "ABCDEFGHIJK", ""))
		}
		scenario.records = append(scenario.records, newRecord("last", 0, "mn", ""))
		scenario.config.SchedulingPolicy = simulate.ShortestPrefillFirst
		scenario.config.Tiers = []simulate.Tier{{Blocks: 10, LookupLatency: time.Millisecond}}
		scenario.expectLastStartMicros(t, 2000)
	})
}

func TestScheduleObservesEventAtStepEnd(t *testing.T) {
	t.Run("arrival", func(t *testing.T) {
		newSmallScenario(1, 40, newRecord("decoder", 0, "a", "bcdefghijk"),
			newRecord("late", 5, "z", "")).expectLastStartMicros(t, 5000)
	})
	t.Run("load", func(t *testing.T) {
		newTierScenario(simulate.Tier{LoadLatency: 4 * time.Millisecond}).expectLastStartMicros(t, 9000)
	})
}
