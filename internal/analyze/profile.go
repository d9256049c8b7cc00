package analyze

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/stats"
)

// peakWindowMicros is the length of the sliding window over which the peak request count is measured.
const peakWindowMicros = 60e6

// addProfile adds the traffic profile to the report, and initializes a.requests with sessions and turn indexes.
func (a *analyzer) addProfile(hasLengthsOnly bool) {
	requestCount := len(a.timeOrder)
	promptLengths, outputLengths := make([]int64, requestCount), make([]int64, requestCount)
	turnCounts, lastArrivalMicros := make([]int64, requestCount), make([]int64, requestCount) // indexed by session
	var turnIntervalMicros, thinkTimeMicros []int64
	for orderIndex, i := range a.timeOrder {
		request, sessionIndex := &a.workload.Requests[i], a.sessions.SessionByRequest[i]
		a.requests[i] = Request{
			Request:      request,
			SessionStart: &a.workload.Requests[sessionIndex],
			TurnIndex:    int(turnCounts[sessionIndex]),
		}
		promptLengths[orderIndex] = int64(request.PromptTokens)
		outputLengths[orderIndex] = int64(request.RecordedOutputTokens())
		if turnCounts[sessionIndex] > 0 {
			turnIntervalMicros = append(turnIntervalMicros, request.RecordedMicros-lastArrivalMicros[sessionIndex])
		}
		if request.DependencyCount > 0 {
			thinkTimeMicros = append(thinkTimeMicros, request.TimestampOrDelayMicros)
		}
		turnCounts[sessionIndex]++
		lastArrivalMicros[sessionIndex] = request.RecordedMicros
	}

	profile := &a.report.Profile
	profile.PromptTokens = stats.ComputeDistribution(promptLengths, stats.UnitCount)
	profile.OutputTokens = stats.ComputeDistribution(outputLengths, stats.UnitCount)
	if !a.sessions.IsInferred || !hasLengthsOnly { // sessions cannot be inferred from lengths alone
		turnCounts = slices.DeleteFunc(turnCounts, func(turnCount int64) bool { return turnCount == 0 })
		profile.SessionCount, profile.SessionsInferred = new(len(turnCounts)), a.sessions.IsInferred
		profile.TurnCounts = stats.ComputeDistribution(turnCounts, stats.UnitCount)
	}
	durationMicros := a.lookupRecordedMicros(requestCount-1) - a.lookupRecordedMicros(0)
	if durationMicros == 0 {
		return
	}
	profile.TurnIntervalMillis = stats.ComputeDistribution(turnIntervalMicros, stats.UnitMillis)
	profile.ThinkTimeMillis = stats.ComputeDistribution(thinkTimeMicros, stats.UnitMillis)
	profile.DurationSeconds = new(float64(durationMicros) / 1e6)
	profile.RequestsPerSecond = stats.ComputeRatio(float64(requestCount), *profile.DurationSeconds)
	if durationMicros >= peakWindowMicros {
		profile.PeakRequestsPerMinute = new(a.countPeakRequests())
	}
}

// countPeakRequests returns the maximum number of requests that arrive within peakWindowMicros.
func (a *analyzer) countPeakRequests() (peakCount int) {
	firstOrderIndex := 0
	for lastOrderIndex := range a.timeOrder {
		for a.lookupRecordedMicros(lastOrderIndex)-a.lookupRecordedMicros(firstOrderIndex) >= peakWindowMicros {
			firstOrderIndex++
		}
		peakCount = max(peakCount, lastOrderIndex-firstOrderIndex+1)
	}
	return peakCount
}
