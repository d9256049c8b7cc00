package engine

import (
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// An executor assigns start and end times to scheduler outputs. The executor runs one output of one scheduler at a
// time, and starts each output immediately.
type executor struct {
	stepModel costmodel.StepModel
	current   execution
}

// An execution is the timing of one scheduler output: one step or, for a fast-forward, several repetitions.
type execution struct {
	output                 *SchedulerOutput
	startMicros, endMicros int64
	numSteps               int // 0 while the executor is idle
	isFastForward          bool
	// uniformStepMicros is the duration of every step. If uniformStepMicros is 0, stepEndMicros has the end time of
	// each step.
	uniformStepMicros int64
	stepEndMicros     []int64
}

// executeStep starts one step of output, with the duration that e.stepModel computes for batch.
func (e *executor) executeStep(nowMicros int64, output *SchedulerOutput, batch costmodel.Batch) {
	stepMicros := e.stepModel.StepMicros(batch)
	e.current = execution{
		output: output, startMicros: nowMicros, endMicros: nowMicros + stepMicros, numSteps: 1,
		uniformStepMicros: stepMicros, stepEndMicros: e.current.stepEndMicros,
	}
}

// executeDecodes starts at most maxSteps repetitions of output, which must contain only decodes.
func (e *executor) executeDecodes(nowMicros int64, output *SchedulerOutput, batch costmodel.Batch, maxSteps int) {
	current := &e.current
	durationsMicros, isUniform := e.stepModel.AppendDecodeMicros(current.stepEndMicros[:0], batch, maxSteps)
	*current = execution{output: output, startMicros: nowMicros, isFastForward: true, stepEndMicros: durationsMicros}
	if isUniform {
		current.uniformStepMicros = durationsMicros[0]
		current.setNumSteps(maxSteps)
		return
	}
	endMicros := nowMicros
	for i, stepMicros := range durationsMicros {
		endMicros += stepMicros
		current.stepEndMicros[i] = endMicros
	}
	current.setNumSteps(len(durationsMicros))
}

// stepStartMicros returns the start time of the step at the zero-based stepIndex, or e.endMicros if stepIndex is
// e.numSteps.
func (e *execution) stepStartMicros(stepIndex int) int64 {
	if e.uniformStepMicros > 0 || stepIndex == 0 {
		return e.startMicros + int64(stepIndex)*e.uniformStepMicros
	}
	return e.stepEndMicros[stepIndex-1]
}

func (e *execution) setNumSteps(numSteps int) {
	e.numSteps, e.endMicros = numSteps, e.stepStartMicros(numSteps)
}

// truncateAt keeps the first step and the steps that start before eventMicros, so that a schedule call at exactly
// eventMicros observes the event.
func (e *execution) truncateAt(eventMicros int64) {
	e.setNumSteps(e.numStepsStartedBefore(eventMicros))
}

// numStepsStartedBefore returns the number of steps that start before timeMicros, and at least 1.
func (e *execution) numStepsStartedBefore(timeMicros int64) int {
	if e.uniformStepMicros > 0 {
		numSteps := (timeMicros - e.startMicros + e.uniformStepMicros - 1) / e.uniformStepMicros
		return int(min(int64(e.numSteps), max(numSteps, 1)))
	}
	numEndedSteps, _ := slices.BinarySearch(e.stepEndMicros, timeMicros)
	return min(e.numSteps, numEndedSteps+1)
}

// visitLaterSteps calls visit with the durations of the steps after the first.
func (e *execution) visitLaterSteps(visit func(stepMicros, numSteps int64)) {
	if e.uniformStepMicros > 0 {
		visit(e.uniformStepMicros, int64(e.numSteps-1))
		return
	}
	for i := 1; i < e.numSteps; i++ {
		visit(e.stepEndMicros[i]-e.stepEndMicros[i-1], 1)
	}
}

// sumBlockMicros returns the sum, over the blocks of series, of the time from the allocation to e.endMicros.
func (e *execution) sumBlockMicros(series kvcache.AllocationSeries) float64 {
	if e.uniformStepMicros > 0 {
		numBlocks := int64(series.NumBlocks)
		blockSteps := numBlocks*int64(e.numSteps-series.LastStep) +
			numBlocks*(numBlocks-1)/2*int64(series.IntervalSteps)
		return float64(float64(blockSteps) * float64(e.uniformStepMicros))
	}
	var blockMicros int64
	for i := range series.NumBlocks {
		blockMicros += e.endMicros - e.stepStartMicros(series.LastStep-i*series.IntervalSteps)
	}
	return float64(blockMicros)
}
