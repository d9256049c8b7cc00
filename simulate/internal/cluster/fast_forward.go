package cluster

import "github.com/kvlens/kvlens/simulate/internal/router"

// minPollCount is the number of consecutive retries before the first check for a fast-forward.
const minPollCount = 64

// A pollStreak counts the consecutive retries of routing tasks since the latest event of another kind.
type pollStreak struct {
	startMicros int64
	pollCount   int
	// lastCheckPollCount is pollCount at the latest check. The next check is at twice that count, because a check costs
	// one retry per task.
	lastCheckPollCount int
}

// FastForwardRetries skips the attempts of routing tasks that are certain to fail before the next event,
// or before nextArrivalMicros. No result changes.
func (c *Cluster) FastForwardRetries(nextArrivalMicros int64) {
	nowMicros, streak := c.clock.NowMicros, &c.pollStreak
	// Sampled metrics are constant only from one period after an event.
	if streak.pollCount < max(minPollCount, 2*streak.lastCheckPollCount) ||
		nowMicros-streak.startMicros < countsPeriodMicros {
		return
	}
	horizonMicros := nextArrivalMicros
	for _, replicaPool := range c.ReplicaPools {
		if replicaPool.Router.HasPendingReservations() {
			return
		}
		horizonMicros = min(horizonMicros, replicaPool.Router.NextOutageChangeMicros())
	}
	streak.lastCheckPollCount = streak.pollCount
	horizonMicros = min(horizonMicros, c.clock.NextEventMicros())
	// The cached queue lengths at the horizon come from executed attempts. The executed attempts depend on the
	// load balancer's request counts, which are reset every countsPeriodMicros.
	skippableMicros := horizonMicros - nowMicros - c.ReplicaPools[0].Router.CacheTTLMicros - countsPeriodMicros
	if horizonMicros == Never || skippableMicros <= 0 {
		return
	}
	cycles, periodMicros := c.predictRetries()
	// Two more periods replace the probes in flight, and order the tasks' timers after the timers of the horizon.
	if periodMicros == 0 || skippableMicros/periodMicros <= 2 {
		return
	}
	for i, replicaPool := range c.ReplicaPools {
		replicaPool.Router.FastForward(cycles[i], skippableMicros/periodMicros-2)
	}
	*streak = pollStreak{startMicros: nowMicros}
}

// predictRetries returns the cycle of each replica pool and their common period, which is 0 if there is none.
func (c *Cluster) predictRetries() (cycles []router.RetryCycle, periodMicros int64) {
	for _, replicaPool := range c.ReplicaPools {
		cycle, isPeriodic := replicaPool.Router.PredictRetries()
		if !isPeriodic || cycle.PeriodMicros > 0 && periodMicros > 0 && cycle.PeriodMicros != periodMicros {
			return nil, 0
		}
		cycles, periodMicros = append(cycles, cycle), max(periodMicros, cycle.PeriodMicros)
	}
	return cycles, periodMicros
}
