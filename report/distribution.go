package report

import (
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
)

// A Distribution summarizes a set of durations, in milliseconds. Every field is nil if the set is empty. Percentiles
// are exact, with the linear interpolation that NumPy uses by default.
type Distribution struct {
	Mean *float64 `json:"mean"`
	P50  *float64 `json:"p50"`
	P90  *float64 `json:"p90"`
	P95  *float64 `json:"p95"`
	P99  *float64 `json:"p99"`
	Max  *float64 `json:"max"`
}

// newDistribution summarizes durations in microseconds. micros is sorted in place.
func newDistribution[T int64 | float64](micros []T) Distribution {
	return Distribution(stats.ComputeDistribution(micros, stats.UnitMillis))
}

// newDistributionFromHistogram summarizes a histogram of durations, whose bins must be in ascending order.
func newDistributionFromHistogram(bins []simulate.Gap) Distribution {
	var sampleCount int64
	totalMicros := 0.0
	for _, bin := range bins {
		sampleCount += bin.Count
		totalMicros += float64(float64(bin.Micros) * float64(bin.Count))
	}
	return Distribution(stats.ComputeRankedDistribution(sampleCount, totalMicros, func(rank int64) float64 {
		i := 0
		for ; rank >= bins[i].Count; i++ {
			rank -= bins[i].Count
		}
		return float64(bins[i].Micros)
	}, stats.UnitMillis))
}

func toSeconds(micros int64) float64 { return float64(micros) / 1e6 }
