package analyze

import (
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A reusedExtent is the consecutive blocks [startDepth, endDepth) of a request whose last use was by one earlier
// request.
type reusedExtent struct {
	// orderIndex and previousOrderIndex identify the request and the earlier request in the time order.
	orderIndex, previousOrderIndex int32
	startDepth, endDepth           int32
	// distanceBlocks is the LRU stack distance of the block at startDepth: the number of blocks that were used more
	// recently.
	distanceBlocks int64
}

func (e reusedExtent) blockCount() int64 { return int64(e.endDepth - e.startDepth) }

// countHitBlocks returns the number of the extent's blocks that an LRU cache of capacityBlocks still contains.
func (e reusedExtent) countHitBlocks(capacityBlocks int64) int64 {
	return min(max(capacityBlocks-e.distanceBlocks, 0), e.blockCount())
}

// A reuseIndex records every use of a block except the first, at one block size.
type reuseIndex struct {
	blockSize int
	keys      *prefix.Keys
	extents   []reusedExtent // sorted by orderIndex, then by block index
	// extentOffsets contains, for each orderIndex, the index in extents of the request's first extent.
	extentOffsets              []int32
	fullBlocks, reusableBlocks int64
}

// requestExtents returns the reused extents of the request at orderIndex in the time order.
func (r *reuseIndex) requestExtents(orderIndex int) []reusedExtent {
	return r.extents[r.extentOffsets[orderIndex]:r.extentOffsets[orderIndex+1]]
}

// countReusableBlocks returns the number of leading blocks of the request at orderIndex that an earlier request used.
func (r *reuseIndex) countReusableBlocks(orderIndex int) int {
	if extents := r.requestExtents(orderIndex); len(extents) > 0 {
		return int(extents[len(extents)-1].endDepth)
	}
	return 0
}

// buildReuseIndex computes all LRU stack distances in one pass over timeOrder.
//
// From the most recent request backwards, the LRU stack contains each request's blocks that no later request has used,
// in prompt order. The blocks of one request are always a suffix of the request's cacheable blocks, so one block count
// per request determines the stack.
func buildReuseIndex(w *workload.Workload, index *prefix.Index, timeOrder []int32, blockSize int) *reuseIndex {
	reuse := &reuseIndex{
		blockSize:     blockSize,
		keys:          index.NewKeys(blockSize),
		extentOffsets: make([]int32, 1, len(timeOrder)+1),
	}
	lastUses, stackBlockCounts := prefix.LastUseTable[prefix.Chain]{}, make(fenwickTree, len(timeOrder))
	for orderIndex, i := range timeOrder {
		cacheableBlocks := countCacheableBlocks(&w.Requests[i], blockSize)
		firstExtentIndex := len(reuse.extents)
		for span := range reuse.keys.BuildPath(int(i)).SharedSpans(cacheableBlocks) {
			lastUses.RecordUse(
				span.Chain,
				span,
				int32(orderIndex),
				func(previousOrderIndex, startDepth, endDepth int32) {
					lastExtentIndex := len(reuse.extents) - 1
					if lastExtentIndex >= firstExtentIndex &&
						reuse.extents[lastExtentIndex].previousOrderIndex == previousOrderIndex {
						reuse.extents[lastExtentIndex].endDepth = endDepth
						return
					}
					reuse.extents = append(reuse.extents, reusedExtent{
						orderIndex: int32(
							orderIndex,
						),
						previousOrderIndex: previousOrderIndex,
						startDepth:         startDepth,
						endDepth:           endDepth,
					})
				},
			)
		}
		reuse.extentOffsets = append(reuse.extentOffsets, int32(len(reuse.extents)))

		extents, uniqueBlocks := reuse.extents[firstExtentIndex:], reuse.fullBlocks-reuse.reusableBlocks
		for j := range extents {
			extents[j].distanceBlocks = uniqueBlocks - stackBlockCounts.sumPrefix(extents[j].previousOrderIndex)
		}
		for _, extent := range extents {
			stackBlockCounts.add(extent.previousOrderIndex, -extent.blockCount())
			reuse.reusableBlocks += extent.blockCount()
		}
		stackBlockCounts.add(int32(orderIndex), int64(cacheableBlocks))
		reuse.fullBlocks += int64(cacheableBlocks)
	}
	return reuse
}

// A fenwickTree is an array of integers with updates and prefix sums in logarithmic time.
type fenwickTree []int64

func (t fenwickTree) add(index int32, delta int64) {
	for i := index; int(i) < len(t); i |= i + 1 {
		t[i] += delta
	}
}

// sumPrefix returns the sum of the elements from 0 to lastIndex, inclusive.
func (t fenwickTree) sumPrefix(lastIndex int32) (sum int64) {
	for i := lastIndex; i >= 0; i = i&(i+1) - 1 {
		sum += t[i]
	}
	return sum
}
