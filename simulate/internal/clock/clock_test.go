package clock

import "testing"

func TestTimersFireByTimePhaseRankAndSequenceNumber(t *testing.T) {
	var clock Clock
	var firedNames string
	newTimer := func(name string) *Timer { return &Timer{Callback: func() { firedNames += name }} }
	rescheduledTimer, stoppedTimer, disabledTimer := newTimer("e"), newTimer("stopped"), newTimer("disabled")
	for _, timer := range []*Timer{rescheduledTimer, stoppedTimer, disabledTimer} {
		clock.SetTimer(timer, 1)
	}
	clock.SetRankedTimer(newTimer("f"), 5, PhaseSchedule, 0)
	clock.SetTimer(newTimer("d"), 5)
	clock.SetTimer(rescheduledTimer, 5)
	clock.SetRankedTimer(newTimer("c"), 5, PhaseCompletion, 2)
	clock.SetRankedTimer(newTimer("b"), 5, PhaseCompletion, 1)
	clock.SetRankedTimer(newTimer("a"), 4, PhaseSchedule, 9)
	clock.StopTimer(stoppedTimer)
	clock.SetTimer(disabledTimer, Never)
	for nextMicros, _ := clock.PeekTimer(); nextMicros != Never; nextMicros, _ = clock.PeekTimer() {
		clock.FireNextTimer()
	}
	if firedNames != "abcdef" || clock.NowMicros != 5 {
		t.Errorf("got the order %s and the final time %d, expected abcdef and 5", firedNames, clock.NowMicros)
	}
}
