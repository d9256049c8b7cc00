package workload

import (
	"cmp"
	"slices"
)

// A sessionTree is a session with its sub-agents: the requests that are connected by a session id, a parent or a
// dependency. A request with no such connection is a tree of one request.
type sessionTree struct {
	startMicros     int64   // the earliest timestamp of the root requests
	rootIndexes     []int32 // the indexes of the requests without dependencies
	unfinishedCount int
	minRank         int32
}

// buildSessionTrees returns the session trees, sorted by start time and then by minimum rank,
// and the tree of each request.
func buildSessionTrees(requests []Request) (sortedTrees, requestTrees []*sessionTree) {
	sets := groupSessionTrees(requests)
	requestTrees = make([]*sessionTree, len(requests))
	for i := range requests {
		request, rootIndex := &requests[i], sets.findRoot(int32(i))
		if requestTrees[rootIndex] == nil {
			requestTrees[rootIndex] = &sessionTree{minRank: request.Rank}
			sortedTrees = append(sortedTrees, requestTrees[rootIndex])
		}
		tree := requestTrees[rootIndex]
		requestTrees[i] = tree
		tree.unfinishedCount++
		tree.minRank = min(tree.minRank, request.Rank)
		if request.DependencyCount == 0 {
			if len(tree.rootIndexes) == 0 || request.TimestampOrDelayMicros < tree.startMicros {
				tree.startMicros = request.TimestampOrDelayMicros
			}
			tree.rootIndexes = append(tree.rootIndexes, int32(i))
		}
	}
	slices.SortFunc(sortedTrees, func(left, right *sessionTree) int {
		return cmp.Or(cmp.Compare(left.startMicros, right.startMicros), cmp.Compare(left.minRank, right.minRank))
	})
	return sortedTrees, requestTrees
}

// groupSessionTrees partitions the indexes of requests into one set per session tree.
func groupSessionTrees(requests []Request) disjointSets {
	sets := newDisjointSets(len(requests))
	for i := range requests {
		request := &requests[i]
		for _, linkedIndex := range [...]int32{request.PreviousIndex, request.ParentIndex} {
			if linkedIndex >= 0 {
				sets.mergeSets(int32(i), linkedIndex)
			}
		}
		if request.IsLaterChoice {
			sets.mergeSets(int32(i), int32(i-1))
		}
		for _, dependentIndex := range request.Dependents {
			sets.mergeSets(int32(i), dependentIndex)
		}
	}
	return sets
}

// disjointSets is a union-find structure that contains the parent of each element. The root of a set is the minimum
// element.
type disjointSets []int32

func newDisjointSets(elementCount int) disjointSets {
	sets := make(disjointSets, elementCount)
	for i := range sets {
		sets[i] = int32(i)
	}
	return sets
}

func (s disjointSets) findRoot(i int32) int32 {
	for ; s[i] != i; i = s[i] {
		s[i] = s[s[i]] // path halving
	}
	return i
}

func (s disjointSets) mergeSets(i, j int32) {
	i, j = s.findRoot(i), s.findRoot(j)
	s[max(i, j)] = min(i, j)
}
