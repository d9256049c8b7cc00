package analyze

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/internal/workload"
)

// maxDefaultCapacityCount is the maximum number of curve points when the options list no capacities.
const maxDefaultCapacityCount = 12

// A hitCurve maps the capacity of an LRU cache to its hit count, both in blocks. Each reused extent contributes no hit
// up to a capacity of distanceBlocks, and then one hit per additional block of capacity, up to blockCount hits. The
// contribution is the difference of two ramp functions, with thresholds at the start and at the end of the extent.
type hitCurve struct{ startRamps, endRamps rampSum }

// A rampSum is the sum of the ramp functions max(capacity-threshold, 0) over a list of thresholds.
type rampSum struct {
	thresholds []int64 // in ascending order
	prefixSums []int64 // prefixSums[i] is the sum of thresholds[:i]
}

func newRampSum(extents []reusedExtent, computeThreshold func(reusedExtent) int64) rampSum {
	thresholds, prefixSums := make([]int64, len(extents)), make([]int64, len(extents)+1)
	for i, extent := range extents {
		thresholds[i] = computeThreshold(extent)
	}
	slices.Sort(thresholds)
	for i, threshold := range thresholds {
		prefixSums[i+1] = prefixSums[i] + threshold
	}
	return rampSum{thresholds, prefixSums}
}

// computeSum returns the sum of the ramp functions at capacityBlocks.
func (r rampSum) computeSum(capacityBlocks int64) int64 {
	activeCount, _ := slices.BinarySearch(r.thresholds, capacityBlocks)
	return int64(activeCount)*capacityBlocks - r.prefixSums[activeCount]
}

func newHitCurve(extents []reusedExtent) hitCurve {
	return hitCurve{
		startRamps: newRampSum(extents, func(extent reusedExtent) int64 { return extent.distanceBlocks }),
		endRamps: newRampSum(extents, func(extent reusedExtent) int64 {
			return extent.distanceBlocks + extent.blockCount()
		}),
	}
}

func (c hitCurve) countHitBlocks(capacityBlocks int64) int64 {
	return c.startRamps.computeSum(capacityBlocks) - c.endRamps.computeSum(capacityBlocks)
}

// saturationCapacity returns the minimum capacity, in blocks, at which every reusable block hits.
func (c hitCurve) saturationCapacity() int64 {
	thresholds := c.endRamps.thresholds
	if len(thresholds) == 0 {
		return 0
	}
	return thresholds[len(thresholds)-1]
}

// findMinCapacity returns the minimum capacity, in blocks, that yields at least hitBlocks hits.
func (c hitCurve) findMinCapacity(hitBlocks int64) int64 {
	return int64(sort.Search(int(c.saturationCapacity()), func(capacityBlocks int) bool {
		return c.countHitBlocks(int64(capacityBlocks)) >= hitBlocks
	}))
}

// ComputeMinCapacity returns the minimum capacity, in blocks, of an LRU cache that misses at most maxMissedBlocks
// reusable blocks for the requests of w in the order of requestIndexes.
func ComputeMinCapacity(w *workload.Workload, requestIndexes []int32, blockSize int, maxMissedBlocks int64) int64 {
	reuse := buildReuseIndex(w, w.Prefixes, requestIndexes, blockSize)
	return newHitCurve(reuse.extents).findMinCapacity(reuse.reusableBlocks - maxMissedBlocks)
}

// listDefaultCapacities returns consecutive powers of two, up to the first that is at least saturationCapacity.
func (c hitCurve) listDefaultCapacities() (capacities []int) {
	maxExponent := bits.Len64(uint64(max(c.saturationCapacity(), 1) - 1))
	for exponent := max(maxExponent-maxDefaultCapacityCount+1, 0); exponent <= maxExponent; exponent++ {
		capacities = append(capacities, 1<<exponent)
	}
	return capacities
}

// addCurve adds the hits at each of capacities to the report, and the capacities that fixed percentages of the
// reusable blocks require.
func (a *analyzer) addCurve(capacities []int) {
	a.curve = newHitCurve(a.reuse.extents)
	if len(capacities) == 0 {
		capacities = a.curve.listDefaultCapacities()
	}
	reusableBlocks := a.reuse.reusableBlocks
	for _, capacityBlocks := range capacities {
		hitBlocks := a.curve.countHitBlocks(int64(capacityBlocks))
		a.report.Curve = append(a.report.Curve, CurvePoint{
			CapacityBlocks:     int64(capacityBlocks),
			Hits:               a.newHits(hitBlocks),
			FractionOfReusable: stats.ComputeRatio(hitBlocks, reusableBlocks),
			EvictedTokens:      a.countTokens(reusableBlocks - hitBlocks),
		})
	}
	for _, percent := range []int64{50, 90, 95, 99, 100} {
		capacityBlocks := a.curve.findMinCapacity((reusableBlocks*percent + 99) / 100)
		a.report.RequiredCapacities = append(a.report.RequiredCapacities, RequiredCapacity{
			PercentOfReusable: percent,
			CapacityBlocks:    capacityBlocks,
			CapacityTokens:    a.countTokens(capacityBlocks),
			Hits:              a.newHits(a.curve.countHitBlocks(capacityBlocks)),
		})
	}
}
