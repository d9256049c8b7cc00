// Package deployment resolves the settings of one engine: it fills in the model, the GPUs, the block pool and the
// scheduler's limits if they are unset. Package config and simulate.ConfigFor both call [Resolve], which opens no file.
package deployment

import (
	"cmp"
	"fmt"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// Settings are the inputs of [Resolve]. In every field but BlockSize, the zero value means unset.
type Settings struct {
	// Setup may have an unnamed model, an unnamed GPU and a tensor-parallel size of 0.
	Setup costmodel.Setup
	// QuantizationMethod is a --quantization value whose weight type is read from the model's config files.
	QuantizationMethod string
	// ImpliedModel is the model that --metrics or --tokenizer identifies. It takes precedence over the default model.
	ImpliedModel catalog.Model
	// SharedGPUs is the GPU type and count that were chosen for all engines of a grid or a cluster.
	SharedGPUs  *costmodel.GPUChoice
	Calibration *costmodel.Calibration
	// IsMeasuredAtClient adds the client's overhead to the latencies.
	IsMeasuredAtClient bool
	// HasLinearStepTimes reports that the engine uses linear step times instead of the roofline model. OmitHardware
	// skips the choice of a model and GPUs, so the limits have fixed defaults.
	HasLinearStepTimes, OmitHardware bool

	BlockSize       int
	Limits          Limits
	BlockPoolSize   BlockPoolSize
	AsyncScheduling *bool
}

// TraceStats are the properties of a trace that defaults depend on. The zero value is for a trace that is not read yet.
type TraceStats struct {
	// MaxRequestTokens is the token count of the longest request, prompt and output together.
	MaxRequestTokens int
}

// Resolved is the result of [Resolve].
type Resolved struct {
	// Setup is complete if Requirement is not nil.
	Setup costmodel.Setup
	// Hardware is nil if the settings omit the hardware.
	Hardware *costmodel.Handle
	// Requirement is the input of the GPU choice. It is nil if the settings omit the hardware.
	Requirement *costmodel.Requirement
	// Limits has 0 for each limit that is derived from the other limits. [Limits.WithDefaults] computes the derived
	// limits.
	Limits          Limits
	AsyncScheduling bool
	// ConvertedBlockPoolTokens is the size of a measured block pool on this hardware, or 0 if the settings have no
	// measured block pool to convert.
	ConvertedBlockPoolTokens int
	// IsModelAssumed reports that no input names a known model.
	IsModelAssumed bool
	// GPUsDependOnTrace reports that the GPU type or count depends on the TraceStats.
	GPUsDependOnTrace bool
}

// Resolve fills in the unset values of settings. On an error, the result is partially resolved.
func Resolve(settings Settings, traceStats TraceStats) (Resolved, error) {
	resolution := Resolved{
		Setup: settings.Setup, Limits: settings.Limits, AsyncScheduling: !settings.HasLinearStepTimes,
	}
	if settings.AsyncScheduling != nil {
		resolution.AsyncScheduling = *settings.AsyncScheduling
	}
	if settings.OmitHardware {
		resolution.Limits.MaxNumBatchedTokens = cmp.Or(resolution.Limits.MaxNumBatchedTokens, DefaultTokenBudget)
		err := resolution.applyBlockPoolSize(settings.BlockPoolSize, settings.BlockSize)
		return resolution, err
	}
	if err := resolution.chooseHardware(&settings, traceStats); err != nil {
		return resolution, err
	}
	resolution.Hardware = costmodel.Wrap[costmodel.Handle](costmodel.Deployment{
		Setup: resolution.Setup, Calibration: settings.Calibration, IsMeasuredAtClient: settings.IsMeasuredAtClient,
	})
	tokenBudget, _ := resolution.Setup.DefaultBatchLimits()
	resolution.Limits.MaxNumBatchedTokens = cmp.Or(resolution.Limits.MaxNumBatchedTokens, tokenBudget)
	return resolution, nil
}

// chooseHardware fills in the model, the GPU type and count, and a block pool size that is set in tokens or bytes.
func (r *Resolved) chooseHardware(settings *Settings, traceStats TraceStats) error {
	setup, blockSize := &r.Setup, settings.BlockSize
	isGPUSet, isLengthSet := setup.GPU.Name != "", r.Limits.MaxModelLen != 0
	setup.Model = cmp.Or(setup.Model, settings.ImpliedModel)
	requiredTokens := cmp.Or(r.Limits.MaxModelLen, setup.Model.ContextTokens, traceStats.MaxRequestTokens)
	r.GPUsDependOnTrace = !isGPUSet && !isLengthSet && setup.Model.ContextTokens == 0
	isModelAssumed := setup.Model.Name == ""
	if isModelAssumed {
		setup.Model, _ = catalog.FindModel(catalog.DefaultModel) // the default model is built in
	}
	if settings.QuantizationMethod != "" && setup.Model.Quantization == "" {
		return fmt.Errorf("quantization %s does not determine the weight type; specify the type, "+
			"as in --quantization fp8, or pass the checkpoint's config.json as --model", settings.QuantizationMethod)
	}
	// If the model is assumed and MaxModelLen is unset, MaxModelLen is extended to the longest request, so that the
	// default model's context length rejects no request.
	extendsContext := isModelAssumed && !isLengthSet
	if extendsContext {
		requiredTokens = max(setup.Model.ContextTokens, traceStats.MaxRequestTokens)
	}
	// An explicit block pool size does not affect the GPU choice, so runs with different block pool sizes have equal
	// step times.
	r.Requirement = &costmodel.Requirement{Setup: *setup, Tokens: requiredTokens, BlockSize: blockSize}
	r.IsModelAssumed = isModelAssumed
	choice := settings.SharedGPUs
	if choice == nil {
		choice = ChooseGPUs([]costmodel.Requirement{*r.Requirement})
	}
	*setup = choice.Apply(*setup)
	if err := r.applyBlockPoolSize(settings.BlockPoolSize, blockSize); err != nil {
		return err
	}
	if isModelAssumed && !isGPUSet && r.Limits.NumGPUBlocks == 0 && !setup.HasCapacity(requiredTokens, blockSize) {
		r.Limits.NumGPUBlocks = costmodel.CountBlocks(requiredTokens, blockSize)
	}
	if extendsContext {
		blockPoolTokens := int64(
			cmp.Or(r.Limits.NumGPUBlocks, setup.EstimateBlockCount(blockSize))-1,
		) * int64(
			blockSize,
		)
		r.Limits.MaxModelLen = int(max(min(int64(requiredTokens), blockPoolTokens), 0))
	}
	return nil
}
