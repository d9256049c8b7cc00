package simulate

import (
	"context"
	"errors"
	"slices"

	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// progressPeriodEvents is the number of events between two progress reports and checks of the context.
const progressPeriodEvents = 1024

var errTimeLimit = errors.New("the simulated time exceeds the limit of 285 years; " +
	"check the trace's timestamps, the load flags, the step times and the tier latencies")

// A replay contains the state that engineReplay and clusterReplay share. Requests are read from source, and their
// results are written to sink.
type replay struct {
	config         Config
	workload       *workload.Workload
	fastPaths      fastPaths
	source         *arrivalSource
	sink           *requestLog
	missClassifier *missClassifier // nil unless Result.Losses is computed
	// minRejectedTokens is the shortest prompt length that an engine rejects.
	minRejectedTokens int
	acceptedBuffer    []arrival
}

func newReplay(w *workload.Workload, config Config) *replay {
	r := &replay{
		config: config, workload: w, fastPaths: selectFastPaths(&config),
		source: newArrivalSource(w, &config), sink: newRequestLog(w), minRejectedTokens: config.MaxModelLen,
	}
	if disaggregation := config.disaggregation(); disaggregation != nil {
		r.minRejectedTokens = min(r.minRejectedTokens, disaggregation.Decode.MaxModelLen)
	}
	return r
}

// reportProgress calls Config.OnProgress and returns the error of ctx, once every progressPeriodEvents events.
func (r *replay) reportProgress(ctx context.Context, eventCount int) error {
	if eventCount%progressPeriodEvents != 0 {
		return nil
	}
	if r.config.OnProgress != nil {
		r.config.OnProgress(int64(r.sink.numEndedRequests), int64(r.source.numRequests()))
	}
	return ctx.Err()
}

// acceptArrivals removes the arrivals at nowMicros from the source, rejects the arrivals with an invalid prompt length,
// and returns the accepted arrivals in order of rank. The slice is valid until the next call.
func (r *replay) acceptArrivals(nowMicros int64) []arrival {
	records := r.workload.Requests
	r.acceptedBuffer = r.acceptedBuffer[:0]
	for r.source.nextArrivalMicros() == nowMicros {
		nextArrival := r.source.popArrival()
		numPromptTokens := int(records[nextArrival.traceIndex].PromptTokens)
		if numPromptTokens > 0 && numPromptTokens < r.minRejectedTokens {
			r.acceptedBuffer = append(r.acceptedBuffer, nextArrival)
			continue
		}
		params := r.source.buildParams(nextArrival, nowMicros, r.minRejectedTokens)
		result := r.endRequest(&params, Rejected, nowMicros)
		result.Route = newUnassignedRoute(&r.config, nowMicros)
	}
	// A rejection can make a request of a lower rank due at the same time.
	slices.SortFunc(r.acceptedBuffer, func(a, b arrival) int {
		return int(records[a.traceIndex].Rank - records[b.traceIndex].Rank)
	})
	return r.acceptedBuffer
}

// endRequest notifies the source of the end of a request, and adds the request to the sink. The result is the entry in
// the sink, which the caller completes.
func (r *replay) endRequest(params *engine.Params, status Status, nowMicros int64) *Request {
	if status != Abandoned {
		r.source.onRequestEnd(params, nowMicros)
	}
	return r.sink.addRequest(params, status, nowMicros)
}

// finishRequest calls endRequest for a finished request, and adds the metrics of the engines that prefilled and decoded
// the request. Without disaggregation, prefill and decode are equal.
func (r *replay) finishRequest(prefill, decode *engine.Request, nowMicros int64) *Request {
	result := r.endRequest(&decode.Params, Finished, nowMicros)
	result.FirstScheduledMicros = prefill.FirstScheduledMicros
	result.FirstTokenMicros, result.FinishMicros = decode.FirstTokenMicros, nowMicros
	result.LocalHitTokens, result.ExternalHitTokens = prefill.LocalHitTokens, prefill.ExternalHitTokens
	result.TierMicros, result.HitTier = prefill.TierMicros, prefill.HitTierIndex
	result.OutputTokens, result.Preemptions = decode.MaxTokens-decode.NumPromptTokens, decode.NumPreemptions
	result.Truncated = result.OutputTokens < int(r.workload.Requests[decode.TraceIndex].OutputTokens)
	return result
}
