package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/explain/overload"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
)

// largeMissDivisor is the threshold for a recommendation: a category of cache misses must exceed 1/largeMissDivisor of
// the computed prompt tokens.
const largeMissDivisor = 50

// addRecommendations sets r.Report.Remedies, in descending order of token count. MissNew is last, because no setting
// reduces that category.
func (r Replay) addRecommendations() {
	cache := r.Report.Cache
	missCounts := ListMissCounts(cache.Losses)
	if observed := r.Report.Observed; observed != nil {
		missCounts = append(missCounts, MissCount{MissUnexplained, *observed.UnexplainedTokens})
	}
	absTokens := func(missCount MissCount) int64 { return max(missCount.Tokens, -missCount.Tokens) }
	computedTokens := cache.PromptTokens - cache.LocalHitTokens - cache.ExternalHitTokens
	slices.SortStableFunc(missCounts[1:], func(a, b MissCount) int { return cmp.Compare(absTokens(b), absTokens(a)) })
	for _, missCount := range append(missCounts[1:], missCounts[0]) {
		if absTokens(missCount) > computedTokens/largeMissDivisor {
			message, flags := r.buildRecommendation(missCount)
			r.Report.Remedies = append(r.Report.Remedies, report.Remedy{
				Loss: string(missCount.Category), Message: message, CompareFlags: append([]string{}, flags...),
			})
		}
	}
}

// buildVaryArgs returns the arguments of "kvlens compare" that vary flagName over currentValue and suggestedValue.
func buildVaryArgs[T ~string | int | float64 | bool](flagName string, currentValue, suggestedValue T) []string {
	return []string{"--vary", fmt.Sprintf("%s=%v,%v", flagName, currentValue, suggestedValue)}
}

// qualifyPrefillFlag returns flagName with the prefix "prefill." if the cluster is disaggregated. Only the hits of the
// prefill replicas count as cache hits.
func (r Replay) qualifyPrefillFlag(flagName string) string {
	if len(r.Result.Pools) > 1 {
		return string(simulate.Prefill) + "." + flagName
	}
	return flagName
}

func (r Replay) buildRecommendation(missCount MissCount) (message string, flags []string) {
	switch config := &r.Result.Config; missCount.Category {
	case MissNew:
		return "These tokens occur for the first time, so no cache can supply them. " +
			"Shorten the prompts, or move their common content to the start.", nil
	case MissRewritten:
		message = "Make clients only append to a session's history, and put variable content, such as the current " +
			"time, at the end. 'kvlens analyze' shows where the prompts diverge."
		return message, buildVaryArgs("stable-history", false, true)
	case MissOtherReplica:
		router := r.activeRouter()
		if router != simulate.PrefixAware && (!isPromptAware(router) || r.hasSharedTier()) {
			return "Route by prefix, so that a request goes to the replica that has its prefix cached. " +
				"kv_aware trades some of those hits for a more even load.", r.buildPrefixRoutingArgs()
		}
		return r.recommendLargerTier(missCount.Tokens)
	case MissEvicted:
		if !config.EnablePrefixCaching {
			return "Prefix caching is disabled; enable it.",
				buildVaryArgs(r.qualifyPrefillFlag("enable-prefix-caching"), false, true)
		}
		return r.recommendLargerTier(missCount.Tokens)
	case MissNotYetComputed:
		return r.recommendDeduplication()
	case MissLastBlock:
		smallerBlockSize := 1
		if config.BlockSize > 16 {
			smallerBlockSize = 16
		}
		if config.BlockSize == smallerBlockSize {
			return "The engine always computes a prompt's last token.", nil
		}
		// Keep the capacity of each block pool constant in tokens.
		capacityTokens := config.NumGPUBlocks * config.BlockSize
		flags = buildVaryArgs("block-size", config.BlockSize, smallerBlockSize)
		flags = append(flags, "--"+r.qualifyPrefillFlag("kv-cache-size-tokens"), fmt.Sprint(capacityTokens))
		if len(r.Result.Pools) > 1 {
			decodeCapacityTokens := config.Cluster.Disaggregation.Decode.NumGPUBlocks * config.BlockSize
			flags = append(flags, "--decode.kv-cache-size-tokens", fmt.Sprint(decodeCapacityTokens))
		}
		return "Only full blocks are reused, and never a prompt's last block. " +
			"A smaller block size reduces these misses, if the attention backend supports it.", flags
	case MissUnexplained:
	}
	return r.explainHitDifference(missCount.Tokens)
}

// activeRouter returns the routing policy, or "" if only one engine runs prefills.
func (r Replay) activeRouter() simulate.Router {
	if r.countPrefillReplicas() == 1 {
		return ""
	}
	return r.Result.Config.Cluster.Routing.Router
}

func isPromptAware(router simulate.Router) bool {
	routers := []simulate.Router{simulate.PrefixAware, simulate.KVAware, simulate.LLMD, simulate.LLMDPrecise}
	return slices.Contains(routers, router)
}

func (r Replay) buildPrefixRoutingArgs() []string {
	return buildVaryArgs("router", r.activeRouter(), simulate.PrefixAware)
}

func (r Replay) hasSharedTier() bool {
	return slices.ContainsFunc(r.Result.Config.Tiers, func(t simulate.Tier) bool { return t.Shared })
}

// recommendLargerTier recommends a tier that is large enough to eliminate 90% of missedTokens.
func (r Replay) recommendLargerTier(missedTokens int64) (message string, flags []string) {
	var admissionOrder []int32
	for i := range r.Result.Requests {
		if r.Result.Requests[i].Status == simulate.Finished {
			admissionOrder = append(admissionOrder, int32(i))
		}
	}
	slices.SortStableFunc(admissionOrder, func(a, b int32) int {
		return cmp.Compare(r.Result.Requests[a].FirstScheduledMicros, r.Result.Requests[b].FirstScheduledMicros)
	})
	blockSize := r.Result.Config.BlockSize
	blockCount := analyze.ComputeMinCapacity(r.Workload, admissionOrder, blockSize, missedTokens/int64(blockSize)/10)
	flagName, currentValue, suggestedValue := r.Settings.SuggestLargerTier(blockCount, r.countPrefillReplicas() > 1)
	message = "Add cache capacity with a tier"
	if r.countPrefillReplicas() > 1 {
		message += " shared by the replicas"
	}
	capacityText := humanize.FormatCount(blockCount*int64(blockSize), "token")
	message += ": this request order requires a capacity of " + capacityText +
		". A larger block pool, for example with --kv-cache-dtype fp8, also helps."
	return message, buildVaryArgs(r.qualifyPrefillFlag(flagName), currentValue, suggestedValue)
}

// recommendDeduplication recommends changes that prevent concurrent requests from computing the same prefix.
func (r Replay) recommendDeduplication() (message string, flags []string) {
	config := &r.Result.Config
	var changes []string
	if router := r.activeRouter(); router != "" && router != simulate.PrefixAware {
		changes, flags = append(changes, "route by prefix to send them to one replica"), r.buildPrefixRoutingArgs()
	}
	threshold := config.LongPrefillTokenThreshold
	if threshold > 0 && threshold < config.MaxNumBatchedTokens {
		changes = append(changes,
			"disable the long-prefill threshold so that the first prefill finishes before the others start")
		flags = append(flags, buildVaryArgs(r.qualifyPrefillFlag("long-prefill-token-threshold"), threshold, 0)...)
	}
	if len(changes) > 0 {
		const cause = "Concurrent requests with the same prefix each compute that prefix; "
		return cause + strings.Join(changes, ", and ") + ".", flags
	}
	const advice = "Requests arrive before the prefix that they repeat has been computed; " +
		"make clients wait for the earlier request"
	if change, ok := overload.SuggestLoadReduction(r.Result); ok && change.Replaces == "" {
		return advice + ", or reduce the load.", buildVaryArgs(change.Flag, change.Current, change.Suggested)
	}
	return advice + ".", nil
}
