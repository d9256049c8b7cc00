package engine

import (
	"sort"

	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// Most steps only decode. After a schedule call that only scheduled decodes, the following calls return the same output
// until a request finishes, arrives or becomes starved, a lookup or load ends, or the free blocks are exhausted. A
// fast-forward executes those steps at once, and applies their effects at its end. The result is exact for three
// reasons:
//
//   - A blocked request stays blocked while decodes allocate blocks, because the number of its required blocks
//     cannot decrease faster than the number of free blocks.
//   - The block that an allocation evicts does not depend on the allocating request.
//   - A fast-forward caches only blocks whose hashes occur in no other request.
//
// A fast-forward assumes that a decode step generates one token for each request. Under asynchronous scheduling the
// skipped schedule calls are one step ahead: the fast-forward starts with the step that was scheduled ahead, and leaves
// another step scheduled.

// startFastForward starts the maximum number of repetitions of the latest scheduler output that changes no result. If
// that number is 0, the engine stays idle.
func (e *Engine) startFastForward(nowMicros int64) {
	s := &e.scheduler
	// No schedule call has observed an event that is due by nowMicros.
	horizonMicros := min(s.nextEventMicros(), limits.MaxTimestampMicros)
	if !s.isSteadyState || horizonMicros <= nowMicros || !e.config.FastPaths.FastForward {
		return
	}
	maxSteps := e.maxFastForwardSteps()
	if maxSteps <= 0 {
		return
	}
	output, current := s.output, &e.executor.current
	for i, scheduled := range output.Requests {
		output.Work[i].ContextTokens = scheduled.Request.numTokens - 1
	}
	e.executor.executeDecodes(nowMicros, output, s.decodeBatch.buildCostBatch(output.Work), maxSteps)
	current.truncateAt(horizonMicros)
	if failureMicros := e.config.FailureMicros; failureMicros > 0 && current.endMicros > failureMicros {
		// The step that Fail discards must be a single step.
		current.setNumSteps(current.numStepsStartedBefore(failureMicros) - 1)
	}
	if e.IsExecuting() {
		s.inFlightOutput = output
	}
}

// maxFastForwardSteps returns the number of repetitions before a request finishes or fills a shared block, or the
// deferrable blocks are exhausted.
func (e *Engine) maxFastForwardSteps() int {
	s, kvCache := &e.scheduler, e.config.KVCache
	maxSteps, numStepsAhead := limits.MaxRequestTokens, s.numStepsAhead()
	if batch := &s.decodeBatch; batch.decoding.Len() > 0 {
		maxSteps = batch.decoding.Min().finishStep - batch.numScheduledSteps
	}
	for _, scheduled := range s.output.Requests {
		r := scheduled.Request
		// Routers and stores must observe a first token or a save at its exact time.
		if !r.hasOutputTokens() || s.Connector != nil && s.Connector.HasPendingSaves(r) {
			return 0
		}
		// A shared block can unblock a waiting request, and the time of caching determines its order among duplicates,
		// so the block must be cached by an executed schedule call.
		maxSteps = min(maxSteps, min(r.MaxTokens-numStepsAhead, r.blockTable.NextSharedBlockTokens())-r.numTokens)
	}
	if maxSteps <= kvCache.MinDeferrableSteps(s.output.numRequests()) {
		return maxSteps
	}
	maxBlocks := kvCache.NumDeferrableBlocks()
	if e.numDecodeBlocks(maxSteps) <= maxBlocks {
		return maxSteps
	}
	return sort.Search(maxSteps, func(numSteps int) bool { return e.numDecodeBlocks(numSteps+1) > maxBlocks })
}

// numDecodeBlocks returns the number of blocks that numSteps repetitions of the latest output allocate.
func (e *Engine) numDecodeBlocks(numSteps int) int {
	numBlocks := e.scheduler.decodeBatch.numBlocksToAllocate(numSteps)
	for _, scheduled := range e.scheduler.output.Requests {
		r := scheduled.Request
		numBlocks += e.config.KVCache.NumBlocksToAllocate(&r.blockTable, r.numComputedTokens+numSteps)
	}
	return numBlocks
}

// numDeferredBlocks returns the number of blocks that the fast-forward in flight has allocated before timeMicros.
// The KV cache does not count those blocks yet.
func (e *Engine) numDeferredBlocks(timeMicros int64) int {
	if current := &e.executor.current; e.IsExecuting() && current.isFastForward {
		return e.numDecodeBlocks(current.numStepsStartedBefore(timeMicros))
	}
	return 0
}

// NumUsedBlocksAt returns the number of referenced blocks at timeMicros, which must not precede the latest call
// that changed the engine.
func (e *Engine) NumUsedBlocksAt(timeMicros int64) int {
	return e.config.KVCache.NumUsedBlocks() + e.numDeferredBlocks(timeMicros)
}

// ApplyDeferredEvictions evicts the blocks that a fast-forward has reused before nowMicros, so that the caller can
// search the block pool. The result is the number of blocks that are cached or referenced.
func (e *Engine) ApplyDeferredEvictions(nowMicros int64) (numOccupiedBlocks int) {
	return e.config.KVCache.EvictForDeferredBlocks(e.numDeferredBlocks(nowMicros))
}

// interruptFastForward ensures that the first schedule call at or after nowMicros is not skipped.
func (e *Engine) interruptFastForward(nowMicros int64) {
	e.scheduler.isSteadyState = false
	if e.IsExecuting() {
		e.executor.current.truncateAt(nowMicros)
	}
}

// applyFastForward applies the effects of the skipped schedule calls.
func (e *Engine) applyFastForward() {
	current, batch, kvCache := &e.executor.current, &e.scheduler.decodeBatch, e.config.KVCache
	output, numSteps := current.output, current.numSteps
	if numBlocks, blockMicros := batch.sumAllocations(current); numBlocks > 0 {
		batch.allocator.AllocateBlocks(numBlocks)
		e.stats.UsedBlockMicros += blockMicros
	}
	batch.numScheduledSteps += numSteps
	for i, scheduled := range output.Requests {
		r := scheduled.Request
		r.numComputedTokens += numSteps
		if series := kvCache.PredictAllocations(&r.blockTable, r.numComputedTokens, numSteps); series.NumBlocks > 0 {
			kvCache.AllocateSlots(&r.blockTable, r.numComputedTokens)
			e.stats.UsedBlockMicros += current.sumBlockMicros(series)
		}
		kvCache.CacheBlocks(&r.blockTable, r.numTokens+numSteps-1)
		output.Work[i].ContextTokens = r.numComputedTokens - 1
	}
	output.numFreeBlocks = kvCache.NumFreeBlocks()
	e.scheduler.recordPeakUsedBlocks()
}

// sumAllocations returns the number of blocks that b allocates during fastForward, and the sum of their times from
// the allocation to the end of fastForward.
func (b *decodeBatch) sumAllocations(fastForward *execution) (numBlocks int, blockMicros float64) {
	if b.decoding.Len() == 0 {
		return 0, 0
	}
	addSeries := func(numRequests int, series kvcache.AllocationSeries) {
		numBlocks += numRequests * series.NumBlocks
		blockMicros += float64(float64(numRequests) * fastForward.sumBlockMicros(series))
	}
	b.allocator.VisitAllocations(b.numScheduledSteps, fastForward.numSteps, addSeries)
	return numBlocks, blockMicros
}

// integrateDeferredBlocks returns numDeferredBlocks integrated up to timeMicros.
func (e *Engine) integrateDeferredBlocks(timeMicros int64) float64 {
	truncatedExecution := e.executor.current
	truncatedExecution.truncateAt(timeMicros)
	excessMicros := float64(truncatedExecution.endMicros - timeMicros)
	numBlocks, blockMicros := e.scheduler.decodeBatch.sumAllocations(&truncatedExecution)
	blockMicros -= float64(float64(numBlocks) * excessMicros)
	for _, scheduled := range truncatedExecution.output.Requests {
		r, numSteps := scheduled.Request, truncatedExecution.numSteps
		series := e.config.KVCache.PredictAllocations(&r.blockTable, r.numComputedTokens+numSteps, numSteps)
		if series.NumBlocks > 0 {
			blockMicros += truncatedExecution.sumBlockMicros(series) - float64(float64(series.NumBlocks)*excessMicros)
		}
	}
	return blockMicros
}
