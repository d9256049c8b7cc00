package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
)

// findTiedArrivals returns each group of two or more requests with equal arrival times, in file order. It must be
// called after linkRequests.
func (l *loader) findTiedArrivals() (groups [][]int32) {
	var timedIndexes []int32
	for i := range l.requests {
		if l.requests[i].DependencyCount == 0 {
			timedIndexes = append(timedIndexes, int32(i))
		}
	}
	compareArrivals := func(leftIndex, rightIndex int32) int {
		return cmp.Compare(l.requests[leftIndex].TimestampOrDelayMicros, l.requests[rightIndex].TimestampOrDelayMicros)
	}
	slices.SortStableFunc(timedIndexes, compareArrivals)
	for len(timedIndexes) > 0 {
		groupSize := 1
		for groupSize < len(timedIndexes) && compareArrivals(timedIndexes[0], timedIndexes[groupSize]) == 0 {
			groupSize++
		}
		if groupSize > 1 {
			groups = append(groups, timedIndexes[:groupSize])
		}
		timedIndexes = timedIndexes[groupSize:]
	}
	return groups
}

// spreadArrivals distributes the requests of each timestamp evenly over resolutionMicros, which may be 0.
// It changes only the arrivals of a replay, and not the recorded times that an analysis uses.
func (l *loader) spreadArrivals(resolutionMicros int64) {
	if resolutionMicros == 0 {
		return
	}
	requestCount := 0
	for _, group := range l.findTiedArrivals() {
		// The choices of one call arrive together.
		callRanks := make([]int64, len(group))
		for position := 1; position < len(group); position++ {
			callRanks[position] = callRanks[position-1]
			if !l.requests[group[position]].IsLaterChoice {
				callRanks[position]++
			}
		}
		callCount := callRanks[len(group)-1] + 1
		for position, i := range group {
			l.requests[i].TimestampOrDelayMicros += resolutionMicros * callRanks[position] / callCount
		}
		if callCount > 1 {
			requestCount += len(group)
		}
	}
	if requestCount == 0 {
		return
	}
	l.spreadMicros = resolutionMicros
	var resolutionText string
	switch time.Duration(resolutionMicros) * time.Microsecond {
	case time.Second:
		resolutionText = "one second"
	case time.Minute:
		resolutionText = "one minute"
	default:
		resolutionText = humanize.FormatMillis(float64(resolutionMicros) / 1000)
	}
	l.addWarning(workload.CodeArrivalsSpread, "timestamps have a resolution of %s, so %s with equal timestamps "+
		"are spread evenly over that interval; actual bursts within the interval are unknown",
		resolutionText,
		humanize.FormatCount(requestCount, "request"))
}
