package report

import (
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
)

func (s *Simulation) addUsage(result *simulate.Result) {
	s.Engine = newEngine(&result.Usage)
	s.Pool.setUsage(&result.Usage)
	if len(result.Pools) == 0 {
		s.Pool.addCapacity(&result.Config, 1)
	}
	for _, replicaPool := range result.Pools {
		s.Pool.addCapacity(selectReplicaPoolConfig(result, replicaPool.Role), countJoinedReplicas(&replicaPool))
	}
}

func newEngine(usage *simulate.Usage) Engine {
	return Engine{
		Steps: usage.Steps, ElapsedSeconds: toSeconds(usage.ElapsedMicros), BusySeconds: toSeconds(usage.BusyMicros),
		HeldByBudgetSeconds: toSeconds(usage.HeldByBudgetMicros),
		HeldBySeqsSeconds:   toSeconds(usage.HeldBySeqsMicros),
		HeldByBlocksSeconds: toSeconds(usage.HeldByBlocksMicros),
	}
}

func (p *Pool) setUsage(usage *simulate.Usage) {
	p.Occupancy, p.EvictedBlocks = newOccupancy(0, 0, usage.Pool, usage.ElapsedMicros), usage.EvictedBlocks
}

// addCapacity adds the usable blocks of engineCount engines with config to the capacity.
func (p *Pool) addCapacity(config *simulate.Config, engineCount int) {
	blockCount := engineCount * (config.NumGPUBlocks - 1)
	tokenCount := convertBlocksToTokens(blockCount, config.BlockSize)
	p.CapacityBlocks += blockCount
	p.CapacityTokens += min(tokenCount, math.MaxInt64-p.CapacityTokens)
	if deployment := unwrapHardware(config); deployment != nil {
		p.addCapacityBytes(tokenCount, deployment.TotalKVBytes())
	}
}

// convertBlocksToTokens returns blockCount×blockSize, clamped to the largest multiple of blockSize in an int64.
func convertBlocksToTokens(blockCount, blockSize int) int64 {
	return min(int64(blockCount), math.MaxInt64/int64(max(blockSize, 1))) * int64(blockSize)
}

func newOccupancy(capacityBlocks, blockSize int, usage simulate.Occupancy, elapsedMicros int64) Occupancy {
	return Occupancy{
		CapacityBlocks: capacityBlocks, CapacityTokens: convertBlocksToTokens(capacityBlocks, blockSize),
		MeanBlocks: stats.ComputeRatio(usage.BlockMicros, float64(elapsedMicros)), PeakBlocks: usage.PeakBlocks,
	}
}

// addCapacityBytes adds tokenCount×bytesPerToken to o.CapacityBytes, clamping tokenCount to prevent overflow.
func (o *Occupancy) addCapacityBytes(tokenCount, bytesPerToken int64) {
	if o.CapacityBytes == nil {
		o.CapacityBytes = new(int64)
	}
	*o.CapacityBytes += min(tokenCount, (math.MaxInt64-*o.CapacityBytes)/bytesPerToken) * bytesPerToken
}

func (s *Simulation) addTiers(measuredRequests []*simulate.Request, result *simulate.Result) {
	config, totalUsage := &result.Config, &result.Usage
	tiers, totalBlocks := slices.Clone(config.Tiers), 0
	s.Tiers = make([]TierDetail, len(tiers))
	if len(tiers) == 0 {
		return
	}
	for _, r := range measuredRequests {
		s.Tiers[r.HitTier].HitTokens += int64(r.ExternalHitTokens)
	}
	for i := range tiers {
		if len(result.Pools) > 0 && !tiers[i].Shared {
			tiers[i].Blocks *= countJoinedReplicas(&result.Pools[0])
		}
		totalBlocks += min(tiers[i].Blocks, math.MaxInt-totalBlocks)
	}
	s.Tier = &Tier{
		Occupancy:       newOccupancy(totalBlocks, config.BlockSize, totalUsage.Tier, totalUsage.ElapsedMicros),
		Loads:           totalUsage.Loads,
		LoadedTokens:    totalUsage.LoadedTokens,
		LinkBusySeconds: toSeconds(totalUsage.LinkBusyMicros),
	}
	for i, tier := range tiers {
		// A Result that a caller constructed may have only the totals, and no Tiers.
		usage := simulate.TierUsage{
			Stored:         totalUsage.Tier,
			Loads:          totalUsage.Loads,
			LoadedTokens:   totalUsage.LoadedTokens,
			LinkBusyMicros: totalUsage.LinkBusyMicros,
		}
		if i < len(result.Tiers) {
			usage = result.Tiers[i]
		}
		detail := &s.Tiers[i]
		detail.Kind, detail.HitRate = string(tier.Kind), stats.ComputeRatio(detail.HitTokens, s.Cache.PromptTokens)
		detail.Tier = Tier{
			Occupancy:       newOccupancy(tier.Blocks, config.BlockSize, usage.Stored, totalUsage.ElapsedMicros),
			Loads:           usage.Loads,
			LoadedTokens:    usage.LoadedTokens,
			LinkBusySeconds: toSeconds(usage.LinkBusyMicros),
		}
		if deployment := unwrapHardware(config); deployment != nil {
			tokenBytes := deployment.TierBytesPerToken(costmodel.TierKind(tier.Kind))
			detail.addCapacityBytes(detail.CapacityTokens, tokenBytes)
			s.Tier.addCapacityBytes(detail.CapacityTokens, tokenBytes)
		}
	}
}
