package extent

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A chain contains the extents of a Set on one chain of keys.
type chain struct {
	id           prefix.Chain
	nextInBucket *chain
	freeLists    *freeLists
	extents      []*Extent  // the oldest copy of each extent, in order of depth
	headroom     []*Extent  // the unused part of the backing array that precedes extents
	inlineArray  [4]*Extent // the initial backing array, which saves an allocation for most chains

	overflow   *chain // nil until tryMoveToOverflow first moves a duplicate; see overflow.go
	isOverflow bool   // an overflow chain is not in the chainTable
}

// freeLists contains the extents and chains that a Set has removed, for reuse. A replay creates several extents for
// each request, and few are live at a time.
type freeLists struct {
	extents []*Extent
	chains  []*chain
}

func popOrAllocate[T any](freeList *[]*T) *T {
	lastIndex := len(*freeList) - 1
	if lastIndex < 0 {
		return new(T)
	}
	item := (*freeList)[lastIndex]
	*freeList = (*freeList)[:lastIndex]
	return item
}

func (f *freeLists) newChain(id prefix.Chain) *chain {
	c := popOrAllocate(&f.chains)
	c.id, c.freeLists, c.overflow = id, f, nil
	c.extents, c.headroom = c.inlineArray[1:1], c.inlineArray[:1]
	return c
}

func (c *chain) newExtent(startDepth, endDepth int) *Extent {
	e := popOrAllocate(&c.freeLists.extents)
	*e = Extent{StartDepth: startDepth, EndDepth: endDepth, chain: c, olderCopy: e, newerCopy: e}
	return e
}

// replaceRange replaces c.extents[startIndex:endIndex] with replacements, and moves the shorter remaining side. Cache
// hits change a chain near its start and evictions near its end, so neither cost depends on the number of
// extents in between.
func (c *chain) replaceRange(startIndex, endIndex int, replacements ...*Extent) {
	numExtents, numAddedExtents := len(c.extents), len(replacements)-(endIndex-startIndex)
	shouldMoveHead := startIndex < numExtents-endIndex
	if shouldMoveHead && len(c.headroom) < numAddedExtents ||
		!shouldMoveHead && cap(c.extents) < numExtents+numAddedExtents {
		c.headroom = make([]*Extent, numExtents/2+numAddedExtents, 2*(numExtents+numAddedExtents))
		c.extents = append(c.headroom, c.extents...)[len(c.headroom):]
	}
	if !shouldMoveHead {
		c.extents = slices.Replace(c.extents, startIndex, endIndex, replacements...)
		return
	}
	offset := len(c.headroom) - numAddedExtents
	newExtents := c.headroom[offset : len(c.headroom)+numExtents]
	copy(newExtents, c.extents[:startIndex])
	copy(newExtents[startIndex:], replacements)
	c.headroom, c.extents = c.headroom[:offset], newExtents
}

// searchDepth returns the index of the first extent whose EndDepth is greater than depth.
func (c *chain) searchDepth(depth int) int {
	lo, hi := 0, len(c.extents)
	for lo < hi {
		if mid := (lo + hi) / 2; c.extents[mid].EndDepth > depth {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo
}

// splitAt makes depth an extent boundary in every copy, and returns the number of extents below depth.
func (c *chain) splitAt(depth int) int {
	i := c.searchDepth(depth)
	if i == len(c.extents) || c.extents[i].StartDepth >= depth {
		return i
	}
	upperPart := c.extents[i]
	lowerPart := upperPart.splitAt(depth)
	for e := upperPart.newerCopy; e != upperPart; e = e.newerCopy {
		appendCopy(lowerPart, e.splitAt(depth))
	}
	c.replaceRange(i, i, lowerPart)
	return i + 1
}

// splitAt moves the blocks below depth from e to a new extent, and returns that extent. The new extent directly follows
// e in the queue, because a prefix is evicted from its end.
func (e *Extent) splitAt(depth int) *Extent {
	lowerPart := e.chain.newExtent(e.StartDepth, depth)
	lowerPart.RefCount, lowerPart.LowerPart = e.RefCount, e.LowerPart
	e.StartDepth, e.LowerPart = depth, lowerPart
	if e.prev != nil {
		lowerPart.linkAfter(e)
	}
	return lowerPart
}

// appendCopy makes e the newest copy in the list of oldestCopy.
func appendCopy(oldestCopy, e *Extent) {
	e.olderCopy, e.newerCopy = oldestCopy.olderCopy, oldestCopy
	e.olderCopy.newerCopy, oldestCopy.olderCopy = e, e
}

// unlinkCopy removes e from its list of copies, and leaves the pointers of e unchanged.
func (e *Extent) unlinkCopy() {
	e.olderCopy.newerCopy, e.newerCopy.olderCopy = e.newerCopy, e.olderCopy
}
