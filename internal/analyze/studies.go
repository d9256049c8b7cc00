package analyze

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvlens/kvlens/internal/util/minheap"
)

// The times to live and the block sizes that the studies always include.
var (
	studyTTLSeconds = []int64{10, 60, 5 * 60, 10 * 60, 30 * 60, 3600, 6 * 3600, 24 * 3600}
	studyBlockSizes = []int{1, 16, 32, 64, 128, 256, 512, 1024}
)

// mergeUnique returns the sorted union of left and right.
func mergeUnique(left, right []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(left, right))))
}

// addStudies adds the optimal eviction, time to live and block size studies to the report.
func (a *analyzer) addStudies(ctx context.Context, capacities []int) error {
	studies := &Studies{TimeToLive: []TTLPoint{}}
	extentsByPreviousUse := slices.Clone(a.reuse.extents)
	slices.SortFunc(extentsByPreviousUse, func(left, right reusedExtent) int {
		return cmp.Compare(left.previousOrderIndex, right.previousOrderIndex)
	})
	for _, capacityBlocks := range mergeUnique(a.curve.listDefaultCapacities(), capacities) {
		if err := ctx.Err(); err != nil {
			return err
		}
		studies.OptimalEviction = append(studies.OptimalEviction, OptimalEvictionPoint{
			CapacityBlocks: int64(capacityBlocks),
			Hits:           a.newHits(countOptimalHits(extentsByPreviousUse, int64(capacityBlocks))),
			LRUHitBlocks:   a.curve.countHitBlocks(int64(capacityBlocks)),
		})
	}

	if a.report.Profile.DurationSeconds != nil {
		for _, ttlSeconds := range studyTTLSeconds {
			hits := a.newHits(a.countTTLHits(ttlSeconds * 1e6))
			studies.TimeToLive = append(studies.TimeToLive, TTLPoint{TTLSeconds: ttlSeconds, Hits: hits})
		}
	}

	for _, blockSize := range mergeUnique(studyBlockSizes, []int{a.reuse.blockSize}) {
		if err := ctx.Err(); err != nil {
			return err
		}
		hitBlocks := buildReuseIndex(a.workload, a.workload.Prefixes, a.timeOrder, blockSize).reusableBlocks
		hitTokens := hitBlocks * int64(blockSize)
		hits := Hits{hitBlocks, hitTokens, a.computeHitRate(hitTokens)}
		studies.BlockSizes = append(studies.BlockSizes, BlockSizePoint{BlockSize: blockSize, Hits: hits})
	}
	a.report.Studies = studies
	return nil
}

// countTTLHits returns the hit blocks of an unlimited cache in which a block expires ttlMicros after its last use.
func (a *analyzer) countTTLHits(ttlMicros int64) (hitBlocks int64) {
	for _, extent := range a.reuse.extents {
		if a.computeIdleMicros(extent) <= ttlMicros {
			hitBlocks += extent.blockCount()
		}
	}
	return hitBlocks
}

// countOptimalHits returns the hit blocks under Belady's algorithm. An extent occupies the cache from
// previousOrderIndex to orderIndex. When the cache exceeds capacityBlocks, the blocks with the latest reuse are
// evicted, deepest first.
func countOptimalHits(extentsByPreviousUse []reusedExtent, capacityBlocks int64) (hitBlocks int64) {
	// Extents that were already reused remain in the heap, ordered after all extents whose reuse is pending.
	evictionHeap := minheap.New(func(left, right reusedExtent) bool {
		return left.orderIndex > right.orderIndex ||
			left.orderIndex == right.orderIndex && left.startDepth > right.startDepth
	})
	var cachedBlocks int64
	cachedBlocksByOrderIndex := map[int32]int64{} // keyed by the orderIndex of the request that reuses the blocks
	orderIndex := int32(0)
	for _, extent := range extentsByPreviousUse {
		for ; orderIndex <= extent.previousOrderIndex; orderIndex++ {
			cachedBlocks -= cachedBlocksByOrderIndex[orderIndex]
			delete(cachedBlocksByOrderIndex, orderIndex)
		}
		evictionHeap.Push(extent)
		hitBlocks += extent.blockCount()
		cachedBlocks += extent.blockCount()
		cachedBlocksByOrderIndex[extent.orderIndex] += extent.blockCount()
		for cachedBlocks > capacityBlocks {
			victim := evictionHeap.Pop()
			evictedBlocks := min(cachedBlocks-capacityBlocks, victim.blockCount())
			hitBlocks -= evictedBlocks
			cachedBlocks -= evictedBlocks
			cachedBlocksByOrderIndex[victim.orderIndex] -= evictedBlocks
			victim.endDepth -= int32(evictedBlocks)
			if victim.endDepth > victim.startDepth {
				evictionHeap.Push(victim)
			}
		}
	}
	return hitBlocks
}
