package router

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A prefixMultiset is a multiset of the shared leading blocks of prompts. Every span of a chain starts at the chain's
// first block, so only the end of each span is stored. The zero value is empty.
type prefixMultiset struct {
	endsByChain map[prefix.Chain][]spanEnd // sorted by depth
	// distinctBlocks is the number of blocks that occur in at least one prompt.
	distinctBlocks int
}

// A spanEnd is a depth in a chain at which the spans of promptCount prompts end.
type spanEnd struct{ depth, promptCount int }

// addSpan adds span to the multiset if delta is 1, and removes span if delta is -1.
func (m *prefixMultiset) addSpan(span prefix.Span, delta int) {
	ends := m.endsByChain[span.Chain]
	m.distinctBlocks -= findMaxDepth(ends, span)
	i, ok := slices.BinarySearchFunc(ends, span.EndDepth, func(end spanEnd, depth int) int { return end.depth - depth })
	if !ok {
		ends = slices.Insert(ends, i, spanEnd{depth: span.EndDepth})
	}
	ends[i].promptCount += delta
	if ends[i].promptCount == 0 {
		ends = slices.Delete(ends, i, i+1)
	}
	m.distinctBlocks += findMaxDepth(ends, span)
	switch {
	case len(ends) == 0:
		delete(m.endsByChain, span.Chain)
	case m.endsByChain == nil:
		m.endsByChain = map[prefix.Chain][]spanEnd{span.Chain: ends}
	default:
		m.endsByChain[span.Chain] = ends
	}
}

// findMaxDepth returns the maximum depth of ends, which belong to the chain of span, or span.Lo if ends is empty.
func findMaxDepth(ends []spanEnd, span prefix.Span) int {
	if len(ends) == 0 {
		return span.StartDepth
	}
	return ends[len(ends)-1].depth
}

// matchPrefix returns the number of leading blocks of path, at most maxBlocks, that the multiset contains.
func (m *prefixMultiset) matchPrefix(path prefix.Path, maxBlocks int) (matchedBlocks int) {
	for span := range path.SharedSpans(maxBlocks) {
		matchedBlocks = min(findMaxDepth(m.endsByChain[span.Chain], span), span.EndDepth)
		if matchedBlocks < span.EndDepth {
			break
		}
	}
	return matchedBlocks
}
