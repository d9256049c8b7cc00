package tokenizer

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/util/minheap"
)

// A mergeCandidate is a possible merge of the token at index with its successor. rank is the rank of the merge rule.
type mergeCandidate struct{ rank, index int32 }

func (c mergeCandidate) hasPriorityOver(otherCandidate mergeCandidate) bool {
	return c.rank < otherCandidate.rank || c.rank == otherCandidate.rank && c.index < otherCandidate.index
}

// A mergeQueue is a bucket priority queue that returns the candidate with the lowest rank, and the leftmost among
// equal ranks. A merge almost always creates candidates of higher rank only, so token indices are stored in one list
// per rank. With a single heap of all candidates, the run time would grow faster than linearly in the length of a
// word.
type mergeQueue struct {
	// currentRank is the rank that is being processed, and currentIndices contains its remaining token indices in
	// ascending order.
	currentRank    int32
	currentIndices []int32
	// lateCandidates contains the candidates that were pushed with a rank of at most currentRank.
	lateCandidates *minheap.Heap[mergeCandidate]
	indicesByRank  map[int32]*[]int32
	pendingRanks   *minheap.Heap[int32] // the keys of indicesByRank
}

func newMergeQueue() *mergeQueue {
	return &mergeQueue{
		currentRank:    -1,
		lateCandidates: minheap.New(mergeCandidate.hasPriorityOver),
		indicesByRank:  map[int32]*[]int32{},
		pendingRanks:   minheap.New(cmp.Less[int32]),
	}
}

func (q *mergeQueue) pushCandidate(candidate mergeCandidate) {
	if candidate.rank <= q.currentRank {
		q.lateCandidates.Push(candidate)
	} else if indices := q.indicesByRank[candidate.rank]; indices != nil {
		*indices = append(*indices, candidate.index)
	} else {
		q.indicesByRank[candidate.rank] = &[]int32{candidate.index}
		q.pendingRanks.Push(candidate.rank)
	}
}

func (q *mergeQueue) popCandidate() (_ mergeCandidate, ok bool) {
	if q.lateCandidates.Len() > 0 && (len(q.currentIndices) == 0 ||
		q.lateCandidates.Min().hasPriorityOver(mergeCandidate{q.currentRank, q.currentIndices[0]})) {
		return q.lateCandidates.Pop(), true
	}
	if len(q.currentIndices) == 0 {
		if q.pendingRanks.Len() == 0 {
			q.currentRank, q.currentIndices = -1, nil
			return mergeCandidate{}, false
		}
		q.currentRank = q.pendingRanks.Pop()
		q.currentIndices = *q.indicesByRank[q.currentRank]
		delete(q.indicesByRank, q.currentRank)
		slices.Sort(q.currentIndices)
	}
	index := q.currentIndices[0]
	q.currentIndices = q.currentIndices[1:]
	return mergeCandidate{q.currentRank, index}, true
}
