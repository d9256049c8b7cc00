package router

import "slices"

// NewRoundRobin returns the policy that selects the replicas in cyclic order.
func NewRoundRobin() Policy { return &roundRobinPolicy{} }

type roundRobinPolicy struct {
	basePolicy
	nextIndex int // the replica index at which the next selection starts to search
}

func (*roundRobinPolicy) isRequestSpecific() bool { return false }

func (p *roundRobinPolicy) selectCandidates(input selectionInput, _ *Request) []*Replica {
	i, _ := slices.BinarySearchFunc(input.replicas, p.nextIndex, compareReplicaIndex)
	replica := input.replicas[i%len(input.replicas)]
	p.nextIndex = replica.Index + 1
	return p.setCandidates(replica)
}

func (*roundRobinPolicy) predictFailure(state retryState, _ *Request) (attemptCost, bool) {
	return attemptCost{probeCount: 1}, state.isSaturated
}

func (p *roundRobinPolicy) skipAttempts(replicas []*Replica, attemptCount int64) {
	i, _ := slices.BinarySearchFunc(replicas, p.nextIndex, compareReplicaIndex)
	p.nextIndex = replicas[(int64(i)+attemptCount-1)%int64(len(replicas))].Index + 1
}
