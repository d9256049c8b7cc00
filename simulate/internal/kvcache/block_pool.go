package kvcache

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/extent"
)

// A BlockPool contains the GPU blocks of one engine: the free queue, and the index of cached blocks by hash.
//
// Blocks have no ids, because no result depends on an id. Free blocks without a hash are always at the front of the
// free queue, and are stored as a count; the block pool therefore does not record which request last used such a block.
// Blocks with a hash are stored as extents.
type BlockPool struct {
	numUsableBlocks       int
	numUnhashedFreeBlocks int
	numEvictedBlocks      int64
	cachedBlocks          *extent.Set
	extentBuffer          []*extent.Extent
}

// NewBlockPool returns a block pool of numBlocks blocks, one of which is vLLM's null block.
func NewBlockPool(numBlocks int) *BlockPool {
	return &BlockPool{
		numUsableBlocks: numBlocks - 1, numUnhashedFreeBlocks: numBlocks - 1, cachedBlocks: extent.NewSet(),
	}
}

// NumUsableBlocks returns the number of blocks, excluding the null block.
func (p *BlockPool) NumUsableBlocks() int { return p.numUsableBlocks }

// NumEvictedBlocks returns the cumulative number of cached blocks that have been reallocated.
func (p *BlockPool) NumEvictedBlocks() int64 { return p.numEvictedBlocks }

// CachedBlocks returns the hash index. The caller may read the index and set its OnChange callback.
func (p *BlockPool) CachedBlocks() *extent.Set { return p.cachedBlocks }

func (p *BlockPool) numFreeBlocks() int {
	return p.numUnhashedFreeBlocks + p.cachedBlocks.NumQueuedBlocks()
}

// getNewBlocks removes numBlocks blocks from the front of the free queue, and evicts the removed blocks that are
// cached.
func (p *BlockPool) getNewBlocks(numBlocks int) {
	p.numUnhashedFreeBlocks -= numBlocks
	if p.numUnhashedFreeBlocks < 0 {
		p.evictDeficit()
	}
}

func (p *BlockPool) evictDeficit() {
	p.cachedBlocks.Evict(-p.numUnhashedFreeBlocks)
	p.numEvictedBlocks -= int64(p.numUnhashedFreeBlocks)
	p.numUnhashedFreeBlocks = 0
}

// An extentRef is a request's reference to an extent, with the extent's range at the time of acquisition. After later
// splits, upperPart is the deepest part, and Extent.LowerPart leads to the other parts down to startDepth.
type extentRef struct {
	upperPart  *extent.Extent
	startDepth int
}

// touchBlocks references the first numBlocks blocks of blockHashes, which must be cached, and appends their extents to
// refs.
func (p *BlockPool) touchBlocks(refs []extentRef, blockHashes prefix.Path, numBlocks int) []extentRef {
	for _, span := range blockHashes {
		span, ok := span.Clip(0, numBlocks)
		if !ok {
			break
		}
		for _, e := range p.cachedBlocks.Acquire(span) {
			refs = append(refs, extentRef{e, e.StartDepth})
		}
	}
	return refs
}

// cacheFullBlocks indexes a request's allocated blocks [startDepth, endDepth) under blockHashes, and appends their
// extents to refs.
func (p *BlockPool) cacheFullBlocks(refs []extentRef, blockHashes prefix.Path, startDepth, endDepth int) []extentRef {
	for _, span := range blockHashes {
		span, ok := span.Clip(startDepth, endDepth)
		if !ok {
			continue
		}
		if len(refs) > 0 && refs[len(refs)-1].upperPart.RefCount == 1 {
			isExtended := p.cachedBlocks.TryExtend(refs[len(refs)-1].upperPart, span)
			if isExtended {
				continue
			}
		}
		p.extentBuffer = p.cachedBlocks.Insert(p.extentBuffer[:0], span)
		for _, e := range p.extentBuffer {
			e.RefCount++
			refs = append(refs, extentRef{e, e.StartDepth})
		}
	}
	return refs
}

// freeBlocks puts numUnhashedBlocks blocks at the front of the free queue, and releases refs, last block first.
// A cached block whose reference count reaches 0 goes to the back of the free queue.
func (p *BlockPool) freeBlocks(refs []extentRef, numUnhashedBlocks int) {
	p.numUnhashedFreeBlocks += numUnhashedBlocks
	for len(refs) > 0 {
		var ref extentRef
		ref, refs = popLastRef(refs)
		for nextPart, hasNext := ref.upperPart, true; hasNext; {
			part := nextPart
			nextPart, hasNext = part.LowerPart, part.StartDepth > ref.startDepth
			part.RefCount--
			if part.RefCount == 0 {
				p.cachedBlocks.Enqueue(part)
			}
		}
	}
}

// popLastRef removes the last reference, together with the preceding references whose extents were merged into the
// extent of lastRef.
func popLastRef(refs []extentRef) (lastRef extentRef, remainingRefs []extentRef) {
	i := len(refs) - 1
	for lastRef = refs[i]; i > 0 && refs[i-1].upperPart.IsMerged(); i-- {
		lastRef.startDepth = refs[i-1].startDepth
	}
	return lastRef, refs[:i]
}

// CheckAllFree returns an error unless every block is in the free queue.
func (p *BlockPool) CheckAllFree() error {
	numCachedBlocks, numEvictableBlocks := p.cachedBlocks.CountBlocks()
	numQueuedBlocks := p.cachedBlocks.NumQueuedBlocks()
	if numCachedBlocks != numEvictableBlocks || numEvictableBlocks != numQueuedBlocks ||
		p.numUnhashedFreeBlocks+numEvictableBlocks != p.numUsableBlocks {
		return fmt.Errorf(
			"of %d usable blocks, %d are free without a hash, %d are cached, %d are evictable and %d are in the "+
				"eviction queue",
			p.numUsableBlocks, p.numUnhashedFreeBlocks, numCachedBlocks, numEvictableBlocks, numQueuedBlocks)
	}
	return nil
}
