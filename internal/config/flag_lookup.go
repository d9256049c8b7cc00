package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/config/vllmargs"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// These constants are the names of the flags that are referenced outside the flag tables.
const (
	modelFlagName             = "model"
	gpuFlagName               = "gpu"
	utilizationFlagName       = "gpu-memory-utilization"
	blockSizeFlagName         = "block-size"
	blockCountFlagName        = "num-gpu-blocks"
	kvCacheTokensFlagName     = "kv-cache-size-tokens"
	kvCacheBytesFlagName      = "kv-cache-memory-bytes"
	tokenBudgetFlagName       = "max-num-batched-tokens"
	maxNumSeqsFlagName        = "max-num-seqs"
	prefixCachingFlagName     = "enable-prefix-caching"
	asyncSchedulingFlagName   = "async-scheduling"
	measuredAtFlagName        = "measured-at"
	calibrationFlagName       = "calibration"
	stepBaseFlagName          = "step-base"
	stepPerTokenFlagName      = "step-per-token"
	tierFlagName              = "tier"
	offloadingSizeFlagName    = "kv-offloading-size"
	lookupAsyncFlagName       = "lookup-async"
	externalBlocksFlagName    = "external-blocks"
	loadPerTokenFlagName      = "external-load-per-token"
	replicasFlagName          = "replicas"
	dataParallelFlagName      = "data-parallel-size"
	routerFlagName            = "router"
	prefillReplicasFlagName   = "prefill-replicas"
	decodeReplicasFlagName    = "decode-replicas"
	traceBlockSizeFlagName    = "trace-block-size"
	tokenizerFlagName         = "tokenizer"
	templateFlagName          = reportconfig.TemplateFlagName
	templateArgumentsFlagName = reportconfig.TemplateArgumentsFlagName
	explainFlagName           = "explain"
	metricsFlagName           = "metrics"
	engineBlockSizeFlagName   = "engine-block-size"
)

var (
	// replayFlags defines every flag of a replay, except for the --prefill.FLAG and --decode.FLAG forms.
	replayFlags = slices.Concat(
		nestTable(engineFlags, func(o *Options) *Engine { return &o.Engine }),
		dataParallelFlags, clusterFlags, workloadFlags,
	)
	hardwareFlagNames      = hardwareFlags.listNames(describesHardware)
	blockPoolSizeFlagNames = engineFlags.listNames(setsBlockPoolSize)
)

// hasTrait reports whether the replay flag flagName has requiredTrait. flagName may have the prefix of a replica pool.
func hasTrait(flagName string, requiredTrait trait) bool {
	info := replayFlags.findInfo(BaseName(flagName))
	return info != nil && info.hasTrait(requiredTrait)
}

// IsReaderFlag reports whether the flag flagName affects how a trace is read.
func IsReaderFlag(flagName string) bool { return replayReaderFlags.findInfo(flagName) != nil }

// NormalizeName returns the canonical form of a flag's name.
func NormalizeName(name string) string { return string(flagvalue.NormalizeName(nil, name)) }

// listEquivalentFlags returns the names of the flags that flagName replaces, because they set the same quantity in
// another form.
func listEquivalentFlags(flagName string) (equivalentNames []string) {
	if flagName == dataParallelFlagName {
		return []string{replicasFlagName}
	}
	baseName := BaseName(flagName)
	for _, name := range blockPoolSizeFlagNames {
		if name != baseName && slices.Contains(blockPoolSizeFlagNames, baseName) {
			equivalentNames = append(equivalentNames, strings.TrimSuffix(flagName, baseName)+name)
		}
	}
	return equivalentNames
}

// ListConflictingFlags returns the names of the flags that override flagName or that flagName overrides, if flagName is
// set to one of values.
func ListConflictingFlags(flagName string, values []string) []string {
	conflictingNames := listEquivalentFlags(flagName)
	hasCPUTier := func(tiersText string) bool { return strings.Contains(strings.ToLower(tiersText), "cpu:") }
	if prefix, isTier := strings.CutSuffix(flagName, tierFlagName); isTier && slices.ContainsFunc(values, hasCPUTier) {
		conflictingNames = append(conflictingNames, prefix+offloadingSizeFlagName)
	}
	return conflictingNames
}

// VLLMClassifier returns the classifier of vLLM's arguments, configured with the flags that both vLLM and kvlens have.
var VLLMClassifier = sync.OnceValue(func() vllmargs.Classifier {
	return vllmargs.NewClassifier(replayFlags.bindWithTrait(new(Options), vllmArgument|vllmNameConflict))
})

// LookupReplayFlag returns the flag flagName of flagSet, or an error that suggests a similar name.
func LookupReplayFlag(flagSet *pflag.FlagSet, flagName string) (*pflag.Flag, error) {
	flagName = strings.TrimLeft(strings.TrimSpace(flagName), "-")
	if flag := flagSet.Lookup(flagName); flag != nil {
		return flag, nil
	}
	hint := cmp.Or(flagvalue.SuggestFlag(flagSet, flagName),
		"; 'kvlens simulate --help-all' lists the flags that affect a run")
	return nil, fmt.Errorf("unknown flag %s%s", humanize.QuoteInput(flagName), hint)
}
