package extent

// A request whose entire prompt is cached recomputes the last block, and leaves an unreferenced duplicate of that
// block. In the list of copies, each such duplicate would keep the prefix split at two depths until its eviction,
// and every cache hit would iterate over all those parts.
//
// The duplicate is therefore stored on a separate overflow chain for as long as the oldest copy, which every lookup
// returns, exists. By age, the copies of a key are the oldest copy, the overflow copies, and then the other copies.

// tryMoveToOverflow moves e to the overflow chain if e is a single block and the second oldest copy, and reports
// whether e was moved.
func (c *chain) tryMoveToOverflow(e *Extent) bool {
	if e.EndDepth-e.StartDepth > 1 || e.isOnlyCopy() || e.olderCopy != c.extents[c.searchDepth(e.StartDepth)] {
		return false
	}
	if c.overflow == nil {
		c.overflow = &chain{id: c.id, freeLists: c.freeLists, isOverflow: true}
	}
	e.unlinkCopy()
	e.chain, e.olderCopy, e.newerCopy = c.overflow, e, e
	i := c.overflow.searchDepth(e.StartDepth)
	if i < len(c.overflow.extents) && c.overflow.extents[i].StartDepth == e.StartDepth {
		appendCopy(c.overflow.extents[i], e)
	} else {
		c.overflow.replaceRange(i, i, e)
	}
	return true
}

// restoreOverflow moves the overflow copies at depths [startDepth, endDepth) back to their lists of copies. The caller
// must call restoreOverflow before the oldest copies at those depths are evicted.
func (c *chain) restoreOverflow(startDepth, endDepth int) {
	startIndex, endIndex := c.overflow.searchDepth(startDepth), c.overflow.searchDepth(endDepth)
	for _, firstCopy := range c.overflow.extents[startIndex:endIndex] {
		for e := firstCopy; e.chain != c; e = e.newerCopy {
			e.chain = c
		}
		c.splitAt(firstCopy.EndDepth)
		i := c.splitAt(firstCopy.StartDepth)
		oldestCopy, lastCopy := c.extents[i], firstCopy.olderCopy
		firstCopy.olderCopy, lastCopy.newerCopy = oldestCopy, oldestCopy.newerCopy
		oldestCopy.newerCopy.olderCopy, oldestCopy.newerCopy = lastCopy, firstCopy
	}
	c.overflow.replaceRange(startIndex, endIndex)
}
