package engine

import (
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// A SchedulerOutput is the result of one schedule call: the work of one step, with no times.
type SchedulerOutput struct {
	// Requests and Work are parallel slices. Both omit the decode batch, which precedes Requests in the step.
	Requests []ScheduledRequest
	Work     []costmodel.ScheduledRequest
	// BlockedBy is the limit that ended admission.
	BlockedBy Limit

	numBatchedDecodes int        // the requests of the decode batch
	newRequests       []*Request // the requests that are scheduled for the first time
	preemptedRequests []*Request // since the previous non-empty output
	numFreeBlocks     int        // at the end of the schedule call

	// hasStateChange reports that the call preempted or admitted a request, submitted a lookup or started a load, so
	// that the next call can return a different output.
	hasStateChange bool
	// hasVolatileMatch reports that the call received a Match with IsVolatile.
	hasVolatileMatch bool
}

// A ScheduledRequest is one request in a SchedulerOutput.
type ScheduledRequest struct {
	Request *Request
	// IsDecode reports that the last token was the only uncomputed token of the request, so that the step samples a
	// token.
	IsDecode bool
}

func (o *SchedulerOutput) numRequests() int { return o.numBatchedDecodes + len(o.Requests) }

// reset empties o, and keeps the memory of its slices.
func (o *SchedulerOutput) reset() {
	o.Requests, o.Work, o.newRequests = o.Requests[:0], o.Work[:0], o.newRequests[:0]
	o.BlockedBy, o.numBatchedDecodes, o.hasStateChange, o.hasVolatileMatch = NotBlocked, 0, false, false
}

func (o *SchedulerOutput) appendRequest(r *Request, numNewTokens int) {
	numUncomputedTokens := r.numTokensWithPlaceholders() - r.numComputedTokens
	o.Requests = append(o.Requests, ScheduledRequest{Request: r, IsDecode: numUncomputedTokens == 1})
	o.Work = append(o.Work, costmodel.ScheduledRequest{
		Tokens: numNewTokens, ContextTokens: r.numComputedTokens, SamplesToken: numNewTokens == numUncomputedTokens,
	})
}

func (o *SchedulerOutput) appendDecode(r *Request, numContextTokens int) {
	o.Requests = append(o.Requests, ScheduledRequest{Request: r, IsDecode: true})
	o.Work = append(o.Work, costmodel.ScheduledRequest{Tokens: 1, ContextTokens: numContextTokens, SamplesToken: true})
}

// removeRequest removes r from o, and returns the number of tokens that were scheduled for r, which may be 0.
func (o *SchedulerOutput) removeRequest(r *Request) (numTokens int) {
	index := slices.IndexFunc(o.Requests, func(scheduled ScheduledRequest) bool { return scheduled.Request == r })
	if index < 0 {
		return 0
	}
	numTokens = o.Work[index].Tokens
	o.deleteRange(index, index+1)
	return numTokens
}

func (o *SchedulerOutput) deleteRange(startIndex, endIndex int) {
	o.Requests = slices.Delete(o.Requests, startIndex, endIndex)
	o.Work = slices.Delete(o.Work, startIndex, endIndex)
}

// expandDecodeBatch replaces the decode batch of o, if o has one, with the explicit entries of decodes.
func (o *SchedulerOutput) expandDecodeBatch(decodes *SchedulerOutput) {
	if o.numBatchedDecodes > 0 {
		o.Requests = slices.Insert(o.Requests, 0, decodes.Requests...)
		o.Work = slices.Insert(o.Work, 0, decodes.Work...)
		o.numBatchedDecodes = 0
	}
}
