package engine

// PreloadRequests allocates blocks and starts loads for at most maxRequests waiting requests that satisfy
// isEligible, and schedules no step. PreloadRequests reports whether every attempted request fits in the KV cache.
//
// A caller that delays the first step calls PreloadRequests instead of StartStep; vLLM's admission has no equivalent.
// The connector must complete the lookup of an eligible request immediately.
func (e *Engine) PreloadRequests(
	nowMicros int64, maxRequests int, isEligible func(*Request) bool,
) (allRequestsFit bool) {
	e.advanceStats(nowMicros)
	s := &e.scheduler
	s.nowMicros = nowMicros
	defer s.startLoads()
	defer s.requeueSkippedRequests(s.waiting)
	for ; maxRequests > 0 && s.waiting.len() > 0; s.waiting.popFront() {
		r := s.waiting.front()
		if !isEligible(r) {
			s.skippedRequests = append(s.skippedRequests, r)
			continue
		}
		hit, _ := s.lookupCacheHit(r)
		if !s.canLoad(r, hit) {
			return false
		}
		s.allocateForLoad(r, hit)
		if hit.numExternalTokens == 0 {
			s.events.Push(event{dueMicros: nowMicros, loadedRequest: r})
		}
		maxRequests--
	}
	s.recordPeakUsedBlocks()
	return true
}
