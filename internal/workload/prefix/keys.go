package prefix

import (
	"math"
	"slices"
)

// maxPathSpans is an upper bound on the spans of a path without media, since each branch halves the request count.
const maxPathSpans = 33

// Keys computes the block keys of an index at one block size. The methods mutate Keys, so each replay needs a separate
// value.
type Keys struct {
	index           *Index
	blockSize       int
	mediaHistoryIDs map[mediaTransition]int32
	mediaChainIDs   map[mediaChain]int32
	slab            Path // the unused memory from which paths are allocated
}

// NewKeys returns the block keys for blocks of blockSize tokens.
func (x *Index) NewKeys(blockSize int) *Keys {
	return &Keys{
		index:           x,
		blockSize:       blockSize,
		mediaHistoryIDs: map[mediaTransition]int32{},
		mediaChainIDs:   map[mediaChain]int32{},
	}
}

// BuildPath returns the block keys of the request at requestIndex. Requests are indexed in the order of the calls to
// [Builder.AddRequest].
func (k *Keys) BuildPath(requestIndex int) Path {
	tokenPath, items := k.buildTokenPath(requestIndex), k.index.media[requestIndex]
	if len(items) == 0 {
		return tokenPath
	}
	return k.applyMedia(tokenPath, items)
}

// buildTokenPath returns the block keys of the request at requestIndex, ignoring media items.
func (k *Keys) buildTokenPath(requestIndex int) Path {
	if len(k.slab) < maxPathSpans {
		k.slab = make(Path, 8*maxPathSpans)
	}
	branchPoints, blockSize := k.index.branchPoints, int32(k.blockSize)
	position := k.index.sharedEnds[requestIndex]
	endDepth := int(position.depth / blockSize)
	path := k.slab[:1]
	path[0] = Span{Chain(len(branchPoints) + requestIndex), endDepth, math.MaxInt}
	for ; position.chain != noChain; position = branchPoints[position.chain] {
		if startDepth := int(branchPoints[position.chain].depth / blockSize); startDepth < endDepth {
			path, endDepth = append(path, Span{position.chain, startDepth, endDepth}), startDepth
		}
	}
	slices.Reverse(path)
	k.slab = k.slab[len(path):]
	return slices.Clip(path)
}
