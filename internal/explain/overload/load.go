// Package overload derives, from a replay's result, the flag values that would reduce its queueing time.
package overload

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kvlens/kvlens/simulate"
)

// A Change is a new value for one flag.
type Change struct {
	Flag, Current, Suggested string
	// Replaces is the name of a flag that conflicts with Flag and must be removed, or empty.
	Replaces string
}

// String returns the change as command-line arguments.
func (c Change) String() string {
	arguments := "--" + c.Flag + " " + c.Suggested
	if c.Replaces != "" {
		arguments += " in place of --" + c.Replaces
	}
	return arguments
}

func newChange[T int | float64 | simulate.Router](flagName string, currentValue, suggestedValue T) Change {
	return Change{Flag: flagName, Current: fmt.Sprint(currentValue), Suggested: fmt.Sprint(suggestedValue)}
}

// SuggestLoadReduction returns a change of a load flag that reduces the number of concurrent requests. ok is false if
// the requests that overlap belong to one session, which no load flag separates.
func SuggestLoadReduction(result *simulate.Result) (change Change, ok bool) {
	load := &result.Config.Load
	rateFlagName, rate := "rate-scale", load.RateScale
	if load.SessionRate > 0 {
		rateFlagName, rate = "session-rate", load.SessionRate
	}
	if slowdownFactor, isScalable := computeSlowdown(result); isScalable && load.Concurrency == 0 {
		return newChange(rateFlagName, rate, rate/slowdownFactor), true
	}
	peakSessions := countPeakSessions(result.Requests)
	if peakSessions < 2 || load.Concurrency == 1 {
		return change, false
	}
	// Sessions do not queue if the concurrency is at most the mean number of running requests.
	suggestedConcurrency := min(max(computeMeanRunningCount(result), 1), peakSessions/2)
	if load.Concurrency > 0 {
		return newChange("concurrency", load.Concurrency, min(suggestedConcurrency, load.Concurrency/2)), true
	}
	change = newChange("concurrency", 0, suggestedConcurrency)
	change.Current = "none"
	if load.SessionRate > 0 || load.RateScale != 1 {
		change.Replaces = rateFlagName
	}
	return change, true
}

// computeSlowdown returns the power of two by which arrival times must be multiplied to span more than the replay's
// duration. ok is false if simultaneous arrivals cause most of the wait time, because scaling does not separate equal
// arrival times.
func computeSlowdown(result *simulate.Result) (factor float64, ok bool) {
	var arrivalTimesMicros []int64
	var totalWaitMicros float64
	for i := range result.Requests {
		if r := &result.Requests[i]; r.Status == simulate.Finished {
			totalWaitMicros += float64(r.TTFTMicros())
			if !r.Dependent {
				arrivalTimesMicros = append(arrivalTimesMicros, r.ArrivalMicros)
			}
		}
	}
	if len(arrivalTimesMicros) < 2 {
		return 0, false
	}
	slices.Sort(arrivalTimesMicros)
	// spanMicros is twice the interquartile range, which equals the span of a uniform load and is robust to late
	// outliers.
	quartileIndex := len(arrivalTimesMicros) / 4
	upperQuartileIndex := len(arrivalTimesMicros) - 1 - quartileIndex
	spanMicros := 2 * float64(arrivalTimesMicros[upperQuartileIndex]-arrivalTimesMicros[quartileIndex])
	serviceMicros := float64(result.Usage.BusyMicros) / float64(len(result.Requests)*countReplicas(result))
	if spanMicros == 0 || float64(countSimultaneousPairs(arrivalTimesMicros))*serviceMicros > totalWaitMicros/2 {
		return 0, false
	}
	const safetyFactor = 1.25
	factor = 2
	for spanMicros*factor < safetyFactor*float64(result.Usage.ElapsedMicros) {
		factor *= 2
	}
	return factor, true
}

// countSimultaneousPairs returns the number of pairs of equal values in arrivalTimesMicros, which must be sorted. In
// each pair, one request queues behind the other.
func countSimultaneousPairs(arrivalTimesMicros []int64) (pairCount int64) {
	groupStartIndex := 0
	for i, arrivalMicros := range arrivalTimesMicros {
		if arrivalMicros != arrivalTimesMicros[groupStartIndex] {
			groupStartIndex = i
		}
		pairCount += int64(i - groupStartIndex)
	}
	return pairCount
}

// countPeakSessions returns the maximum number of sessions in flight. It excludes a session that has only dependent
// requests, such as a sub-agent. A request without a session ID counts as one session.
func countPeakSessions(requests []simulate.Request) (peakSessionCount int) {
	type interval struct{ startMicros, endMicros int64 }
	var sessions []interval
	indexByID := map[string]int{}
	for i := range requests {
		r := &requests[i]
		if _, isIndexed := indexByID[r.SessionID]; r.Status == simulate.Finished && !r.Dependent && !isIndexed {
			if r.SessionID != "" {
				indexByID[r.SessionID] = len(sessions)
			}
			sessions = append(sessions, interval{r.ArrivalMicros, r.FinishMicros})
		}
	}
	for i := range requests {
		r := &requests[i]
		if index, isIndexed := indexByID[r.SessionID]; isIndexed && r.Status == simulate.Finished {
			session := &sessions[index]
			session.startMicros = min(session.startMicros, r.ArrivalMicros)
			session.endMicros = max(session.endMicros, r.FinishMicros)
		}
	}
	endTimesMicros := make([]int64, len(sessions))
	for i, session := range sessions {
		endTimesMicros[i] = session.endMicros
	}
	slices.Sort(endTimesMicros)
	slices.SortFunc(sessions, func(a, b interval) int { return cmp.Compare(a.startMicros, b.startMicros) })
	endedCount := 0
	for i, session := range sessions {
		for endedCount < i && endTimesMicros[endedCount] <= session.startMicros {
			endedCount++
		}
		peakSessionCount = max(peakSessionCount, i+1-endedCount)
	}
	return peakSessionCount
}

// computeMeanRunningCount returns the time-averaged number of requests between FirstScheduledMicros and FinishMicros.
func computeMeanRunningCount(result *simulate.Result) int {
	var runningMicros float64
	for i := range result.Requests {
		runningMicros += float64(result.Requests[i].FinishMicros - result.Requests[i].FirstScheduledMicros)
	}
	return int(math.Round(runningMicros / float64(max(result.Usage.ElapsedMicros, 1))))
}

// countReplicas returns the number of engines that run prefills.
func countReplicas(result *simulate.Result) int {
	if len(result.Pools) == 0 {
		return 1
	}
	return len(result.Pools[0].Replicas)
}
