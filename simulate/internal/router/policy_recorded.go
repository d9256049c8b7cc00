package router

import "slices"

// NewRecorded returns the policy that selects the replica on which each request was recorded, if that replica is
// active. lookupReplicaIndex maps Request.Index to the index of the recorded replica, or to -1.
func NewRecorded(lookupReplicaIndex func(requestIndex int) int) Policy {
	return &recordedPolicy{lookupReplicaIndex: lookupReplicaIndex}
}

type recordedPolicy struct {
	basePolicy
	lookupReplicaIndex func(requestIndex int) int
}

func (*recordedPolicy) isRequestSpecific() bool { return true }

func (p *recordedPolicy) selectCandidates(input selectionInput, request *Request) []*Replica {
	if i, ok := slices.BinarySearchFunc(input.replicas, p.lookupReplicaIndex(request.Index), compareReplicaIndex); ok {
		return p.setCandidates(input.replicas[i])
	}
	return p.selectRandomPair(input)
}

func (p *recordedPolicy) predictFailure(state retryState, request *Request) (attemptCost, bool) {
	if i, ok := slices.BinarySearchFunc(state.replicas, p.lookupReplicaIndex(request.Index), compareReplicaIndex); ok {
		return attemptCost{probeCount: 1}, state.isFull(state.replicas[i])
	}
	return state.predictRandomPairFailure()
}
