package report

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// listHandoffWarnings returns the warnings about KV transfers from prefill replicas to decode replicas.
func listHandoffWarnings(transfer *Transfer, result *simulate.Result) (warnings []trace.Warning) {
	if deadlockCount := result.Pools[0].Deadlocks; deadlockCount > 0 {
		warnings = append(warnings, newWarning("push_deadlock", "the push connector deadlocked: each replica pool "+
			"kept its blocks while waiting for blocks in the other replica pool, until %s timed out. Increase the "+
			"block count of both replica pools, set --max-ongoing-requests, or use --kv-connector nixl",
			humanize.FormatCount(deadlockCount, "request")))
	} else if transfer.ExpiredHolds > 0 {
		warnings = append(warnings, newWarning("kv_expired", "the lease on the blocks of %s expired before the "+
			"decode replica read the blocks. Add decode replicas or increase --kv-transfer-bandwidth; "+
			"with nixl, increase --kv-lease or enable --kv-lease-heartbeats",
			humanize.FormatCount(transfer.ExpiredHolds, "prefill")))
	}
	if transfer.RecomputedTokens > 0 {
		warnings = append(warnings, newWarning("kv_recomputed",
			"the decode pool recomputed %s whose KV had expired, was lost in a replica failure, or was evicted from "+
				"the lmcache store",
			humanize.FormatCount(transfer.RecomputedTokens, "prompt token")))
	}
	closedGateCount := 0
	for _, replica := range result.Pools[1].Replicas {
		if replica.Fill != nil && !replica.Fill.Opened {
			closedGateCount++
		}
	}
	if closedGateCount > 0 {
		warnings = append(warnings, newWarning("gate_unopened",
			"the fill gate never opened on %s that received no request, left or failed; "+
				"the gate metrics exclude such replicas",
			humanize.FormatCount(closedGateCount, "decode replica")))
	}
	return append(warnings, listDecodeTierWarnings(&result.Config)...)
}

func listDecodeTierWarnings(prefillConfig *simulate.Config) (warnings []trace.Warning) {
	disaggregation := findDisaggregation(prefillConfig)
	prefillTiers, decodeTiers := prefillConfig.Tiers, disaggregation.Decode.Tiers
	isSharedByReplicaPools := func(tier simulate.Tier) bool {
		return tier.Shared && slices.ContainsFunc(prefillTiers, func(prefillTier simulate.Tier) bool {
			return prefillTier.Shared && prefillTier.Kind == tier.Kind && prefillTier.Blocks == tier.Blocks
		})
	}
	isDecodeOnlyKind := func(tier simulate.Tier) bool {
		hasSameKind := func(prefillTier simulate.Tier) bool { return prefillTier.Kind == tier.Kind }
		return !slices.ContainsFunc(prefillTiers, hasSameKind)
	}
	if slices.ContainsFunc(decodeTiers, isDecodeOnlyKind) {
		warnings = append(warnings, newWarning("decode_tier_no_effect", "a tier that only the decode pool has "+
			"produces no hits and is not reported, because decode receives its KV from prefill; "+
			"configure the tier on the prefill pool"))
	}
	usesLMCache := slices.Contains(disaggregation.Connectors, simulate.LMCache)
	if usesLMCache && len(prefillTiers)+len(decodeTiers) > 0 &&
		!slices.ContainsFunc(decodeTiers, isSharedByReplicaPools) {
		warnings = append(warnings, newWarning("lmcache_own_store",
			"no tier is shared by both replica pools, so the lmcache connector uses a dedicated store of unlimited "+
				"capacity; to limit its capacity, pass --tier lmcache:SIZE:shared"))
	}
	return warnings
}
