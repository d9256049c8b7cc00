// Package engine models vLLM's V1 engine core as a state machine. docs/scheduler.md specifies its behavior.
//
// A step has three parts. The scheduler returns a [SchedulerOutput], the executor assigns the output a start time and
// an end time, and the scheduler is updated from the output at the end time. [Engine] connects the parts.
//
// The caller advances to the earlier of NextEventMicros and the next arrival. At that time the caller calls FinishStep,
// then AddRequest for every arrival, and then StartStep. Times are integer microseconds.
package engine

import (
	"math"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
	"github.com/kvlens/kvlens/simulate/internal/timeseries"
)

// Never is the time of an event that does not occur.
const Never = math.MaxInt64

// Config contains the settings and the components of an engine.
type Config struct {
	SchedulerConfig
	// StartMicros is the time of the replay's first arrival.
	StartMicros int64
	// FailureMicros, if positive, is the time at which the caller will call Fail.
	FailureMicros int64
	FastPaths     FastPaths

	KVCache   *kvcache.Manager
	Policy    Policy
	StepModel costmodel.StepModel
	// Connector is nil if the engine transfers no KV.
	Connector Connector

	// The callbacks are optional, and must not call this engine.

	// OnStep is called at the end of every step.
	OnStep func(*Step) error
	// OnLastPrefillChunk is called at the start of the step that generates the first token of r.
	OnLastPrefillChunk func(r *Request, stepEndMicros int64)
	// OnFirstAdmission is called when the cache hits of r are first recorded in its Metrics.
	OnFirstAdmission func(r *Request)
	// OnTokensComputed is called at the end of a step that computed the tokens [startToken, endToken) of r. The call
	// may be skipped for a decode that fills no shared block.
	OnTokensComputed func(r *Request, startToken, endToken int)
}

// FastPaths selects optimizations that change no result.
type FastPaths struct {
	// FastForward executes consecutive identical decode steps at once. See fast_forward.go.
	FastForward bool
	// DecodeBatch updates the decoding requests in aggregate. See decode_batch.go. DecodeBatch requires a nil
	// Config.OnStep and a StepModel that needs only the sum of the decode contexts.
	DecodeBatch bool
}

// An Engine schedules and executes requests. An Engine is not safe for concurrent use.
type Engine struct {
	config    Config
	scheduler scheduler
	executor  executor

	// nextScheduleMicros is the earliest arrival or step end since the latest StartStep, or Never.
	nextScheduleMicros int64
	// pendingAborts contains the requests to remove at the end of the step in flight.
	pendingAborts []*Request
	freeRequests  []*Request

	stats       Stats
	statsMicros int64 // the time up to which stats is accumulated
	usageSeries timeseries.Series
}

// New returns an idle engine.
func New(config Config) *Engine {
	e := &Engine{
		config:             config,
		executor:           executor{stepModel: config.StepModel},
		nextScheduleMicros: Never,
		usageSeries:        timeseries.New(config.StartMicros),
	}
	e.scheduler = newScheduler(config, &e.stats)
	return e
}

// AddRequest enqueues a request that arrives at nowMicros. The request must fit in the KV cache.
func (e *Engine) AddRequest(nowMicros int64, r *Request) {
	e.scheduler.addRequest(nowMicros, r)
	e.nextScheduleMicros = min(e.nextScheduleMicros, nowMicros)
	// An arrival that is queued behind a blocked request does not change the next scheduler output.
	if e.scheduler.output.BlockedBy == NotBlocked || e.config.Policy.canArrivalsOvertake() {
		e.interruptFastForward(nowMicros)
	}
}

// FinishLoad notifies the engine that the KV of r has arrived, for a load that Connector.OnScheduleEnd did not return.
func (e *Engine) FinishLoad(nowMicros int64, r *Request) {
	e.scheduler.events.Push(event{dueMicros: nowMicros, loadedRequest: r})
	e.interruptFastForward(nowMicros)
}

// NextEventMicros returns the next time at which FinishStep or StartStep has work, or Never.
func (e *Engine) NextEventMicros() int64 {
	if e.IsExecuting() {
		return e.executor.current.endMicros
	}
	return min(e.nextScheduleMicros, e.scheduler.nextEventMicros())
}

// IsExecuting reports whether a step is in flight. The next event is then the end of that step.
func (e *Engine) IsExecuting() bool { return e.executor.current.numSteps > 0 }

// HasUnfinishedRequests reports whether any request is waiting or running.
func (e *Engine) HasUnfinishedRequests() bool { return e.scheduler.numUnfinishedRequests > 0 }

// NumWaiting returns the number of unfinished requests that are not running.
func (e *Engine) NumWaiting() int {
	return e.scheduler.numUnfinishedRequests - e.scheduler.numRunning()
}

// NumRunning returns the number of running requests, including the decode batch.
func (e *Engine) NumRunning() int { return e.scheduler.numRunning() }

// StartStep starts the next step, if one can start at nowMicros. Under asynchronous scheduling, StartStep also
// schedules the following step.
func (e *Engine) StartStep(nowMicros int64) {
	if e.IsExecuting() || e.NextEventMicros() > nowMicros {
		return
	}
	e.advanceStats(nowMicros)
	e.nextScheduleMicros = Never
	s, isAsync := &e.scheduler, e.config.AsyncScheduling
	output := s.output
	isScheduledAhead := isAsync && output.numRequests() > 0
	if isScheduledAhead || !isAsync {
		e.startFastForward(nowMicros)
		if e.IsExecuting() {
			return
		}
	}
	if !isScheduledAhead {
		output = s.schedule(nowMicros)
		for output.numRequests() == 0 && output.hasStateChange {
			output = s.schedule(nowMicros)
		}
	}
	if output.numRequests() == 0 {
		return
	}
	e.executeStep(nowMicros, output)
	if isAsync {
		s.schedule(nowMicros)
	}
}

func (e *Engine) executeStep(nowMicros int64, output *SchedulerOutput) {
	e.executor.executeStep(nowMicros, output, e.scheduler.decodeBatch.buildCostBatch(output.Work))
	e.scheduler.markInFlight(output)
	for _, r := range output.newRequests {
		r.FirstScheduledMicros = nowMicros
	}
	if e.config.OnLastPrefillChunk != nil {
		for i, scheduled := range output.Requests {
			if output.Work[i].SamplesToken && !scheduled.Request.hasOutputTokens() {
				e.config.OnLastPrefillChunk(scheduled.Request, e.executor.current.endMicros)
			}
		}
	}
}

// FinishStep ends the step in flight if its end time is at most nowMicros, and returns the requests that finished. The
// slice is valid until the next call. An error comes from Config.OnStep.
func (e *Engine) FinishStep(nowMicros int64) ([]*Request, error) {
	current := &e.executor.current
	if !e.IsExecuting() || current.endMicros > nowMicros {
		return nil, nil
	}
	if e.config.OnStep != nil {
		if err := e.reportSteps(); err != nil {
			return nil, err
		}
	}
	e.advanceStats(nowMicros)
	if current.isFastForward {
		e.applyFastForward()
	}
	finishedRequests := e.scheduler.update(current)
	e.stats.NumSteps += int64(current.numSteps)
	// The last step of a fast-forward is the longest.
	lastStepMicros := current.endMicros - current.stepStartMicros(current.numSteps-1)
	e.stats.LongestStepMicros = max(e.stats.LongestStepMicros, lastStepMicros)
	current.numSteps, e.nextScheduleMicros = 0, nowMicros
	e.applyPendingAborts()
	if e.config.FastPaths.DecodeBatch {
		e.scheduler.growDecodeBatch(nowMicros)
	}
	return finishedRequests, nil
}

// FirstTokenRequests returns the requests that generated their first token in the latest finished step.
func (e *Engine) FirstTokenRequests() []*Request { return e.scheduler.firstTokenRequests }
