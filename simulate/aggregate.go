package simulate

import (
	"slices"

	"github.com/kvlens/kvlens/simulate/internal/cluster"
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// buildResult aggregates the replica pools of a replay that ended at endMicros. The result has the tiers of the first
// replica pool, because only the hits of that replica pool count as cache hits.
func (r *replay) buildResult(endMicros int64, replicaPools ...[]*engineInstance) *Result {
	instances := slices.Concat(replicaPools...)
	result := &Result{
		Config: r.config, Requests: r.sink.results,
		Tiers: sumTierUsage(replicaPools[0], endMicros), TokenGaps: mergeInterTokenLatencies(instances),
	}
	result.Usage = sumUsage(instances, result.Tiers, endMicros-r.source.startMicros)
	if r.missClassifier != nil {
		result.Losses = r.missClassifier.finalizeMisses(result.Requests)
	}
	timeline := &result.Timeline
	timeline.StartMicros = r.source.startMicros
	for _, instance := range instances {
		intervalMicros, meanBlocks := instance.engine.MeanUsedBlocks(endMicros)
		timeline.IntervalMicros, timeline.PoolBlocks = intervalMicros, addElementwise(timeline.PoolBlocks, meanBlocks)
	}
	for tierIndex := range result.Tiers {
		for _, store := range listStores(replicaPools[0], tierIndex) {
			timeline.TierBlocks = addElementwise(timeline.TierBlocks, store.MeanBlocks(endMicros))
		}
	}
	return result
}

func (r *clusterReplay) buildClusterResult() *Result {
	var instancesByReplicaPool [][]*engineInstance
	var replicaPoolUsages []PoolUsage
	for replicaPoolIndex, replicaPool := range r.replicaPools {
		stats := r.cluster.ReplicaPools[replicaPoolIndex].Router.Stats
		usage := PoolUsage{
			Role: replicaPool.role, Attempts: stats.AttemptCount, Fallbacks: stats.FallbackCount,
			Probes: stats.ProbeCount, TurnedBack: stats.RejectionCount, Stranded: stats.StrandedCount,
		}
		if replicaPool.role == Prefill {
			usage.ExpiredHolds, usage.Deadlocks = r.cluster.NumExpiredLeases, r.cluster.NumDeadlocks
		}
		for replicaIndex, replica := range r.cluster.ReplicaPools[replicaPoolIndex].Replicas {
			usage.Replicas = append(usage.Replicas, r.buildReplicaUsage(replica, replicaPool.instances[replicaIndex]))
		}
		instancesByReplicaPool = append(instancesByReplicaPool, replicaPool.instances)
		replicaPoolUsages = append(replicaPoolUsages, usage)
	}
	result := r.buildResult(r.cluster.NowMicros(), instancesByReplicaPool...)
	result.Pools = replicaPoolUsages
	return result
}

func (r *clusterReplay) buildReplicaUsage(replica *cluster.Replica, instance *engineInstance) ReplicaUsage {
	endMicros, instances := r.cluster.NowMicros(), []*engineInstance{instance}
	numSamples := float64(max(replica.BlockUsage.NumSamples, 1))
	usage := ReplicaUsage{
		Usage:              sumUsage(instances, sumTierUsage(instances, endMicros), endMicros-r.source.startMicros),
		ServiceMicros:      max(min(replica.DrainMicros, replica.FailureMicros, endMicros)-replica.JoinMicros, 0),
		Left:               replica.IsDraining,
		Failed:             replica.HasFailed,
		Routed:             replica.RoutedCount,
		PeakOngoing:        replica.PeakOngoingCount,
		OccupiedBlocks:     float64(replica.BlockUsage.OccupiedBlocks) / numSamples,
		DuplicatedBlocks:   float64(replica.BlockUsage.DuplicatedBlocks) / numSamples,
		TransferredTokens:  replica.Link.NumTokens,
		TransferBusyMicros: replica.Link.BusyMicros(endMicros),
	}
	if stats := replica.GateStats(); stats != nil {
		usage.Fill = &Fill{
			Opened: stats.HasOpened, ClosedMicros: stats.ClosedMicros,
			DrainMicros: stats.DrainMicros, KeepaliveMicros: stats.KeepaliveMicros,
		}
	}
	return usage
}

// addElementwise adds values to sums, which is nil or has the same length, and returns the sums.
func addElementwise(sums, values []float64) []float64 {
	if sums == nil {
		return values
	}
	for i, value := range values {
		sums[i] += value
	}
	return sums
}

// listStores returns the distinct stores of the tier at tierIndex, over instances. A shared tier has one store.
func listStores(instances []*engineInstance, tierIndex int) (stores []*connector.Store) {
	for _, instance := range instances {
		stores = append(stores, instance.tierConnectors[tierIndex].Store)
	}
	return slices.Compact(stores)
}

func (o *Occupancy) addUsage(peakBlocks int, blockMicros float64) {
	o.PeakBlocks += peakBlocks
	o.BlockMicros += blockMicros
}

func sumTierUsage(instances []*engineInstance, endMicros int64) (usages []TierUsage) {
	for tierIndex := range instances[0].tierConnectors {
		var usage TierUsage
		for _, store := range listStores(instances, tierIndex) {
			usage.Stored.addUsage(store.Usage(endMicros))
		}
		for _, instance := range instances {
			link := &instance.tierConnectors[tierIndex].Link
			usage.Loads += link.NumTransfers
			usage.LoadedTokens += link.NumTokens
			usage.LinkBusyMicros += link.BusyMicros(endMicros)
		}
		usages = append(usages, usage)
	}
	return usages
}

func sumUsage(instances []*engineInstance, tierUsages []TierUsage, elapsedMicros int64) Usage {
	usage := Usage{ElapsedMicros: elapsedMicros}
	for _, instance := range instances {
		stats := instance.engine.Stats()
		usage.Steps += stats.NumSteps
		usage.BusyMicros += stats.BusyMicros
		usage.LongestStepMicros = max(usage.LongestStepMicros, stats.LongestStepMicros)
		usage.PeakStepTokens = max(usage.PeakStepTokens, stats.PeakStepTokens)
		usage.PeakStepRequests = max(usage.PeakStepRequests, stats.PeakStepRequests)
		usage.HeldByBudgetMicros += stats.BlockedMicros[engine.BlockedByTokenBudget]
		usage.HeldBySeqsMicros += stats.BlockedMicros[engine.BlockedByMaxNumSeqs]
		usage.HeldByBlocksMicros += stats.BlockedMicros[engine.BlockedByKVCache]
		usage.Pool.addUsage(stats.PeakUsedBlocks, stats.UsedBlockMicros)
		usage.EvictedBlocks += instance.blockPool.NumEvictedBlocks()
	}
	for _, tierUsage := range tierUsages {
		usage.Tier.addUsage(tierUsage.Stored.PeakBlocks, tierUsage.Stored.BlockMicros)
		usage.Loads += tierUsage.Loads
		usage.LoadedTokens += tierUsage.LoadedTokens
		usage.LinkBusyMicros += tierUsage.LinkBusyMicros
	}
	return usage
}

func mergeInterTokenLatencies(instances []*engineInstance) (latencies []Gap) {
	histogram := instances[0].engine.Stats().InterTokenLatencies
	if len(instances) > 1 {
		histogram = engine.Histogram{}
		for _, instance := range instances {
			histogram.Merge(instance.engine.Stats().InterTokenLatencies)
		}
	}
	latencies = slices.Grow(latencies, histogram.Len())
	for latencyMicros, count := range histogram.All() {
		latencies = append(latencies, Gap{latencyMicros, count})
	}
	return latencies
}
