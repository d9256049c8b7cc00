package simulate_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/simulate"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 3000) }

// The comparison covers every step, request and total. Run returns an error unless every block is free at the end.
func TestEngineMatchesReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { newScenarioGenerator().Draw(t, "scenario").compareWithReference(t) })
}

func TestEveryRequestEndsOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := newScenarioGenerator().Draw(t, "scenario")
		loads := []simulate.Load{{}, {RateScale: 3}, {SessionRate: 200}, {Concurrency: 1}, {Concurrency: 4}}
		scenario.config.Load = rapid.SampledFrom(loads).Draw(t, "load")
		result, steps := scenario.runWithSteps(t)
		lastStepEndMicros := map[string]int64{}
		for _, step := range steps {
			for _, entry := range step.Scheduled {
				lastStepEndMicros[entry.ID] = step.EndMicros
			}
		}
		var latencyCount, expectedLatencyCount int64
		for i, r := range result.Requests {
			record := scenario.records[i]
			status := simulate.Finished
			outputTokens := min(record.OutputLength, scenario.config.MaxModelLen-record.InputLength)
			if record.InputLength == 0 || outputTokens <= 0 {
				status, outputTokens = simulate.Rejected, 0
			}
			if r.ID != record.ID || r.Status != status || r.OutputTokens != outputTokens ||
				r.FinishMicros != lastStepEndMicros[r.ID] {
				t.Fatalf("got %+v, expected status %s, %d tokens and finish time %d", r, status, outputTokens,
					lastStepEndMicros[r.ID])
			}
			expectedLatencyCount += int64(max(outputTokens-1, 0))
		}
		for _, latency := range result.TokenGaps {
			latencyCount += latency.Count
		}
		if latencyCount != expectedLatencyCount {
			t.Fatalf("got %d inter-token latencies, expected %d", latencyCount, expectedLatencyCount)
		}
	})
}

func TestResultIsIndependentOfHashIDValuesAndEpoch(t *testing.T) {
	const epochMicros = 1_700_000_000_000_000
	rapid.Check(t, func(t *rapid.T) {
		scenario := newScenarioGenerator().Draw(t, "scenario")
		expected := scenario.mustRun(t)
		scenario.records = slices.Clone(scenario.records)
		for i := range scenario.records {
			record := &scenario.records[i]
			record.TimestampMicros += epochMicros
			record.HashIDs = slices.Clone(record.HashIDs)
			for j := range record.HashIDs {
				record.HashIDs[j] = ^record.HashIDs[j]
			}
			r := &expected.Requests[i]
			r.ArrivalMicros += epochMicros
			if r.Status == simulate.Finished {
				r.FirstScheduledMicros += epochMicros
				r.FirstTokenMicros += epochMicros
				r.FinishMicros += epochMicros
			}
		}
		actual := scenario.mustRun(t)
		expectEqualSlices(t, "request", actual.Requests, expected.Requests)
		expectEqualSlices(t, "usage", []simulate.Usage{actual.Usage}, []simulate.Usage{expected.Usage})
	})
}
