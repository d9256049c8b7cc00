package simulate_test

import "slices"

// A referenceBlock is one GPU block. Its blockHash is 0 if the block is not cached.
type referenceBlock struct{ refCount, blockHash int }

// A referenceBlockPool stores every block individually, as vLLM does.
type referenceBlockPool struct {
	freeBlocks       []*referenceBlock
	blocksByHash     map[int][]*referenceBlock // in order of registration
	numEvictedBlocks int64
}

func newReferenceBlockPool(numBlocks int) *referenceBlockPool {
	blockPool := &referenceBlockPool{blocksByHash: map[int][]*referenceBlock{}}
	for range numBlocks - 1 {
		blockPool.freeBlocks = append(blockPool.freeBlocks, &referenceBlock{})
	}
	return blockPool
}

func removeElement[T comparable](elements []T, element T) []T {
	return slices.DeleteFunc(elements, func(candidate T) bool { return candidate == element })
}

func (p *referenceBlockPool) getNewBlocks(r *referenceRequest, numBlocks int) {
	for range numBlocks {
		block := p.freeBlocks[0]
		p.freeBlocks = p.freeBlocks[1:]
		if block.blockHash != 0 {
			p.blocksByHash[block.blockHash] = removeElement(p.blocksByHash[block.blockHash], block)
			p.numEvictedBlocks++
		}
		*block = referenceBlock{refCount: 1}
		r.blockTable = append(r.blockTable, block)
	}
}

func (p *referenceBlockPool) touchBlocks(r *referenceRequest, hitBlocks []*referenceBlock) {
	for _, block := range hitBlocks {
		if block.refCount == 0 {
			p.freeBlocks = removeElement(p.freeBlocks, block)
		}
		block.refCount++
	}
	r.blockTable, r.numCachedBlocks = hitBlocks, len(hitBlocks)
}

func (p *referenceBlockPool) freeRequestBlocks(r *referenceRequest) {
	for _, block := range slices.Backward(r.blockTable) {
		block.refCount--
		switch {
		case block.refCount > 0:
		case block.blockHash != 0:
			p.freeBlocks = append(p.freeBlocks, block)
		default:
			p.freeBlocks = slices.Insert(p.freeBlocks, 0, block)
		}
	}
	r.blockTable, r.numCachedBlocks = nil, 0
}

func (p *referenceBlockPool) cacheBlocks(r *referenceRequest, numBlocks int) {
	for ; r.numCachedBlocks < numBlocks; r.numCachedBlocks++ {
		block := r.blockTable[r.numCachedBlocks]
		block.blockHash = r.blockHashes[r.numCachedBlocks]
		p.blocksByHash[block.blockHash] = append(p.blocksByHash[block.blockHash], block)
	}
}

func (p *referenceBlockPool) getComputedBlocks(
	blockHashes []int,
) (hitBlocks []*referenceBlock, numEvictableBlocks int) {
	for _, blockHash := range blockHashes {
		if len(p.blocksByHash[blockHash]) == 0 {
			break
		}
		block := p.blocksByHash[blockHash][0]
		hitBlocks = append(hitBlocks, block)
		if block.refCount == 0 {
			numEvictableBlocks++
		}
	}
	return hitBlocks, numEvictableBlocks
}

// A referenceStore contains the block hashes of a tier, least recently used first.
type referenceStore struct {
	capacityBlocks int
	blockHashes    []int
}

func (s *referenceStore) markRecentlyUsed(blockHashes []int) {
	for _, blockHash := range slices.Backward(blockHashes) {
		if slices.Contains(s.blockHashes, blockHash) {
			s.blockHashes = removeElement(s.blockHashes, blockHash)
		}
		s.blockHashes = append(s.blockHashes, blockHash)
		if len(s.blockHashes) > s.capacityBlocks {
			s.blockHashes = s.blockHashes[1:]
		}
	}
}

func (s *referenceStore) lookupPrefix(blockHashes []int) int {
	numMatchedBlocks := 0
	for numMatchedBlocks < len(blockHashes) && slices.Contains(s.blockHashes, blockHashes[numMatchedBlocks]) {
		numMatchedBlocks++
	}
	s.markRecentlyUsed(blockHashes[:numMatchedBlocks])
	return numMatchedBlocks
}
