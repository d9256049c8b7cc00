package router

// NewPowerOfTwo returns the policy that selects two random candidates. The router chooses the shorter queue.
func NewPowerOfTwo() Policy { return &powerOfTwoPolicy{} }

type powerOfTwoPolicy struct{ basePolicy }

func (*powerOfTwoPolicy) isRequestSpecific() bool { return false }

func (p *powerOfTwoPolicy) selectCandidates(input selectionInput, _ *Request) []*Replica {
	return p.selectRandomPair(input)
}

func (*powerOfTwoPolicy) predictFailure(state retryState, _ *Request) (attemptCost, bool) {
	return state.predictRandomPairFailure()
}
