package deployment

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Tier contains the settings of a KV store outside the GPU, with its size in bytes.
type Tier struct {
	Kind      costmodel.TierKind
	SizeBytes int64
	// If neither IsExplicitlyShared nor IsExplicitlyPrivate is set, the replicas share only a Mooncake store.
	IsExplicitlyShared, IsExplicitlyPrivate bool
	// BytesPerSecond is 0, and Latency is nil, for the default of the kind.
	BytesPerSecond int64
	Latency        *time.Duration
}

// IsShared reports whether all replicas use one store.
func (t Tier) IsShared() bool {
	return t.IsExplicitlyShared || t.Kind == costmodel.Mooncake && !t.IsExplicitlyPrivate
}

// A ResolvedTier is a Tier whose bandwidth and latency are set, with its size and load rate for one setup.
type ResolvedTier struct {
	Tier
	BlockCount          int
	LoadTokensPerSecond float64
}

// ResolveTier fills in the defaults of tier for setup. The error message continues a sentence that names the tier.
func ResolveTier(tier Tier, setup *costmodel.Setup, blockSize int) (ResolvedTier, error) {
	bytesPerToken := setup.TierBytesPerToken(tier.Kind)
	blockCount := tier.SizeBytes / bytesPerToken / int64(blockSize)
	if blockCount < 1 || blockCount > limits.MaxBlocks {
		return ResolvedTier{}, fmt.Errorf("has capacity for %s of %s, at %s per token; "+
			"the block count must be from 1 to %s",
			humanize.FormatCount(blockCount, "block"), setup.Model.Name, humanize.FormatBytes(bytesPerToken),
			humanize.FormatInt(limits.MaxBlocks))
	}
	defaultLink := setup.DefaultLink(tier.Kind)
	tier.BytesPerSecond = cmp.Or(tier.BytesPerSecond, defaultLink.BytesPerSecond)
	tier.Latency = cmp.Or(tier.Latency, &defaultLink.Latency)
	return ResolvedTier{tier, int(blockCount), setup.ComputeLoadRate(tier.Kind, tier.BytesPerSecond)}, nil
}
