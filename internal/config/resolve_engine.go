package config

import (
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
)

// A ResolvedEngine contains the settings of one engine, with every layer applied and the hardware chosen.
type ResolvedEngine struct {
	// Config is the input of simulate.Run.
	Config     simulate.Config
	Deployment deployment.Resolved

	// effectiveOptions has the resolved hardware and tiers, as in a report's config.
	effectiveOptions      Engine
	blockPoolSizeFlagName string
}

// Resolve computes the defaults that depend on other flags and on the trace. A call with zero traceStats detects most
// errors before the trace is read. On an error, the result is partially resolved.
func (e Engine) Resolve(provenance Provenance, traceStats deployment.TraceStats) (ResolvedEngine, error) {
	resolvedEngine := ResolvedEngine{Config: e.Replay, effectiveOptions: e}
	effectiveOptions := &resolvedEngine.effectiveOptions
	isLinear, err := effectiveOptions.chooseStepModel(provenance)
	if err != nil {
		return resolvedEngine, err
	}
	provenance, err = effectiveOptions.applyCalibrationLayer(provenance)
	resolvedEngine.Config = effectiveOptions.Replay
	if err != nil {
		return resolvedEngine, err
	}
	err = effectiveOptions.mergeOffloadingSize(provenance[offloadingSizeFlagName], provenance[tierFlagName])
	if err != nil {
		return resolvedEngine, err
	}
	resolvedEngine.blockPoolSizeFlagName = provenance.findBlockPoolSizeFlag()
	settings := effectiveOptions.buildDeploymentSettings(provenance, isLinear)
	resolvedEngine.Deployment, err = deployment.Resolve(settings, traceStats)
	effectiveOptions.Hardware.Setup = resolvedEngine.Deployment.Setup

	config := &resolvedEngine.Config
	setLimits(config, resolvedEngine.Deployment.Limits)
	config.AsyncScheduling = resolvedEngine.Deployment.AsyncScheduling
	config.AdmitByChunk = !effectiveOptions.ReserveFullPrompt
	config.Hardware = (*simulate.Hardware)(resolvedEngine.Deployment.Hardware)
	config.Tiers = []simulate.Tier{effectiveOptions.buildStore()}
	if err != nil {
		return resolvedEngine, err
	}
	if err := config.Validate(); err != nil || config.Hardware == nil {
		return resolvedEngine, err
	}
	if !provenance.IsSet(loadPerTokenFlagName) {
		effectiveOptions.Store.LoadPerToken = effectiveOptions.Hardware.StoreTimePerToken()
	}
	if err := resolvedEngine.resolveTiers(); err != nil {
		return resolvedEngine, err
	}
	return resolvedEngine, config.Validate()
}

// chooseStepModel keeps the source of step times whose flags have the highest precedence, and clears the other sources.
// If one layer sets both linear step times and a model, the linear times apply and the model determines only sizes.
func (e *Engine) chooseStepModel(provenance Provenance) (isLinear bool, err error) {
	config := &e.Replay
	linearLayer, fittedLayer := provenance.findLayer(stepBaseFlagName, stepPerTokenFlagName), defaultLayer
	if e.Calibration != nil {
		fittedLayer = provenance[calibrationFlagName]
	}
	rooflineLayer := maxLayer(fittedLayer, provenance.findLayer(modelFlagName, gpuFlagName))
	switch {
	case linearLayer == defaultLayer, rooflineLayer.overrides(linearLayer):
		config.StepBase, config.StepPerToken = 0, 0
		return false, nil
	case linearLayer == fittedLayer:
		return false, errors.New("--calibration cannot be used with the --step-* flags, " +
			"because both set the step times; remove one of them")
	case config.StepBase == 0 && config.StepPerToken == 0:
		return false, errors.New("--step-base and --step-per-token are both 0, " +
			"but a step must have a positive duration; increase either value")
	case e.MeasuredAt == MeasuredAtClient && !linearLayer.overrides(provenance[measuredAtFlagName]):
		return false, errors.New("--measured-at client requires a model's step times, " +
			"and has no effect with the --step-* flags; remove one of them")
	}
	e.Calibration = nil
	return true, nil
}

// buildDeploymentSettings converts e to the input of deployment.Resolve, in which unset values are zero.
func (e *Engine) buildDeploymentSettings(provenance Provenance, isLinear bool) deployment.Settings {
	blockPoolSizeFlagName := provenance.findBlockPoolSizeFlag()
	needsHardware := provenance.IsSet(hardwareFlagNames...) || blockPoolSizeFlagName == kvCacheBytesFlagName ||
		len(e.Tiers) > 0
	settings := deployment.Settings{
		Setup: e.Hardware.Setup, QuantizationMethod: e.Hardware.quantizationMethod,
		ImpliedModel: e.impliedModel, SharedGPUs: e.sharedGPUs,
		Calibration: e.Calibration, IsMeasuredAtClient: e.MeasuredAt == MeasuredAtClient,
		HasLinearStepTimes: isLinear, OmitHardware: isLinear && !needsHardware,
		BlockSize: e.Replay.BlockSize, Limits: extractLimits(&e.Replay),
	}
	switch blockPoolSizeFlagName {
	case kvCacheTokensFlagName:
		settings.BlockPoolSize = deployment.BlockPoolSize{
			Unit: deployment.UnitTokens, Amount: e.blockPoolTokens, MeasurementSetup: e.measurementSetup,
		}
	case kvCacheBytesFlagName:
		settings.BlockPoolSize = deployment.BlockPoolSize{Unit: deployment.UnitBytesPerGPU, Amount: e.blockPoolBytes}
	}
	if provenance.IsSet(asyncSchedulingFlagName) {
		settings.AsyncScheduling = new(e.Replay.AsyncScheduling)
	}
	return settings
}

func extractLimits(config *simulate.Config) deployment.Limits {
	return deployment.Limits{
		NumGPUBlocks: config.NumGPUBlocks, MaxNumBatchedTokens: config.MaxNumBatchedTokens,
		MaxNumSeqs: config.MaxNumSeqs, MaxModelLen: config.MaxModelLen,
	}
}

func setLimits(config *simulate.Config, engineLimits deployment.Limits) {
	config.NumGPUBlocks, config.MaxNumBatchedTokens = engineLimits.NumGPUBlocks, engineLimits.MaxNumBatchedTokens
	config.MaxNumSeqs, config.MaxModelLen = engineLimits.MaxNumSeqs, engineLimits.MaxModelLen
}

// resolveTiers fills in the bandwidths and latencies of the tiers, and converts the tiers for the simulator.
func (r *ResolvedEngine) resolveTiers() error {
	config, store := &r.Config, r.effectiveOptions.buildStore()
	config.Tiers = nil
	for i, options := range r.effectiveOptions.Tiers {
		resolvedTier, err := deployment.ResolveTier(options, &r.Deployment.Setup, config.BlockSize)
		if err != nil {
			return fmt.Errorf("--tier %s %w", formatTier(options), err)
		}
		r.effectiveOptions.Tiers[i] = resolvedTier.Tier
		tier := simulate.Tier{
			Kind: simulate.TierKind(resolvedTier.Kind), Blocks: resolvedTier.BlockCount,
			Shared:      resolvedTier.IsShared(),
			SaveLatency: store.SaveLatency, LoadLatency: *resolvedTier.Latency,
			LoadTokensPerSecond: resolvedTier.LoadTokensPerSecond,
		}
		if resolvedTier.Kind == costmodel.Mooncake {
			tier.LookupLatency = store.LookupLatency
		}
		config.Tiers = append(config.Tiers, tier)
	}
	config.Tiers = append(config.Tiers, store)
	return nil
}

// hasHardware reports whether a model and GPUs were chosen for the engine.
func (r *ResolvedEngine) hasHardware() bool { return r.Deployment.Requirement != nil }

// listRequirements returns the GPU requirements of the engines that have hardware.
func listRequirements(engines []ResolvedEngine) (requirements []costmodel.Requirement) {
	for i := range engines {
		if engines[i].hasHardware() {
			requirements = append(requirements, *engines[i].Deployment.Requirement)
		}
	}
	return requirements
}
