package kvcache

import (
	"math"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// noSharedBlock is BlockTable.nextSharedBlockTokens when no shared block is left to cache.
const noSharedBlock = math.MaxInt

// A BlockTable contains the blocks of one request in one KV cache group. A table only grows until Manager.Free, and its
// cached blocks precede its other blocks. A shared block is a block whose hash also occurs in another request of the
// trace.
type BlockTable struct {
	numSlots              int // the token capacity of the allocated blocks
	numCacheableTokens    int // the argument of the latest CacheBlocks call
	nextSharedBlockTokens int // the token count at which the next shared block is full
	numCachedBlocks       int // the leading blocks that are in the block pool's hash index
	cachedExtents         []extentRef
	blockHashes           prefix.Path
}

// Reset makes t the empty table of a request with blockHashes, and keeps the backing array of t.cachedExtents.
func (t *BlockTable) Reset(blockHashes prefix.Path) {
	clear(t.cachedExtents)
	*t = BlockTable{blockHashes: blockHashes, cachedExtents: t.cachedExtents[:0]}
}

// NextSharedBlockTokens returns the token count at which CacheBlocks caches the next shared block, or math.MaxInt
// if no shared block is left.
func (t *BlockTable) NextSharedBlockTokens() int { return t.nextSharedBlockTokens }

// HasUncachedSharedBlocks reports whether a later CacheBlocks call can cache a shared block.
func (t *BlockTable) HasUncachedSharedBlocks() bool { return t.nextSharedBlockTokens != noSharedBlock }
