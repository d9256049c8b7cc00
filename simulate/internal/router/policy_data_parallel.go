package router

// waitingRequestWeight is the weight of a waiting request in a replica's score. A running request has weight 1.
const waitingRequestWeight = 4

// NewDataParallel returns vLLM's internal load balancer, which uses only the request counts of the engines.
func NewDataParallel() Policy {
	newCounter := func() *selectionCounter { return &selectionCounter{} }
	return &dataParallelPolicy{counters: replicaStates[selectionCounter]{newState: newCounter}}
}

type dataParallelPolicy struct {
	basePolicy
	counters replicaStates[selectionCounter]
	// startIndex is the index at which the next selection starts to scan. startIndex rotates, to distribute ties.
	startIndex int
}

// A selectionCounter counts the selections of a replica since the replica published the request counts of
// timestampMicros.
type selectionCounter struct {
	timestampMicros int64
	selectionCount  int
}

func (*dataParallelPolicy) isRequestSpecific() bool { return false }

func (p *dataParallelPolicy) selectCandidates(input selectionInput, _ *Request) []*Replica {
	var bestReplica *Replica
	var minScore int
	for i := range input.replicas {
		replica := input.replicas[(p.startIndex+i)%len(input.replicas)]
		counts, counter := replica.Engine.PublishedCounts(), p.counters.lookupState(replica)
		if counter.timestampMicros != counts.TimestampMicros {
			*counter = selectionCounter{timestampMicros: counts.TimestampMicros}
		}
		score := waitingRequestWeight*(counts.NumWaiting+counter.selectionCount) + counts.NumRunning
		if bestReplica == nil || score < minScore {
			bestReplica, minScore = replica, score
		}
	}
	p.counters.lookupState(bestReplica).selectionCount++
	p.startIndex = (p.startIndex + 1) % len(input.replicas)
	return p.setCandidates(bestReplica)
}

func (*dataParallelPolicy) predictFailure(state retryState, _ *Request) (attemptCost, bool) {
	return attemptCost{probeCount: 1}, state.isSaturated
}

func (p *dataParallelPolicy) skipAttempts(replicas []*Replica, attemptCount int64) {
	p.startIndex = int((int64(p.startIndex) + attemptCount) % int64(len(replicas)))
}
