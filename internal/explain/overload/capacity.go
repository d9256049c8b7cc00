package overload

import (
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

// A Bottleneck is the resource for which requests waited longest, and the flag changes that would reduce that wait
// time.
type Bottleneck struct {
	Cause   string
	Changes []Change
	// RequiresAllChanges is true if all entries of Changes must be applied together, and false if each entry is an
	// alternative.
	RequiresAllChanges bool
}

// WaitStats describes where the requests of a replay waited.
type WaitStats struct {
	// RouterFraction and DecodeFraction are the fractions of the total wait time spent in a router and in a decode
	// queue.
	RouterFraction, DecodeFraction float64
	// WorkImbalance is the work of the busiest replica divided by the mean, or 0 for one engine.
	WorkImbalance float64
	// PrefillUsage is the total usage of the engines that run prefills. DecodeUsage is the total usage of the decode
	// replicas, or nil if the cluster is not disaggregated.
	PrefillUsage, DecodeUsage *simulate.Usage
}

// FindBottleneck returns the bottleneck of an overloaded replay.
func FindBottleneck(result *simulate.Result, waitStats WaitStats) Bottleneck {
	const maxBalancedRatio = 1.5
	cluster := result.Config.Cluster
	switch {
	case waitStats.DecodeUsage != nil && isDecodeSaturated(result, waitStats):
		return buildDecodeBottleneck(result, waitStats.PrefillUsage)
	case isRoutedToOneReplica(result, waitStats.WorkImbalance):
		return Bottleneck{
			Cause:   "The router sent nearly all the load to one replica",
			Changes: []Change{newChange("router", cluster.Routing.Router, simulate.KVAware)},
		}
	case waitStats.RouterFraction > 0.5:
		return Bottleneck{
			Cause:   "Requests mostly waited in the router, for a replica with a free slot",
			Changes: suggestRouterChanges(result),
		}
	}
	bottleneck := findEngineBottleneck(result, waitStats.PrefillUsage)
	if waitStats.DecodeUsage != nil {
		bottleneck.Cause += " in the prefill pool"
		for i := range bottleneck.Changes {
			bottleneck.Changes[i].Flag = string(simulate.Prefill) + "." + bottleneck.Changes[i].Flag
		}
	}
	// If the router underutilizes the existing replicas, it would also underutilize additional replicas.
	if waitStats.WorkImbalance <= maxBalancedRatio {
		bottleneck.Changes = append(bottleneck.Changes, suggestPrefillReplicas(result)...)
	}
	return bottleneck
}

// isRoutedToOneReplica reports whether an affinity-based router sent at least 80% of the work to one replica. It
// returns false for a smaller imbalance, because load balancing can add more prefill time through cache misses than it
// removes in queue time.
func isRoutedToOneReplica(result *simulate.Result, imbalance float64) bool {
	replicaCount := countReplicas(result)
	if replicaCount == 1 || imbalance < 0.8*float64(replicaCount) {
		return false
	}
	affinityRouters := []simulate.Router{simulate.PrefixAware, simulate.SessionAffinity, simulate.Recorded}
	return slices.Contains(affinityRouters, result.Config.Cluster.Routing.Router)
}

func sumBlockedMicros(usage *simulate.Usage) int64 {
	return usage.HeldByBlocksMicros + usage.HeldBySeqsMicros + usage.HeldByBudgetMicros
}

// isDecodeSaturated reports whether the decode replicas are the bottleneck. It also detects backpressure: a request
// retains its prefill blocks and its router slot until a decode replica admits the request.
func isDecodeSaturated(result *simulate.Result, waitStats WaitStats) bool {
	replicas := result.Config.Cluster.Disaggregation.Replicas
	blockedMicros := sumBlockedMicros(waitStats.DecodeUsage) / int64(max(replicas.Count, 1))
	prefillBlockedMicros := sumBlockedMicros(waitStats.PrefillUsage) / int64(countReplicas(result))
	return waitStats.DecodeFraction > 0.5 || 2*blockedMicros > prefillBlockedMicros ||
		waitStats.RouterFraction > 0.5 && replicas.MaxOngoing > 0
}

// buildDecodeBottleneck suggests doubling the decode replica count. It also suggests doubling the prefill replica count
// if the utilization in prefillUsage exceeds 50%, because the prefill replicas would become the next bottleneck.
func buildDecodeBottleneck(result *simulate.Result, prefillUsage *simulate.Usage) Bottleneck {
	decodeReplicaCount := result.Config.Cluster.Disaggregation.Replicas.Count
	bottleneck := Bottleneck{
		Cause:              "Requests mostly waited for the decode pool",
		Changes:            suggestDoubleReplicas("decode-replicas", decodeReplicaCount),
		RequiresAllChanges: true,
	}
	if 2*prefillUsage.BusyMicros > result.Usage.ElapsedMicros*int64(countReplicas(result)) {
		bottleneck.Changes = append(bottleneck.Changes, suggestPrefillReplicas(result)...)
	}
	return bottleneck
}

func findEngineBottleneck(result *simulate.Result, usage *simulate.Usage) Bottleneck {
	config := &result.Config
	// A slow link also causes a shortage of free blocks, since queued loads have already allocated their blocks.
	isLinkBound := func(tier simulate.TierUsage) bool { return tier.LinkBusyMicros > usage.BusyMicros }
	if slices.ContainsFunc(result.Tiers, isLinkBound) {
		return Bottleneck{
			Cause: "The tier's link had a higher utilization than the engine, so its bandwidth is the bottleneck",
		}
	}
	switch max(usage.HeldByBlocksMicros, usage.HeldBySeqsMicros, usage.HeldByBudgetMicros) {
	case usage.HeldByBudgetMicros:
		return Bottleneck{Cause: "Requests mostly waited for the token budget", Changes: suggestPrefillChanges(config)}
	case usage.HeldBySeqsMicros:
		bottleneck := Bottleneck{Cause: "Requests mostly waited for a slot among the running requests"}
		suggestedMaxSeqs := min(2*config.MaxNumSeqs, config.MaxNumBatchedTokens)
		if suggestedMaxSeqs > config.MaxNumSeqs {
			bottleneck.Changes = []Change{newChange("max-num-seqs", config.MaxNumSeqs, suggestedMaxSeqs)}
		}
		return bottleneck
	}
	return Bottleneck{Cause: "Requests mostly waited for free blocks", Changes: suggestLargerBlockPool(config)}
}

// suggestPrefillChanges suggests a larger token budget only if the fixed overhead is a large fraction of the step time.
// Otherwise the time per token is independent of the step size.
func suggestPrefillChanges(config *simulate.Config) []Change {
	const minComputeBoundTokens = 1024
	tokenBudget := config.MaxNumBatchedTokens
	largerBudget := max(2*tokenBudget, minComputeBoundTokens)
	budgetChanges := []Change{newChange("max-num-batched-tokens", tokenBudget, largerBudget)}
	switch isLinear := config.StepBase != 0 || config.StepPerToken != 0; {
	case isLinear && 4*float64(config.StepBase) > float64(config.StepPerToken)*float64(tokenBudget):
		return budgetChanges
	case isLinear:
		return nil
	case tokenBudget < minComputeBoundTokens:
		return budgetChanges
	}
	return suggestDoubleGPUs(config)
}

// suggestLargerBlockPool suggests more blocks if the GPUs have enough memory, or if config.Hardware is nil. Otherwise
// it suggests more GPUs.
func suggestLargerBlockPool(config *simulate.Config) []Change {
	const flagName = "num-gpu-blocks"
	deployment := costmodel.Unwrap(config.Hardware)
	if deployment == nil {
		return []Change{newChange(flagName, config.NumGPUBlocks, min(2*config.NumGPUBlocks, limits.MaxBlocks))}
	}
	if estimatedBlocks := deployment.EstimateBlockCount(config.BlockSize); 4*estimatedBlocks > 5*config.NumGPUBlocks {
		return []Change{newChange(flagName, config.NumGPUBlocks, estimatedBlocks)}
	}
	return suggestDoubleGPUs(config)
}

func suggestDoubleGPUs(config *simulate.Config) []Change {
	// A tensor-parallel group above GPUsPerNode spans nodes, where the all-reduce adds more time than the additional
	// GPUs save.
	deployment := costmodel.Unwrap(config.Hardware)
	suggestedGPUCount := 2 * deployment.TensorParallelSize
	if suggestedGPUCount <= costmodel.GPUsPerNode && deployment.Model.SupportsTensorParallelSize(suggestedGPUCount) {
		return []Change{newChange("tensor-parallel-size", deployment.TensorParallelSize, suggestedGPUCount)}
	}
	return nil
}

// suggestRouterChanges suggests more replicas. It also suggests a higher --max-ongoing-requests if the engines had
// spare capacity; otherwise a higher limit would only move the queue from the router to the engines.
func suggestRouterChanges(result *simulate.Result) (changes []Change) {
	maxOngoingRequests, usage := result.Config.Cluster.Replicas.MaxOngoing, &result.Usage
	if maxOngoingRequests > 0 && len(result.Pools) == 1 && 2*maxOngoingRequests <= result.Config.MaxNumSeqs &&
		2*sumBlockedMicros(usage) < usage.BusyMicros {
		changes = append(changes, newChange("max-ongoing-requests", maxOngoingRequests, 2*maxOngoingRequests))
	}
	return append(changes, suggestPrefillReplicas(result)...)
}

func suggestPrefillReplicas(result *simulate.Result) []Change {
	switch cluster := result.Config.Cluster; {
	case cluster == nil:
		return suggestDoubleReplicas("replicas", 1)
	case cluster.Routing.Router == simulate.Recorded: // no request would be routed to an additional replica
		return nil
	case cluster.Disaggregation != nil:
		return suggestDoubleReplicas("prefill-replicas", cluster.Replicas.Count)
	default:
		return suggestDoubleReplicas("replicas", cluster.Replicas.Count)
	}
}

func suggestDoubleReplicas(flagName string, replicaCount int) []Change {
	if suggestedCount := min(max(2*replicaCount, 1), limits.MaxReplicas); suggestedCount > replicaCount {
		return []Change{newChange(flagName, replicaCount, suggestedCount)}
	}
	return nil
}
