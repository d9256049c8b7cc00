package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func newWarning(code, format string, args ...any) trace.Warning {
	return trace.Warning{Code: code, Message: fmt.Sprintf(format, args...)}
}

// listRequestWarnings returns the warnings about rejected and truncated requests, and about a replay with no measured
// request.
func listRequestWarnings(s *Simulation, result *simulate.Result) []trace.Warning {
	var emptyRequests, oversizedRequests, truncatedRequests []*simulate.Request
	maxPromptTokens := 0
	for i := range result.Requests {
		switch r := &result.Requests[i]; {
		case r.Truncated:
			truncatedRequests = append(truncatedRequests, r)
		case r.Status == simulate.Rejected && r.PromptTokens == 0:
			emptyRequests = append(emptyRequests, r)
		case r.Status == simulate.Rejected:
			oversizedRequests, maxPromptTokens = append(oversizedRequests, r), max(maxPromptTokens, r.PromptTokens)
		}
	}
	formatRequests := func(requests []*simulate.Request) string {
		return fmt.Sprintf("%s (first %s)",
			humanize.FormatCount(len(requests), "request"), humanize.QuoteInput(requests[0].ID))
	}

	var warnings []trace.Warning
	promptLimitTokens, outputLimitTokens := result.Config.MaxModelLen, result.Config.MaxModelLen
	if disaggregation := findDisaggregation(&result.Config); disaggregation != nil {
		promptLimitTokens = min(promptLimitTokens, disaggregation.Decode.MaxModelLen)
		outputLimitTokens = disaggregation.Decode.MaxModelLen
	}
	if len(oversizedRequests) > 0 {
		warnings = append(warnings, newWarning("rejected_too_long",
			"rejected %s with a prompt of --max-model-len %d tokens or more; the longest prompt has %d tokens, so "+
				"increase --max-model-len above that length, and --num-gpu-blocks accordingly",
			formatRequests(oversizedRequests), promptLimitTokens, maxPromptTokens))
	}
	if len(emptyRequests) > 0 {
		warnings = append(warnings, newWarning("rejected_empty", "rejected %s with an empty prompt, as vLLM would",
			formatRequests(emptyRequests)))
	}
	if len(truncatedRequests) > 0 {
		warnings = append(warnings, newWarning("output_truncated", "--max-model-len %d truncated the output of %s",
			outputLimitTokens, formatRequests(truncatedRequests)))
	}
	if s.Requests.Measured == 0 && s.Requests.Finished > 0 {
		warnings = append(warnings, newWarning("nothing_measured",
			"every finished request arrived during the warm-up, so there are no metrics; decrease --warmup"))
	}
	return warnings
}

// listSchedulerWarnings returns the subset of listSettingWarnings that also applies to a decode pool.
func listSchedulerWarnings(config *simulate.Config) (warnings []trace.Warning) {
	if config.LongPrefillTokenThreshold >= config.MaxNumBatchedTokens {
		warnings = append(warnings, newWarning("threshold_no_effect",
			"--long-prefill-token-threshold %d has no effect unless it is below --max-num-batched-tokens %d",
			config.LongPrefillTokenThreshold, config.MaxNumBatchedTokens))
	}
	if config.StarvationBound > 0 && config.SchedulingPolicy != simulate.ShortestPrefillFirst {
		warnings = append(warnings, newWarning("bound_no_effect",
			"--starvation-bound has no effect unless --scheduling-policy is shortest_prefill_first"))
	}
	return warnings
}

// listSettingWarnings returns the warnings about settings that have little or no effect. The warnings depend only on
// the values, so explicitly setting a default value does not change the warnings.
func listSettingWarnings(result *simulate.Result, input trace.Summary) []trace.Warning {
	config := &result.Config
	warnings := append(listPolicyWarnings(result), listSchedulerWarnings(config)...)
	disaggregation := findDisaggregation(config)
	isTierUsedForTransfer := disaggregation != nil && slices.Contains(disaggregation.Connectors, simulate.LMCache)
	if len(config.Tiers) > 0 && result.Usage.Loads == 0 && !isTierUsedForTransfer {
		warnings = append(warnings, newWarning("tier_unused", "%s", explainUnusedTier(result, input)))
	}
	if config.Load.Seed != 0 && config.Load.SessionRate == 0 && config.Cluster == nil {
		warnings = append(warnings, newWarning("seed_no_effect",
			"--seed has no effect without --session-rate, since the replay has no other source of randomness"))
	}
	return warnings
}

func explainUnusedTier(result *simulate.Result, input trace.Summary) string {
	const prefix = "nothing was loaded from the tier: "
	const cause = prefix + "the tier never contained a prefix that missed the GPU cache. " +
		"--explain shows whether a larger tier"
	config := &result.Config
	isShared := func(t simulate.Tier) bool { return t.Shared }
	switch {
	case input.LengthsOnly:
		return "the effect of the tier is unknown, because the trace has only token counts; " +
			"replay a trace with hash ids, tokens or text"
	case config.Cluster != nil && config.Cluster.Replicas.Count > 1 && !slices.ContainsFunc(config.Tiers, isShared):
		return cause + ", or a tier shared by the replicas, would produce hits"
	case result.Usage.EvictedBlocks > 0:
		return cause + " would produce hits"
	}
	return prefix + "the GPU evicted no block, so this workload does not need a tier"
}

// findRankableTier returns the first tier whose lookup results a scheduling policy can use to rank requests.
func findRankableTier(config *simulate.Config) (tier simulate.Tier, ok bool) {
	for _, tier := range config.Tiers {
		if tier.Kind == simulate.MooncakeTier {
			return tier, true
		}
	}
	return tier, false
}

func listPolicyWarnings(result *simulate.Result) []trace.Warning {
	const code = "policy_no_effect"
	config := &result.Config
	isShortestFirst := config.SchedulingPolicy == simulate.ShortestPrefillFirst
	hasThreshold := config.LongPrefillTokenThreshold > 0 &&
		config.LongPrefillTokenThreshold < config.MaxNumBatchedTokens
	hasDifferentPriority := func(r simulate.Request) bool { return r.Priority != result.Requests[0].Priority }
	tier, canRank := findRankableTier(config)
	switch {
	case isShortestFirst && !canRank && !hasThreshold && len(config.Tiers) > 0:
		return []trace.Warning{newWarning(code, "with no mooncake tier and no long-prefill threshold, "+
			"shortest_prefill_first is equivalent or close to fcfs: the policy requires the Mooncake connector to "+
			"rank waiting requests. "+
			"Add --tier mooncake:SIZE with --lookup-async, or --long-prefill-token-threshold")}
	case isShortestFirst && !canRank && !hasThreshold:
		return []trace.Warning{newWarning(code,
			"with no tier and no long-prefill threshold, shortest_prefill_first is equivalent or close to fcfs: the "+
				"policy ranks waiting requests only by their tier lookup results. "+
				"Add --tier mooncake:SIZE with --lookup-async, or --long-prefill-token-threshold")}
	case isShortestFirst && canRank && tier.LookupLatency.Round(time.Microsecond) == 0:
		return []trace.Warning{newWarning(code, "with a lookup latency of 0, shortest_prefill_first admits requests "+
			"in or close to fcfs order: a request is looked up only when it reaches the front of the queue. Set "+
			"--lookup-async or --external-lookup-latency (in vLLM, enable the Mooncake connector's lookup_async)")}
	case config.SchedulingPolicy == simulate.Priority && !slices.ContainsFunc(result.Requests, hasDifferentPriority):
		return []trace.Warning{newWarning(code, "every request has the same priority, so the priority policy is "+
			"equivalent or close to fcfs; add a priority field to the trace")}
	}
	return nil
}
