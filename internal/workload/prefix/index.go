// Package prefix indexes the common token prefixes of requests.
//
// A replay never needs the hash of a block, only whether two blocks are equal. The index represents equality with
// chains: token sequences that several requests share. The key of a block is the chain that contains its last token
// together with the block's depth, so the keys of a prompt of any length are a few spans, at any block size.
package prefix

import (
	"iter"
	"slices"
)

// A Chain identifies a sequence of tokens together with all preceding tokens.
type Chain int32

const noChain Chain = -1

// A Span is the blocks at depths [StartDepth, EndDepth) of a chain.
type Span struct {
	Chain                Chain
	StartDepth, EndDepth int
}

// Clip returns the intersection of s with the depths [startDepth, endDepth), and reports whether the intersection is
// non-empty.
func (s Span) Clip(startDepth, endDepth int) (Span, bool) {
	s.StartDepth, s.EndDepth = max(s.StartDepth, startDepth), min(s.EndDepth, endDepth)
	return s, s.StartDepth < s.EndDepth
}

// A Path contains the keys of all blocks of a request, as consecutive spans from depth 0.
// The last span is unbounded and private to the request.
type Path []Span

// NumSharedBlocks returns the number of leading blocks whose tokens also occur in another request.
// The keys of all later blocks are private to the request.
func (p Path) NumSharedBlocks() int { return p[len(p)-1].StartDepth }

// SharedSpans yields the spans of the first blockCount blocks, without the private span.
func (p Path) SharedSpans(blockCount int) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for _, span := range p[:len(p)-1] {
			if span, ok := span.Clip(0, blockCount); !ok || !yield(span) {
				return
			}
		}
	}
}

// ChainAt returns the chain of the block at depth.
func (p Path) ChainAt(depth int) Chain {
	return p[slices.IndexFunc(p, func(span Span) bool { return depth < span.EndDepth })].Chain
}

// A chainPosition is a depth in tokens, with the chain of the token that precedes that depth.
type chainPosition struct {
	chain Chain
	depth int32
}

// An Index is the read-only result of a Builder.
type Index struct {
	tree         radixTree       // not read during a replay
	branchPoints []chainPosition // for each chain, the branch point on the parent chain
	sharedEnds   []chainPosition // for each request, the end of the shared prefix
	media        map[int][]mediaItem
}
