package config

import (
	"maps"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
)

// An IneffectiveFlag is an explicitly set flag that has no effect.
type IneffectiveFlag struct {
	FlagName string
	// Reason continues the sentence "--FLAG has no effect".
	Reason string
}

// String returns the text of the warning.
func (f IneffectiveFlag) String() string { return "--" + f.FlagName + " has no effect" + f.Reason }

func containsFlag(ineffectiveFlags []IneffectiveFlag, flagName string) bool {
	return slices.ContainsFunc(ineffectiveFlags, func(entry IneffectiveFlag) bool { return entry.FlagName == flagName })
}

// ListIneffectiveFlags returns the cluster flags, replica pool flags and block pool size flags that have no effect in
// combination with the other flags of s.
func (s *Settings) ListIneffectiveFlags() (ineffectiveFlags []IneffectiveFlag) {
	options, provenance := s.Options, s.Provenance
	if err := options.countReplicas(provenance, nil); err != nil {
		return nil
	}
	for i := range clusterFlags {
		prerequisite := options.findMissingPrerequisite(&clusterFlags[i].flagInfo)
		if prerequisite != "" && !options.hasSingleEngineValue(i) {
			ineffectiveFlags = append(ineffectiveFlags,
				IneffectiveFlag{clusterFlags[i].name, " without " + prerequisite})
		}
	}
	blockPoolSizeFlagName := provenance.findBlockPoolSizeFlag()
	for _, flagName := range slices.Sorted(maps.Keys(provenance)) {
		var reason string
		switch {
		case slices.Contains(blockPoolSizeFlagNames, flagName) && flagName != blockPoolSizeFlagName:
			reason = ", since --" + blockPoolSizeFlagName + " sets the block pool size"
		case flagName == dataParallelFlagName && provenance[flagName] == provenance[replicasFlagName] &&
			options.dataParallelSize != options.cluster.Replicas.Count:
			reason = " on the number of engines, since --replicas sets the total"
		case !options.isDisaggregated() && flagName != BaseName(flagName):
			reason = " without " + replicaCountFlagsText
		case options.isDisaggregated() && provenance.isSetForBothRoles(flagName):
			reason = ", since both replica pools override it"
		default:
			continue
		}
		ineffectiveFlags = append(ineffectiveFlags, IneffectiveFlag{flagName, reason})
	}
	return ineffectiveFlags
}

// ListGridIneffectiveFlags returns the flags that at least one of runs sets, and that have no effect in any of runs.
func ListGridIneffectiveFlags(runs []Settings) (ineffectiveFlags []IneffectiveFlag) {
	ineffectiveByRun := make([][]IneffectiveFlag, len(runs))
	for i := range runs {
		ineffectiveByRun[i] = runs[i].ListIneffectiveFlags()
		for _, entry := range ineffectiveByRun[i] {
			if !containsFlag(ineffectiveFlags, entry.FlagName) {
				ineffectiveFlags = append(ineffectiveFlags, entry)
			}
		}
	}
	for i := range runs {
		ineffectiveFlags = slices.DeleteFunc(ineffectiveFlags, func(entry IneffectiveFlag) bool {
			return !containsFlag(ineffectiveByRun[i], entry.FlagName) && runs[i].usesFlag(entry.FlagName)
		})
	}
	hasOtherUtilization := func(run Settings) bool {
		return run.Options.Hardware.Utilization != runs[0].Options.Hardware.Utilization
	}
	if slices.ContainsFunc(runs, hasOtherUtilization) && !slices.ContainsFunc(runs, Settings.derivesBlockPoolSize) {
		reason := " on the number of GPU blocks, which --" + runs[0].Provenance.findBlockPoolSizeFlag() + " fixes"
		ineffectiveFlags = append(ineffectiveFlags, IneffectiveFlag{utilizationFlagName, reason})
	}
	return ineffectiveFlags
}

// usesFlag reports whether the flag flagName, which ListIneffectiveFlags does not return, affects the run. The check is
// needed because ListIneffectiveFlags also omits flags that are unset or have their default value.
func (s Settings) usesFlag(flagName string) bool {
	if err := s.Options.countReplicas(s.Provenance, nil); err != nil {
		return false
	}
	if info := clusterFlags.findInfo(flagName); info != nil {
		return s.Options.findMissingPrerequisite(info) == ""
	}
	return s.Provenance.IsSet(flagName)
}

// derivesBlockPoolSize reports whether a block pool of the run can depend on the memory of its GPUs.
func (s Settings) derivesBlockPoolSize() bool {
	sizeFlagName := s.Provenance.findBlockPoolSizeFlag()
	isFixed := sizeFlagName == kvCacheBytesFlagName ||
		sizeFlagName == blockCountFlagName && s.Options.Replay.NumGPUBlocks > 0
	return !isFixed || slices.ContainsFunc(blockPoolSizeFlagNames, func(flagName string) bool {
		return s.Provenance.IsSet(listPrefixedFlagNames(flagName)...)
	})
}

// ListReplacedFlags returns the command-line flags of s, the base of runs, that every run replaces.
func (s *Settings) ListReplacedFlags(runs []Settings) (ineffectiveFlags []IneffectiveFlag) {
	for _, flagName := range slices.Sorted(maps.Keys(s.Provenance)) {
		keepsFlag := func(run Settings) bool { return !run.IsReplaced(flagName) || run.dependsOnBaseValue(flagName, s) }
		if s.Provenance[flagName] == CommandLineLayer && !slices.ContainsFunc(runs, keepsFlag) {
			reason := ", since every run overrides it; pass it to --vary, which takes precedence over a variant"
			ineffectiveFlags = append(ineffectiveFlags, IneffectiveFlag{flagName, reason})
		}
	}
	return ineffectiveFlags
}

// dependsOnBaseValue reports whether the value of flagName in base affects s, although s replaces the flag. That is the
// case if the value describes the hardware of a measured block pool, or is the directory of a tokenizer that a variant
// names by its digest.
func (s *Settings) dependsOnBaseValue(flagName string, base *Settings) bool {
	if flagName == tokenizerFlagName {
		directory := s.Options.Reader.Text.tokenizerDirectory
		return directory != nil && directory == base.Options.Reader.Text.tokenizerDirectory
	}
	return hasTrait(flagName, affectsBlockPoolEstimate) &&
		s.Options.measurementSetup != nil && s.measurementBase.variant == nil
}

// listFlagsMaskedByBlockCount returns a flag that would have changed the block pool of a config file, if that file did
// not set --num-gpu-blocks.
func (s *Settings) listFlagsMaskedByBlockCount() []IneffectiveFlag {
	blockCountFlagNames := listFlagNameForms(blockCountFlagName)
	layer := s.Provenance.findLayer(blockCountFlagNames...)
	if layer == defaultLayer || slices.ContainsFunc(blockCountFlagNames, s.isVaried) {
		return nil
	}
	files, isFromVariant := s.Sources.selectFilesUpTo(layer), slices.ContainsFunc(blockCountFlagNames, s.IsReplaced)
	if isFromVariant {
		files = Sources{*s.variant}
	} else if layer == CommandLineLayer {
		return nil
	}
	hasSameEstimate := func(currentEngine, storedEngine ResolvedEngine) bool {
		return currentEngine.Config.NumGPUBlocks == 0 || !currentEngine.hasHardware() || !storedEngine.hasHardware() ||
			currentEngine.Deployment.Setup.EstimateBlockCount(currentEngine.Config.BlockSize) ==
				storedEngine.Deployment.Setup.EstimateBlockCount(storedEngine.Config.BlockSize)
	}
	storedSettings := s.withHardwareFrom(files)
	if slices.EqualFunc(s.resolveEngines(0), storedSettings.resolveEngines(0), hasSameEstimate) {
		return nil
	}
	for _, flagName := range slices.Sorted(maps.Keys(s.Provenance)) {
		isFromLaterLayer := s.isVaried(flagName) ||
			!isFromVariant && (s.Provenance[flagName].overrides(layer) || s.IsReplaced(flagName))
		if hasTrait(flagName, affectsBlockPoolEstimate) && isFromLaterLayer {
			reason := " on the number of GPU blocks, which a config file fixes; add --num-gpu-blocks auto to derive it"
			return []IneffectiveFlag{{flagName, reason}}
		}
	}
	return nil
}

// listIneffectiveFlags returns an entry for the text flags if they are set and the trace was not tokenized.
func (t TextOptions) listIneffectiveFlags(isTokenized bool) []IneffectiveFlag {
	if !t.requiresTokenizer() || isTokenized {
		return nil
	}
	reason := " on the prompts, and --chat-template and --now have no effect: no text of the trace is tokenized"
	return []IneffectiveFlag{{tokenizerFlagName, reason}}
}

// DescribeIneffectiveTierTimes returns a warning about times that are changed for a tier which does not exist, or "".
// The result depends only on flag values, so a flag that is explicitly set to its default causes no warning.
func (r *ResolvedEngine) DescribeIneffectiveTierTimes() string {
	store, defaultStore := r.effectiveOptions.buildStore(), simulate.DefaultConfig().MooncakeStore(0)
	isCustom := func(value, defaultValue time.Duration) bool { return value != 0 && value != defaultValue }
	hasCustomLoadTimes := isCustom(store.LoadLatency, defaultStore.LoadLatency) ||
		isCustom(store.LoadPerToken, defaultStore.LoadPerToken) &&
			store.LoadPerToken != r.Config.MooncakeStore(0).LoadPerToken
	hasCustomTimes := hasCustomLoadTimes || store.LookupLatency != 0 ||
		isCustom(store.SaveLatency, defaultStore.SaveLatency)
	isMooncake := func(tier deployment.Tier) bool { return tier.Kind == costmodel.Mooncake }
	switch {
	case store.Blocks > 0:
		return ""
	case len(r.effectiveOptions.Tiers) == 0 && hasCustomTimes:
		return "the --external-* times and --lookup-async have no effect without a tier; " +
			"specify the tier's size with --external-blocks or --tier"
	case hasCustomLoadTimes:
		return "the --external-load-* times apply only to --external-blocks; " +
			"specify the times of a --tier as KIND:SIZE:bandwidth=RATE:latency=TIME"
	case store.LookupLatency != 0 && !slices.ContainsFunc(r.effectiveOptions.Tiers, isMooncake):
		return "--lookup-async and --external-lookup-latency have no effect without a mooncake tier"
	}
	return ""
}
