package simulate

import (
	"context"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/engine"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// An engineInstance contains the components that a Config describes, and the engine that is built from the components.
type engineInstance struct {
	engineConfig engine.Config
	engine       *engine.Engine
	blockPool    *kvcache.BlockPool
	// tierConnectors is parallel to Config.Tiers.
	tierConnectors []*connector.StoreConnector
	// frontendLatency returns the time that a prompt takes to reach the scheduler.
	frontendLatency func(numPromptTokens int) (latencyMicros int64)
}

// replicaLabels identifies an engine in a cluster. A single engine has the zero value.
type replicaLabels struct {
	role  Role
	index int
}

// sharedStores contains the shared stores of a cluster. Tiers of equal kind and size are one store, in either replica
// pool.
type sharedStores map[storeKey]*connector.Store

type storeKey struct {
	kind      TierKind
	numBlocks int
	// occurrenceNumber distinguishes the equal tiers of one engine.
	occurrenceNumber int
}

// newEngineInstance returns the components of an engine. stores is nil for a single engine.
func (r *replay) newEngineInstance(
	ctx context.Context, config *Config, stores sharedStores, labels replicaLabels,
) *engineInstance {
	instance := &engineInstance{
		blockPool:       kvcache.NewBlockPool(config.NumGPUBlocks),
		tierConnectors:  newTierConnectors(config, stores, r.source.startMicros),
		frontendLatency: func(int) int64 { return 0 },
	}
	var stepModel costmodel.StepModel = costmodel.Linear{Base: config.StepBase, PerToken: config.StepPerToken}
	if deployment := config.rooflineDeployment(); deployment != nil {
		// A decode replica receives its requests from a prefill replica, and not from a client.
		frontendDeployment := *deployment
		frontendDeployment.IsMeasuredAtClient = deployment.IsMeasuredAtClient && labels.role != Decode
		stepModel = deployment.NewStepModel(config.AsyncScheduling)
		instance.frontendLatency = frontendDeployment.FrontEndLatency()
	}
	instance.engineConfig = engine.Config{
		SchedulerConfig: newSchedulerConfig(config),
		StartMicros:     r.source.startMicros,
		FastPaths:       r.fastPaths.selectForEngine(stepModel, config.BlockSize),
		KVCache:         kvcache.NewManager(instance.blockPool, config.BlockSize, config.EnablePrefixCaching),
		Policy:          newSchedulingPolicy(config),
		StepModel:       stepModel,
		Connector:       combineConnectors(instance.tierConnectors),
	}
	if r.missClassifier != nil && labels.role != Decode {
		r.missClassifier.registerCallbacks(&instance.engineConfig, labels)
	}
	if r.config.OnStep != nil {
		instance.engineConfig.OnStep = r.newStepCallback(ctx, labels)
	}
	return instance
}

func newTierConnectors(config *Config, stores sharedStores, startMicros int64) []*connector.StoreConnector {
	var connectors []*connector.StoreConnector
	occurrenceCounts := map[storeKey]int{}
	for tierIndex, tier := range config.Tiers {
		store := connector.NewStore(tier.Blocks, startMicros)
		if key := (storeKey{kind: tier.Kind, numBlocks: tier.Blocks}); tier.Shared && stores != nil {
			occurrenceCounts[key]++
			key.occurrenceNumber = occurrenceCounts[key]
			if stores[key] == nil {
				stores[key] = store
			}
			store = stores[key]
		}
		connectors = append(connectors, &connector.StoreConnector{
			Store: store, BlockSize: config.BlockSize, TierIndex: tierIndex, IsRankable: tier.Kind == MooncakeTier,
			LookupLatencyMicros: costmodel.RoundToMicros(tier.LookupLatency),
			SaveLatencyMicros:   costmodel.RoundToMicros(tier.SaveLatency),
			LoadTime: costmodel.Transfer{
				Linear:          costmodel.Linear{Base: tier.LoadLatency, PerToken: tier.LoadPerToken},
				TokensPerSecond: tier.LoadTokensPerSecond,
			},
		})
	}
	return connectors
}

// combineConnectors returns one connector for all tiers, or nil if there are no tiers.
func combineConnectors(tierConnectors []*connector.StoreConnector) engine.Connector {
	switch len(tierConnectors) {
	case 0:
		return nil
	case 1:
		return tierConnectors[0]
	}
	var multiConnector connector.Multi
	for _, tierConnector := range tierConnectors {
		multiConnector = append(multiConnector, tierConnector)
	}
	return multiConnector
}

func newSchedulingPolicy(config *Config) engine.Policy {
	switch config.SchedulingPolicy {
	case Priority:
		return engine.NewPriorityPolicy()
	case ShortestPrefillFirst:
		return engine.NewShortestPrefillPolicy(config.StarvationBound > 0)
	default:
		return engine.NewFCFSPolicy()
	}
}

var limitByEngineLimit = [...]Limit{
	engine.BlockedByTokenBudget: HeldByBudget,
	engine.BlockedByMaxNumSeqs:  HeldBySeqs,
	engine.BlockedByKVCache:     HeldByBlocks,
}

// newStepCallback returns a callback that converts each engine step to a Step, and passes the Step to Config.OnStep.
func (r *replay) newStepCallback(ctx context.Context, labels replicaLabels) func(*engine.Step) error {
	var step Step
	records, onStep := r.workload.Requests, r.config.OnStep
	return func(engineStep *engine.Step) error {
		// One event of the replay can contain millions of steps.
		if err := ctx.Err(); err != nil {
			return err
		}
		step = Step{
			StartMicros: engineStep.StartMicros, EndMicros: engineStep.EndMicros,
			FreeBlocks: engineStep.NumFreeBlocks, HeldBy: limitByEngineLimit[engineStep.BlockedBy],
			Scheduled: step.Scheduled[:0], Preempted: step.Preempted[:0], Role: labels.role, Replica: labels.index,
		}
		for i, scheduled := range engineStep.Requests {
			id := records[scheduled.Request.TraceIndex].ID
			step.Scheduled = append(step.Scheduled, Scheduled{id, engineStep.Work[i].Tokens})
		}
		for _, request := range engineStep.PreemptedRequests {
			step.Preempted = append(step.Preempted, records[request.TraceIndex].ID)
		}
		return onStep(&step)
	}
}
