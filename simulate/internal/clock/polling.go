package clock

import "container/heap"

// NextEventMicros returns the time of the earliest timer that is not a polling timer, or Never.
func (c *Clock) NextEventMicros() int64 { return c.timers.findFirstEventMicros(0) }

// findFirstEventMicros returns the result of NextEventMicros for the subtree of the heap at rootIndex. The recursion
// descends only through polling timers.
func (h timerHeap) findFirstEventMicros(rootIndex int) int64 {
	switch {
	case rootIndex >= len(h):
		return Never
	case !h[rootIndex].IsPoll:
		return h[rootIndex].timeMicros
	}
	return min(h.findFirstEventMicros(2*rootIndex+1), h.findFirstEventMicros(2*rootIndex+2))
}

// IsPollNext reports whether the earliest timer is a polling timer.
func (c *Clock) IsPollNext() bool { return len(c.timers) > 0 && c.timers[0].IsPoll }

// PostponeTimer adds delayMicros to the time of t, which must be set. Timers with equal delays keep their order.
func (c *Clock) PostponeTimer(t *Timer, delayMicros int64) {
	t.timeMicros += delayMicros
	heap.Fix(&c.timers, t.heapPosition-1)
}
