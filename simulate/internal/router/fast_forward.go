package router

import (
	"slices"

	"github.com/kvlens/kvlens/simulate/internal/clock"
)

// A task whose candidates are all full retries periodically until the state of a replica changes. A failed attempt
// only increments the counters, consumes random numbers, rotates the policy and renews cached queue lengths. The first
// three effects are computed for any number of periods at once. The cached queue lengths are not updated: the caller
// stops early enough that the entries of the skipped attempts would have expired by the next event.

// minSteadyFailures is a count of failed attempts after which the probe deadline has been constant for two periods.
const minSteadyFailures = 7

// An attemptCost is the number of probes that one failed attempt sends, and of random numbers that the attempt draws.
type attemptCost struct{ probeCount, drawCount int }

// A retryState is the router state from which a policy predicts failures, assuming that no replica changes.
type retryState struct {
	replicas []*Replica
	// isFull reports whether an attempt on a replica fails without sending a request.
	isFull func(*Replica) bool
	// isSaturated reports whether all replicas are full.
	isSaturated bool
	// hasProbeLatency reports whether attempts of different tasks can overlap in time.
	hasProbeLatency bool
}

func (s retryState) areAllFull(replicas []*Replica) bool {
	return !slices.ContainsFunc(replicas, func(replica *Replica) bool { return !s.isFull(replica) })
}

// predictRandomPairFailure implements predictFailure for a policy that uses selectRandomPair.
func (s retryState) predictRandomPairFailure() (attemptCost, bool) {
	if len(s.replicas) == 1 {
		return attemptCost{probeCount: 1}, s.isSaturated
	}
	return attemptCost{probeCount: 2, drawCount: 2}, s.isSaturated
}

// A RetryCycle is one failed attempt of each retrying task of a router.
type RetryCycle struct {
	// PeriodMicros is the duration of the cycle, or 0 if no task is retrying.
	PeriodMicros int64

	tasks    []*task
	cost     attemptCost
	isOutage bool
}

// NextOutageChangeMicros returns the next time at which an outage starts or ends, or clock.Never.
func (r *Router) NextOutageChangeMicros() int64 {
	switch {
	case r.isInOutage():
		return r.Outages[0][1]
	case len(r.Outages) > 0:
		return r.Outages[0][0]
	}
	return clock.Never
}

// HasPendingReservations reports whether an attempt in flight has reserved load that affects other tasks.
func (r *Router) HasPendingReservations() bool {
	_, reservesLoad := r.Policy.(*kvAwarePolicy)
	return reservesLoad && r.probingTaskCount > 0
}

// PredictRetries returns the cycle that repeats until a replica changes or until NextOutageChangeMicros.
// The second result is false unless every task with a timer is certain to fail at a constant period.
// HasPendingReservations must be false.
func (r *Router) PredictRetries() (RetryCycle, bool) {
	cycle := RetryCycle{isOutage: r.isInOutage()}
	state := retryState{
		replicas:        r.replicas,
		hasProbeLatency: r.ProbeLatencyMicros > 0,
		isFull: func(replica *Replica) bool {
			return replica.OngoingCount >= r.MaxOngoingRequests && !r.hasCachedFreeSlot(replica)
		},
	}
	state.isSaturated = state.areAllFull(r.replicas)
	for _, t := range r.liveTasks {
		if !t.timer.IsSet() {
			continue
		}
		periodMicros := r.SelectionLatencyMicros(t.request) + r.ProbeLatencyMicros + r.MaxBackoffMicros
		if !r.isInSteadyState(t) || len(cycle.tasks) > 0 && periodMicros != cycle.PeriodMicros {
			return cycle, false
		}
		cost, willFail := attemptCost{probeCount: len(r.replicas)}, state.isSaturated
		if !cycle.isOutage {
			cost, willFail = r.Policy.predictFailure(state, t.request)
		}
		if !willFail {
			return cycle, false
		}
		cycle.PeriodMicros, cycle.tasks = periodMicros, append(cycle.tasks, t)
		cycle.cost.probeCount += cost.probeCount
		cycle.cost.drawCount += cost.drawCount
	}
	return cycle, true
}

// isInSteadyState reports whether t has had the maximum backoff for two periods,
// has no probe in flight that will find a free slot, and is not about to exit.
func (r *Router) isInSteadyState(t *task) bool {
	hasFreeSlot := func(result probe) bool { return result.queueLength < r.MaxOngoingRequests }
	switch {
	case len(r.replicas) == 0,
		t.failureCount < minSteadyFailures,
		r.computeBackoffMicros(t.failureCount-2) < r.MaxBackoffMicros,
		t.state == stateProbing && slices.ContainsFunc(t.probes, hasFreeSlot):
		return false
	}
	return !r.IsLegacy || r.taskCount <= r.computeTargetTaskCount() && r.legacyPendingRequests[0].isPending
}

// FastForward applies cycleCount repetitions of cycle, which is a result of PredictRetries.
func (r *Router) FastForward(cycle RetryCycle, cycleCount int64) {
	if len(cycle.tasks) == 0 {
		return
	}
	attemptCount := cycleCount * int64(len(cycle.tasks))
	r.Stats.AttemptCount += attemptCount
	r.Stats.ProbeCount += cycleCount * int64(cycle.cost.probeCount)
	if cycle.isOutage {
		r.Stats.FallbackCount += attemptCount
	} else {
		r.Policy.skipAttempts(r.replicas, attemptCount)
		r.Random.SkipDraws(cycleCount * int64(cycle.cost.drawCount))
	}
	for _, t := range cycle.tasks {
		r.clock.PostponeTimer(&t.timer, cycleCount*cycle.PeriodMicros)
	}
}
