package calibrate

import (
	"fmt"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func (c calibrator) addWarning(code, format string, args ...any) {
	c.Warnings = append(c.Warnings, trace.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// addStoredWarning adds a warning and stores its code in the calibration.
func (c calibrator) addStoredWarning(code, format string, args ...any) {
	c.addWarning(code, format, args...)
	c.StoreWarningCode(code)
}

// StoreWarningCode adds code to r.Calibration.WarningCodes, unless r.Calibration is nil. Every replay with the
// calibration then reports code.
func (r *Report) StoreWarningCode(code string) {
	if r.Calibration != nil && !slices.Contains(r.Calibration.WarningCodes, code) {
		r.Calibration.WarningCodes = append(r.Calibration.WarningCodes, code)
	}
}

// storeRunWarningCodes stores the code of each warning that indicates a mismatch between the measured server or load
// of one of trainingRuns and its replay.
func (c calibrator) storeRunWarningCodes(trainingRuns []*preparedRun) {
	for _, run := range trainingRuns {
		for _, warning := range run.Warnings {
			switch warning.Code {
			case "model_differs", "model_not_modelled", "failed_requests", "flags_ignored":
				c.StoreWarningCode(warning.Code)
			}
		}
	}
}

// describeLargeErrors formats the p50 and p90 values of medianErrors if any exceeds 15%, and otherwise returns "". It
// ignores p99, which is too noisy.
func describeLargeErrors(medianErrors RelativeErrors) string {
	const maxAcceptableError = 0.15
	ttftErrors, e2eErrors := medianErrors.TTFT, medianErrors.E2E
	if max(ttftErrors.P50, ttftErrors.P90, e2eErrors.P50, e2eErrors.P90) <= maxAcceptableError {
		return ""
	}
	return fmt.Sprintf("%s in TTFT p50 and %s in p90, and %s in end-to-end p50 and %s in p90",
		humanize.FormatPercent(ttftErrors.P50), humanize.FormatPercent(ttftErrors.P90),
		humanize.FormatPercent(e2eErrors.P50), humanize.FormatPercent(e2eErrors.P90))
}

// addFitWarnings warns about the parameter values, the sample size and the training error of fit.
func (c calibrator) addFitWarnings(fit *fitState) {
	const minRecommendedRequests, maxPlausibleRatio = 50, 1.5
	for _, parameter := range fit.parameters {
		name, value, initialValue := parameter.name, *parameter.findValue(&fit.values), parameter.initialValue
		isSpeed := name == "k_compute" || name == "k_memory"
		switch {
		case parameter.unfittedReason == collinearReason && parameter.isImportant():
			c.addWarning("parameter_not_fixed", "%s keeps its default, because %s. The fitted parameters have "+
				"absorbed its error, so they are valid only for similar requests; to determine it, add a run with %s",
				name, parameter.unfittedReason, parameter.workloadHint)
		case parameter.unfittedReason != "" && parameter.isImportant():
			c.addWarning("parameter_not_fixed", "%s keeps its default, because %s; to determine it, add a run with %s",
				name, parameter.unfittedReason, parameter.workloadHint)
		case isSpeed && max(value/initialValue, initialValue/value) > maxPlausibleRatio:
			c.addStoredWarning("implausible_fit", "%s was fitted to %v, far from its default of %v; check the model, "+
				"the GPU, --tensor-parallel-size and --quantization, and that the run had no cache hits or "+
				"speculative decoding", name, value, initialValue)
		}
	}
	if requestCount := countScoredRequests(fit.runs); requestCount < minRecommendedRequests {
		c.addWarning("few_requests", "the fit uses only %s, so individual requests determine its tail percentiles; "+
			"measure at least %d", humanize.FormatCount(requestCount, "request"), minRecommendedRequests)
	}
	if errorText := describeLargeErrors(SummarizeErrors(c.Runs).Median); errorText != "" {
		c.addStoredWarning("poor_fit",
			"on the fitted runs, the prediction error is %s; check that the engine flags match the server's", errorText)
	}
	if setupCount := len(c.Calibration.Setups); setupCount > 1 {
		c.addWarning("mixed_setups", "the runs use %d different models or GPUs, so the fit is less accurate for each; "+
			"calibrate each separately", setupCount)
	}
}

// addSensitivityWarnings warns if result, the replay of run with values, is sensitive to small errors in the speed of
// the GPU or in the block pool size.
func (c calibrator) addSensitivityWarnings(run *preparedRun, values parameterValues, result *simulate.Result) error {
	const slowdownFactor, maxStableTTFTRatio = 1.05, 1.25
	slowerValues := values
	slowerValues.ComputeScale = values.ComputeScale / slowdownFactor
	slowerValues.MemoryScale = values.MemoryScale / slowdownFactor
	slowerResult, err := run.replay(c.ctx, slowerValues)
	if err != nil {
		return err
	}
	ttftRatio := *run.computePredictedLatencies(slowerResult).TTFT.P90 / *run.computePredictedLatencies(result).TTFT.P90
	if ttftRatio > maxStableTTFTRatio {
		c.addWarning("near_saturation", "%s: the server is near saturation, which amplifies small errors: "+
			"a 5%% slower GPU increases TTFT p90 by %.0f%%", run.Name, math.Round(100*(ttftRatio-1)))
	}
	if run.isBlockPoolEstimated && result.Usage.HeldByBlocksMicros > 0 {
		c.addWarning("pool_not_recorded", "%s: the run is limited by KV memory, and its block pool size, %s, is an "+
			"estimate; set --num-gpu-blocks to \"GPU KV cache size\" in the server's log divided by the block size",
			run.Name, humanize.FormatCount(run.computeBlockCount(values), "block"))
	}
	return nil
}

// addValidationWarnings warns about each of validationRuns that duplicates one of trainingRuns, or whose setup differs
// from every setup in trainingRuns.
func (c calibrator) addValidationWarnings(trainingRuns, validationRuns []*preparedRun) {
	for _, run := range validationRuns {
		hasSameRequests := func(otherRun *preparedRun) bool {
			return slices.EqualFunc(otherRun.Requests, run.Requests, func(a, b measurement.Request) bool {
				return a.PromptTokens == b.PromptTokens && a.TTFTMicros == b.TTFTMicros
			})
		}
		switch {
		case len(trainingRuns) == 0:
		case slices.ContainsFunc(trainingRuns, hasSameRequests):
			c.addWarning("check_was_fitted",
				"%s: the run was also used for the fit, so it cannot validate the fit; check another run", run.Name)
		case !slices.ContainsFunc(trainingRuns, run.hasSameSetup):
			c.addWarning("check_of_other_setup", "%s: no fitted run uses %s", run.Name, run.deployment.String())
		}
	}
}

// addInputWarnings adds the warnings of runs and of their models, without duplicates.
func (c calibrator) addInputWarnings(runs []*preparedRun) {
	for _, run := range runs {
		modelWarnings := catalog.ListWarnings[trace.Warning](&run.deployment.Model)
		for _, warning := range slices.Concat(run.Warnings, modelWarnings) {
			if !slices.Contains(c.Warnings, warning) {
				c.Warnings = append(c.Warnings, warning)
			}
		}
	}
}
