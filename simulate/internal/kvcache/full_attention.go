package kvcache

// A fullAttentionManager is the groupManager of layers that attend to every earlier token. A request therefore
// references all its blocks until Manager.Free, and a cache hit is a contiguous prefix.
type fullAttentionManager struct {
	blockPool     *BlockPool
	blockSize     int
	enableCaching bool
}

func (m *fullAttentionManager) findLongestCacheHit(table *BlockTable, maxTokens int) ComputedBlocks {
	numBlocks, numEvictableBlocks := m.blockPool.cachedBlocks.MatchPrefix(table.blockHashes, maxTokens/m.blockSize)
	return ComputedBlocks{
		NumTokens: numBlocks * m.blockSize, numBlocks: numBlocks, numEvictableBlocks: numEvictableBlocks,
	}
}

func (m *fullAttentionManager) addComputedBlocks(table *BlockTable, hit ComputedBlocks) {
	table.cachedExtents = m.blockPool.touchBlocks(table.cachedExtents, table.blockHashes, hit.numBlocks)
	table.numSlots, table.numCacheableTokens = hit.NumTokens, hit.NumTokens
	m.setNumCachedBlocks(table, hit.numBlocks)
}

func (m *fullAttentionManager) numBlocksToAllocate(table *BlockTable, numTokens int) int {
	return (max(numTokens-table.numSlots, 0) + m.blockSize - 1) / m.blockSize
}

func (m *fullAttentionManager) appendBlocks(table *BlockTable, numTokens int) int {
	numBlocks := m.numBlocksToAllocate(table, numTokens)
	table.numSlots += numBlocks * m.blockSize
	return numBlocks
}

func (m *fullAttentionManager) numAllocatedBlocks(table *BlockTable) int {
	return table.numSlots / m.blockSize
}

func (m *fullAttentionManager) cacheSharedBlocks(table *BlockTable) {
	m.cacheBlocks(table, min(table.numCacheableTokens/m.blockSize, table.blockHashes.NumSharedBlocks()))
}

func (m *fullAttentionManager) freeBlocks(table *BlockTable) {
	m.cacheBlocks(table, table.numCacheableTokens/m.blockSize)
	m.blockPool.freeBlocks(table.cachedExtents, m.numAllocatedBlocks(table)-table.numCachedBlocks)
}

func (m *fullAttentionManager) allocationIntervalSteps() int { return m.blockSize }

// cacheBlocks indexes the first numBlocks blocks of table.
func (m *fullAttentionManager) cacheBlocks(table *BlockTable, numBlocks int) {
	if !m.enableCaching || numBlocks <= table.numCachedBlocks {
		return
	}
	table.cachedExtents = m.blockPool.cacheFullBlocks(
		table.cachedExtents, table.blockHashes, table.numCachedBlocks, numBlocks)
	m.setNumCachedBlocks(table, numBlocks)
}

func (m *fullAttentionManager) setNumCachedBlocks(table *BlockTable, numBlocks int) {
	table.numCachedBlocks, table.nextSharedBlockTokens = numBlocks, noSharedBlock
	if m.enableCaching && numBlocks < table.blockHashes.NumSharedBlocks() {
		table.nextSharedBlockTokens = (numBlocks + 1) * m.blockSize
	}
}
