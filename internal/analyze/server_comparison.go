package analyze

import "github.com/kvlens/kvlens/internal/util/stats"

// addServerComparison compares the reusable tokens with the cached tokens that a real server reported.
// It adds nothing to the report if no request has a reported count.
func (a *analyzer) addServerComparison() {
	var comparison ServerComparison
	var predictedTokens int64
	var underpredictedCount, overpredictedCount int
	for i := range a.requests {
		request := &a.requests[i]
		if !request.HasReportedCachedTokens() {
			continue
		}
		cachedTokens := int64(request.ReportedCachedTokens)
		comparison.RequestCount++
		comparison.PromptTokens += int64(request.PromptTokens)
		comparison.CachedTokens += cachedTokens
		predictedTokens += request.ReusableTokens
		if cachedTokens > request.ReusableTokens {
			underpredictedCount++
		} else if cachedTokens < request.ReusableTokens {
			overpredictedCount++
		}
	}
	if comparison.RequestCount == 0 {
		return
	}
	comparison.HitRate = stats.ComputeRatio(comparison.CachedTokens, comparison.PromptTokens)
	if a.reuse != nil {
		comparison.PredictedTokens = &predictedTokens
		comparison.PredictedHitRate = stats.ComputeRatio(predictedTokens, comparison.PromptTokens)
		comparison.UnderpredictedCount, comparison.OverpredictedCount = &underpredictedCount, &overpredictedCount
	}
	a.report.ServerComparison = &comparison
}
