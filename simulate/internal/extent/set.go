// Package extent stores cached blocks as extents of consecutive keys, so that the cost of a replay depends on the
// number of events and not on the number of blocks. The GPU block pool and the external stores both use a Set.
package extent

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// An Extent is a range of blocks with consecutive keys that the same requests reference. In the eviction queue its
// blocks are adjacent, and the deepest block is evicted first.
type Extent struct {
	// StartDepth and EndDepth are the half-open range of block depths on the chain.
	StartDepth, EndDepth int
	// RefCount is the number of requests that reference the extent. Both parts of a split inherit RefCount.
	RefCount int
	// LowerPart is the extent that the latest split removed from this extent. A request that referenced the extent
	// before the split follows these pointers to find all its parts.
	LowerPart *Extent

	chain                *chain
	prev, next           *Extent // neighbors in the eviction queue; nil if the extent is not queued
	olderCopy, newerCopy *Extent // circular list of the extents with the same keys, ordered by age
}

// IsMerged reports whether e has been merged into the adjacent deeper extent.
func (e *Extent) IsMerged() bool { return e.chain == nil }

// isOnlyCopy reports whether no other extent has the keys of e.
func (e *Extent) isOnlyCopy() bool { return e.newerCopy == e }

// A Set is an index of extents by key, with a queue of the evictable extents. Two extents have either identical or
// disjoint keys, so duplicates are ordered per extent and not per block.
type Set struct {
	// OnChange, if set, is called when a copy of the keys in span is inserted (copyDelta 1) or removed (-1).
	OnChange func(span prefix.Span, copyDelta int)

	chains chainTable // the chains that have at least one extent
	// sentinel closes the circular eviction queue: sentinel.next is the front and sentinel.prev is the back.
	sentinel        Extent
	numQueuedBlocks int
	freeLists       freeLists
}

// NewSet returns an empty set.
func NewSet() *Set {
	s := &Set{chains: newChainTable()}
	s.sentinel.prev, s.sentinel.next = &s.sentinel, &s.sentinel
	return s
}

func (s *Set) notifyChange(c *chain, startDepth, endDepth, copyDelta int) {
	if s.OnChange != nil {
		s.OnChange(prefix.Span{Chain: c.id, StartDepth: startDepth, EndDepth: endDepth}, copyDelta)
	}
}

// findOrAddChain returns the chain with id, and adds the chain if s does not contain the id. The caller must not leave
// the chain empty.
func (s *Set) findOrAddChain(id prefix.Chain) *chain {
	c := s.chains.findChain(id)
	if c == nil {
		c = s.freeLists.newChain(id)
		s.chains.addChain(c)
	}
	return c
}

// MatchPrefix returns the number of leading keys of path, at most maxBlocks, that are in the set, and the number
// of those keys whose oldest copy is unreferenced.
func (s *Set) MatchPrefix(path prefix.Path, maxBlocks int) (numMatchedBlocks, numUnreferencedBlocks int) {
	for _, span := range path {
		c, endDepth := s.chains.findChain(span.Chain), min(span.EndDepth, maxBlocks)
		if c == nil {
			break
		}
		// Every span of a path starts at the chain's first key, so no binary search is needed.
		for _, e := range c.extents {
			if e.StartDepth != numMatchedBlocks || numMatchedBlocks == endDepth {
				break
			}
			numMatchedBlocks = min(e.EndDepth, endDepth)
			if e.RefCount == 0 {
				numUnreferencedBlocks += numMatchedBlocks - e.StartDepth
			}
		}
		if numMatchedBlocks < span.EndDepth {
			break
		}
	}
	return numMatchedBlocks, numUnreferencedBlocks
}

// MayContain is a constant-time filter for the key of path at depth. If MayContain returns false, a prefix match has at
// most depth keys.
func (s *Set) MayContain(path prefix.Path, depth int) bool {
	for depth >= path[0].EndDepth {
		path = path[1:]
	}
	return s.chains.findChain(path[0].Chain) != nil
}

// Acquire increments the reference count of the oldest copy of each key in span, and returns those extents in order
// of depth. Every key must be in the set. The slice is valid until the set next changes.
//
// Adjacent extents that the same requests then reference are merged. Otherwise a prefix that is always referenced
// would keep one extent for every depth at which a cache hit has ended.
func (s *Set) Acquire(span prefix.Span) []*Extent {
	c := s.chains.findChain(span.Chain)
	startIndex, endIndex := c.splitAt(span.StartDepth), c.splitAt(span.EndDepth)
	acquiredExtents := c.extents[startIndex:startIndex]
	for _, e := range c.extents[startIndex:endIndex] {
		e.RefCount++
		if e.RefCount == 1 {
			s.dequeue(e)
		}
		// The merge assumes that a request that references an extent also references every key at a lower depth, so
		// that equal counts imply the same requests. The assumption is true for full attention, and false for a sliding
		// window.
		lastIndex := len(acquiredExtents) - 1
		if lastIndex >= 0 && acquiredExtents[lastIndex].RefCount == e.RefCount &&
			acquiredExtents[lastIndex].isOnlyCopy() && e.isOnlyCopy() {
			lowerExtent := acquiredExtents[lastIndex]
			e.StartDepth, e.LowerPart = lowerExtent.StartDepth, lowerExtent.LowerPart
			lowerExtent.chain, acquiredExtents = nil, acquiredExtents[:lastIndex]
		}
		acquiredExtents = append(acquiredExtents, e)
	}
	c.replaceRange(startIndex+len(acquiredExtents), endIndex)
	return c.extents[startIndex : startIndex+len(acquiredExtents)]
}

// Insert adds the newest copy of the keys in span, outside the queue, and appends its extents to buffer in order
// of depth. The copy has several extents if the set already contains some of the keys.
func (s *Set) Insert(buffer []*Extent, span prefix.Span) []*Extent {
	c := s.findOrAddChain(span.Chain)
	s.notifyChange(c, span.StartDepth, span.EndDepth, 1)
	i := c.splitAt(span.StartDepth)
	c.splitAt(span.EndDepth)
	for depth := span.StartDepth; depth < span.EndDepth; i++ {
		e := c.newExtent(depth, span.EndDepth)
		if i < len(c.extents) && c.extents[i].StartDepth == depth {
			e.EndDepth = c.extents[i].EndDepth
			appendCopy(c.extents[i], e)
		} else {
			if i < len(c.extents) {
				e.EndDepth = min(e.EndDepth, c.extents[i].StartDepth)
			}
			c.replaceRange(i, i, e)
		}
		buffer, depth = append(buffer, e), e.EndDepth
	}
	return buffer
}

// TryExtend appends span to e, which must not be queued, and reports whether e was extended. span must directly follow
// e, and neither may have another copy, because extending e would then change the order of duplicates.
func (s *Set) TryExtend(e *Extent, span prefix.Span) bool {
	c := e.chain
	if c.id != span.Chain || e.EndDepth != span.StartDepth || !e.isOnlyCopy() {
		return false
	}
	if nextIndex := c.searchDepth(
		e.EndDepth,
	); nextIndex < len(c.extents) &&
		c.extents[nextIndex].StartDepth < span.EndDepth {
		return false
	}
	e.EndDepth = span.EndDepth
	s.notifyChange(c, span.StartDepth, span.EndDepth, 1)
	return true
}

// MarkRecentlyUsed moves the keys of path at depths [startDepth, endDepth) to the back of the queue, deepest first, and
// inserts the missing keys. The set must have no duplicates, and every extent must be queued.
func (s *Set) MarkRecentlyUsed(path prefix.Path, startDepth, endDepth int) {
	for _, span := range slices.Backward(path) {
		if span, ok := span.Clip(startDepth, endDepth); ok {
			s.requeueSpan(span)
		}
	}
}

func (s *Set) requeueSpan(span prefix.Span) {
	c := s.findOrAddChain(span.Chain)
	startIndex, endIndex := c.splitAt(span.StartDepth), c.splitAt(span.EndDepth)
	for _, oldExtent := range c.extents[startIndex:endIndex] {
		s.dequeue(oldExtent)
		s.notifyChange(c, oldExtent.StartDepth, oldExtent.EndDepth, -1)
		s.freeLists.extents = append(s.freeLists.extents, oldExtent)
	}
	s.notifyChange(c, span.StartDepth, span.EndDepth, 1)
	e := c.newExtent(span.StartDepth, span.EndDepth)
	c.replaceRange(startIndex, endIndex, e)
	s.Enqueue(e)
}

// removeExtent deletes e, which must not be queued. The fields of e stay valid until the next call of newExtent.
func (s *Set) removeExtent(e *Extent) {
	s.freeLists.extents = append(s.freeLists.extents, e)
	c := e.chain
	i := c.searchDepth(e.StartDepth)
	if e.isOnlyCopy() {
		c.replaceRange(i, i+1)
		if len(c.extents) == 0 && !c.isOverflow {
			s.chains.removeChain(c)
			s.freeLists.chains = append(s.freeLists.chains, c)
		}
		return
	}
	e.unlinkCopy()
	if c.extents[i] == e {
		c.extents[i] = e.newerCopy
	}
}

// All yields every key once, in an unspecified order.
func (s *Set) All(yield func(prefix.Span) bool) {
	for c := range s.chains.allChains {
		for _, e := range c.extents {
			if !yield(prefix.Span{Chain: c.id, StartDepth: e.StartDepth, EndDepth: e.EndDepth}) {
				return
			}
		}
	}
}

// CountBlocks returns the number of indexed blocks, duplicates included, and the number that are both unreferenced
// and queued. CountBlocks visits every extent, and exists for consistency checks.
func (s *Set) CountBlocks() (numIndexedBlocks, numEvictableBlocks int) {
	for c := range s.chains.allChains {
		oldestCopies := c.extents
		if c.overflow != nil {
			oldestCopies = slices.Concat(oldestCopies, c.overflow.extents)
		}
		for _, oldestCopy := range oldestCopies {
			for e := oldestCopy; ; e = e.newerCopy {
				numIndexedBlocks += e.EndDepth - e.StartDepth
				if e.RefCount == 0 && e.prev != nil {
					numEvictableBlocks += e.EndDepth - e.StartDepth
				}
				if e.newerCopy == oldestCopy {
					break
				}
			}
		}
	}
	return numIndexedBlocks, numEvictableBlocks
}
