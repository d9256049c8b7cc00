package engine

import "slices"

// AbortRequest aborts an unfinished request, or frees the blocks of a pinned request. If a step is in flight, the
// call takes effect at the end of the step, and FinishStep does not return r.
func (e *Engine) AbortRequest(nowMicros int64, r *Request) {
	r.isAborted = true
	if r.status == statusInDecodeBatch {
		isStepInFlight := e.IsExecuting() && !e.executor.current.isFastForward
		e.scheduler.dissolveDecodeBatch(isStepInFlight)
	}
	e.pendingAborts = append(e.pendingAborts, r)
	e.interruptFastForward(nowMicros)
	if !e.IsExecuting() {
		e.advanceStats(nowMicros)
		e.applyPendingAborts()
		e.nextScheduleMicros = min(e.nextScheduleMicros, nowMicros)
	}
}

// Fail discards the step in flight, at Config.FailureMicros. The caller must then abort every request, and must not
// call StartStep again.
func (e *Engine) Fail(nowMicros int64) {
	e.advanceStats(nowMicros)
	e.executor.current.numSteps = 0
	e.scheduler.inFlightOutput, e.scheduler.output.BlockedBy = nil, NotBlocked
	e.applyPendingAborts()
}

func (e *Engine) applyPendingAborts() {
	for _, r := range e.pendingAborts {
		if r.status == statusPinned {
			numBlocks := e.config.KVCache.NumAllocatedBlocks(&r.blockTable)
			e.stats.PinnedBlockMicros += float64(float64(numBlocks) * float64(e.statsMicros-r.lastTokenMicros))
		}
		e.scheduler.removeRequest(r)
	}
	clear(e.pendingAborts)
	e.pendingAborts = e.pendingAborts[:0]
}

// removeRequest removes an aborted or pinned request, and frees its blocks.
func (s *scheduler) removeRequest(r *Request) {
	if r.status == statusPinned {
		s.numPinnedRequests--
	} else {
		s.numUnfinishedRequests--
		s.dequeueRequest(r)
		s.notifyRequestFinished(r)
	}
	r.status = statusFinished
	s.KVCache.Free(&r.blockTable)
}

func (s *scheduler) dequeueRequest(r *Request) {
	switch r.status {
	case statusWaiting:
		s.waiting.remove(r)
	case statusKVLoaded:
		s.kvLoaded.remove(r)
		s.numReservedBlocks -= s.numRemainingBlocks(r)
	case statusWaitingForRemoteKV:
		s.numReservedBlocks -= s.numRemainingBlocks(r)
	case statusRunning:
		s.running = slices.DeleteFunc(s.running, func(runningRequest *Request) bool { return runningRequest == r })
		// A step that was scheduled ahead runs without r. If that step is empty without r, the next step reports
		// output.preemptedRequests.
		output := s.output
		output.removeRequest(r)
		if output.numRequests() == 0 {
			s.preemptedRequests = append(s.preemptedRequests, output.preemptedRequests...)
			output.preemptedRequests = output.preemptedRequests[:0]
		}
	default:
	}
}
