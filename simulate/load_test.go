package simulate_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func listArrivalMicros(result *simulate.Result) (arrivalMicros []int64) {
	for _, r := range result.Requests {
		arrivalMicros = append(arrivalMicros, r.ArrivalMicros)
	}
	return arrivalMicros
}

// newSessionTreeScenario returns a scenario with a parent that spawns and joins a sub-agent, an earlier request, and
// a session whose turns have timestamps.
func newSessionTreeScenario(load simulate.Load) testScenario {
	records := []trace.Request{
		newRecord("parent", 100, "a", "bc"), newRecord("child", 0, "d", "efg"), newRecord("join", 0, "h", ""),
		newRecord("early", 40, "i", ""), newRecord("timed1", 200, "j", ""), newRecord("timed2", 230, "k", ""),
	}
	records[0].SessionID, records[2].SessionID, records[4].SessionID, records[5].SessionID = "p", "p", "t", "t"
	records[1].SessionID, records[1].After = "c", []string{"parent"}
	records[2].After, records[2].HasDelay, records[2].DelayMicros = []string{"parent", "child"}, true, 10_000
	scenario := newSmallScenario(1, 40, records...)
	scenario.config.Load = load
	return scenario
}

func TestLoadSettingsDetermineArrivalTimes(t *testing.T) {
	for _, testCase := range []struct {
		load     simulate.Load
		expected []int64
	}{
		{simulate.Load{}, []int64{100_000, 102_000, 115_000, 40_000, 200_000, 230_000}},
		{simulate.Load{RateScale: 3}, []int64{33_333, 35_333, 48_333, 13_333, 66_667, 76_667}},
		{simulate.Load{Concurrency: 1}, []int64{1000, 3000, 16_000, 0, 17_000, 47_000}},
		{simulate.Load{Concurrency: 2}, []int64{0, 2000, 15_000, 0, 1000, 31_000}},
		{simulate.Load{Concurrency: 9}, []int64{0, 2000, 15_000, 0, 0, 30_000}},
	} {
		expectEqualSlices(t, "arrival", listArrivalMicros(newSessionTreeScenario(testCase.load).mustRun(t)),
			testCase.expected)
	}
}

func TestRateScaleAppliesToUnixTimestamps(t *testing.T) {
	const epochMillis = 1_767_225_600_000
	scenario := newSmallScenario(1, 40, newRecord("a", epochMillis, "a", ""), newRecord("b", epochMillis+3, "b", ""))
	scenario.config.Load.RateScale = 0.01
	expectEqualSlices(t, "arrival", listArrivalMicros(scenario.mustRun(t)),
		[]int64{1000 * epochMillis, 1000 * (epochMillis + 300)})
}

func TestSessionRateIsSeededAndPoisson(t *testing.T) {
	const numSessions, sessionRate = 5000, 20
	scenario := newSmallScenario(1, 40)
	for i := range numSessions {
		scenario.records = append(scenario.records, newRecord(strconv.Itoa(i), 0, "a", ""))
	}
	replayWithSeed := func(seed uint64) []int64 {
		scenario.config.Load = simulate.Load{SessionRate: sessionRate, Seed: seed}
		return listArrivalMicros(scenario.mustRun(t))
	}
	arrivalMicros := replayWithSeed(1)
	expectEqualSlices(t, "arrival", replayWithSeed(1), arrivalMicros)
	expectEqual(t, "equality with another seed", replayWithSeed(2)[1] == arrivalMicros[1], false)

	numLongIntervals := 0.0
	for i := 1; i < numSessions; i++ {
		if arrivalMicros[i]-arrivalMicros[i-1] > 1e6/sessionRate {
			numLongIntervals++
		}
	}
	actualRate := numSessions / (float64(arrivalMicros[numSessions-1]) / 1e6)
	if math.Abs(actualRate/sessionRate-1) > 0.05 || math.Abs(numLongIntervals/numSessions-1/math.E) > 0.03 {
		t.Errorf("got %v sessions per second and a fraction %v of intervals above the mean, expected 20 and 1/e",
			actualRate, numLongIntervals/numSessions)
	}
}

func TestWarmupIsRunButNotMeasured(t *testing.T) {
	for _, load := range []simulate.Load{{WarmupPercent: 40}, {WarmupTime: 62 * time.Millisecond}} {
		result := newSessionTreeScenario(load).mustRun(t)
		var measuredFlags []bool
		for _, r := range result.Requests {
			measuredFlags = append(measuredFlags, r.Measured)
		}
		expectEqualSlices(t, "measured", measuredFlags, []bool{false, true, true, false, true, true})
		expectEqualSlices(t, "arrival", listArrivalMicros(result),
			listArrivalMicros(newSessionTreeScenario(simulate.Load{}).mustRun(t)))
		expectEqualSlices(t, "inter-token latency", result.TokenGaps, []simulate.Gap{{Micros: 1000, Count: 2}})
	}
}

func TestRejectionTriggersEarlierRecordImmediately(t *testing.T) {
	scenario := newSmallScenario(
		1,
		40,
		newRecord("freed", 0, "a", ""),
		newRecord("other", 5, "b", ""),
		newRecord("empty", 5, "", ""),
	)
	scenario.records[0].After = []string{"empty"}
	_, steps := scenario.compareWithReference(t)
	expectEqualSlices(t, "entry", steps[0].Scheduled,
		[]simulate.Scheduled{{ID: "freed", Tokens: 1}, {ID: "other", Tokens: 1}})
}

func TestRunsShareATrace(t *testing.T) {
	scenario := newScenarioGenerator().Example(1)
	loadedTrace, sequentialResult := scenario.loadTrace(t), scenario.mustRun(t)
	results := make([]*simulate.Result, 4)
	var waitGroup sync.WaitGroup
	for i := range results {
		waitGroup.Go(func() { results[i], _ = simulate.Run(t.Context(), loadedTrace, scenario.config) })
	}
	waitGroup.Wait()
	expectEqualSlices(t, "result", results, []*simulate.Result{sequentialResult, sequentialResult, sequentialResult,
		sequentialResult})
}

func TestRunReturnsErrors(t *testing.T) {
	scenario := newSessionTreeScenario(simulate.Load{})
	loadedTrace := scenario.loadTrace(t)
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := simulate.Run(cancelledCtx, loadedTrace, scenario.config)
	expectEqual(t, "a cancelled run's error", err, context.Canceled)

	callbackErr := errors.New("callback failed")
	scenario.config.OnStep = func(*simulate.Step) error { return callbackErr }
	_, err = simulate.Run(t.Context(), loadedTrace, scenario.config)
	expectEqual(t, "the error of OnStep", err, callbackErr)

	if _, err := simulate.Run(t.Context(), loadedTrace, simulate.Config{}); err == nil {
		t.Error("zero Config: got no error, expected an error")
	}
	if _, err := simulate.Run(t.Context(), nil, simulate.DefaultConfig()); err == nil {
		t.Error("nil trace: got no error, expected an error")
	}
}
