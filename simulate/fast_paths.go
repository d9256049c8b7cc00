package simulate

import (
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/engine"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// fastPaths lists the optimizations of a replay, none of which changes a result. Only this file enables the fast paths.
// The zero value disables all fast paths, and is the starting point for a feature that violates their assumptions.
type fastPaths struct {
	// fastForwardDecodes and batchDecodes are the fields of engine.FastPaths.
	fastForwardDecodes, batchDecodes bool
	// fastForwardRetries skips the routing attempts that are certain to fail.
	fastForwardRetries bool
	// searchCachesDirectly replaces the KV cache events of a router with a search of the caches.
	searchCachesDirectly bool
}

// selectFastPaths returns the fast paths that are exact for config.
//
// A cluster replay with Config.OnStep uses no fast path: steps are reported in order of their end times only if no
// engine fast-forwards. Tests use such a replay as the reference for the fast paths.
func selectFastPaths(config *Config) fastPaths {
	if config.OnStep != nil {
		return fastPaths{fastForwardDecodes: config.Cluster == nil}
	}
	return fastPaths{
		fastForwardDecodes: true, batchDecodes: true, fastForwardRetries: true,
		searchCachesDirectly: config.Cluster != nil && config.Cluster.Routing.EventDelay <= 0,
	}
}

// selectForEngine returns the fast paths that an engine with stepModel and blockSize supports.
func (f fastPaths) selectForEngine(stepModel costmodel.StepModel, blockSize int) engine.FastPaths {
	return engine.FastPaths{
		FastForward: f.fastForwardDecodes,
		DecodeBatch: f.batchDecodes && stepModel.AcceptsDecodeTotals() &&
			blockSize <= kvcache.MaxDecodeAllocatorBlockSize,
	}
}
