package cluster

import (
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

const (
	// metricsPeriodMicros is the sampling period of an engine's metrics.
	metricsPeriodMicros = 50_000
	// countsPeriodMicros is the sampling period of the request counts that vLLM's load balancer receives.
	countsPeriodMicros = 2 * metricsPeriodMicros
)

// A routerView is the state of a replica that routing policies can read. A routerView implements router.Engine.
type routerView struct {
	replica *Replica
	// gpuIndex is nil unless Config.UseKVEvents is set.
	gpuIndex *eventIndex

	nextSampleMicros          int64
	numWaiting, numUsedBlocks int
	requestCounts             router.RequestCounts
}

func newRouterView(replica *Replica) routerView {
	c := replica.replicaPool.cluster
	if !c.config.UseKVEvents {
		return routerView{replica: replica}
	}
	gpuIndex := &eventIndex{delayMicros: c.config.EventDelayMicros}
	replica.BlockPool.CachedBlocks().OnChange = func(span prefix.Span, copyDelta int) {
		gpuIndex.publishEvent(c.clock.NowMicros, span, copyDelta)
	}
	for _, tier := range replica.Tiers {
		if c.storeIndexes[tier.Store] == nil {
			c.storeIndexes[tier.Store] = &eventIndex{delayMicros: c.config.EventDelayMicros}
			tier.Store.Subscribe(c.storeIndexes[tier.Store].publishEvent)
		}
	}
	return routerView{replica: replica, gpuIndex: gpuIndex}
}

func (v *routerView) LookupOverlap(blockHashes prefix.Path, maxBlocks int) (overlap router.Overlap) {
	replica, nowMicros := v.replica, v.replica.clock.NowMicros
	if v.gpuIndex != nil {
		overlap.GPUBlocks = v.gpuIndex.matchPrefix(nowMicros, blockHashes, maxBlocks)
	} else {
		overlap.GPUBlocks = replica.matchGPUPrefix(nowMicros, blockHashes, 0, maxBlocks)
	}
	for _, tier := range replica.Tiers {
		// PeekPrefix also applies the due saves, which publishes their events.
		numBlocks := tier.Store.PeekPrefix(nowMicros, blockHashes, maxBlocks)
		if v.gpuIndex != nil {
			storeIndex := replica.replicaPool.cluster.storeIndexes[tier.Store]
			numBlocks = storeIndex.matchPrefix(nowMicros, blockHashes, maxBlocks)
		}
		if tier.IsDisk {
			overlap.DiskBlocks = max(overlap.DiskBlocks, numBlocks)
		} else {
			overlap.HostBlocks = max(overlap.HostBlocks, numBlocks)
		}
	}
	return overlap
}

// matchGPUPrefix returns the number of leading blocks of blockHashes, clamped to [minBlocks, maxBlocks], that are in
// the GPU cache after the schedule calls before timeMicros.
func (r *Replica) matchGPUPrefix(timeMicros int64, blockHashes prefix.Path, minBlocks, maxBlocks int) int {
	cachedBlocks := r.BlockPool.CachedBlocks()
	numBlocks, _ := cachedBlocks.MatchPrefix(blockHashes, maxBlocks)
	// Deferred evictions can only shorten the match.
	if numEvictedBlocks := r.BlockPool.NumEvictedBlocks(); numBlocks > minBlocks {
		r.Engine.ApplyDeferredEvictions(timeMicros)
		if r.BlockPool.NumEvictedBlocks() > numEvictedBlocks {
			numBlocks, _ = cachedBlocks.MatchPrefix(blockHashes, maxBlocks)
		}
	}
	return max(numBlocks, minBlocks)
}

func (v *routerView) ComputeOverlapBounds(blockHashes prefix.Path, numPromptBlocks int) (minBlocks, maxBlocks int) {
	replica := v.replica
	if v.gpuIndex != nil {
		return 0, numPromptBlocks
	}
	numCachedBlocks := replica.matchGPUPrefix(replica.clock.NowMicros, blockHashes, 0, numPromptBlocks)
	switch {
	case !replica.Engine.HasUnfinishedRequests() && len(replica.Tiers) == 0:
		return numCachedBlocks, numCachedBlocks
	case replica.Engine.NumWaiting() == 0 && replica.Engine.NumRunning() == replica.OngoingCount:
		// Decoding evicts between events, but never a block that a running request references.
		minBlocks = replica.matchOngoingPrompts(blockHashes, numCachedBlocks)
	}
	return minBlocks, numPromptBlocks
}

// matchOngoingPrompts returns the number of leading blocks of blockHashes, at most maxBlocks, that are in the prompts
// of the requests in the replica's engine.
func (r *Replica) matchOngoingPrompts(blockHashes prefix.Path, maxBlocks int) int {
	var promptBlocks blockMultiset
	for _, stage := range r.openStages {
		if stage.status != stageInEngine {
			continue
		}
		for span := range stage.request.BlockHashes.SharedSpans(stage.request.NumPromptTokens / r.BlockSize) {
			promptBlocks.addCopies(span, 1)
		}
	}
	return promptBlocks.matchPrefix(blockHashes, maxBlocks)
}

func (v *routerView) NumOccupiedBlocks() int {
	return v.replica.Engine.ApplyDeferredEvictions(v.replica.clock.NowMicros)
}

func (v *routerView) Metrics() (numWaiting int, kvCacheUsage float64) {
	v.sampleMetrics()
	return v.numWaiting, float64(v.numUsedBlocks) / float64(v.replica.BlockPool.NumUsableBlocks())
}

func (v *routerView) PublishedCounts() router.RequestCounts {
	v.sampleMetrics()
	return v.requestCounts
}

// sampleMetrics lazily takes the latest sample that is due. The caller must call sampleMetrics before every change of
// the engine's state.
func (v *routerView) sampleMetrics() {
	nowMicros := v.replica.clock.NowMicros
	if nowMicros < v.nextSampleMicros {
		return
	}
	replicaEngine, startMicros := v.replica.Engine, v.replica.replicaPool.cluster.config.StartMicros
	sampleMicros := nowMicros - (nowMicros-startMicros)%metricsPeriodMicros
	v.numWaiting, v.numUsedBlocks = replicaEngine.NumWaiting(), replicaEngine.NumUsedBlocksAt(sampleMicros)
	countsMicros := sampleMicros - (sampleMicros-startMicros)%countsPeriodMicros
	if countsMicros >= v.nextSampleMicros {
		v.requestCounts = router.RequestCounts{
			TimestampMicros: countsMicros, NumWaiting: v.numWaiting, NumRunning: replicaEngine.NumRunning(),
		}
	}
	v.nextSampleMicros = sampleMicros + metricsPeriodMicros
}
