package extent

// NumQueuedBlocks returns the number of blocks in the eviction queue.
func (s *Set) NumQueuedBlocks() int { return s.numQueuedBlocks }

// Enqueue appends e to the eviction queue. The caller must not use e afterwards, because e may be merged with its
// neighbor. Without merging, the history of a session would gain one extent at every turn.
func (s *Set) Enqueue(e *Extent) {
	s.numQueuedBlocks += e.EndDepth - e.StartDepth
	e.LowerPart = nil
	tail := s.sentinel.prev
	isOverflow := e.chain.tryMoveToOverflow(e)
	if !isOverflow && tail.chain == e.chain && tail.StartDepth == e.EndDepth && tail.isOnlyCopy() && e.isOnlyCopy() {
		s.removeExtent(e)
		tail.StartDepth = e.StartDepth
		return
	}
	e.linkAfter(tail)
}

// dequeue removes e from any position in the queue.
func (s *Set) dequeue(e *Extent) {
	s.numQueuedBlocks -= e.EndDepth - e.StartDepth
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil
}

// Evict removes numBlocks blocks from the front of the queue, which must contain at least numBlocks blocks.
func (s *Set) Evict(numBlocks int) {
	for numBlocks > 0 {
		e := s.sentinel.next
		if e.chain.overflow != nil {
			e.chain.restoreOverflow(max(e.StartDepth, e.EndDepth-numBlocks), e.EndDepth)
		}
		if numBlocks < e.EndDepth-e.StartDepth {
			if e.isOnlyCopy() {
				s.notifyChange(e.chain, e.EndDepth-numBlocks, e.EndDepth, -1)
				e.EndDepth -= numBlocks
				s.numQueuedBlocks -= numBlocks
				return
			}
			e.chain.splitAt(e.EndDepth - numBlocks)
		}
		numBlocks -= e.EndDepth - e.StartDepth
		s.notifyChange(e.chain, e.StartDepth, e.EndDepth, -1)
		s.dequeue(e)
		s.removeExtent(e)
	}
}

func (e *Extent) linkAfter(prev *Extent) {
	e.prev, e.next = prev, prev.next
	e.next.prev, prev.next = e, e
}
