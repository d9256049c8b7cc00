package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A report's config does not distinguish explicit values from derived ones. The functions of this file identify the
// derived values, which must be recomputed when a later layer changes a flag.

// dropDerivedBlockCounts removes from entries each num-gpu-blocks that is derived from a block pool size in tokens or
// bytes in entries.
func (r *storedReport) dropDerivedBlockCounts(entries []*document.Node) []*document.Node {
	storedSettings, err := DefaultSettings().withEntries(entries)
	if err != nil {
		return entries // applying the entries reports the error
	}
	for _, flagName := range listFlagNameForms(kvCacheTokensFlagName) {
		if storedSettings.Provenance.IsSet(flagName) {
			r.measuredFlagNames = append(r.measuredFlagNames, flagName)
		}
	}
	hasSameBlockCount := func(a, b ResolvedEngine) bool { return a.Config.NumGPUBlocks == b.Config.NumGPUBlocks }
	return slices.DeleteFunc(entries, func(entry *document.Node) bool {
		if BaseName(entry.Name) != blockCountFlagName ||
			!storedSettings.Provenance.IsSet(listEquivalentFlags(entry.Name)...) {
			return false
		}
		candidate := storedSettings.withUnsetFlag(entry.Name)
		return slices.EqualFunc(candidate.resolveEngines(0), storedSettings.resolveEngines(0), hasSameBlockCount)
	})
}

func (s Settings) withUnsetFlag(flagName string) Settings {
	s.Provenance = s.Provenance.cloneWithout(flagName)
	return s
}

// replaceDerivedValues unsets each derivable flag of entries in turn, and leaves the flag unset if the resolved
// settings are unchanged.
func (r *storedReport) replaceDerivedValues(entries []*document.Node, isLengthLimitReached bool) {
	storedSettings, err := DefaultSettings().withEntries(entries)
	expectedConfig := storedSettings.formatResolvedConfig(0)
	if err != nil || expectedConfig == "" {
		return // applying the entries, or the replay, reports the error
	}
	isEquivalent := func(candidate Settings) bool {
		// The default --max-model-len can depend on the longest request, which is within the stored limit unless
		// isLengthLimitReached.
		return candidate.formatResolvedConfig(0) == expectedConfig &&
			(!isLengthLimitReached || candidate.formatResolvedConfig(limits.MaxRequestTokens) == expectedConfig)
	}
	for i, entry := range entries {
		var candidate Settings
		switch {
		case hasTrait(entry.Name, derivedWhenAuto):
			autoEntry := document.NewUntypedScalar(entry.Name, "auto")
			candidate, _ = storedSettings.withEntries([]*document.Node{autoEntry}) // auto is valid
		case hasTrait(entry.Name, derivedWhenUnset):
			candidate = storedSettings.withUnsetFlag(entry.Name)
		case BaseName(entry.Name) == tierFlagName:
			entries[i] = removeDerivedBandwidths(entry, storedSettings, isEquivalent)
			continue
		default:
			continue
		}
		switch {
		case isEquivalent(candidate):
			storedSettings, r.derivedFlagNames = candidate, append(r.derivedFlagNames, entry.Name)
			if candidate.Provenance.IsSet(entry.Name) {
				entries[i] = document.NewUntypedScalar(entry.Name, "auto")
			}
		case BaseName(entry.Name) == blockCountFlagName && storedSettings.isBlockPoolMeasured(entry.Name):
			blockCount, _ := strconv.Atoi(entry.Text) // a report has a decimal integer
			flagName := strings.TrimSuffix(entry.Name, blockCountFlagName) + kvCacheTokensFlagName
			blockPoolTokens := blockCount * storedSettings.Options.Replay.BlockSize
			entries[i] = document.NewUntypedScalar(flagName, strconv.Itoa(blockPoolTokens))
			r.measuredFlagNames = append(r.measuredFlagNames, flagName)
		}
	}
	if storedSettings.Options.Metrics.Window != nil { // the metrics would override an unset block count
		isBlockCount := func(flagName string) bool { return BaseName(flagName) == blockCountFlagName }
		r.derivedFlagNames = slices.DeleteFunc(r.derivedFlagNames, isBlockCount)
	}
}

// removeDerivedBandwidths returns entry, a list of tiers, without the bandwidths that are the defaults for the hardware
// of storedSettings.
func removeDerivedBandwidths(
	entry *document.Node, storedSettings Settings, isEquivalent func(Settings) bool,
) *document.Node {
	var tierTexts []string
	for _, item := range entry.Children {
		tierTexts = append(tierTexts, item.Text)
	}
	for i, originalText := range tierTexts {
		tier, _ := parseTier(originalText) // storedSettings has already parsed originalText
		tier.BytesPerSecond = 0
		tierTexts[i] = formatTier(tier)
		candidateEntry := document.NewUntypedScalar(entry.Name, strings.Join(tierTexts, ","))
		candidate, err := storedSettings.withEntries([]*document.Node{candidateEntry})
		if err == nil && isEquivalent(candidate) {
			entry = candidateEntry
		} else {
			tierTexts[i] = originalText
		}
	}
	return entry
}

// isBlockPoolMeasured reports whether the block count that the flag flagName sets comes from the metrics or the
// calibration of s.
func (s Settings) isBlockPoolMeasured(flagName string) bool {
	settingsWithoutFlag := s.withUnsetFlag(flagName)
	hasMetrics := settingsWithoutFlag.findMeasuredBlockPoolLayer() != defaultLayer
	if hasMetrics && settingsWithoutFlag.formatResolvedConfig(0) == s.formatResolvedConfig(0) {
		return true
	}
	engines := s.resolveEngines(0)
	engine := &engines[0]
	if flagName == addRolePrefix(simulate.Decode, blockCountFlagName) {
		engine = &engines[len(engines)-1]
	}
	calibration := engine.effectiveOptions.Calibration
	if calibration != nil && !hasMetrics &&
		slices.ContainsFunc(calibration.Setups, engine.Deployment.Setup.ToStoredSetup().IsEquivalent) {
		return true
	}
	// A block pool that was converted for other hardware matches no stored value, so NumGPUBlocks is compared with the
	// estimated block pool size.
	return engine.impliesMeasuredBlockPool(engine.Config.NumGPUBlocks, hasMetrics)
}

// formatResolvedConfig returns the config that a replay of s would report, or "" if s is invalid.
func (s Settings) formatResolvedConfig(maxRequestTokens int) string {
	traceStats := deployment.TraceStats{MaxRequestTokens: maxRequestTokens}
	resolution, err := s.Resolve(TraceStats{TraceStats: traceStats})
	if err != nil {
		return ""
	}
	fillInLimits := func(config *simulate.Config) {
		hardware := costmodel.Unwrap(config.Hardware)
		setLimits(config, extractLimits(config).WithDefaults(hardware, config.BlockSize, traceStats))
	}
	fillInLimits(&resolution.Config)
	if resolution.decode != nil {
		fillInLimits(&resolution.Config.Cluster.Disaggregation.Decode)
	}
	return string(EncodeFlags(resolution.ListReportedFlags(trace.Summary{}, &resolution.Config)))
}

// dropDerivedFlags unsets the flags whose values a stored report derived, so that they are derived again. Metrics from
// a later layer also replace a block pool that the report measured.
func (p Provenance) dropDerivedFlags(sources Sources) {
	for _, source := range sources {
		if source.report == nil {
			continue
		}
		flagNames := source.report.derivedFlagNames
		if p[metricsFlagName].overrides(source.layer) {
			flagNames = slices.Concat(flagNames, source.report.measuredFlagNames)
		}
		maps.DeleteFunc(p, func(flagName string, layer Layer) bool {
			return layer == source.layer && slices.Contains(flagNames, flagName)
		})
	}
}
