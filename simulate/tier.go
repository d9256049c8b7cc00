package simulate

import (
	"cmp"
	"time"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// A TierKind is a kind of KV store outside the GPU.
type TierKind string

// The kinds of tier.
const (
	CPUTier      TierKind = "cpu"
	MooncakeTier TierKind = "mooncake"
	LMCacheTier  TierKind = "lmcache"
	NVMeTier     TierKind = "nvme"
)

// A Tier is an external KV store, modeled on vLLM's Mooncake connector. [Config.MooncakeStore] returns a tier with the
// default latencies.
type Tier struct {
	// Kind defaults to [MooncakeTier]. [ShortestPrefillFirst] can rank waiting requests only with a tier of that kind.
	Kind TierKind
	// Blocks is the capacity. A tier of 0 blocks is ignored.
	Blocks int
	// LookupLatency is the time that the scheduler waits for the result of a lookup.
	LookupLatency time.Duration
	// A load occupies the tier's link for LoadLatency, plus LoadPerToken for each token.
	LoadLatency, LoadPerToken time.Duration
	// LoadTokensPerSecond, if positive, adds the token count divided by this rate to the duration of a load.
	LoadTokensPerSecond float64
	// SaveLatency is the time from the end of a step until a lookup can match the blocks of that step.
	SaveLatency time.Duration
	// Shared makes the tier one store for all replicas of a cluster, with a separate link for each replica.
	Shared bool
}

// MooncakeStore returns a shared tier whose capacity is blocks, to append to [Config.Tiers]. The tier has the latencies
// of a Mooncake store over RDMA at 18 GB/s, for the KV size of Hardware, or for 128 KiB per token if Hardware is nil.
// As in vLLM, a lookup is synchronous, which corresponds to a LookupLatency of 0.
func (c Config) MooncakeStore(blocks int) Tier {
	tier := Tier{
		Kind: MooncakeTier, Blocks: blocks, Shared: true,
		LoadLatency: costmodel.StoreLatency, LoadPerToken: 7300 * time.Nanosecond, SaveLatency: 15 * time.Millisecond,
	}
	if deployment := c.Hardware.unwrap(); deployment != nil {
		tier.LoadPerToken = deployment.StoreTimePerToken()
	}
	return tier
}

// listNonEmptyTiers returns a copy of the tiers that have a positive capacity, with the default Kind set.
func (c *Config) listNonEmptyTiers() (tiers []Tier) {
	for _, tier := range c.Tiers {
		tier.Kind = cmp.Or(tier.Kind, MooncakeTier)
		if tier.Blocks > 0 {
			tiers = append(tiers, tier)
		}
	}
	return tiers
}
