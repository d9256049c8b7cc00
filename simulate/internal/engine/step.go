package engine

import "github.com/kvlens/kvlens/internal/deployment/costmodel"

// A Step is one forward pass of the model, as passed to Config.OnStep. The Step is valid only during that call.
type Step struct {
	StartMicros, EndMicros int64
	// Requests and Work are parallel slices.
	Requests []ScheduledRequest
	Work     []costmodel.ScheduledRequest
	// PreemptedRequests contains the requests preempted since the previous step.
	PreemptedRequests []*Request
	// NumFreeBlocks is counted directly after the step was scheduled.
	NumFreeBlocks int
	// BlockedBy is the limit that ended admission for the step.
	BlockedBy Limit
}

// reportSteps calls Config.OnStep for each step of the current execution.
func (e *Engine) reportSteps() error {
	current := &e.executor.current
	output := current.output
	step := Step{
		Requests: output.Requests, Work: output.Work, PreemptedRequests: output.preemptedRequests,
		NumFreeBlocks: output.numFreeBlocks, BlockedBy: output.BlockedBy,
	}
	for i := range current.numSteps {
		step.StartMicros, step.EndMicros = current.stepStartMicros(i), current.stepStartMicros(i+1)
		// Under asynchronous scheduling, the first step of a fast-forward comes from an executed schedule call.
		if numSkippedCalls := i + 1 - e.scheduler.numStepsAhead(); current.isFastForward && numSkippedCalls > 0 {
			step.PreemptedRequests = nil
			step.NumFreeBlocks = e.config.KVCache.NumFreeBlocks() - e.numDecodeBlocks(numSkippedCalls)
		}
		if err := e.config.OnStep(&step); err != nil {
			return err
		}
	}
	return nil
}
