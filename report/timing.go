package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// unwrapHardware returns the deployment of config, or nil if no model is configured.
func unwrapHardware(config *simulate.Config) *costmodel.Deployment {
	return costmodel.Unwrap(config.Hardware)
}

const timingSourceLinear = "linear"

func newTiming(config *simulate.Config) Timing {
	switch deployment := unwrapHardware(config); {
	case config.StepBase != 0 || config.StepPerToken != 0 || deployment == nil:
		return Timing{timingSourceLinear}
	case deployment.Calibration == nil:
		return Timing{"roofline"}
	}
	return Timing{"calibrated"}
}

func newHardware(config *simulate.Config) *Hardware {
	deployment := unwrapHardware(config)
	if deployment == nil {
		return nil
	}
	return &Hardware{
		Model: deployment.Model.Name, GPU: deployment.GPU.Name, TensorParallelSize: deployment.TensorParallelSize,
		WeightType: string(deployment.WeightType()), WeightBytes: int64(deployment.WeightBytes()),
		KVBytes: deployment.KVBytesPerGPU(),
	}
}

// listModelWarnings returns the warnings about inaccuracies for the configured model, independent of the source of the
// step times.
func listModelWarnings(config *simulate.Config) (warnings []trace.Warning) {
	deployment := unwrapHardware(config)
	if deployment == nil {
		return nil
	}
	warnings = catalog.ListWarnings[trace.Warning](&deployment.Model)
	contextTokens, estimatedBlocks := deployment.Model.ContextTokens, deployment.EstimateBlockCount(config.BlockSize)
	switch {
	case contextTokens > 0 && config.MaxModelLen > contextTokens:
		warnings = append(warnings, newWarning("beyond_context",
			"--max-model-len %d exceeds the %s-token context length of %s; "+
				"a real server would require a model with a longer context",
			config.MaxModelLen, humanize.FormatInt(contextTokens), deployment.Model.Name))
	case config.MaxModelLen < contextTokens && config.NumGPUBlocks == estimatedBlocks &&
		config.MaxModelLen == (estimatedBlocks-1)*config.BlockSize:
		warnings = append(warnings, newWarning("context_cut", "the block pool has capacity for only %s of the %s "+
			"context tokens of %s, so vLLM would start only with --max-model-len %d or less",
			humanize.FormatInt(config.MaxModelLen), humanize.FormatInt(contextTokens), deployment.Model.Name,
			config.MaxModelLen))
	}
	// estimatedBlocks is within about 10% of the block count that servers log.
	if float64(config.NumGPUBlocks) > 1.25*float64(estimatedBlocks) {
		warnings = append(warnings, newWarning("pool_too_large",
			"--num-gpu-blocks %d exceeds the estimated capacity of %s blocks for %s",
			config.NumGPUBlocks, humanize.FormatInt(estimatedBlocks), deployment))
	}
	return warnings
}

// listTimingWarnings returns the warnings for a replay outside the range in which its step time model was validated.
func listTimingWarnings(result *simulate.Result) []trace.Warning {
	if newTiming(&result.Config).Source == timingSourceLinear {
		return nil
	}
	coverage := costmodel.Coverage{StepTokens: result.Usage.PeakStepTokens, StepRequests: result.Usage.PeakStepRequests}
	for i := range result.Requests {
		if r := &result.Requests[i]; r.Status == simulate.Finished {
			coverage = coverage.Union(costmodel.Coverage{
				PromptTokens: r.PromptTokens, ContextTokens: r.PromptTokens + r.OutputTokens,
			})
		}
	}
	deployment, hasTier := unwrapHardware(&result.Config), len(result.Config.Tiers) > 0
	if deployment.Calibration != nil {
		return listCalibrationWarnings(deployment, coverage, hasTier)
	}
	if features := listUnvalidatedFeatures(deployment, coverage, hasTier); len(features) > 0 {
		return []trace.Warning{newWarning("outside_checked_range",
			"this replay is outside the range on which the default step times were validated: no measured run has "+
				"%s. Relative differences are more reliable than absolute latencies; "+
				"to fit the step times to your server, run 'kvlens calibrate'",
			humanize.JoinWithOr(features))}
	}
	return nil
}

// listUnvalidatedFeatures describes the features of a replay that occur in none of the measured runs on which the
// default parameters were validated.
func listUnvalidatedFeatures(
	deployment *costmodel.Deployment, coverage costmodel.Coverage, hasTier bool,
) (features []string) {
	const maxPromptTokens, maxGPUs = 8192, 2
	addFeatureIf := func(isPresent bool, format string, args ...any) {
		if isPresent {
			features = append(features, fmt.Sprintf(format, args...))
		}
	}
	measuredGPUs := []string{"a100", "h100", "rtx-4090", "rtx-pro-6000"}
	isMeasuredGPU := slices.ContainsFunc(measuredGPUs, func(name string) bool {
		gpu, _ := catalog.FindGPU(name) // cannot fail for a built-in name
		return gpu == deployment.GPU
	})
	addFeatureIf(coverage.PromptTokens > maxPromptTokens, "a prompt over 8k tokens (up to %s in this replay)",
		humanize.FormatInt(coverage.PromptTokens))
	addFeatureIf(hasTier, "an external tier")
	addFeatureIf(!isMeasuredGPU, "the GPU %s", deployment.GPU.Name)
	addFeatureIf(deployment.TensorParallelSize > maxGPUs, "more than two GPUs")
	addFeatureIf(deployment.Model.KVRank > 0, "latent attention")
	addFeatureIf(deployment.Model.NumExperts > 0, "a mixture of experts on one engine")
	addFeatureIf(deployment.WeightType() != catalog.Unquantized, "quantized weights")
	addFeatureIf(deployment.KVValueBytes() < 2, "a quantized KV cache")
	return features
}

func listCalibrationWarnings(
	deployment *costmodel.Deployment, coverage costmodel.Coverage, hasTier bool,
) (warnings []trace.Warning) {
	calibration := deployment.Calibration
	if !slices.ContainsFunc(calibration.Setups, deployment.ToStoredSetup().IsEquivalent) {
		warnings = append(warnings, newWarning("calibration_of_other_setup",
			"the calibration was fitted on %s, but this replay has a different model, GPU or data type (%s); "+
				"the calibrated step times may be no more accurate than the defaults",
			calibration.Setups[0], deployment))
	}
	var exceededRanges []string
	recordExceededRange := func(replayMax, calibratedMax, maxRatio int, label string) {
		if replayMax/maxRatio > calibratedMax {
			exceededRanges = append(exceededRanges, fmt.Sprintf("%s up to %s (calibrated up to %s)",
				label, humanize.FormatInt(replayMax), humanize.FormatInt(calibratedMax)))
		}
	}
	// Step time is nearly proportional to step size, so the step sizes have a larger maxRatio than the lengths.
	recordExceededRange(coverage.PromptTokens, calibration.Coverage.PromptTokens, 2, "prompt tokens")
	if exceededRanges == nil {
		recordExceededRange(coverage.ContextTokens, calibration.Coverage.ContextTokens, 2, "tokens per request")
	}
	recordExceededRange(coverage.StepTokens, calibration.Coverage.StepTokens, 4, "tokens per step")
	recordExceededRange(coverage.StepRequests, calibration.Coverage.StepRequests, 4, "requests per step")
	if hasTier {
		exceededRanges = append(exceededRanges, "an external tier, whose latencies are never fitted")
	}
	if len(exceededRanges) > 0 {
		warnings = append(warnings, newWarning("outside_calibration",
			"this replay is far outside the calibrated range: %s. Calibrate on a benchmark run with a similar workload",
			strings.Join(exceededRanges, "; ")))
	}
	if len(calibration.UnfittedParameters) > 0 {
		warnings = append(warnings, newWarning("calibration_incomplete",
			"the calibration's benchmark runs could not determine %s, so the calibration may be valid only for "+
				"similar requests",
			humanize.JoinWithAnd(calibration.UnfittedParameters)))
	}
	if len(calibration.WarningCodes) > 0 {
		warnings = append(warnings, newWarning("calibration_doubtful",
			"the calibration has the warning %s, so its step times may be inaccurate; "+
				"see the warnings in the calibration file, and recalibrate",
			humanize.JoinWithAnd(calibration.WarningCodes)))
	}
	return warnings
}
