package sweep

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// findDifferingFlags returns the flags whose values are not equal in all of configs.
func findDifferingFlags(configs ...*document.Node) (flagNames []string) {
	for _, runConfig := range configs {
		for _, value := range runConfig.ListChildren() {
			isDifferent := func(otherConfig *document.Node) bool { return !value.Equal(otherConfig.Field(value.Name)) }
			if !slices.Contains(flagNames, value.Name) && slices.ContainsFunc(configs, isDifferent) {
				flagNames = append(flagNames, value.Name)
			}
		}
	}
	return flagNames
}

// listEqualityReasons returns the reasons why every request has the same outcome in the runs a and b.
func listEqualityReasons(a, b *report.Simulation) (reasons []string) {
	flagNames := findDifferingFlags(document.FromValue(a.Config), document.FromValue(b.Config))
	if len(flagNames) == 0 {
		return []string{"the settings are identical after defaults are applied"}
	}
	isVaried := func(prefixes ...string) bool {
		return slices.ContainsFunc(flagNames, func(flagName string) bool {
			hasPrefix := func(prefix string) bool { return strings.HasPrefix(config.BaseName(flagName), prefix) }
			return slices.ContainsFunc(prefixes, hasPrefix)
		})
	}
	addReasonIf := func(isApplicable bool, reason string) {
		if isApplicable && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	isTrueForBoth := func(predicate func(*report.Simulation) bool) bool { return predicate(a) && predicate(b) }
	hasNoQueueing := isTrueForBoth(func(r *report.Simulation) bool {
		return r.Engine.HeldByBudgetSeconds+r.Engine.HeldBySeqsSeconds+r.Engine.HeldByBlocksSeconds == 0
	})
	isOrderVaried := isVaried("scheduling-policy", "starvation-bound")
	warnings := slices.Concat(a.Warnings, b.Warnings)

	addReasonIf(isVaried("enable-prefix-caching", "block-size", "reuse-output", "stable-history") &&
		isTrueForBoth(func(r *report.Simulation) bool { return r.Cache.HitRate == nil && r.Cache.PromptTokens > 0 }),
		"the trace has only lengths, so its reuse is unknown and no request can hit")
	addReasonIf(hasNoQueueing && (isOrderVaried || isVaried("max-num-")),
		"nothing ever queued: no request was blocked by the token budget, by --max-num-seqs "+
			"or by insufficient free blocks; increase the load")
	if isOrderVaried {
		cause := "requests queued, but the policy never reordered two of them"
		i := slices.IndexFunc(warnings, func(warning trace.Warning) bool { return warning.Code == "policy_no_effect" })
		if i >= 0 {
			cause = warnings[i].Message
		}
		addReasonIf(!hasNoQueueing && (i >= 0 || isVaried("scheduling-policy")),
			"the policy had nothing to rank: "+cause)
	}
	addReasonIf(!hasNoQueueing && isVaried("starvation-bound"),
		"no request that could be overtaken waited as long as --starvation-bound")
	addReasonIf(!hasNoQueueing && isVaried("max-num-seqs") &&
		isTrueForBoth(func(r *report.Simulation) bool { return r.Engine.HeldBySeqsSeconds == 0 }),
		"no request was ever blocked by --max-num-seqs")
	addReasonIf(isVaried("num-gpu-blocks") &&
		isTrueForBoth(func(r *report.Simulation) bool { return r.Pool.EvictedBlocks == 0 }),
		"neither block pool ever evicted a block")
	addReasonIf(isVaried("tier", "external-blocks") &&
		isTrueForBoth(func(r *report.Simulation) bool {
			return r.Tier != nil && r.Tier.PeakBlocks < r.Tier.CapacityBlocks
		}),
		"neither tier ever reached its capacity")
	addReasonIf(isVaried("router") && isTrueForBoth(hasOneReplicaPerPool),
		"with one replica, every router selects the same replica")
	for _, warning := range warnings {
		addReasonIf(isNoEffectWarning(warning, isVaried), warning.Message)
	}
	addReasonIf(len(reasons) == 0, "no scheduler decision depended on "+humanize.JoinWithOr(flagNames))
	return reasons
}

func hasOneReplicaPerPool(r *report.Simulation) bool {
	return r.Cluster == nil || r.Cluster.Replicas == len(r.Cluster.Pools)
}

// isNoEffectWarning reports whether warning states that a varied flag has no effect. isVaried reports whether a varied
// flag has one of prefixes.
func isNoEffectWarning(warning trace.Warning, isVaried func(prefixes ...string) bool) bool {
	return isVaried(flagPrefixesByWarningCode[warning.Code]...)
}

// flagPrefixesByWarningCode maps a warning code to the name prefixes of the flags that have no effect.
var flagPrefixesByWarningCode = map[string][]string{
	"bound_no_effect":      {"starvation-bound"},
	"threshold_no_effect":  {"long-prefill-token-threshold"},
	"tier_times_no_effect": {"external-", "lookup-async"},
	"tier_unused":          {"tier", "external-"},
	"option_no_effect":     {"reuse-output", "stable-history", "marker-is-end", "split-by-model"},
	"router_no_effect":     {"router"},
	"cancel_missed":        {"cancel-request"},
}
