package engine

// A Connector transfers KV between the engine and an external store or another engine. Its methods correspond to
// the scheduler-side hooks of vLLM's KVConnectorBase_V1. A Connector owns its per-request state, and must not call the
// engine.
type Connector interface {
	// OnNewRequest is called before any other method receives r.
	OnNewRequest(r *Request)
	// GetNumMatchedTokens returns the prefix of r that the connector can load. The scheduler calls GetNumMatchedTokens
	// each time admission visits r in the waiting queue. Unlike in vLLM, the match includes the local cache hit, so
	// that the scheduler does not search the prefix cache while a lookup is pending.
	GetNumMatchedTokens(nowMicros int64, r *Request) Match
	// PeekMatchedTokens returns the result of the lookup that has been submitted for r, or the zero Match, without side
	// effects.
	PeekMatchedTokens(r *Request) Match
	// UpdateStateAfterAlloc is called when r is admitted. If numExternalTokens is positive, r has blocks for
	// numExternalTokens matched tokens after its local hit, and waits for the end of the load.
	UpdateStateAfterAlloc(r *Request, numExternalTokens int)
	// OnScheduleEnd starts the loads of a schedule call, and appends each load with a known end time to loads. The
	// engine's caller reports the end of any other load with Engine.FinishLoad.
	OnScheduleEnd(nowMicros int64, loads []Load) []Load
	// OnStepEnd is called at the end of a step, before the generated tokens are appended. Fast paths skip
	// OnScheduleEnd and OnStepEnd for fast-forwarded steps, and output omits the decode batch.
	OnStepEnd(nowMicros int64, output *SchedulerOutput)
	// HasPendingSaves reports whether OnStepEnd must still receive r, which prevents a fast-forward.
	HasPendingSaves(r *Request) bool
	// OnRequestPreempted is called after the blocks of r have been freed. A request that is in flight is never
	// preempted, because a load must not overwrite blocks that the step still writes.
	OnRequestPreempted(r *Request)
	// OnRequestFinished is the last call for r, which has finished or is aborted. If delayFree is true, the blocks
	// of a finished request stay pinned until Engine.AbortRequest.
	OnRequestFinished(r *Request) (delayFree bool)
}

// A Match is the result of a connector's lookup.
type Match struct {
	// NumTokens is the length of the matched prefix, which may include the last token of the request.
	NumTokens int
	// ReadyMicros is the time at which the lookup completes. Admission skips the request until then.
	ReadyMicros int64
	// IsNewLookup reports that this call submitted the lookup.
	IsNewLookup bool
	// IsVolatile reports that NumTokens can change without any event in this engine.
	IsVolatile bool
	// IsRankable reports that a Policy may rank the request by NumTokens.
	IsRankable bool
}

// A Load is a transfer of KV from a tier to the blocks of a request.
type Load struct {
	Request                *Request
	TierIndex              int
	StartMicros, EndMicros int64
}

// RequestStates stores one T for each request of one engine, from Connector.OnNewRequest until
// Connector.OnRequestFinished. An access is a slice index, where a map lookup would slow every step.
type RequestStates[T any] []T

// Reset sets the state of r to the zero T. Reset must precede the first Get for r.
func (s *RequestStates[T]) Reset(r *Request) {
	var zero T
	for len(*s) <= int(r.stateIndex) {
		*s = append(*s, zero)
	}
	(*s)[r.stateIndex] = zero
}

// Get returns the state of r. The pointer is valid until the next Reset.
func (s RequestStates[T]) Get(r *Request) *T { return &s[r.stateIndex] }

// An indexAllocator allocates consecutive indices from 0, and reuses a freed index before a new one.
type indexAllocator struct {
	freeIndices []int32
	numIndices  int32
}

func (a *indexAllocator) allocateIndex() int32 {
	if len(a.freeIndices) == 0 {
		a.numIndices++
		return a.numIndices - 1
	}
	index := a.freeIndices[len(a.freeIndices)-1]
	a.freeIndices = a.freeIndices[:len(a.freeIndices)-1]
	return index
}

func (a *indexAllocator) freeIndex(index int32) { a.freeIndices = append(a.freeIndices, index) }
