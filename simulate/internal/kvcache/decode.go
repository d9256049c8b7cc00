package kvcache

// This file contains the block arithmetic of the engine's fast paths. The functions assume that a decode step adds one
// token to each request, that a request allocates one block at a fixed interval, and that a decoding request frees no
// block.

// MaxDecodeAllocatorBlockSize is the largest block size at which a DecodeAllocator is faster than per-request
// allocation: the allocator has one counter for each token of a block.
const MaxDecodeAllocatorBlockSize = 1024

// An AllocationSeries describes the blocks that one request allocates during consecutive decode steps.
type AllocationSeries struct {
	NumBlocks int
	// LastStep is the zero-based step that allocates the last block. The earlier blocks are IntervalSteps apart.
	LastStep, IntervalSteps int
}

// PredictAllocations returns the blocks that table allocates in numSteps decode steps, after which the request has
// numTokens computed tokens.
func (m *Manager) PredictAllocations(table *BlockTable, numTokens, numSteps int) AllocationSeries {
	if numTokens <= table.numSlots {
		return AllocationSeries{}
	}
	// The last block contains one token for each step since its allocation.
	intervalSteps := m.group.allocationIntervalSteps()
	return AllocationSeries{
		NumBlocks:     m.group.numBlocksToAllocate(table, numTokens),
		LastStep:      numSteps - ((numTokens-1)%intervalSteps + 1),
		IntervalSteps: intervalSteps,
	}
}

// NumDeferrableBlocks returns the number of blocks whose allocation may be applied late. If the hash index has an
// OnChange callback, an eviction must be reported on time, and only the free blocks without a hash count.
func (m *Manager) NumDeferrableBlocks() int {
	if m.blockPool.cachedBlocks.OnChange != nil {
		return m.blockPool.numUnhashedFreeBlocks
	}
	return m.blockPool.numFreeBlocks()
}

// MinDeferrableSteps returns a number of decode steps in which numRequests requests cannot allocate more than
// NumDeferrableBlocks, since a request allocates at most one block in a step.
func (m *Manager) MinDeferrableSteps(numRequests int) int {
	return m.NumDeferrableBlocks() / numRequests
}

// EvictForDeferredBlocks evicts the cached blocks that the next numBlocks allocations will reuse. The result is the
// number of blocks that are cached or referenced after those allocations.
func (m *Manager) EvictForDeferredBlocks(numBlocks int) int {
	m.blockPool.getNewBlocks(numBlocks)
	numOccupiedBlocks := m.blockPool.numUsableBlocks - m.blockPool.numUnhashedFreeBlocks
	m.blockPool.numUnhashedFreeBlocks += numBlocks
	return numOccupiedBlocks
}

// A DecodeAllocator allocates the blocks of many decoding requests at once, without updating their block tables.
// The caller numbers the steps, and identifies a request by its token count at any one step.
type DecodeAllocator struct {
	manager *Manager
	// requestCounts[step%len(requestCounts)] is the number of requests that allocate a block in that step.
	requestCounts []int32
}

// NewDecodeAllocator returns an allocator with no requests.
func (m *Manager) NewDecodeAllocator() DecodeAllocator {
	return DecodeAllocator{manager: m, requestCounts: make([]int32, m.group.allocationIntervalSteps())}
}

// AddRequest adds a request that has numComputedTokens computed tokens before step.
func (a *DecodeAllocator) AddRequest(step, numComputedTokens int) {
	a.requestCounts[a.counterIndex(step, numComputedTokens)]++
}

// RemoveRequest reverts AddRequest for the same step and numComputedTokens.
func (a *DecodeAllocator) RemoveRequest(step, numComputedTokens int) {
	a.requestCounts[a.counterIndex(step, numComputedTokens)]--
}

// Clear removes every request.
func (a *DecodeAllocator) Clear() { clear(a.requestCounts) }

// counterIndex returns the index in a.requestCounts of the steps at whose start all blocks of the request are full.
func (a *DecodeAllocator) counterIndex(step, numComputedTokens int) int {
	intervalSteps := len(a.requestCounts)
	return (step + intervalSteps - numComputedTokens%intervalSteps) % intervalSteps
}

// NumBlocksInStep returns the number of blocks that the requests allocate in step.
func (a *DecodeAllocator) NumBlocksInStep(step int) int {
	return int(a.requestCounts[step%len(a.requestCounts)])
}

// NumBlocksInSteps returns the number of blocks that the requests allocate in numSteps steps from firstStep.
func (a *DecodeAllocator) NumBlocksInSteps(firstStep, numSteps int) (numBlocks int) {
	a.VisitAllocations(firstStep, numSteps, func(numRequests int, series AllocationSeries) {
		numBlocks += numRequests * series.NumBlocks
	})
	return numBlocks
}

// VisitAllocations calls visit for each set of requests that allocate in the same steps, among numSteps steps from
// firstStep. The steps of each series are relative to firstStep.
func (a *DecodeAllocator) VisitAllocations(firstStep, numSteps int, visit func(int, AllocationSeries)) {
	intervalSteps := len(a.requestCounts)
	numIntervals, remainderSteps, index := numSteps/intervalSteps, numSteps%intervalSteps, firstStep%intervalSteps
	for stepOffset := range min(numSteps, intervalSteps) {
		if numRequests := int(a.requestCounts[index]); numRequests > 0 {
			numBlocks := numIntervals
			if stepOffset < remainderSteps {
				numBlocks++
			}
			visit(numRequests, AllocationSeries{numBlocks, stepOffset + (numBlocks-1)*intervalSteps, intervalSteps})
		}
		index++
		if index == intervalSteps {
			index = 0
		}
	}
}

// AllocateBlocks removes numBlocks blocks from the free queue. AssignBlocks later adds the blocks to the tables.
func (a *DecodeAllocator) AllocateBlocks(numBlocks int) { a.manager.blockPool.getNewBlocks(numBlocks) }

// AssignBlocks extends table to numTokens tokens with blocks that AllocateBlocks has already allocated.
func (a *DecodeAllocator) AssignBlocks(table *BlockTable, numTokens int) {
	a.manager.group.appendBlocks(table, numTokens)
}
