package router

// NewSessionAffinity returns the policy that routes a session to its previous replica until that replica is removed.
func NewSessionAffinity() Policy {
	return &sessionAffinityPolicy{replicaBySession: map[string]*Replica{}}
}

type sessionAffinityPolicy struct {
	basePolicy
	replicaBySession map[string]*Replica
}

func (*sessionAffinityPolicy) isRequestSpecific() bool { return true }

func (p *sessionAffinityPolicy) selectCandidates(input selectionInput, request *Request) []*Replica {
	if replica := p.replicaBySession[request.SessionID]; replica != nil && !replica.isRemoved {
		return p.setCandidates(replica)
	}
	return p.selectRandomPair(input)
}

func (p *sessionAffinityPolicy) onAssigned(_ int64, request *Request, replica *Replica) {
	if request.SessionID != "" {
		p.replicaBySession[request.SessionID] = replica
	}
}

func (p *sessionAffinityPolicy) predictFailure(state retryState, request *Request) (attemptCost, bool) {
	if replica := p.replicaBySession[request.SessionID]; replica != nil && !replica.isRemoved {
		return attemptCost{probeCount: 1}, state.isFull(replica)
	}
	return state.predictRandomPairFailure()
}
