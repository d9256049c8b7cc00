package simulate

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// The KV size and the layer count without Hardware. The values describe the model that the default step times
// approximate.
const defaultKVBytesPerToken, defaultNumLayers = 128 << 10, 32

// A replicaPoolState contains the settings and the engine instances of one replica pool.
type replicaPoolState struct {
	role      Role
	config    *Config
	replicas  *Replicas
	instances []*engineInstance
}

// buildCluster sets r.replicaPools and r.cluster from r.config.
func (r *clusterReplay) buildCluster(ctx context.Context) {
	disaggregation, routing := r.config.disaggregation(), &r.config.Cluster.Routing
	r.replicaPools = []*replicaPoolState{{role: Aggregated, config: &r.config, replicas: &r.config.Cluster.Replicas}}
	if disaggregation != nil {
		decodePool := &replicaPoolState{
			role: Decode, config: &disaggregation.Decode, replicas: &disaggregation.Replicas,
		}
		r.replicaPools[0].role, r.replicaPools = Prefill, append(r.replicaPools, decodePool)
	}
	readsKVEvents := routing.Router == KVAware || routing.Router == LLMDPrecise
	clusterConfig := cluster.Config{
		StartMicros: r.source.startMicros, OnRequestEnd: r.recordRequest,
		UseKVEvents:      readsKVEvents && !r.fastPaths.searchCachesDirectly,
		EventDelayMicros: costmodel.RoundToMicros(routing.EventDelay),
	}
	stores := sharedStores{}
	for replicaPoolIndex, replicaPool := range r.replicaPools {
		clusterConfig.ReplicaPools = append(clusterConfig.ReplicaPools, cluster.ReplicaPoolConfig{
			Router:   r.buildRouterConfig(replicaPool, replicaPoolIndex),
			Replicas: r.buildReplicaConfigs(ctx, replicaPool, stores),
		})
	}
	if disaggregation != nil {
		clusterConfig.Transfer = r.buildTransferConfig(disaggregation)
		clusterConfig.Gate = disaggregation.buildGateConfig()
	}
	r.cluster = cluster.New(clusterConfig)
	for replicaPoolIndex, replicaPool := range r.replicaPools {
		for replicaIndex, instance := range replicaPool.instances {
			instance.engine = r.cluster.ReplicaPools[replicaPoolIndex].Replicas[replicaIndex].Engine
		}
	}
}

// toAbsoluteMicros converts an offset from the first arrival to a time on the trace's clock.
func (r *clusterReplay) toAbsoluteMicros(offset time.Duration) int64 {
	return r.source.startMicros + costmodel.RoundToMicros(offset)
}

// buildReplicaConfigs creates replicaPool.instances, and returns the configuration of each replica.
func (r *clusterReplay) buildReplicaConfigs(
	ctx context.Context, replicaPool *replicaPoolState, stores sharedStores,
) (configs []cluster.ReplicaConfig) {
	for replicaIndex, joinTime := range replicaPool.replicas.listJoinTimes() {
		instance := r.newEngineInstance(ctx, replicaPool.config, stores, replicaLabels{replicaPool.role, replicaIndex})
		config := cluster.ReplicaConfig{
			EngineConfig: instance.engineConfig, BlockPool: instance.blockPool, BlockSize: replicaPool.config.BlockSize,
			FrontendLatency: instance.frontendLatency,
			JoinMicros:      r.toAbsoluteMicros(joinTime), DrainMicros: cluster.Never, FailureMicros: cluster.Never,
		}
		for i, tier := range replicaPool.config.Tiers {
			config.Tiers = append(config.Tiers, cluster.Tier{
				Store: instance.tierConnectors[i].Store, IsShared: tier.Shared, IsDisk: tier.Kind == NVMeTier,
			})
		}
		replicaPool.instances, configs = append(replicaPool.instances, instance), append(configs, config)
	}
	for _, event := range replicaPool.replicas.Leaves {
		configs[event.Replica].DrainMicros = r.toAbsoluteMicros(event.At)
	}
	for _, event := range replicaPool.replicas.Failures {
		configs[event.Replica].FailureMicros = r.toAbsoluteMicros(event.At)
	}
	return configs
}

func (r *clusterReplay) buildRouterConfig(replicaPool *replicaPoolState, replicaPoolIndex int) router.Config {
	routing := &r.config.Cluster.Routing
	selectionLatencyMicros := costmodel.RoundToMicros(routing.SelectionLatency)
	config := router.Config{
		Policy:                 r.newRoutingPolicy(replicaPool),
		Random:                 random.New(r.config.Load.Seed, uint64(1+replicaPoolIndex)), // the arrivals use stream 0
		MaxOngoingRequests:     cmp.Or(replicaPool.replicas.MaxOngoing, math.MaxInt),
		MaxTasks:               routing.MaxTasks,
		InitialBackoffMicros:   costmodel.RoundToMicros(routing.Backoff),
		MaxBackoffMicros:       costmodel.RoundToMicros(routing.MaxBackoff),
		SelectionLatencyMicros: func(*router.Request) int64 { return selectionLatencyMicros },
		ProbeLatencyMicros:     costmodel.RoundToMicros(routing.ProbeLatency),
		CacheTTLMicros:         costmodel.RoundToMicros(routing.QueueCacheLife),
		IsLegacy:               routing.Legacy,
	}
	for _, outage := range routing.Outages {
		interval := [2]int64{r.toAbsoluteMicros(outage.From), r.toAbsoluteMicros(outage.To)}
		config.Outages = append(config.Outages, interval)
	}
	slices.SortFunc(config.Outages, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	return config
}

func (r *clusterReplay) newRoutingPolicy(replicaPool *replicaPoolState) router.Policy {
	switch routing := &r.config.Cluster.Routing; routing.Router {
	case RoundRobin:
		return router.NewRoundRobin()
	case SessionAffinity:
		return router.NewSessionAffinity()
	case VLLMDP:
		return router.NewDataParallel()
	case Recorded:
		if replicaPool.role == Decode {
			return router.NewPowerOfTwo()
		}
		return router.NewRecorded(r.workload.NewReplicaLookup(replicaPool.replicas.countReplicas()))
	case PrefixAware:
		imbalanceThreshold := routing.ImbalancedThreshold
		if imbalanceThreshold < 0 {
			imbalanceThreshold = math.MaxInt
		}
		return router.PrefixAwareConfig{
			BuildTokenPath:     r.workload.Prefixes.NewKeys(1).BuildPath,
			ImbalanceThreshold: imbalanceThreshold,
			MatchRateThreshold: routing.MatchRateThreshold,
			EnableEviction:     routing.TreeEviction,
			StartMicros:        r.source.startMicros,
		}.NewPolicy()
	case KVAware:
		return router.KVAwareConfig{
			BlockSize:    replicaPool.config.BlockSize,
			PrefillScale: routing.PrefillLoadScale,
			Temperature:  routing.Temperature,
		}.NewPolicy()
	case LLMD, LLMDPrecise:
		return router.LLMDConfig{
			BlockSize:           replicaPool.config.BlockSize,
			MaxHashedBlocks:     routing.HashedBlocks,
			IndexCapacityBlocks: cmp.Or(routing.IndexBlocks, replicaPool.config.NumGPUBlocks),
			IsPrecise:           routing.Router == LLMDPrecise,
		}.NewPolicy()
	default:
		return router.NewPowerOfTwo()
	}
}

// protocolFactories creates the transfer protocol of each Connector, from one engine instance of each replica pool.
var protocolFactories = map[Connector]func(d *Disaggregation, prefill, decode *engineInstance) cluster.Protocol{
	NIXL: func(d *Disaggregation, _, _ *engineInstance) cluster.Protocol {
		return cluster.DirectProtocol{LeaseMicros: costmodel.RoundToMicros(d.Lease), HasHeartbeats: d.Heartbeats}
	},
	Pull:    func(_ *Disaggregation, _, _ *engineInstance) cluster.Protocol { return cluster.NewPullProtocol() },
	Push:    func(_ *Disaggregation, _, _ *engineInstance) cluster.Protocol { return cluster.NewPushProtocol() },
	LMCache: newStoreProtocol,
}

func newStoreProtocol(d *Disaggregation, prefill, decode *engineInstance) cluster.Protocol {
	protocol := cluster.StoreProtocol{BlockSize: d.Decode.BlockSize}
	for _, prefillConnector := range prefill.tierConnectors {
		hasSameStore := func(c *connector.StoreConnector) bool { return c.Store == prefillConnector.Store }
		if slices.ContainsFunc(decode.tierConnectors, hasSameStore) {
			protocol.Stores = append(protocol.Stores, prefillConnector.Store)
			protocol.SaveLatencyMicros = max(protocol.SaveLatencyMicros, prefillConnector.SaveLatencyMicros)
		}
	}
	return protocol
}

func (r *clusterReplay) buildTransferConfig(d *Disaggregation) cluster.TransferConfig {
	prefillInstance, decodeInstance := r.replicaPools[0].instances[0], r.replicaPools[1].instances[0]
	var protocols cluster.MultiProtocol
	for _, name := range d.Connectors {
		protocols = append(protocols, protocolFactories[name](d, prefillInstance, decodeInstance))
	}
	config := cluster.TransferConfig{
		Protocol: protocols, LatencyMicros: costmodel.RoundToMicros(d.Latency), RecomputeOnFailure: d.Recompute,
	}
	if len(protocols) == 1 {
		config.Protocol = protocols[0]
	}
	bytesPerToken, numLayers := int64(defaultKVBytesPerToken), defaultNumLayers
	if deployment := d.Decode.Hardware.unwrap(); deployment != nil {
		bytesPerToken, numLayers = deployment.KVBytesPerGPU(), deployment.Model.NumLayers
	}
	config.NumLayers = cmp.Or(d.Layers, numLayers)
	config.TransmissionTime = func(numTokens int) int64 {
		if d.PerToken > 0 {
			return computeCeilMicros(int64(numTokens), int64(d.PerToken), 1000)
		}
		return computeCeilMicros(int64(numTokens)*1e6, bytesPerToken, d.BytesPerSecond)
	}
	return config
}

// computeCeilMicros returns count×multiplier/divisor, rounded up and clamped to [1, limits.MaxTimestampMicros+1].
func computeCeilMicros(count, multiplier, divisor int64) int64 {
	highBits, lowBits := bits.Mul64(uint64(count), uint64(multiplier))
	if highBits >= uint64(divisor) {
		return limits.MaxTimestampMicros + 1
	}
	quotient, remainder := bits.Div64(highBits, lowBits, uint64(divisor))
	return int64(max(min(quotient, limits.MaxTimestampMicros)+min(remainder, 1), 1))
}

func (d *Disaggregation) buildGateConfig() cluster.GateConfig {
	gate, numGPUs := &d.Gate, 1
	if deployment := d.Decode.Hardware.unwrap(); deployment != nil {
		numGPUs = deployment.TensorParallelSize
	}
	return cluster.GateConfig{
		NumRequests: gate.Size, InitialQuota: numGPUs, TimeoutMicros: costmodel.RoundToMicros(gate.Timeout),
		Keepalive: cluster.KeepaliveConfig{
			IsEnabled: gate.Keepalive, SelfTestMicros: costmodel.RoundToMicros(gate.SelfTest),
			ForceFallback: gate.Fallback, ErrorAfterMicros: costmodel.RoundToMicros(gate.ErrorAfter),
		},
	}
}
