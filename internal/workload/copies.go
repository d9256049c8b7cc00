package workload

import (
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A CopyPlan describes how the copies of a workload differ from the original. Each session tree is copied as a unit.
type CopyPlan struct {
	// SharedTokens contains, for each request, the number of leading tokens that also occur in another session tree.
	SharedTokens []int
	copyCount    int64
	windows      []startWindow // for each request, the start window of the session tree
}

// A startWindow contains the start time of a session tree, relative to the first request of the trace,
// and the period within which the copies of the tree start.
type startWindow struct{ startMicros, periodMicros int64 }

// PlanCopies returns the plan for copyCount copies of w, including the original.
func (w *Workload) PlanCopies(copyCount int) *CopyPlan {
	trees, timeOrder := groupSessionTrees(w.Requests), w.ComputeTimeOrder()
	for i, sessionIndex := range w.GroupSessions(timeOrder).SessionByRequest {
		trees.mergeSets(int32(i), sessionIndex)
	}
	plan := &CopyPlan{
		SharedTokens: w.countSharedTokens(trees),
		copyCount:    int64(copyCount),
		windows:      make([]startWindow, len(w.Requests)),
	}

	type treeTiming struct{ startMicros, durationMicros, requestCount int64 }
	timings := map[int32]treeTiming{}
	var elapsedMicros, lastStartMicros int64
	for _, i := range timeOrder {
		elapsedMicros = w.Requests[i].RecordedMicros - w.Requests[timeOrder[0]].RecordedMicros
		treeIndex := trees.findRoot(i)
		timing, ok := timings[treeIndex]
		if !ok {
			timing.startMicros, lastStartMicros = elapsedMicros, elapsedMicros
		}
		timings[treeIndex] = treeTiming{timing.startMicros, elapsedMicros - timing.startMicros, timing.requestCount + 1}
	}
	meanStartIntervalMicros := lastStartMicros / int64(max(len(timings)-1, 1))
	for i := range plan.windows {
		// A copy starts while the original sessions are starting and ends within the trace, so that copying raises the
		// request rate and not the duration. If periodMicros is shorter than the mean turn interval, copies are shifted
		// by a fraction of a turn.
		timing := timings[trees.findRoot(int32(i))]
		periodMicros := min(lastStartMicros, elapsedMicros-timing.durationMicros) + meanStartIntervalMicros
		plan.windows[i] = startWindow{timing.startMicros, max(periodMicros, timing.durationMicros/timing.requestCount)}
	}
	return plan
}

// ComputeOffsetMicros returns the offset that copy copyIndex, counted from 0, adds to the
// timestamp of the request at requestIndex.
func (p *CopyPlan) ComputeOffsetMicros(requestIndex, copyIndex int) int64 {
	window := p.windows[requestIndex]
	offsetMicros := window.periodMicros / p.copyCount * int64(copyIndex)
	if offsetMicros > 0 && window.startMicros+offsetMicros >= window.periodMicros {
		offsetMicros -= window.periodMicros
	}
	return offsetMicros
}

// countSharedTokens returns, for each request, the number of leading tokens that also occur in another session tree.
// trees contains one set of request indexes per session tree.
func (w *Workload) countSharedTokens(trees disjointSets) []int {
	// A chainDepths contains the maximum depth that a session tree reaches in a chain, and the maximum depth of all
	// other trees.
	type chainDepths struct {
		deepestTreeIndex         int32
		maxDepth, secondMaxDepth int
	}
	depthsByChain, keys := map[prefix.Chain]chainDepths{}, w.Prefixes.NewKeys(1)
	for i := range w.Requests {
		path, treeIndex := keys.BuildPath(i), trees.findRoot(int32(i))
		for span := range path.SharedSpans(path.NumSharedBlocks()) {
			depths := depthsByChain[span.Chain]
			if treeIndex != depths.deepestTreeIndex {
				depths.secondMaxDepth = max(depths.secondMaxDepth, min(depths.maxDepth, span.EndDepth))
			}
			if span.EndDepth > depths.maxDepth {
				depths.deepestTreeIndex, depths.maxDepth = treeIndex, span.EndDepth
			}
			depthsByChain[span.Chain] = depths
		}
	}
	sharedTokens := make([]int, len(w.Requests))
	for i := range sharedTokens {
		for _, span := range keys.BuildPath(i) {
			if sharedDepth := depthsByChain[span.Chain].secondMaxDepth; sharedDepth > span.StartDepth {
				sharedTokens[i] = min(sharedDepth, span.EndDepth)
			}
		}
	}
	return sharedTokens
}
