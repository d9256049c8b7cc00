package simulate

import (
	"context"
	"fmt"

	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// An engineReplay is a replay on one engine.
type engineReplay struct {
	*replay
	instance   *engineInstance
	inputQueue engine.InputQueue[queuedArrival]
}

type queuedArrival struct {
	arrival
	arrivalMicros int64
}

func runSingleEngine(ctx context.Context, baseReplay *replay) (*Result, error) {
	instance := baseReplay.newEngineInstance(ctx, &baseReplay.config, nil, replicaLabels{})
	instance.engine = engine.New(instance.engineConfig)
	r := &engineReplay{replay: baseReplay, instance: instance}
	if err := r.runEventLoop(ctx); err != nil {
		return nil, err
	}
	if err := instance.blockPool.CheckAllFree(); err != nil {
		return nil, fmt.Errorf("internal error: the block pool has unreleased blocks at the end of the replay: %w", err)
	}
	return r.buildResult(r.sink.lastEndMicros, []*engineInstance{instance}), nil
}

func (r *engineReplay) runEventLoop(ctx context.Context) error {
	e := r.instance.engine
	for eventCount := 0; r.sink.numEndedRequests < r.source.numRequests(); eventCount++ {
		if err := r.reportProgress(ctx, eventCount); err != nil {
			return err
		}
		nowMicros := min(r.source.nextArrivalMicros(), r.inputQueue.NextDueMicros(), e.NextEventMicros())
		switch {
		case nowMicros == engine.Never:
			return fmt.Errorf("internal error: the replay stalled with %d unfinished requests",
				r.source.numRequests()-r.sink.numEndedRequests)
		case nowMicros > limits.MaxTimestampMicros:
			return errTimeLimit
		}
		finishedRequests, err := e.FinishStep(nowMicros)
		if err != nil {
			return err
		}
		for _, request := range finishedRequests {
			result := r.finishRequest(request, request, nowMicros)
			result.IntakeMicros = r.instance.frontendLatency(request.NumPromptTokens)
			e.RecycleRequest(request)
		}
		r.submitArrivals(nowMicros)
		e.StartStep(nowMicros)
	}
	return nil
}

// submitArrivals enqueues the arrivals at nowMicros, and adds the due requests of the input queue to the engine.
func (r *engineReplay) submitArrivals(nowMicros int64) {
	e := r.instance.engine
	addToEngine := func(request queuedArrival) {
		params := r.source.buildParams(request.arrival, request.arrivalMicros, r.config.MaxModelLen)
		e.AddRequest(nowMicros, e.NewRequest(params))
	}
	for _, request := range r.acceptArrivals(nowMicros) {
		latencyMicros := r.instance.frontendLatency(int(r.workload.Requests[request.traceIndex].PromptTokens))
		r.inputQueue.Push(queuedArrival{request, nowMicros}, nowMicros+latencyMicros)
		// Delivering after each push keeps the queue short when many requests arrive at once.
		r.inputQueue.DeliverDue(nowMicros, addToEngine)
	}
	if r.inputQueue.NextDueMicros() <= nowMicros {
		r.inputQueue.DeliverDue(nowMicros, addToEngine)
	}
}
