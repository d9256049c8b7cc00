package calibrate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// A fitParameter is a field of parameterValues that a fit may change. The optimizer varies its logarithmic offset:
// the value is initialValue times uncertaintyFactor to the power of the offset.
type fitParameter struct {
	name         string
	initialValue float64
	// uncertaintyFactor is the factor by which the true value could plausibly differ from initialValue.
	uncertaintyFactor float64
	// workloadHint describes a workload that determines the parameter. It is empty for a minor parameter.
	workloadHint string
	// unfittedReason explains why the parameter keeps initialValue. It is empty for a free parameter.
	unfittedReason string
}

const blockPoolScaleName = "pool_scale"

// collinearReason is the unfittedReason of a parameter whose sensitivity is a linear combination of the sensitivities
// of the free parameters. The free parameters then compensate for the error in that parameter's initialValue.
const collinearReason = "the requests are too few or too similar to isolate its effect"

// minComputeBoundTokens is the number of tokens at which a step is compute-bound on any GPU. A value of k_compute that
// is fitted only to steps below minComputeBoundTokens has a large error on larger steps.
const minComputeBoundTokens = 512

// listFitParameters returns the parameters that apply to runs, in decreasing order of importance.
func listFitParameters(runs []*preparedRun) []*fitParameter {
	hasRun := func(predicate func(*preparedRun) bool) bool { return slices.ContainsFunc(runs, predicate) }
	computeHint := fmt.Sprintf("prompts and a token budget of at least %d tokens", minComputeBoundTokens)
	const overheadHint = "prompts of very different lengths, at a load with little queueing"
	parameters := []*fitParameter{
		{name: "k_memory", uncertaintyFactor: 1.2, workloadHint: "outputs of dozens of tokens or more"},
		{name: "k_compute", uncertaintyFactor: 1.2, workloadHint: computeHint},
	}
	if canFitBlockPoolScale(runs) {
		parameters = append(parameters, &fitParameter{name: blockPoolScaleName, uncertaintyFactor: 1.1})
	}
	if hasRun(func(run *preparedRun) bool { return run.deployment.Model.NumExperts > 0 }) {
		parameters = append(parameters,
			&fitParameter{name: "e_moe", uncertaintyFactor: 1.5},
			&fitParameter{name: "moe_layer_us", uncertaintyFactor: 2})
	}
	if hasRun(func(run *preparedRun) bool { return !run.deployment.IsMeasuredAtClient }) {
		parameters = append(parameters,
			&fitParameter{name: "request_ms", uncertaintyFactor: 2.5, workloadHint: overheadHint})
	}
	if hasRun(func(run *preparedRun) bool { return run.deployment.IsMeasuredAtClient }) {
		parameters = append(parameters,
			&fitParameter{name: "client_ms", uncertaintyFactor: 2.5, workloadHint: overheadHint})
	}
	// Only runs of models with different layer counts can distinguish layer_us from step_ms.
	if hasRun(func(run *preparedRun) bool {
		return run.deployment.Model.NumLayers != runs[0].deployment.Model.NumLayers
	}) {
		parameters = append(parameters, &fitParameter{name: "layer_us", uncertaintyFactor: 2})
	}
	return append(parameters,
		&fitParameter{name: "step_ms", uncertaintyFactor: 2.5},
		&fitParameter{name: "seq_ms", uncertaintyFactor: 2.5})
}

// canFitBlockPoolScale reports whether any of runs has an estimated block pool size, and one scale factor applies to
// all the estimates. One factor cannot correct the estimates of different setups.
func canFitBlockPoolScale(runs []*preparedRun) bool {
	i := slices.IndexFunc(runs, func(run *preparedRun) bool { return run.isBlockPoolEstimated })
	return i >= 0 && !slices.ContainsFunc(runs, func(run *preparedRun) bool {
		return run.isBlockPoolEstimated && !run.hasSameBlockPoolEstimate(runs[i]) || !run.hasSameSetup(runs[0])
	})
}

// isImportant reports whether the user must be notified if p is not fitted, or if it reaches a bound.
func (p *fitParameter) isImportant() bool { return p.workloadHint != "" }

// findField returns the field of values that p represents, with its bounds.
func (p *fitParameter) findField(values *parameterValues) costmodel.Parameter {
	scaleField := costmodel.Parameter{Name: blockPoolScaleName, Value: &values.blockPoolScale, Min: 0.25, Max: 4}
	fields := append(values.ListFields(), scaleField)
	return fields[slices.IndexFunc(fields, func(field costmodel.Parameter) bool { return field.Name == p.name })]
}

func (p *fitParameter) findValue(values *parameterValues) *float64 { return p.findField(values).Value }

// computeOffset returns the logarithmic offset of p in values.
func (p *fitParameter) computeOffset(values parameterValues) float64 {
	return log(*p.findValue(&values)/p.initialValue) / log(p.uncertaintyFactor)
}

// setOffset sets p in values to the value at the logarithmic offset, clamped to the bounds of p.
func (p *fitParameter) setOffset(values *parameterValues, offset float64) {
	field := p.findField(values)
	value := p.initialValue * exp(float64(offset*log(p.uncertaintyFactor)))
	*field.Value = min(max(value, field.Min, p.initialValue/1000), field.Max)
}

// selectFreeParameters sets f.freeParameters to the identifiable parameters. A parameter is identifiable if the
// component of its sensitivity that is orthogonal to the preceding free parameters exceeds the noise. A parameter that
// was free in the previous round stays free.
func (f *fitState) selectFreeParameters() {
	const minSensitivity = 1.5 // in standard errors, for an offset of 1
	var orthogonalBasis [][]float64
	previousFreeParameters, maxStepTokens := f.freeParameters, f.computeCoverage().StepTokens
	f.freeParameters = nil
	for _, parameter := range f.parameters {
		sensitivity := f.computeSensitivity(parameter)
		totalNorm := computeNorm(sensitivity)
		for _, basisVector := range orthogonalBasis {
			scale := -computeDotProduct(sensitivity, basisVector) / computeDotProduct(basisVector, basisVector)
			addScaledVector(sensitivity, scale, basisVector)
		}
		orthogonalNorm := computeNorm(sensitivity)
		switch {
		case slices.Contains(previousFreeParameters, parameter):
		case parameter.name == "k_compute" && maxStepTokens < minComputeBoundTokens:
			parameter.unfittedReason = fmt.Sprintf("no step has at least %d tokens", minComputeBoundTokens)
			continue
		case totalNorm < minSensitivity:
			parameter.unfittedReason = "the latencies are insensitive to it"
			continue
		case orthogonalNorm < minSensitivity:
			parameter.unfittedReason = collinearReason
			continue
		}
		parameter.unfittedReason, f.freeParameters = "", append(f.freeParameters, parameter)
		if orthogonalNorm > 0 {
			orthogonalBasis = append(orthogonalBasis, sensitivity)
		}
	}
}

// computeSensitivity returns, for each group of requests with similar prompt lengths, the median change in TTFT and in
// decode time when the offset of parameter increases by 1, in standard errors. Per-request changes would be too noisy,
// because any change of a parameter moves requests to different steps.
func (f *fitState) computeSensitivity(parameter *fitParameter) (sensitivity []float64) {
	const modelError, requestNoise = 0.01, 0.1
	lowerValues, upperValues := f.values, f.values
	parameter.setOffset(&lowerValues, parameter.computeOffset(f.values)-0.5)
	parameter.setOffset(&upperValues, parameter.computeOffset(f.values)+0.5)
	lowerResidualsByRun, upperResidualsByRun := f.computeResiduals(lowerValues), f.computeResiduals(upperValues)
	for runIndex, run := range f.runs {
		lowerResiduals, upperResiduals := lowerResidualsByRun[runIndex], upperResidualsByRun[runIndex]
		for _, group := range run.groupByPromptLength() {
			var ttftChanges, decodeChanges []float64
			for _, i := range group {
				ttftChanges = append(ttftChanges, upperResiduals[i].ttft-lowerResiduals[i].ttft)
				if lowerResiduals[i].hasDecode {
					decodeChanges = append(decodeChanges, upperResiduals[i].decode-lowerResiduals[i].decode)
				}
			}
			for _, changes := range [][]float64{ttftChanges, decodeChanges} {
				standardError := modelError + requestNoise/math.Sqrt(float64(len(changes)))
				sensitivity = append(sensitivity, computeMedian(changes)/standardError)
			}
		}
	}
	return sensitivity
}

// groupByPromptLength splits the scored requests into quartiles by prompt length, and returns each group as indices
// into r.scoredIndices. It merges quartiles with similar median lengths, which would differ only by noise.
func (r *preparedRun) groupByPromptLength() (groups [][]int) {
	const quartileCount, maxMergeRatio = 4, 1.1
	readPromptTokens := func(i int) float64 { return float64(r.Requests[r.scoredIndices[i]].PromptTokens) }
	sortedIndices := make([]int, len(r.scoredIndices))
	for i := range sortedIndices {
		sortedIndices[i] = i
	}
	slices.SortStableFunc(sortedIndices, func(a, b int) int {
		return cmp.Compare(readPromptTokens(a), readPromptTokens(b))
	})
	lastGroupTokens := 0.0
	for i := range quartileCount {
		quartile := sortedIndices[i*len(sortedIndices)/quartileCount : (i+1)*len(sortedIndices)/quartileCount]
		if len(quartile) == 0 {
			continue
		}
		if medianTokens := readPromptTokens(quartile[len(quartile)/2]); medianTokens > maxMergeRatio*lastGroupTokens {
			groups, lastGroupTokens = append(groups, nil), medianTokens
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], quartile...)
	}
	return groups
}

// computeMedian sorts values in place and returns their median, or 0 if values is empty.
func computeMedian(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// computeCoverage returns the max step and request sizes in the replays of f.runs with f.values.
func (f *fitState) computeCoverage() (coverage costmodel.Coverage) {
	for _, run := range f.runs {
		if result, err := run.replay(f.ctx, f.values); err == nil { // computeResiduals records any error
			engineCount := max(run.deployment.DataParallelSize, 1)
			coverage = coverage.Union(costmodel.Coverage{
				StepTokens:   max(result.Usage.PeakStepTokens/engineCount, 1),
				StepRequests: max(result.Usage.PeakStepRequests/engineCount, 1),
			})
		}
		for _, i := range run.scoredIndices {
			request := &run.Requests[i]
			coverage = coverage.Union(costmodel.Coverage{
				PromptTokens:  request.PromptTokens,
				ContextTokens: request.PromptTokens + request.OutputTokens,
			})
		}
	}
	return coverage
}

// checkBounds returns an error if an important free parameter, which is a speed or a latency, has reached a bound.
func (f *fitState) checkBounds() error {
	for _, parameter := range f.freeParameters {
		field := parameter.findField(&f.values)
		if parameter.isImportant() && (*field.Value <= field.Min || *field.Value >= field.Max) {
			return fmt.Errorf("the measured latencies are implausible for %s: %s reached its bound of %v, and its "+
				"default is %v; check the model, the GPU, and the time units: seconds in a benchmark result, and "+
				"milliseconds in a run directory",
				f.runs[0].deployment.String(), parameter.name, *field.Value, parameter.initialValue)
		}
	}
	return nil
}
