package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// A bpeMerger applies BPE merges to a piece, and reuses its buffers across calls.
type bpeMerger struct {
	*bpeModel
	tokenBuffer []byte
	// pairMerges contains the merge of each token with its successor, during mergeByLinearSearch.
	pairMerges []mergeRule
	// neighbors and queue are the state of mergeByQueue.
	neighbors []neighborIndices
	queue     *mergeQueue
}

// neighborIndices contains the indices of the nearest tokens on either side that no merge has removed.
type neighborIndices struct{ previousIndex, nextIndex int32 }

func newBPEMerger(model *bpeModel) bpeMerger {
	return bpeMerger{bpeModel: model, queue: newMergeQueue()}
}

// maxLinearSearchTokens is the largest token count for which a linear search after every merge is faster than a
// priority queue.
const maxLinearSearchTokens = 128

func (m *bpeMerger) encodePiece(ids []int32, piece string) []int32 {
	if m.ignoreMerges {
		if id, ok := m.vocab[string(m.formatAsToken(piece))]; ok {
			return append(ids, id)
		}
	}
	startIndex := len(ids)
	ids = m.appendInitialTokens(ids, piece)
	if len(ids)-startIndex <= maxLinearSearchTokens {
		return ids[:startIndex+len(m.mergeByLinearSearch(ids[startIndex:]))]
	}
	return ids[:startIndex+len(m.mergeByQueue(ids[startIndex:]))]
}

// formatAsToken returns piece in the alphabet of the vocabulary. The result is valid until the next call.
func (m *bpeMerger) formatAsToken(piece string) []byte {
	m.tokenBuffer = m.tokenBuffer[:0]
	if !m.isByteLevel {
		return append(m.tokenBuffer, piece...)
	}
	for i := range len(piece) {
		m.tokenBuffer = utf8.AppendRune(m.tokenBuffer, byteToChar(piece[i]))
	}
	return m.tokenBuffer
}

// mergeByLinearSearch applies all merges to ids in place, in time quadratic in len(ids).
func (m *bpeMerger) mergeByLinearSearch(ids []int32) []int32 {
	pairMerges := m.pairMerges[:0]
	for i := 1; i < len(ids); i++ {
		pairMerges = append(pairMerges, m.merges.findSlot(tokenPair{ids[i-1], ids[i]}).mergeRule)
	}
	m.pairMerges = pairMerges
	for {
		bestIndex, bestMerge := 0, noMerge
		for i, pairMerge := range pairMerges {
			if pairMerge.rank < bestMerge.rank {
				bestIndex, bestMerge = i, pairMerge
			}
		}
		if bestMerge == noMerge {
			return ids
		}
		ids = append(ids[:bestIndex], ids[bestIndex+1:]...)
		pairMerges = append(pairMerges[:bestIndex], pairMerges[bestIndex+1:]...)
		ids[bestIndex] = bestMerge.id
		if bestIndex > 0 {
			pairMerges[bestIndex-1] = m.merges.findSlot(tokenPair{ids[bestIndex-1], bestMerge.id}).mergeRule
		}
		if bestIndex < len(pairMerges) {
			pairMerges[bestIndex] = m.merges.findSlot(tokenPair{bestMerge.id, ids[bestIndex+1]}).mergeRule
		}
	}
}

// mergeByQueue applies all merges to ids in place, using a priority queue. The right token of each merged pair is set
// to noToken, and deleted after the last merge.
func (m *bpeMerger) mergeByQueue(ids []int32) []int32 {
	m.neighbors = slices.Grow(m.neighbors[:0], len(ids))
	for i := range int32(len(ids)) {
		m.neighbors = append(m.neighbors, neighborIndices{i - 1, i + 1})
		m.enqueueMergeAt(ids, i)
	}
	for candidate, ok := m.queue.popCandidate(); ok; candidate, ok = m.queue.popCandidate() {
		currentMerge := m.findMergeAt(ids, candidate.index)
		if currentMerge.rank != candidate.rank { // one of the pair's tokens changed after the candidate was queued
			continue
		}
		leftNeighbors := &m.neighbors[candidate.index]
		ids[candidate.index], ids[leftNeighbors.nextIndex] = currentMerge.id, noToken
		leftNeighbors.nextIndex = m.neighbors[leftNeighbors.nextIndex].nextIndex
		if int(leftNeighbors.nextIndex) < len(ids) {
			m.neighbors[leftNeighbors.nextIndex].previousIndex = candidate.index
		}
		m.enqueueMergeAt(ids, leftNeighbors.previousIndex)
		m.enqueueMergeAt(ids, candidate.index)
	}
	return slices.DeleteFunc(ids, func(id int32) bool { return id == noToken })
}

func (m *bpeMerger) findMergeAt(ids []int32, index int32) mergeRule {
	if index < 0 || ids[index] == noToken || int(m.neighbors[index].nextIndex) == len(ids) {
		return noMerge
	}
	return m.merges.findSlot(tokenPair{ids[index], ids[m.neighbors[index].nextIndex]}).mergeRule
}

func (m *bpeMerger) enqueueMergeAt(ids []int32, index int32) {
	if pairMerge := m.findMergeAt(ids, index); pairMerge != noMerge {
		m.queue.pushCandidate(mergeCandidate{pairMerge.rank, index})
	}
}
