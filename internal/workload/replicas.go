package workload

import (
	"cmp"
	"slices"
	"strconv"
)

// NewReplicaLookup returns a function that maps a request index to the index of the request's recorded replica, or to
// -1 if no replica is recorded. If all replica names are decimal integers below replicaCount, the names are used as the
// indexes. Otherwise the names are indexed in sorted order.
func (w *Workload) NewReplicaLookup(replicaCount int) func(requestIndex int) int {
	// Shorter names sort first, so that pod-10 follows pod-9.
	sortedNames := slices.SortedFunc(slices.Values(w.ReplicaNames), func(left, right string) int {
		return cmp.Or(len(left)-len(right), cmp.Compare(left, right))
	})
	areNamesIndexes := !slices.ContainsFunc(sortedNames, func(name string) bool {
		index, err := strconv.Atoi(name)
		return err != nil || index < 0 || index >= replicaCount || strconv.Itoa(index) != name
	})
	replicaIndexes := []int{-1}
	for _, name := range w.ReplicaNames {
		index := slices.Index(sortedNames, name)
		if areNamesIndexes {
			index, _ = strconv.Atoi(name)
		}
		replicaIndexes = append(replicaIndexes, index)
	}
	return func(requestIndex int) int { return replicaIndexes[w.Requests[requestIndex].ReplicaOrdinal] }
}
