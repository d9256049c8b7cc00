package router

import (
	"slices"

	"github.com/kvlens/kvlens/simulate/internal/extent"
)

// The weights of llm-d's scorers.
const prefixWeight, queueWeight, memoryWeight = 3, 2, 2

// LLMDConfig contains the settings of llm-d's inference scheduler.
type LLMDConfig struct {
	BlockSize int
	// MaxHashedBlocks is the maximum number of leading prompt blocks that the prefix scorer matches.
	MaxHashedBlocks int
	// IndexCapacityBlocks is the capacity of the LRU index of routed blocks that is kept for each replica.
	IndexCapacityBlocks int
	// IsPrecise makes the prefix scorer use the KV events of the engines instead of the index of routed blocks.
	IsPrecise bool
}

// NewPolicy returns a policy that selects the replica with the maximum weighted sum of prefix, queue and memory scores.
func (c LLMDConfig) NewPolicy() Policy {
	return &llmdPolicy{LLMDConfig: c, blockIndexes: replicaStates[extent.Set]{newState: extent.NewSet}}
}

type llmdPolicy struct {
	LLMDConfig
	basePolicy
	blockIndexes replicaStates[extent.Set]
	// waitingCounts and scores are scratch buffers with one element per replica.
	waitingCounts []int
	scores        []float64
}

func (*llmdPolicy) isRequestSpecific() bool { return true }

func (p *llmdPolicy) countHashedBlocks(request *Request) int {
	return min(request.PromptTokens/p.BlockSize, p.MaxHashedBlocks)
}

func (p *llmdPolicy) selectCandidates(input selectionInput, request *Request) []*Replica {
	p.waitingCounts, p.scores = p.waitingCounts[:0], p.scores[:0]
	for _, replica := range input.replicas {
		waitingCount, cacheUsage := replica.Engine.Metrics()
		score := float64(prefixWeight*p.scorePrefix(replica, request)) + float64(memoryWeight*(1-cacheUsage))
		p.waitingCounts, p.scores = append(p.waitingCounts, waitingCount), append(p.scores, score)
	}
	minWaitingCount, maxWaitingCount := slices.Min(p.waitingCounts), slices.Max(p.waitingCounts)
	candidates, _ := p.selectMinScore(input.replicas, func(i int) float64 {
		p.scores[i] += float64(queueWeight * scoreQueue(p.waitingCounts[i], minWaitingCount, maxWaitingCount))
		return -p.scores[i]
	})
	return p.selectRandomReplica(input, candidates)
}

func scoreQueue(waitingCount, minWaitingCount, maxWaitingCount int) float64 {
	if maxWaitingCount == minWaitingCount {
		return 1
	}
	return float64(maxWaitingCount-waitingCount) / float64(maxWaitingCount-minWaitingCount)
}

// predictFailure bounds the memory score, which changes between events, by 0 for a full replica and by 1 for a replica
// with a free slot.
func (p *llmdPolicy) predictFailure(state retryState, request *Request) (attemptCost, bool) {
	const roundingMargin = 1e-9
	cost := attemptCost{probeCount: 1, drawCount: 1}
	if state.isSaturated {
		return cost, true
	}
	p.waitingCounts = p.waitingCounts[:0]
	for _, replica := range state.replicas {
		waitingCount, _ := replica.Engine.Metrics()
		p.waitingCounts = append(p.waitingCounts, waitingCount)
	}
	minWaitingCount, maxWaitingCount := slices.Min(p.waitingCounts), slices.Max(p.waitingCounts)
	var maxFullScore, maxFreeScore float64
	for i, replica := range state.replicas {
		minPrefixScore, maxPrefixScore := p.computePrefixScoreBounds(replica, request)
		queueScore := float64(queueWeight * scoreQueue(p.waitingCounts[i], minWaitingCount, maxWaitingCount))
		if state.isFull(replica) {
			maxFullScore = max(maxFullScore, float64(prefixWeight*minPrefixScore)+queueScore)
		} else {
			maxFreeScore = max(maxFreeScore, float64(prefixWeight*maxPrefixScore)+queueScore+memoryWeight)
		}
	}
	return cost, maxFullScore > maxFreeScore+roundingMargin
}

// computePrefixScoreBounds returns bounds on the result of scorePrefix that remain valid until the cluster's next
// event.
func (p *llmdPolicy) computePrefixScoreBounds(replica *Replica, request *Request) (minScore, maxScore float64) {
	if !p.IsPrecise {
		score := p.scorePrefix(replica, request)
		return score, score
	}
	hashedBlocks := p.countHashedBlocks(request)
	minBlocks, maxBlocks := replica.Engine.ComputeOverlapBounds(request.BlockKeys, hashedBlocks)
	denominator := float64(max(hashedBlocks, 1))
	return float64(minBlocks) / denominator, float64(maxBlocks) / denominator
}

// scorePrefix returns the fraction of the hashed blocks of request that match on replica.
func (p *llmdPolicy) scorePrefix(replica *Replica, request *Request) float64 {
	hashedBlocks, matchedBlocks := p.countHashedBlocks(request), 0
	if p.IsPrecise {
		matchedBlocks = replica.Engine.LookupOverlap(request.BlockKeys, hashedBlocks).GPUBlocks
	} else {
		matchedBlocks, _ = p.blockIndexes.lookupState(replica).MatchPrefix(request.BlockKeys, hashedBlocks)
	}
	return float64(matchedBlocks) / float64(max(hashedBlocks, 1))
}

func (p *llmdPolicy) onAssigned(_ int64, request *Request, replica *Replica) {
	if !p.IsPrecise {
		blockIndex := p.blockIndexes.lookupState(replica)
		blockIndex.MarkRecentlyUsed(request.BlockKeys, 0, p.countHashedBlocks(request))
		blockIndex.Evict(blockIndex.NumQueuedBlocks() - p.IndexCapacityBlocks)
	}
}
