package engine

// A Policy orders the requests for admission, and selects the requests to preempt. Each engine needs a separate
// instance.
type Policy interface {
	// newQueues returns the scheduler's two queues, both empty.
	newQueues() (kvLoaded, waiting requestQueue)
	// reorderRequests may reorder running and the waiting queue at the start of a schedule call. connector may be
	// nil. A fast-forward requires that a repeated call changes nothing while requests only decode, no lookup
	// completes and no request becomes starved.
	reorderRequests(nowMicros int64, running []*Request, connector Connector)
	// selectVictim returns the index in running of the request to preempt.
	selectVictim(running []*Request) int
	// canArrivalsOvertake reports whether admission can visit a new request before a request that is blocked.
	canArrivalsOvertake() bool
}

// NewFCFSPolicy returns the policy that admits requests in arrival order, and preempts the last running request.
func NewFCFSPolicy() Policy { return &fcfsPolicy{} }

type fcfsPolicy struct{ waiting deque }

func hasEarlierLoad(a, b *Request) bool { return a.loadIndex < b.loadIndex }

func (p *fcfsPolicy) newQueues() (kvLoaded, waiting requestQueue) {
	return newPriorityQueue(hasEarlierLoad), &p.waiting
}

func (*fcfsPolicy) reorderRequests(int64, []*Request, Connector) {}
func (*fcfsPolicy) selectVictim(running []*Request) int          { return len(running) - 1 }
func (*fcfsPolicy) canArrivalsOvertake() bool                    { return false }
