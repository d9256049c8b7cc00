package router

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/extent"
)

// When a replica's prefix tree exceeds 400,000 characters, Ray evicts prompts until the tree has 360,000 characters.
// The constants assume four characters per token.
const (
	evictionIntervalMicros  = 10_000_000
	evictionThresholdTokens = 100_000
	evictionTargetTokens    = 90_000
)

// PrefixAwareConfig contains the settings of Ray's PrefixCacheAffinityRouter.
type PrefixAwareConfig struct {
	// BuildTokenPath returns the block keys of a request at a block size of 1.
	BuildTokenPath func(requestIndex int) prefix.Path
	// ImbalanceThreshold is the maximum difference between queue lengths at which the policy routes by prefix.
	ImbalanceThreshold int
	// MatchRateThreshold is the minimum fraction of a prompt that must match for the longest match to be selected.
	MatchRateThreshold float64
	// EnableEviction enables the periodic eviction of the least recently used prompts from the prefix trees.
	EnableEviction bool
	// StartMicros is the time from which the eviction intervals are counted.
	StartMicros int64
}

// NewPolicy returns a policy that matches a prompt against the prompts already routed to each replica, without querying
// the KV caches of the engines.
func (c PrefixAwareConfig) NewPolicy() Policy {
	return &prefixAwarePolicy{PrefixAwareConfig: c, trees: replicaStates[extent.Set]{newState: extent.NewSet}}
}

type prefixAwarePolicy struct {
	PrefixAwareConfig
	basePolicy
	trees            replicaStates[extent.Set] // the tokens of the prompts that were routed to each replica
	elapsedIntervals int64                     // the number of eviction intervals at the last eviction
}

func (*prefixAwarePolicy) isRequestSpecific() bool { return true }

func (p *prefixAwarePolicy) selectCandidates(input selectionInput, request *Request) []*Replica {
	p.evictTokens(input.nowMicros)
	if p.isImbalanced(input.replicas) {
		return p.selectRandomPair(input)
	}
	return p.selectByPrefix(input.replicas, request)
}

func (p *prefixAwarePolicy) isImbalanced(replicas []*Replica) bool {
	compareQueueLengths := func(a, b *Replica) int { return a.OngoingCount - b.OngoingCount }
	maxQueueLength := slices.MaxFunc(replicas, compareQueueLengths).OngoingCount
	minQueueLength := slices.MinFunc(replicas, compareQueueLengths).OngoingCount
	return maxQueueLength-minQueueLength > p.ImbalanceThreshold
}

func (p *prefixAwarePolicy) predictFailure(state retryState, request *Request) (attemptCost, bool) {
	needsEviction := func(tree *extent.Set) bool { return tree.NumQueuedBlocks() > evictionThresholdTokens }
	switch {
	case p.EnableEviction && slices.ContainsFunc(p.trees.states, needsEviction):
		return attemptCost{}, false
	case p.isImbalanced(state.replicas):
		return state.predictRandomPairFailure()
	}
	candidates := p.selectByPrefix(state.replicas, request)
	return attemptCost{probeCount: len(candidates)}, state.areAllFull(candidates)
}

// selectByPrefix returns the replicas with the longest match for request.
// If the match rate is below p.MatchRateThreshold, selectByPrefix returns the replicas with the smallest prefix tree.
func (p *prefixAwarePolicy) selectByPrefix(replicas []*Replica, request *Request) []*Replica {
	tokenKeys := p.BuildTokenPath(request.Index)
	candidates, minScore := p.selectMinScore(replicas, func(i int) float64 {
		matchedTokens, _ := p.trees.lookupState(replicas[i]).MatchPrefix(tokenKeys, request.PromptTokens)
		return -float64(matchedTokens)
	})
	if matchRate := -minScore / float64(request.PromptTokens); matchRate < p.MatchRateThreshold {
		candidates, _ = p.selectMinScore(replicas, func(i int) float64 {
			return float64(p.trees.lookupState(replicas[i]).NumQueuedBlocks())
		})
	}
	return candidates
}

func (p *prefixAwarePolicy) onAssigned(nowMicros int64, request *Request, replica *Replica) {
	p.evictTokens(nowMicros)
	p.trees.lookupState(replica).MarkRecentlyUsed(p.BuildTokenPath(request.Index), 0, request.PromptTokens)
}

// evictTokens lazily applies the evictions that were scheduled between the previous call and nowMicros.
// Deferring the evictions is exact, since no prompt is added between two calls.
func (p *prefixAwarePolicy) evictTokens(nowMicros int64) {
	elapsedIntervals := (nowMicros - p.StartMicros) / evictionIntervalMicros
	if !p.EnableEviction || elapsedIntervals == p.elapsedIntervals {
		return
	}
	p.elapsedIntervals = elapsedIntervals
	for _, tree := range p.trees.states {
		if tree.NumQueuedBlocks() > evictionThresholdTokens {
			tree.Evict(tree.NumQueuedBlocks() - evictionTargetTokens)
		}
	}
}
