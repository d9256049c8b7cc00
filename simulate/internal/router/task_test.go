package router

import "testing"

func TestFreedSlotDoesNotInterruptBackoff(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withOneSlot)
	f.scheduleEvent(200, f.occupySlot(0))
	f.scheduleArrival(requestA, 0)
	f.assertAssignments(t, assignment{requestA, 0, 375})
}

func TestSlowSelectionStrandsRequestOnlyInLegacyMode(t *testing.T) {
	f := newFixture(newRequestSpecificPolicy(), 1, withSelectionLatencies(10, 50))
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.assertAssignments(t, assignment{requestA, 0, 10}, assignment{requestB, 0, 50})

	f = newFixture(newRequestSpecificPolicy(), 1, withSelectionLatencies(10, 50, 100), withLegacyMode)
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.assertAssignments(t, assignment{requestA, 0, 10})
	assertEqual(t, "stranded requests in legacy mode", f.strandedIndexes, []int{requestB})
}

func TestReducedTaskLimitStrandsRequestsOnlyInLegacyMode(t *testing.T) {
	newScaleDownFixture := func(options ...configOption) *fixture {
		f := newFixture(newRequestSpecificPolicy(), 2, append(options, withSelectionLatencies(50))...)
		for i := range 4 {
			f.scheduleArrival(i, 0)
		}
		f.scheduleEvent(20, func() { f.RemoveReplica(f.allReplicas[0]) })
		return f
	}
	f := newScaleDownFixture()
	f.assertAssignments(t, assignment{0, 1, 50}, assignment{1, 1, 50}, assignment{2, 1, 50}, assignment{3, 1, 50})

	f = newScaleDownFixture(withLegacyMode)
	f.assertAssignments(t, assignment{2, 1, 50}, assignment{3, 1, 50})
	assertEqual(t, "stranded requests in legacy mode", f.strandedIndexes, []int{0, 1})
	assertEqual(t, "stranded count", f.Stats.StrandedCount, 2)
}

func TestTaskAssignsOldestRequestAndCancelsItsOwner(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withSelectionLatencies(1e9, 10))
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.runUntil(10)
	assertEqual(t, "task count at 10 ms", f.taskCount, 1)
	f.assertAssignments(t, assignment{requestA, 0, 10}, assignment{requestB, 0, 20})
}

func TestRequestCancelledDuringSelectionSendsNoProbe(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withoutCache, withSelectionLatencies(50), func(c *Config) { c.MaxTasks = 1 })
	cancelledRequest := f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.scheduleEvent(20, func() { f.EndRequest(cancelledRequest) })
	f.assertAssignments(t, assignment{requestB, 0, 70})
	assertEqual(t, "probe count", f.Stats.ProbeCount, 1)
}

// newSaturatedFixture returns a fixture in which requests A and B wait for a slot that is occupied until 800 ms.
func newSaturatedFixture() *fixture {
	f := newFixture(NewPowerOfTwo(), 1, withOneSlot)
	f.serviceMillis = 50
	f.scheduleEvent(800, f.occupySlot(0))
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 100)
	return f
}

func TestAssigningAnotherRequestResetsBackoff(t *testing.T) {
	newSaturatedFixture().assertAssignments(t, assignment{requestA, 0, 875}, assignment{requestB, 0, 950})
}

func TestCancellingRequestCancelsItsProbe(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withoutCache, withProbeLatency(40))
	request := f.scheduleArrival(requestA, 0)
	f.scheduleEvent(10, func() { f.EndRequest(request) })
	f.runUntil(9)
	assertEqual(t, "live and probing tasks at 9 ms", []int{f.taskCount, f.probingTaskCount}, []int{1, 1})
	f.runUntil(10)
	assertEqual(t, "live and probing tasks at 10 ms", []int{f.taskCount, f.probingTaskCount}, []int{0, 0})
	f.assertAssignments(t)
	assertEqual(t, "time of the last event", f.clock.NowMicros, 10*microsPerMilli)
}

func TestCancelledTaskIsReplaced(t *testing.T) {
	f := newSaturatedFixture()
	request := f.scheduleArrival(requestC, 200)
	f.runUntil(874)
	assertEqual(t, "request C has an owner at 874 ms", request.owner != nil, false)
	f.runUntil(875)
	assertEqual(t, "request C has an owner at 875 ms", request.owner != nil, true)
	f.assertAssignments(t, assignment{requestA, 0, 875}, assignment{requestB, 0, 950}, assignment{requestC, 0, 1050})
}

func TestCancellingRequestDoesNotAffectOtherTasks(t *testing.T) {
	f := newFixture(newRequestSpecificPolicy(), 1, withSelectionLatencies(50))
	cancelledRequest := f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.scheduleEvent(20, func() { f.EndRequest(cancelledRequest) })
	f.assertAssignments(t, assignment{requestB, 0, 50})
}

func TestPolicyOutageFallsBackToAllReplicas(t *testing.T) {
	withOutage := func(c *Config) { c.Outages = [][2]int64{{0, 1000 * microsPerMilli}} }
	f := newFixture(KVAwareConfig{BlockSize: 16, PrefillScale: 1}.NewPolicy(), 1, withOutage)
	var expected []assignment
	for i := range 11 { // the last request arrives exactly at the end of the outage
		f.scheduleArrival(i, int64(100*i))
		expected = append(expected, assignment{i, 0, int64(100 * i)})
	}
	f.assertAssignments(t, expected...)
	assertEqual(t, "fallback count", f.Stats.FallbackCount, 10)
	assertEqual(t, "stranded count", f.Stats.StrandedCount, 0)
}

func TestTaskCountIsLimitedByMaxTasksAndReplicaCount(t *testing.T) {
	for replicaCount, expectedTaskCount := range map[int]int{30: 50, 3: 6} {
		f := newFixture(NewPowerOfTwo(), replicaCount, withOneSlot)
		for i := range replicaCount {
			f.occupySlot(i)
		}
		for i := range 200 {
			f.scheduleArrival(i, 0)
		}
		f.runUntil(1000)
		assertEqual(t, "task count", f.taskCount, expectedTaskCount)
	}
}

func TestBackoffDoublesUpToMaximum(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withOneSlot)
	f.occupySlot(0)
	f.scheduleArrival(requestA, 0)
	f.runUntil(2000)
	assertEqual(t, "attempt times", f.attemptMillis, []int64{0, 0, 25, 75, 175, 375, 775, 1275, 1775})
}

func TestProbeTimesOutUntilDeadlineExceedsLatency(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withProbeLatency(300))
	f.scheduleArrival(requestA, 0)
	f.assertAssignments(t, assignment{requestA, 0, 625})
	// The deadlines are 100, 200 and 400 ms, with one backoff of 25 ms.
	assertEqual(t, "attempt times", f.attemptMillis, []int64{0, 100, 325})
}

func TestCachedQueueLengthAvoidsProbeUntilExpiry(t *testing.T) {
	f := newFixture(NewPowerOfTwo(), 1, withProbeLatency(40))
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 10_039)
	f.scheduleArrival(requestC, 20_039)
	f.assertAssignments(t,
		assignment{requestA, 0, 40}, assignment{requestB, 0, 10_039}, assignment{requestC, 0, 20_079})
}

func TestFullReplicaRejectsRequestAfterStaleProbe(t *testing.T) {
	// A probe returns the queue length at its send time: 0 at 40 ms, and 1 at 80 ms, although request A ends at 70 ms.
	f := newFixture(newRequestSpecificPolicy(), 1, withOneSlot, withProbeLatency(40))
	f.serviceMillis = 30
	f.scheduleArrival(requestA, 0)
	f.scheduleArrival(requestB, 0)
	f.assertAssignments(t, assignment{requestA, 0, 40}, assignment{requestB, 0, 120})
	assertEqual(t, "rejection count", f.Stats.RejectionCount, 1)
	assertEqual(t, "peak ongoing requests", f.allReplicas[0].PeakOngoingCount, 1)
}

func TestReplicaRemovedDuringProbeIsNotAssigned(t *testing.T) {
	f := newFixture(NewRoundRobin(), 2, withProbeLatency(40))
	f.scheduleArrival(requestA, 0)
	f.scheduleEvent(20, func() { f.RemoveReplica(f.allReplicas[0]) })
	f.assertAssignments(t, assignment{requestA, 1, 80})
}

func TestAddedReplicaResumesParkedTasksAndStartsNewTasks(t *testing.T) {
	f := newFixture(newRequestSpecificPolicy(), 1, withSelectionLatencies(50))
	f.scheduleArrival(requestA, 0)
	f.scheduleEvent(10, func() { f.RemoveReplica(f.allReplicas[0]) })
	f.scheduleArrival(requestB, 20)
	f.scheduleEvent(500, f.startReplica)
	f.assertAssignments(t, assignment{requestA, 1, 550}, assignment{requestB, 1, 550})
}
