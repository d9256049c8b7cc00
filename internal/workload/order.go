package workload

import (
	"cmp"
	"slices"
)

// ComputeTimeOrder returns the request indexes sorted by recorded time, and then by rank.
func (w *Workload) ComputeTimeOrder() []int32 {
	timeOrder := make([]int32, len(w.Requests))
	// The ranks are a permutation that is usually in time order already, which makes the sort linear.
	for i := range timeOrder {
		timeOrder[w.Requests[i].Rank] = int32(i)
	}
	slices.SortFunc(timeOrder, w.compareTimes)
	return timeOrder
}

func (w *Workload) compareTimes(i, j int32) int {
	left, right := &w.Requests[i], &w.Requests[j]
	if left.RecordedMicros != right.RecordedMicros {
		return cmp.Compare(left.RecordedMicros, right.RecordedMicros)
	}
	return cmp.Compare(left.Rank, right.Rank)
}

// isEarlier reports whether request i precedes request j in the order of ComputeTimeOrder.
func (w *Workload) isEarlier(i, j int32) bool { return w.compareTimes(i, j) < 0 }

// findFirstRequestIndexes returns, for each request, the lowest request index with the same session id. The result for
// request i without a session id is i.
func (w *Workload) findFirstRequestIndexes() []int32 {
	firstRequestIndexes := make([]int32, len(w.Requests))
	for i := range w.Requests {
		firstRequestIndexes[i] = int32(i)
		if previousIndex := w.Requests[i].PreviousIndex; previousIndex >= 0 {
			firstRequestIndexes[i] = firstRequestIndexes[previousIndex]
		}
	}
	return firstRequestIndexes
}

// AssignTurnIndexes sets the turn index of every request from the order of ComputeTimeOrder.
func (w *Workload) AssignTurnIndexes() {
	firstRequestIndexes, turnCounts := w.findFirstRequestIndexes(), make([]int32, len(w.Requests))
	for _, i := range w.ComputeTimeOrder() {
		w.Requests[i].TurnIndex = turnCounts[firstRequestIndexes[i]]
		turnCounts[firstRequestIndexes[i]]++
	}
}
