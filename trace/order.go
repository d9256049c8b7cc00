package trace

import (
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/workload"
)

// Request indexes follow the file order, because output rows, default ids and the digest depend on that order. The
// loader sets Rank, TurnIndex and ContinuedIndex as if the records were sorted by time. This file corrects the three
// fields for an unsorted trace.

// rankByTime sets each request's Rank from RecordedMicros. The ranks are unchanged if a request depends on a previous
// record implicitly, or has dependencies and no timestamp, since file order is then the only ordering information.
func (l *loader) rankByTime() {
	if l.hasImplicitDependency || l.isSortedByTime() {
		return
	}
	for i := range l.requests {
		if l.requests[i].DependencyCount > 0 && !l.timings[i].hasTimestamp {
			return
		}
	}
	for i, rank := range l.findTimePositions() {
		l.requests[i].Rank = rank
	}
}

func (l *loader) isSortedByTime() bool {
	for i := 1; i < len(l.requests); i++ {
		if l.requests[i].RecordedMicros < l.requests[i-1].RecordedMicros {
			return false
		}
	}
	return true
}

// findTimePositions returns each request's position in order of time.
func (l *loader) findTimePositions() []int32 {
	positions := make([]int32, len(l.requests))
	for position, i := range (&workload.Workload{Requests: l.requests}).ComputeTimeOrder() {
		positions[i] = int32(position)
	}
	return positions
}

// findCopyOrder returns the request indexes in the order in which copies are written. The indexes are sorted by Rank,
// so that ties between shifted timestamps do not depend on file order.
func (l *loader) findCopyOrder() []int {
	order := make([]int, len(l.requests))
	for i := range l.requests {
		order[l.requests[i].Rank] = i
	}
	return order
}

// hasSortedSessions reports whether the records of every session with a session id are in order of time.
func (l *loader) hasSortedSessions() bool {
	for i := range l.requests {
		if request := &l.requests[i]; request.PreviousIndex >= 0 &&
			request.RecordedMicros < l.requests[request.PreviousIndex].RecordedMicros {
			return false
		}
	}
	return true
}

// relinkChats replaces the ContinuedIndex values that tracker found in file order with the values that tracker finds in
// order of time.
func (l *loader) relinkChats(tracker *chat.ContinuationTracker) {
	if tracker.IsEmpty() || l.isSortedByTime() {
		return
	}
	positions := l.findTimePositions()
	findRank := func(id string) (int32, bool) {
		i, ok := l.requestIDs.findIndex(id)
		return positions[i], ok
	}
	for id, earlierID := range tracker.Relink(findRank) {
		i, _ := l.requestIDs.findIndex(id)
		l.requests[i].ContinuedIndex = l.findContinuedIndex(earlierID)
		if l.retainedRequests != nil {
			l.retainedRequests.SetContinues(int(i), earlierID)
		}
	}
}

// findContinuedIndex returns the index of the request with id, the value of a continues field, or -1.
func (l *loader) findContinuedIndex(id string) int32 {
	if id == "" {
		return -1
	}
	if i, ok := l.requestIDs.findIndex(id); ok {
		return i
	}
	return -1
}
