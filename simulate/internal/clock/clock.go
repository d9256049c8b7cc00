// Package clock is the event queue of a simulated cluster. All times are integer microseconds.
package clock

import (
	"container/heap"
	"math"
)

// Never is the time of an event that does not occur.
const Never = math.MaxInt64

// A Phase orders the events that have the same time.
type Phase int

// The phases, in execution order.
const (
	// PhaseCompletion is the phase in which engine steps and KV transfers complete.
	PhaseCompletion Phase = iota
	// PhaseDefault is the default phase of a timer.
	PhaseDefault
	// PhaseArrival is the phase in which requests arrive.
	PhaseArrival
	// PhaseSchedule is the phase in which the engines run their schedulers.
	PhaseSchedule
)

// A Timer is an event that can be set, rescheduled and stopped. A Timer must not be copied while IsSet is true.
type Timer struct {
	Callback func()
	// IsPoll marks the timer of a routing task, which NextEventMicros ignores.
	IsPoll bool

	timeMicros int64
	phase      Phase
	// Within a phase, timers fire by rank and then by sequenceNumber, which is the order in which the timers were set.
	rank, sequenceNumber int
	heapPosition         int // the index in the heap plus 1, or 0 if the timer is not set
}

// IsSet reports whether t is scheduled to fire.
func (t *Timer) IsSet() bool { return t.heapPosition > 0 }

// A Clock fires timers in order. The zero value is ready to use.
type Clock struct {
	// NowMicros is the current time. FireNextTimer advances NowMicros, and the caller sets NowMicros when a request
	// arrives.
	NowMicros          int64
	timers             timerHeap
	lastSequenceNumber int
}

// SetTimer schedules t to fire at timeMicros, in the default phase.
func (c *Clock) SetTimer(t *Timer, timeMicros int64) {
	c.SetRankedTimer(t, timeMicros, PhaseDefault, 0)
}

// ScheduleFunc schedules a call of callback at timeMicros, in the default phase.
func (c *Clock) ScheduleFunc(timeMicros int64, callback func()) {
	c.SetTimer(&Timer{Callback: callback}, timeMicros)
}

// SetRankedTimer schedules t to fire at timeMicros, in phase and with rank. If timeMicros is Never, SetRankedTimer
// stops t.
func (c *Clock) SetRankedTimer(t *Timer, timeMicros int64, phase Phase, rank int) {
	if timeMicros == Never {
		c.StopTimer(t)
		return
	}
	c.lastSequenceNumber++
	t.timeMicros, t.phase, t.rank, t.sequenceNumber = timeMicros, phase, rank, c.lastSequenceNumber
	if t.IsSet() {
		heap.Fix(&c.timers, t.heapPosition-1)
	} else {
		heap.Push(&c.timers, t)
	}
}

// StopTimer removes t from the queue, if t is set.
func (c *Clock) StopTimer(t *Timer) {
	if t.IsSet() {
		heap.Remove(&c.timers, t.heapPosition-1)
	}
}

// PeekTimer returns the time and the phase of the earliest timer. The time is Never if no timer is set.
func (c *Clock) PeekTimer() (timeMicros int64, phase Phase) {
	if len(c.timers) == 0 {
		return Never, PhaseSchedule
	}
	return c.timers[0].timeMicros, c.timers[0].phase
}

// FireNextTimer advances the clock to the earliest timer and calls its callback. At least one timer must be set.
func (c *Clock) FireNextTimer() {
	t := c.timers[0]
	c.StopTimer(t)
	c.NowMicros = t.timeMicros
	t.Callback()
}

// timerHeap implements heap.Interface, and maintains the heapPosition of each timer.
type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	switch a, b := h[i], h[j]; {
	case a.timeMicros != b.timeMicros:
		return a.timeMicros < b.timeMicros
	case a.phase != b.phase:
		return a.phase < b.phase
	case a.rank != b.rank:
		return a.rank < b.rank
	default:
		return a.sequenceNumber < b.sequenceNumber
	}
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapPosition, h[j].heapPosition = i+1, j+1
}

func (h *timerHeap) Push(element any) {
	*h = append(*h, element.(*Timer))
	(*h)[len(*h)-1].heapPosition = len(*h)
}

func (h *timerHeap) Pop() any {
	t := (*h)[len(*h)-1]
	*h, t.heapPosition = (*h)[:len(*h)-1], 0
	return t
}
