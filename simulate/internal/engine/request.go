package engine

import (
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// A Request is the state of one request in one engine. The caller sets Params, and reads Metrics after FinishStep
// has returned the request.
type Request struct {
	numTokens         int // the prompt and the output tokens generated so far
	numComputedTokens int // the tokens that have KV, or that are scheduled
	lastTokenMicros   int64
	// numOutputPlaceholders counts the tokens that the step in flight generates, which numTokens does not include.
	// The count is 0 under synchronous scheduling.
	numOutputPlaceholders int
	isInFlight            bool // set only under asynchronous scheduling
	isAborted             bool
	isStarved             bool // Config.StarvationBoundMicros has elapsed since AddRequest
	status                requestStatus
	stateIndex            int32 // the index in every RequestStates
	blockTable            kvcache.BlockTable

	Params
	Metrics

	arrivalIndex int // the index among the engine's arrivals
	loadIndex    int // the index among the engine's loads
}

type requestStatus uint8

const (
	statusFinished requestStatus = iota
	statusWaiting
	statusWaitingForRemoteKV
	statusKVLoaded
	statusRunning
	statusInDecodeBatch
	// statusPreemptedFinishing is a preempted request whose last token is in flight.
	statusPreemptedFinishing
	// statusPinned is a finished request whose blocks the connector still needs.
	statusPinned
)

// Params is the immutable description of a request.
type Params struct {
	// ID is unique among the requests of a replay.
	ID int
	// TraceIndex is the index of the trace record that the request replays.
	TraceIndex int
	// ArrivalMicros is the time at which the client sent the request, which can precede AddRequest.
	ArrivalMicros   int64
	NumPromptTokens int // at least 1
	// MaxTokens is the total length at which the request finishes, and is greater than NumPromptTokens.
	MaxTokens int
	// Rank orders requests whose events are simultaneous.
	Rank        int32
	IsMeasured  bool
	Priority    int64
	BlockHashes prefix.Path
}

// Metrics contains the measurements of one request.
type Metrics struct {
	FirstScheduledMicros, FirstTokenMicros int64
	// LocalHitTokens and ExternalHitTokens are the cache hits at the first admission.
	LocalHitTokens, ExternalHitTokens int
	// HitTierIndex is the tier that supplied ExternalHitTokens.
	HitTierIndex int
	// TierMicros is the duration of the lookup and the load of the first admission, excluding the wait for the link.
	TierMicros     int64
	NumPreemptions int
}

// NumTokens returns the number of prompt tokens and generated tokens.
func (r *Request) NumTokens() int { return r.numTokens }

func (r *Request) numTokensWithPlaceholders() int { return r.numTokens + r.numOutputPlaceholders }

func (r *Request) hasOutputTokens() bool { return r.numTokens > r.NumPromptTokens }

// isLastTokenInFlight reports whether the step in flight finishes r.
func (r *Request) isLastTokenInFlight() bool { return r.numTokensWithPlaceholders() >= r.MaxTokens }

// isFirstAdmission reports whether r has never been preempted. Only a preemption repeats admission.
func (r *Request) isFirstAdmission() bool { return r.NumPreemptions == 0 }

// appendOutputTokens appends numTokens generated tokens, the last token at nowMicros, and reports whether r has
// reached MaxTokens. Tokens beyond MaxTokens are discarded.
func (r *Request) appendOutputTokens(numTokens int, nowMicros int64) (isStopped bool) {
	r.numTokens = min(r.numTokens+numTokens, r.MaxTokens)
	r.numOutputPlaceholders = max(r.numOutputPlaceholders-numTokens, 0)
	r.lastTokenMicros = nowMicros
	return r.numTokens == r.MaxTokens
}

// NewRequest returns a request for AddRequest. The request reuses the memory of an element of e.freeRequests, if there
// is one.
func (e *Engine) NewRequest(params Params) *Request {
	lastIndex := len(e.freeRequests) - 1
	if lastIndex < 0 {
		return &Request{Params: params}
	}
	r := e.freeRequests[lastIndex]
	e.freeRequests, *r = e.freeRequests[:lastIndex], Request{Params: params, blockTable: r.blockTable}
	return r
}

// RecycleRequest makes r available to NewRequest. The request must be finished and not pinned, and the caller must
// not use r afterwards.
func (e *Engine) RecycleRequest(r *Request) {
	// A later step can still list a preempted request, and a starvation event can still point to any request.
	if r.NumPreemptions == 0 && e.config.StarvationBoundMicros == 0 {
		e.freeRequests = append(e.freeRequests, r)
	}
}
