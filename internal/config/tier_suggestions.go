package config

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// The functions of this file format tiers as values of --vary.

// FormatTiers returns the engine's tiers as a value of --tier.
func (r *ResolvedEngine) FormatTiers() string { return r.formatTierList(r.effectiveOptions.Tiers) }

// formatTierList returns tiers as a value of --tier, without the bandwidths and latencies that are the defaults of the
// engine's hardware.
func (r *ResolvedEngine) formatTierList(tiers []deployment.Tier) string {
	var texts []string
	for _, tier := range tiers {
		defaultLink := r.Deployment.Setup.DefaultLink(tier.Kind)
		if tier.BytesPerSecond == defaultLink.BytesPerSecond {
			tier.BytesPerSecond = 0
		}
		if tier.Latency != nil && *tier.Latency == defaultLink.Latency {
			tier.Latency = nil
		}
		texts = append(texts, formatTier(tier))
	}
	return cmp.Or(strings.Join(texts, "+"), flagvalue.None)
}

// FormatPrivateTiers returns the engine's tiers as a value of --tier in which every tier is private, or "" if no tier
// is shared.
func (r *ResolvedEngine) FormatPrivateTiers() string {
	if !slices.ContainsFunc(r.effectiveOptions.Tiers, deployment.Tier.IsShared) {
		return ""
	}
	tiers := slices.Clone(r.effectiveOptions.Tiers)
	for i := range tiers {
		tiers[i].IsExplicitlyShared, tiers[i].IsExplicitlyPrivate = false, true
	}
	return r.formatTierList(tiers)
}

// SuggestLargerTier returns a flag name, the flag's current value, and a value with which a tier has at least
// blockCount blocks. The tier is shared if mustBeShared is true. Its suggested size is a power of two, and above its
// current size.
func (r *ResolvedEngine) SuggestLargerTier(
	blockCount int64, mustBeShared bool,
) (flagName, currentValue, suggestedValue string) {
	roundUpToPowerOfTwo := func(value int64) int64 { return 1 << bits.Len64(uint64(max(value, 1)-1)) }
	if storeBlocks := r.effectiveOptions.Store.Blocks; storeBlocks > 0 || r.Config.Hardware == nil {
		suggestedBlocks := min(roundUpToPowerOfTwo(max(blockCount, int64(storeBlocks)+1)), limits.MaxBlocks)
		return externalBlocksFlagName, strconv.Itoa(storeBlocks), strconv.FormatInt(suggestedBlocks, 10)
	}
	tiers, largestIndex := slices.Clone(r.effectiveOptions.Tiers), -1
	for i, tier := range tiers {
		if (tier.IsShared() || !mustBeShared) && (largestIndex < 0 || tier.SizeBytes > tiers[largestIndex].SizeBytes) {
			largestIndex = i
		}
	}
	if largestIndex < 0 {
		largestIndex, tiers = len(tiers), append(tiers, deployment.Tier{Kind: costmodel.CPU})
		if mustBeShared {
			tiers[largestIndex].Kind = costmodel.Mooncake
		}
	}
	tier := &tiers[largestIndex]
	bytesPerToken := r.Deployment.Setup.TierBytesPerToken(tier.Kind)
	requiredBytes := float64(max(blockCount, 1)) * float64(r.Config.BlockSize) * float64(bytesPerToken)
	minBytes := max(int64(min(requiredBytes, limits.MaxTierBytes)), tier.SizeBytes+1)
	tier.SizeBytes = min(roundUpToPowerOfTwo(minBytes), limits.MaxTierBytes)
	return tierFlagName, r.FormatTiers(), r.formatTierList(tiers)
}
