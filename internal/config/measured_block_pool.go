package config

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A measured block pool has a size from --kv-cache-size-tokens, --metrics or a calibration. The size is valid for the
// hardware of the measurement, and is converted for other hardware. --num-gpu-blocks is an override, as in vLLM.

// maxEstimateError is the maximum ratio between a measured block pool size and the estimate for the same hardware. The
// estimates were within 14% of the sizes that servers logged.
const maxEstimateError = 1.25

// findMeasuredBlockPoolLayer returns the layer that sets a measured block pool, or defaultLayer.
func (s *Settings) findMeasuredBlockPoolLayer() Layer {
	window := s.Options.Metrics.Window
	if window != nil && window.BlockPool != nil && s.Provenance.findBlockPoolSizeFlag() == "" {
		return s.Provenance[metricsFlagName]
	}
	return s.Provenance.findLayer(listFlagNameForms(kvCacheTokensFlagName)...)
}

// computeEstimateError returns the ratio, 1 or more, between blockPoolTokens and the estimate for the engine's
// hardware.
func (r *ResolvedEngine) computeEstimateError(blockPoolTokens int) float64 {
	estimatedTokens := float64(r.Deployment.Setup.EstimateTokenCapacity(r.Config.BlockSize))
	return max(estimatedTokens/float64(blockPoolTokens), float64(blockPoolTokens)/estimatedTokens)
}

// impliesMeasuredBlockPool reports whether the engine has a measurement, and blockCount is within a factor of
// maxEstimateError of the estimated block pool size.
func (r *ResolvedEngine) impliesMeasuredBlockPool(blockCount int, hasMetrics bool) bool {
	return (hasMetrics || r.effectiveOptions.Calibration != nil) && r.hasHardware() &&
		r.computeEstimateError(blockCount*r.Config.BlockSize) < maxEstimateError
}

// setMeasurementSetup records the hardware of the server on which the block pool was measured.
func (o *Options) setMeasurementSetup(server serverCandidate) {
	o.measurementSetup, o.decode.measurementSetup = nil, nil
	if !server.canStart() {
		return
	}
	o.measurementSetup = &server[0].Deployment.Setup
	if server[1:].canStart() {
		o.decode.measurementSetup = &server[1].Deployment.Setup
	}
}

// WithConvertedBlockPool returns a copy of s with its measured block pool converted for the hardware that later layers
// set. The converted size is stored as --kv-cache-size-tokens, so that a single config file reproduces the replay.
func (s Settings) WithConvertedBlockPool() Settings {
	layer := s.findMeasuredBlockPoolLayer()
	if layer == defaultLayer {
		return s
	}
	server := s.identifyServerFromLayers(layer)
	if s.Provenance.findBlockPoolSizeFlag() == "" && !s.Provenance.IsSet(listFlagNameForms(kvCacheTokensFlagName)...) {
		layer, server = metricsLayer, server[:min(len(server), 1)] // the metrics describe the prefill pool
	}
	convertedSettings := s
	convertedSettings.Options.setMeasurementSetup(server)
	engines := convertedSettings.resolveEngines(0)

	flagNames, targets := []string{kvCacheTokensFlagName}, []*Engine{&s.Options.Engine}
	if len(engines) > 1 {
		flagNames = listPrefixedFlagNames(kvCacheTokensFlagName)
		targets = []*Engine{&s.Options.prefill.Engine, &s.Options.decode.Engine}
	}
	s.Provenance = s.Provenance.clone()
	for i := range engines {
		blockPoolTokens := engines[i].Deployment.ConvertedBlockPoolTokens
		if blockPoolTokens > 0 && blockPoolTokens != engines[i].effectiveOptions.blockPoolTokens {
			targets[i].blockPoolTokens, s.Provenance[flagNames[i]] = blockPoolTokens, layer
		}
	}
	if s.Provenance.isSetForBothRoles(kvCacheTokensFlagName) {
		delete(s.Provenance, kvCacheTokensFlagName)
	}
	return s
}

// withHardwareFrom returns a copy of s in which sources set the flags that the block pool estimate depends on.
func (s Settings) withHardwareFrom(sources Sources) Settings {
	for _, source := range slices.Backward(sources) {
		entries := slices.DeleteFunc(flattenReplicaPools(source.entries), func(entry *document.Node) bool {
			return !hasTrait(NormalizeName(entry.Name), affectsBlockPoolEstimate)
		})
		s, _ = s.withEntries(entries) // an entry that a later layer overrode was never validated, and stays unused
	}
	return s
}
