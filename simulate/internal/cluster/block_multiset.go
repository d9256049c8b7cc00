package cluster

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A blockMultiset counts the copies of each block hash, run-length encoded. The zero value is empty.
type blockMultiset struct {
	segmentsByChain map[prefix.Chain][]segment
}

// A segment stores the copy count from startDepth up to the next segment. The last segment of a chain has no copies.
type segment struct{ startDepth, numCopies int }

// addCopies adds copyDelta to the copy count of each block in span. A count must not become negative.
func (m *blockMultiset) addCopies(span prefix.Span, copyDelta int) {
	segments := m.segmentsByChain[span.Chain]
	if segments == nil {
		segments = make([]segment, 0, 4)
	}
	segments, startIndex := splitSegment(segments, span.StartDepth)
	segments, endIndex := splitSegment(segments, span.EndDepth)
	for i := startIndex; i < endIndex; i++ {
		segments[i].numCopies += copyDelta
	}
	// Adjacent segments can have become equal only at the ends of span.
	segments = mergeWithPrevious(mergeWithPrevious(segments, endIndex), startIndex)
	if len(segments) == 0 {
		delete(m.segmentsByChain, span.Chain)
		return
	}
	if m.segmentsByChain == nil {
		m.segmentsByChain = map[prefix.Chain][]segment{}
	}
	m.segmentsByChain[span.Chain] = segments
}

func searchSegments(segments []segment, depth int) (index int, isBoundary bool) {
	return slices.BinarySearchFunc(segments, depth, func(s segment, depth int) int { return s.startDepth - depth })
}

// splitSegment ensures that a segment starts at depth, and returns the index of that segment.
func splitSegment(segments []segment, depth int) ([]segment, int) {
	i, isBoundary := searchSegments(segments, depth)
	if !isBoundary {
		segments = slices.Insert(segments, i, segment{depth, lookupPreviousCopyCount(segments, i)})
	}
	return segments, i
}

// mergeWithPrevious deletes segments[i] if the previous segment has the same copy count.
func mergeWithPrevious(segments []segment, i int) []segment {
	if segments[i].numCopies == lookupPreviousCopyCount(segments, i) {
		return slices.Delete(segments, i, i+1)
	}
	return segments
}

func lookupPreviousCopyCount(segments []segment, i int) int {
	if i == 0 {
		return 0
	}
	return segments[i-1].numCopies
}

// matchPrefix returns the number of leading blocks of blockHashes, at most maxBlocks, that have a copy.
func (m *blockMultiset) matchPrefix(blockHashes prefix.Path, maxBlocks int) (numMatchedBlocks int) {
	for _, span := range blockHashes {
		// Every span of a path starts at the chain's first block.
		segments, endDepth := m.segmentsByChain[span.Chain], min(span.EndDepth, maxBlocks)
		for i, s := range segments {
			if numMatchedBlocks >= endDepth || s.startDepth > numMatchedBlocks || s.numCopies <= 0 {
				break
			}
			numMatchedBlocks = min(segments[i+1].startDepth, endDepth)
		}
		if numMatchedBlocks < span.EndDepth {
			break
		}
	}
	return numMatchedBlocks
}

// countBlocks returns the number of blocks in span that have at least minCopies copies. minCopies must be positive.
func (m *blockMultiset) countBlocks(span prefix.Span, minCopies int) (numBlocks int) {
	segments := m.segmentsByChain[span.Chain]
	startIndex, _ := searchSegments(segments, span.StartDepth)
	for i := max(startIndex-1, 0); i < len(segments) && segments[i].startDepth < span.EndDepth; i++ {
		if segments[i].numCopies >= minCopies {
			numBlocks += max(
				min(segments[i+1].startDepth, span.EndDepth)-max(segments[i].startDepth, span.StartDepth),
				0,
			)
		}
	}
	return numBlocks
}
