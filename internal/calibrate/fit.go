package calibrate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
)

// A fitState is the state of one fit of the parameters to a set of training runs.
type fitState struct {
	ctx  context.Context
	runs []*preparedRun
	// values are the parameter values with the lowest loss among the evaluated values.
	values parameterValues
	// parameters are all the parameters that apply to runs. freeParameters is the subset that runs determine.
	parameters, freeParameters []*fitParameter
	// err is the first replay error. computeLoss has no error result, so computeResiduals stores the error in this
	// field.
	err error
}

// fitRoundCount is above 1 because the set of identifiable parameters depends on the current values, which determine,
// for example, whether a run is limited by KV memory. The second round also restarts a degenerate simplex.
const fitRoundCount = 2

// regularizationWeight is the loss per unit of a parameter's offset. The regularization term keeps a parameter with low
// sensitivity near its initialValue.
const regularizationWeight = 0.002

// fitParameters returns the fit whose values minimize the loss over the scored requests of runs.
func (c calibrator) fitParameters(runs []*preparedRun) (*fitState, error) {
	fit := &fitState{
		ctx: c.ctx, runs: runs, values: parameterValues{c.initialParameters, 1}, parameters: listFitParameters(runs),
	}
	for _, parameter := range fit.parameters {
		parameter.initialValue = *parameter.findValue(&fit.values)
	}
	for range fitRoundCount {
		fit.selectFreeParameters()
		fit.searchBlockPoolScale()
		fit.minimizeLoss(c.progress)
		c.progress.endRound()
	}
	for _, parameter := range fit.freeParameters {
		// No measurement is precise enough to determine more than four significant digits.
		value := parameter.findValue(&fit.values)
		*value, _ = strconv.ParseFloat(strconv.FormatFloat(*value, 'g', 4, 64), 64)
	}
	return fit, fit.err
}

// A requestResidual contains log(predicted / measured) for the TTFT and the decode time of one request.
type requestResidual struct {
	ttft, decode float64
	// hasDecode is false if the request has no measured decode time, as with a single output token.
	hasDecode bool
}

// computeResiduals replays all runs concurrently with values, and returns the residuals of each run.
func (f *fitState) computeResiduals(values parameterValues) [][]requestResidual {
	residualsByRun, errs := make([][]requestResidual, len(f.runs)), make([]error, len(f.runs))
	var waitGroup sync.WaitGroup
	for i, run := range f.runs {
		waitGroup.Go(func() { residualsByRun[i], errs[i] = run.computeResiduals(f.ctx, values) })
	}
	waitGroup.Wait()
	f.err = cmp.Or(f.err, cmp.Or(errs...))
	return residualsByRun
}

// computeResiduals returns one residual per scored request. If the replay fails, it returns zero residuals together
// with the error.
func (r *preparedRun) computeResiduals(ctx context.Context, values parameterValues) ([]requestResidual, error) {
	residuals := make([]requestResidual, len(r.scoredIndices))
	result, err := r.replay(ctx, values)
	if err != nil {
		return residuals, err
	}
	for i, requestIndex := range r.scoredIndices {
		prediction, measuredRequest := &result.Requests[requestIndex], &r.Requests[requestIndex]
		measuredDecodeMicros := measuredRequest.E2EMicros - measuredRequest.TTFTMicros
		residuals[i].ttft = log(float64(prediction.TTFTMicros()) / float64(measuredRequest.TTFTMicros))
		residuals[i].hasDecode = measuredRequest.OutputTokens > 1 && measuredDecodeMicros > 0
		if residuals[i].hasDecode {
			predictedDecodeMicros := prediction.FinishMicros - prediction.FirstTokenMicros
			residuals[i].decode = log(float64(predictedDecodeMicros) / float64(measuredDecodeMicros))
		}
	}
	return residuals, nil
}

// computeLoss returns the mean absolute residual at values, with equal weight for each run, plus the regularization
// term.
func (f *fitState) computeLoss(values parameterValues) float64 {
	loss := 0.0
	for _, residuals := range f.computeResiduals(values) {
		var ttftSum, decodeSum, decodeCount float64
		for _, residual := range residuals {
			ttftSum += math.Abs(residual.ttft)
			if residual.hasDecode {
				decodeSum, decodeCount = decodeSum+math.Abs(residual.decode), decodeCount+1
			}
		}
		loss += ttftSum/float64(len(residuals)) + decodeSum/max(decodeCount, 1)
	}
	loss /= float64(len(f.runs))
	for _, parameter := range f.freeParameters {
		loss += float64(regularizationWeight * math.Abs(parameter.computeOffset(values)))
	}
	return loss
}

// searchBlockPoolScale optimizes f.values.blockPoolScale, if f.freeParameters includes that parameter. It uses a grid
// search because the loss is discontinuous in blockPoolScale.
func (f *fitState) searchBlockPoolScale() {
	i := slices.IndexFunc(f.freeParameters, func(parameter *fitParameter) bool {
		return parameter.name == blockPoolScaleName
	})
	if i < 0 {
		return
	}
	minLoss, trialValues := f.computeLoss(f.values), f.values
	for gridIndex := -12; gridIndex <= 12; gridIndex++ {
		f.freeParameters[i].setOffset(&trialValues, float64(gridIndex)/4)
		if loss := f.computeLoss(trialValues); loss < minLoss {
			minLoss, f.values = loss, trialValues
		}
	}
}

// minimizeLoss optimizes the offsets of the free parameters with the Nelder-Mead method, and updates f.values.
func (f *fitState) minimizeLoss(progress *progressTracker) {
	if len(f.freeParameters) == 0 || f.err != nil {
		return
	}
	initialOffsets := make([]float64, len(f.freeParameters))
	for i, parameter := range f.freeParameters {
		initialOffsets[i] = parameter.computeOffset(f.values)
	}
	applyOffsets := func(offsets []float64) parameterValues {
		values := f.values
		for i, parameter := range f.freeParameters {
			parameter.setOffset(&values, offsets[i])
		}
		return values
	}
	evaluationCount, maxEvaluations := 0, 50*len(f.freeParameters)
	optimizer := nelderMead{
		computeLoss: func(offsets []float64) float64 {
			evaluationCount++
			progress.reportEvaluations(evaluationCount, maxEvaluations)
			return f.computeLoss(applyOffsets(offsets))
		},
		initialSize:     0.5,
		shouldStop:      func() bool { return evaluationCount >= maxEvaluations || f.err != nil },
		maxStalledSteps: 10 * len(f.freeParameters),
		tolerance:       1e-4,
	}
	f.values = applyOffsets(optimizer.findMinimum(initialOffsets))
}
