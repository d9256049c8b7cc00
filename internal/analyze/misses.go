package analyze

// classifyMisses classifies every prompt token as a hit or by its miss cause. From the start of a prompt, the classes
// occur in this order: hit, evicted, salt or adapter, rewritten, new, unknown content, partial block.
// Evictions are counted only if capacities has exactly one element.
func (a *analyzer) classifyMisses(capacities []int) {
	reuse, blockSize := a.reuse, a.reuse.blockSize
	unsaltedReuse := reuse
	if unsaltedIndex := a.workload.Prefixes.BuildUnsaltedIndex(); unsaltedIndex != nil {
		unsaltedReuse = buildReuseIndex(a.workload, unsaltedIndex, a.timeOrder, blockSize)
	}
	if len(capacities) == 1 {
		a.report.MissTotal.CapacityBlocks = new(int64(capacities[0]))
	}
	divergences := a.workload.FindDivergences(a.timeOrder, a.sessions)
	countTokens := func(blockCount int) int64 { return a.countTokens(int64(blockCount)) }
	totalMisses, totalMissedTokens := new(Misses), int64(0)
	for orderIndex, i := range a.timeOrder {
		request, divergence := &a.requests[i], divergences[i]
		// Each end depth is the index of the first block after one class of tokens.
		reusableEndDepth := reuse.countReusableBlocks(orderIndex)
		unsaltedEndDepth := max(unsaltedReuse.countReusableBlocks(orderIndex), reusableEndDepth)
		rewrittenEndDepth := unsaltedEndDepth
		cacheableEndDepth := countCacheableBlocks(request.Request, blockSize)

		historyEndDepth := int(divergence.StableTokens) / blockSize
		if divergence.IsRewrite() && historyEndDepth > unsaltedEndDepth {
			rewrittenEndDepth = historyEndDepth
			request.Rewrite = &Rewrite{
				OffsetTokens: int(divergence.MatchedTokens),
				earlierIndex: divergence.MatchedIndex,
			}
		}
		request.ReusableTokens = countTokens(reusableEndDepth)
		request.WithinSessionTokens = countTokens(min(int(divergence.MatchedTokens)/blockSize, reusableEndDepth))
		request.Misses = Misses{
			MissSaltOrAdapter:  countTokens(unsaltedEndDepth - reusableEndDepth),
			MissRewritten:      countTokens(rewrittenEndDepth - unsaltedEndDepth),
			MissNew:            countTokens(cacheableEndDepth - rewrittenEndDepth),
			MissUnknownContent: countTokens(int(request.PromptTokens)/blockSize - cacheableEndDepth),
			MissPartialBlock:   int64(int(request.PromptTokens) % blockSize),
		}
		for _, extent := range reuse.requestExtents(orderIndex) {
			request.ReuseDistanceBlocks = extent.distanceBlocks + extent.blockCount()
			request.IdleMicros = a.computeIdleMicros(extent)
			if capacityBlocks := a.report.MissTotal.CapacityBlocks; capacityBlocks != nil {
				evictedBlocks := extent.blockCount() - extent.countHitBlocks(*capacityBlocks)
				request.Misses[MissEvicted] += a.countTokens(evictedBlocks)
			}
		}
		for cause, tokenCount := range request.Misses {
			totalMisses[cause] += tokenCount
			totalMissedTokens += tokenCount
		}
	}
	a.report.Misses, a.report.MissTotal.MissedTokens = TraceMisses{totalMisses}, &totalMissedTokens
}

// computeIdleMicros returns the time between the previous use and the reuse of extent.
func (a *analyzer) computeIdleMicros(extent reusedExtent) int64 {
	return a.lookupRecordedMicros(int(extent.orderIndex)) - a.lookupRecordedMicros(int(extent.previousOrderIndex))
}

// lookupRecordedMicros returns the recorded time, in microseconds, of the request at orderIndex in the time order.
func (a *analyzer) lookupRecordedMicros(orderIndex int) int64 {
	return a.workload.Requests[a.timeOrder[orderIndex]].RecordedMicros
}
