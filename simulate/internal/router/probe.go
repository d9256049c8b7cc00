package router

// The deadline of a probe doubles with each failed attempt.
const (
	initialProbeDeadlineMicros = 100_000
	// MaxProbeDeadlineMicros is the maximum time that a task waits for the response to a probe.
	MaxProbeDeadlineMicros = 1_000_000
)

// A probe is a query of a replica's queue length. queueLength is the value at the time when the probe was sent.
type probe struct {
	replica     *Replica
	queueLength int
}

func (r *Router) setCachedQueueLength(replica *Replica, queueLength int) {
	replica.cachedQueueLength, replica.cacheExpiryMicros = queueLength, r.clock.NowMicros+r.CacheTTLMicros
}

// adjustCachedQueueLength adds delta to the cached queue length of replica, unless that entry has expired.
func (r *Router) adjustCachedQueueLength(replica *Replica, delta int) {
	if r.clock.NowMicros < replica.cacheExpiryMicros {
		r.setCachedQueueLength(replica, max(replica.cachedQueueLength+delta, 0))
	}
}

// hasCachedFreeSlot reports whether replica has an unexpired cached queue length below r.MaxOngoingRequests.
func (r *Router) hasCachedFreeSlot(replica *Replica) bool {
	return r.clock.NowMicros < replica.cacheExpiryMicros && replica.cachedQueueLength < r.MaxOngoingRequests
}

// findShortestCachedQueue returns the first of candidates with the minimum cached queue length.
// The result is nil if no candidate has a free slot according to the cache.
func (r *Router) findShortestCachedQueue(candidates []*Replica) (bestReplica *Replica) {
	for _, replica := range candidates {
		if r.hasCachedFreeSlot(replica) &&
			(bestReplica == nil || replica.cachedQueueLength < bestReplica.cachedQueueLength) {
			bestReplica = replica
		}
	}
	return bestReplica
}

// refreshCachedQueueLengths asynchronously probes the candidates that have no free slot according to the cache.
func (r *Router) refreshCachedQueueLengths(candidates []*Replica) {
	var probes []probe
	for _, replica := range candidates {
		if !r.hasCachedFreeSlot(replica) {
			probes = append(probes, probe{replica, replica.OngoingCount})
		}
	}
	r.Stats.ProbeCount += int64(len(probes))
	if r.ProbeLatencyMicros == 0 || probes == nil {
		r.cacheProbeResults(probes)
		return
	}
	r.clock.ScheduleFunc(r.clock.NowMicros+r.ProbeLatencyMicros, func() { r.cacheProbeResults(probes) })
}

func (r *Router) cacheProbeResults(probes []probe) {
	for _, result := range probes {
		r.setCachedQueueLength(result.replica, result.queueLength)
	}
}

// startProbes makes t probe all candidates. The result is the time until the responses arrive or the deadline expires.
func (r *Router) startProbes(t *task, candidates []*Replica) (delayMicros int64) {
	t.state, t.probes = stateProbing, t.probes[:0]
	r.probingTaskCount++
	r.Stats.ProbeCount += int64(len(candidates))
	deadlineMicros := computeExponentialDelay(initialProbeDeadlineMicros, t.failureCount, MaxProbeDeadlineMicros)
	if r.ProbeLatencyMicros > deadlineMicros {
		return deadlineMicros
	}
	for _, replica := range candidates {
		t.probes = append(t.probes, probe{replica, replica.OngoingCount})
	}
	return r.ProbeLatencyMicros
}

// finishProbes caches the responses that arrived before the deadline, and finishes the attempt of t with the replica
// that has the shortest queue and a free slot.
func (r *Router) finishProbes(t *task) (delayMicros int64) {
	r.probingTaskCount--
	r.cacheProbeResults(t.probes)
	bestResult := probe{queueLength: r.MaxOngoingRequests}
	for _, result := range t.probes {
		if result.queueLength < bestResult.queueLength {
			bestResult = result
		}
	}
	return r.finishAttempt(t, bestResult.replica)
}
