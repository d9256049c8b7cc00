package simulate_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
)

// A long prompt arrives first, followed by 40 prompts that each fill a step. All lookups are submitted together, and
// the requests are ranked after 1 ms.
func TestStarvationBoundLimitsQueueTime(t *testing.T) {
	scenario := newSmallScenario(1, 200, newRecord("long", 0, strings.Repeat("a", 16), ""))
	for i := range 40 {
		scenario.records = append(scenario.records, newRecord(strconv.Itoa(i), 0, "bbbb", ""))
	}
	scenario.config.SchedulingPolicy = simulate.ShortestPrefillFirst
	scenario.config.MaxNumBatchedTokens = 4
	scenario.config.EnablePrefixCaching = false
	scenario.config.Tiers = []simulate.Tier{{Blocks: 1, LookupLatency: time.Millisecond}}
	measureStartMicros := func(bound time.Duration) int64 {
		scenario.config.StarvationBound = bound
		result, _ := scenario.compareWithReference(t)
		return result.Requests[0].FirstScheduledMicros
	}
	expectEqual(t, "the start with no bound", measureStartMicros(0), 41_000)
	expectEqual(t, "the start with a bound of 20 ms", measureStartMicros(20*time.Millisecond), 20_000)
	expectEqual(t, "the start with a bound that is never reached", measureStartMicros(time.Hour), 41_000)
}
