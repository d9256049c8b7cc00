package engine

// A Limit is the reason why admission did not schedule a queued request.
type Limit int

// The limits that can end admission.
const (
	NotBlocked Limit = iota
	BlockedByTokenBudget
	BlockedByMaxNumSeqs
	BlockedByKVCache
	numLimits
)

// Stats contains the cumulative statistics of an engine.
type Stats struct {
	NumSteps          int64
	BusyMicros        int64
	LongestStepMicros int64
	// BlockedMicros is, for each limit, the time during which that limit had ended the latest admission.
	BlockedMicros [numLimits]int64
	// UsedBlockMicros is the number of referenced blocks, integrated over time.
	UsedBlockMicros float64
	PeakUsedBlocks  int
	// PinnedBlockMicros is the number of blocks of each pinned request, integrated over time.
	PinnedBlockMicros float64
	// PeakStepTokens and PeakStepRequests are the maxima over all steps.
	PeakStepTokens, PeakStepRequests int
	// InterTokenLatencies counts the intervals between consecutive tokens of measured requests.
	InterTokenLatencies Histogram
}

// Stats returns the statistics up to the latest schedule call or step end.
func (e *Engine) Stats() Stats { return e.stats }

// FlushStats extends the statistics of an idle engine to nowMicros, if the engine has pinned blocks.
func (e *Engine) FlushStats(nowMicros int64) {
	if e.scheduler.numPinnedRequests > 0 {
		e.advanceStats(nowMicros)
	}
}

// advanceStats accumulates the time since the previous call. The caller must call advanceStats before every change of
// the engine's state.
func (e *Engine) advanceStats(nowMicros int64) {
	if e.usageSeries.HasCompletedInterval(nowMicros) {
		e.usageSeries.Advance(nowMicros, e.integrateUsedBlocks)
	}
	elapsedMicros := nowMicros - e.statsMicros
	e.statsMicros = nowMicros
	if e.IsExecuting() {
		e.stats.BusyMicros += elapsedMicros
	}
	e.stats.BlockedMicros[e.scheduler.output.BlockedBy] += elapsedMicros
	e.stats.UsedBlockMicros += float64(float64(e.config.KVCache.NumUsedBlocks()) * float64(elapsedMicros))
}

// integrateUsedBlocks returns Stats.UsedBlockMicros at timeMicros, which must not precede e.statsMicros.
func (e *Engine) integrateUsedBlocks(timeMicros int64) float64 {
	numUsedBlocks := e.config.KVCache.NumUsedBlocks()
	blockMicros := e.stats.UsedBlockMicros + float64(float64(numUsedBlocks)*float64(timeMicros-e.statsMicros))
	if current := &e.executor.current; e.IsExecuting() && current.isFastForward && timeMicros > current.startMicros {
		blockMicros += e.integrateDeferredBlocks(timeMicros)
	}
	return blockMicros
}

// MeanUsedBlocks returns the mean number of referenced blocks in each interval of a replay that ended at endMicros.
func (e *Engine) MeanUsedBlocks(endMicros int64) (intervalMicros int64, means []float64) {
	return e.usageSeries.ComputeMeans(endMicros, e.integrateUsedBlocks)
}
