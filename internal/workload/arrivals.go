package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/util/minheap"
	"github.com/kvlens/kvlens/internal/util/random"
)

// A LoadShape determines when session trees start. The first positive field of Concurrency, SessionRate and RateScale
// applies.
type LoadShape struct {
	RateScale   float64 // the divisor of timestamps; must be positive
	SessionRate float64 // sessions per second, as a Poisson process
	Concurrency int     // sessions in flight
	Seed        uint64
}

// An ArrivalQueue yields the requests of a workload by arrival time, and then by rank. The arrival time of a request
// with dependencies is known when the last dependency ends.
type ArrivalQueue struct {
	requests []Request
	// staticArrivals contains the arrivals computed from timestamps alone, in sorted order. dynamicArrivals contains
	// the arrivals scheduled when a session tree starts or a dependency ends.
	staticArrivals  []arrival
	dynamicArrivals *minheap.Heap[arrival]
	// pendingDependencyCounts contains, for each request, the number of unfinished dependencies.
	pendingDependencyCounts []int32

	// After NewArrivalQueue returns, unstartedTrees and requestTrees are used only if LoadShape.Concurrency is
	// positive.
	unstartedTrees []*sessionTree
	requestTrees   []*sessionTree // the session tree of each request
}

type arrival struct {
	timeMicros         int64
	requestIndex, rank int32
}

func (a arrival) isBefore(otherArrival arrival) bool {
	return a.timeMicros < otherArrival.timeMicros ||
		a.timeMicros == otherArrival.timeMicros && a.rank < otherArrival.rank
}

// NewArrivalQueue returns the arrivals of a replay of w under shape, starting at time 0.
func NewArrivalQueue(w *Workload, shape LoadShape) *ArrivalQueue {
	a := &ArrivalQueue{
		requests:                w.Requests,
		pendingDependencyCounts: make([]int32, len(w.Requests)),
		dynamicArrivals:         minheap.New(arrival.isBefore),
	}
	for i := range w.Requests {
		a.pendingDependencyCounts[i] = w.Requests[i].DependencyCount
	}
	switch {
	case shape.Concurrency > 0:
		a.unstartedTrees, a.requestTrees = buildSessionTrees(w.Requests)
		for range min(shape.Concurrency, len(a.unstartedTrees)) {
			a.startNextTree(0)
		}
	case shape.SessionRate > 0:
		a.unstartedTrees, _ = buildSessionTrees(w.Requests)
		randomSource, startSeconds := random.New(shape.Seed, 0), 0.0
		for len(a.unstartedTrees) > 0 {
			a.startNextTree(roundMicros(startSeconds * 1e6))
			startSeconds += randomSource.DrawExponential() / shape.SessionRate
		}
	default:
		a.scheduleTimestamps(shape.RateScale)
	}
	return a
}

// scheduleTimestamps schedules each request without dependencies at TimestampOrDelayMicros divided by rateScale.
func (a *ArrivalQueue) scheduleTimestamps(rateScale float64) {
	originMicros, rootCount := int64(math.MaxInt64), 0
	for i := range a.requests {
		if request := &a.requests[i]; request.DependencyCount == 0 {
			originMicros = min(originMicros, request.TimestampOrDelayMicros)
			rootCount++
		}
	}
	// With a small rateScale, scaled Unix timestamps would exceed the range of the clock. originMicros is the earliest
	// timestamp in that case, and otherwise 0.
	if float64(originMicros)/rateScale <= limits.MaxTimestampMicros/2 {
		originMicros = 0
	}
	a.staticArrivals = make([]arrival, 0, rootCount)
	for i := range a.requests {
		if request := &a.requests[i]; request.DependencyCount == 0 {
			timeMicros := originMicros + roundMicros(float64(request.TimestampOrDelayMicros-originMicros)/rateScale)
			a.staticArrivals = append(a.staticArrivals, arrival{timeMicros, int32(i), request.Rank})
		}
	}
	slices.SortFunc(a.staticArrivals, func(left, right arrival) int {
		return cmp.Or(cmp.Compare(left.timeMicros, right.timeMicros), int(left.rank-right.rank))
	})
}

// roundMicros rounds micros to an integer. The result is clamped to limits.MaxTimestampMicros+1, at which a replay
// aborts.
func roundMicros(micros float64) int64 {
	return int64(min(math.Round(micros), limits.MaxTimestampMicros+1))
}

// startNextTree starts the next session tree at nowMicros, and preserves the intervals between the tree's timestamps.
func (a *ArrivalQueue) startNextTree(nowMicros int64) {
	tree := a.unstartedTrees[0]
	a.unstartedTrees = a.unstartedTrees[1:]
	for _, i := range tree.rootIndexes {
		request := &a.requests[i]
		a.dynamicArrivals.Push(arrival{nowMicros + request.TimestampOrDelayMicros - tree.startMicros, i, request.Rank})
	}
}

// NextArrivalMicros returns the earliest known arrival time, or math.MaxInt64 if none is known.
func (a *ArrivalQueue) NextArrivalMicros() int64 {
	nextMicros := int64(math.MaxInt64)
	if len(a.staticArrivals) > 0 {
		nextMicros = a.staticArrivals[0].timeMicros
	}
	if a.dynamicArrivals.Len() > 0 {
		nextMicros = min(nextMicros, a.dynamicArrivals.Min().timeMicros)
	}
	return nextMicros
}

// Pop removes the earliest known arrival and returns the index of the arriving request.
func (a *ArrivalQueue) Pop() int {
	if len(a.staticArrivals) == 0 ||
		a.dynamicArrivals.Len() > 0 && a.dynamicArrivals.Min().isBefore(a.staticArrivals[0]) {
		return int(a.dynamicArrivals.Pop().requestIndex)
	}
	requestIndex := a.staticArrivals[0].requestIndex
	a.staticArrivals = a.staticArrivals[1:]
	return int(requestIndex)
}

// OnRequestEnd records that the request at requestIndex finished or was rejected at nowMicros.
// nowMicros must not decrease between calls.
func (a *ArrivalQueue) OnRequestEnd(requestIndex int, nowMicros int64) {
	for _, i := range a.requests[requestIndex].Dependents {
		a.pendingDependencyCounts[i]--
		if a.pendingDependencyCounts[i] == 0 {
			a.dynamicArrivals.Push(arrival{nowMicros + a.requests[i].TimestampOrDelayMicros, i, a.requests[i].Rank})
		}
	}
	if len(a.unstartedTrees) > 0 {
		tree := a.requestTrees[requestIndex]
		tree.unfinishedCount--
		if tree.unfinishedCount == 0 {
			a.startNextTree(nowMicros)
		}
	}
}
