package report

import (
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
)

// A Timeline splits the entire replay into at most 64 intervals, starting at the first arrival. The last interval ends
// with the replay. Each slice has one entry for each interval.
type Timeline struct {
	IntervalSeconds float64 `json:"interval_s"`
	// PromptTokens and HitTokens are sums over the finished requests that arrived in the interval.
	PromptTokens []int64 `json:"prompt_tokens"`
	HitTokens    []int64 `json:"hit_tokens"`
	// Queued, Started and PoolBlocks are means over the interval. A request counts as queued until its first step, and
	// then as started until the request ends.
	Queued     []float64 `json:"queued_requests"`
	Started    []float64 `json:"started_requests"`
	PoolBlocks []float64 `json:"pool_blocks"`
	// TierBlocks is the mean number of blocks stored in the tiers, or nil if there are no tiers.
	TierBlocks []float64 `json:"tier_blocks"`
}

// newTimeline computes the timeline of result, or returns nil if the replay's duration is 0.
func newTimeline(result *simulate.Result) *Timeline {
	source := &result.Timeline
	intervalCount, intervalMicros := len(source.PoolBlocks), source.IntervalMicros
	if intervalCount == 0 {
		return nil
	}
	timeline := &Timeline{
		IntervalSeconds: toSeconds(intervalMicros),
		PromptTokens:    make([]int64, intervalCount),
		HitTokens:       make([]int64, intervalCount),
		Queued:          make([]float64, intervalCount),
		Started:         make([]float64, intervalCount),
		PoolBlocks:      roundMeans(source.PoolBlocks),
		TierBlocks:      roundMeans(source.TierBlocks),
	}
	addOverlap := func(overlapMicros []float64, startMicros, endMicros int64) {
		startMicros, endMicros = startMicros-source.StartMicros, endMicros-source.StartMicros
		for startMicros < endMicros {
			i := startMicros / intervalMicros
			overlapEndMicros := min(endMicros, (i+1)*intervalMicros)
			overlapMicros[i], startMicros = overlapMicros[i]+float64(overlapEndMicros-startMicros), overlapEndMicros
		}
	}
	for i := range result.Requests {
		if r := &result.Requests[i]; r.Status == simulate.Finished {
			arrivalIntervalIndex := (r.ArrivalMicros - source.StartMicros) / intervalMicros
			timeline.PromptTokens[arrivalIntervalIndex] += int64(r.PromptTokens)
			timeline.HitTokens[arrivalIntervalIndex] += int64(r.LocalHitTokens + r.ExternalHitTokens)
			addOverlap(timeline.Queued, r.ArrivalMicros, r.FirstScheduledMicros)
			addOverlap(timeline.Started, r.FirstScheduledMicros, r.FinishMicros)
		}
	}
	for i := range intervalCount {
		durationMicros := float64(min(intervalMicros, result.Usage.ElapsedMicros-int64(i)*intervalMicros))
		timeline.Queued[i] = stats.RoundToDecimals(timeline.Queued[i]/durationMicros, 3)
		timeline.Started[i] = stats.RoundToDecimals(timeline.Started[i]/durationMicros, 3)
	}
	return timeline
}

func roundMeans(means []float64) (roundedMeans []float64) {
	for _, mean := range means {
		roundedMeans = append(roundedMeans, stats.RoundToDecimals(mean, 3))
	}
	return roundedMeans
}
