package sweep

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/report"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 2000) }

func TestBisectConvergesToTheThreshold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		searchRange := Range{
			Goal:  rapid.SampledFrom([]Goal{Maximize, Minimize}).Draw(t, "goal"),
			Scale: rapid.SampledFrom([]Scale{CountScale, RealScale, MillisScale, ByteScale}).Draw(t, "scale"),
			Low:   float64(rapid.IntRange(0, 1000).Draw(t, "low")),
		}
		if searchRange.Scale == ByteScale { // a tier is never smaller than a block
			searchRange.Low += 1024
		}
		searchRange.High = searchRange.Low + float64(rapid.IntRange(1, 1<<30).Draw(t, "width"))
		threshold := float64(rapid.IntRange(-1, int(searchRange.High)+1).Draw(t, "threshold"))
		meetsSLO := func(value float64) bool {
			return value == threshold || (value < threshold) == (searchRange.Goal == Maximize)
		}
		runProbe := func(value float64) (Run, error) {
			if value < searchRange.Low || value > searchRange.High {
				t.Fatalf("got probe %v, expected a value from %v to %v", value, searchRange.Low, searchRange.High)
			}
			return Run{MeetsSLO: new(meetsSLO(value))}, nil
		}
		isFeasible := func(float64) bool { return true }
		run, bestValue, err := Bisect(&searchRange, Evaluator{IsFeasible: isFeasible, Run: runProbe})
		search := run.Search
		if err != nil || len(search.Probes) > 45 ||
			run.SatisfiesSLO() != (meetsSLO(searchRange.Low) || meetsSLO(searchRange.High)) ||
			run.SatisfiesSLO() != (search.BestValue != nil) {
			t.Fatalf("got %+v and error %v, expected at most 45 probes, and a best value if a bound meets the SLO",
				search, err)
		}
		if search.BestValue == nil || search.NearestFailingValue == nil {
			if search.BestValue != nil && meetsSLO(searchRange.Low) != meetsSLO(searchRange.High) {
				t.Fatalf(
					"got best value %v with no failing value, expected a threshold inside the range",
					*search.BestValue,
				)
			}
			return
		}
		low, high := min(bestValue, *search.NearestFailingValue), max(bestValue, *search.NearestFailingValue)
		tolerance := max(1, 0.02*high, 1.1*searchRange.High/1e6)
		if searchRange.Scale == CountScale {
			tolerance = 1
		}
		if bestValue != *search.BestValue || !meetsSLO(bestValue) || meetsSLO(*search.NearestFailingValue) ||
			high-low > tolerance {
			t.Fatalf(
				"got bounds %v and %v, expected them to enclose %v",
				bestValue,
				*search.NearestFailingValue,
				threshold,
			)
		}
	})
}

func TestMetricSummaryHasSampleStandardDeviation(t *testing.T) {
	var comparison Comparison
	for _, seed := range []string{"2", "4", "9"} {
		point, err := config.DefaultSettings().WithVariedFlag(SeedFlag, seed)
		if err != nil {
			t.Fatal(err)
		}
		cache := report.Cache{HitRate: new(float64(seed[0] - '0'))}
		comparison.AddRun(Run{Vary: point.Vary, Report: &report.Simulation{Cache: cache}}, nil)
	}
	settings := comparison.BuildSettings()
	metric := settings[0].Metrics[0]
	if len(settings) != 1 || *metric.Mean != 5 || *metric.StandardDeviation != 3.605551275 || *metric.Min != 2 ||
		*metric.Max != 9 {
		t.Errorf("got %d settings, and %v +- %v from %v to %v, expected 1, and 5 +- 3.605551275 from 2 to 9",
			len(settings), *metric.Mean, *metric.StandardDeviation, *metric.Min, *metric.Max)
	}
}
