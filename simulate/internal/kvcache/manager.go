// Package kvcache models vLLM's KV cache in the same three layers. The scheduler calls a [Manager], in tokens. The
// Manager calls the manager of each KV cache group, which converts tokens to blocks. Every group allocates from one
// [BlockPool], which has the free queue and the hash index.
package kvcache

// A Manager is the scheduler's interface to the KV cache. A Manager has one KV cache group, of full attention.
type Manager struct {
	blockPool *BlockPool
	group     groupManager
}

// A groupManager maps the tokens of a request to the blocks of one KV cache group. The interface corresponds to vLLM's
// SingleTypeKVCacheManager.
//
// The Manager skips the calls that cannot change a table, so an implementation must maintain BlockTable.numSlots and
// BlockTable.nextSharedBlockTokens.
type groupManager interface {
	// findLongestCacheHit returns the longest cached prefix of the request, of at most maxTokens tokens.
	findLongestCacheHit(table *BlockTable, maxTokens int) ComputedBlocks
	// addComputedBlocks references the blocks of hit from table, which must be empty.
	addComputedBlocks(table *BlockTable, hit ComputedBlocks)
	// numBlocksToAllocate returns the number of additional blocks that table needs for numTokens tokens.
	numBlocksToAllocate(table *BlockTable, numTokens int) int
	// appendBlocks extends table to numTokens tokens, and returns the number of blocks appended. The Manager removes
	// those blocks from the free queue.
	appendBlocks(table *BlockTable, numTokens int) int
	// numAllocatedBlocks returns the number of blocks in table.
	numAllocatedBlocks(table *BlockTable) int
	// cacheSharedBlocks indexes the full shared blocks among the first table.numCacheableTokens tokens.
	cacheSharedBlocks(table *BlockTable)
	// freeBlocks indexes the remaining full blocks of table, and returns all its blocks to the block pool.
	freeBlocks(table *BlockTable)
	// allocationIntervalSteps returns the number of decode steps between two allocations of a request.
	allocationIntervalSteps() int
}

// ComputedBlocks is a prefix cache hit, which is valid until the cache next changes.
type ComputedBlocks struct {
	// NumTokens is the length of the hit.
	NumTokens int

	numBlocks int
	// numEvictableBlocks counts the blocks of the hit that are in the free queue.
	numEvictableBlocks int
}

// NewManager returns a manager that allocates blocks of blockSize tokens from blockPool.
func NewManager(blockPool *BlockPool, blockSize int, enableCaching bool) *Manager {
	return &Manager{
		blockPool: blockPool,
		group:     &fullAttentionManager{blockPool: blockPool, blockSize: blockSize, enableCaching: enableCaching},
	}
}

// NumFreeBlocks returns the number of unreferenced blocks, cached or not.
func (m *Manager) NumFreeBlocks() int { return m.blockPool.numFreeBlocks() }

// NumUsedBlocks returns the number of blocks that requests reference.
func (m *Manager) NumUsedBlocks() int {
	return m.blockPool.numUsableBlocks - m.blockPool.numFreeBlocks()
}

// NumAllocatedBlocks returns the number of blocks in table.
func (m *Manager) NumAllocatedBlocks(table *BlockTable) int { return m.group.numAllocatedBlocks(table) }

// GetComputedBlocks returns the prefix cache hit of a request of numTokens tokens. The hit never includes the last
// token, because sampling needs the logits of that token.
func (m *Manager) GetComputedBlocks(table *BlockTable, numTokens int) ComputedBlocks {
	return m.group.findLongestCacheHit(table, numTokens-1)
}

// NumBlocksToAdmit returns the number of blocks that leave the free queue if an empty table receives hit and then
// slots for numTokens tokens in total.
func (m *Manager) NumBlocksToAdmit(table *BlockTable, hit ComputedBlocks, numTokens int) int {
	return m.NumBlocksToAllocate(table, numTokens) - hit.numBlocks + hit.numEvictableBlocks
}

// AllocateComputedBlocks makes hit the first blocks of table, which must be empty.
func (m *Manager) AllocateComputedBlocks(table *BlockTable, hit ComputedBlocks) {
	m.group.addComputedBlocks(table, hit)
}

// NumBlocksToAllocate returns the number of free blocks that AllocateSlots needs for the same arguments.
func (m *Manager) NumBlocksToAllocate(table *BlockTable, numTokens int) int {
	if numTokens <= table.numSlots {
		return 0
	}
	return m.group.numBlocksToAllocate(table, numTokens)
}

// AllocateSlots extends table to numTokens tokens in total. NumBlocksToAllocate must not exceed NumFreeBlocks.
func (m *Manager) AllocateSlots(table *BlockTable, numTokens int) {
	if numTokens > table.numSlots {
		m.blockPool.getNewBlocks(m.group.appendBlocks(table, numTokens))
	}
}

// CacheBlocks adds the full blocks among the first numTokens tokens of table to the prefix cache.
//
// A block whose hash occurs in no other request is indexed only by Free, because no lookup can match the block earlier.
func (m *Manager) CacheBlocks(table *BlockTable, numTokens int) {
	table.numCacheableTokens = numTokens
	if numTokens >= table.nextSharedBlockTokens {
		m.group.cacheSharedBlocks(table)
	}
}

// Free empties table, last block first. A block that becomes unreferenced goes to the back of the free queue if the
// block has a hash, and to the front otherwise.
func (m *Manager) Free(table *BlockTable) {
	m.group.freeBlocks(table)
	table.Reset(table.blockHashes)
}
