package cluster

import (
	"slices"

	"github.com/kvlens/kvlens/simulate/internal/clock"
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/engine"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// A ReplicaConfig describes the components and the lifetime of one replica.
type ReplicaConfig struct {
	EngineConfig engine.Config
	// BlockPool and BlockSize must match EngineConfig.KVCache.
	BlockPool *kvcache.BlockPool
	BlockSize int
	// Tiers lists the stores of EngineConfig.Connector.
	Tiers []Tier
	// FrontendLatency returns the time that a prompt takes to reach the scheduler.
	FrontendLatency func(numPromptTokens int) (latencyMicros int64)
	// DrainMicros and FailureMicros are Never, or at least JoinMicros.
	JoinMicros, DrainMicros, FailureMicros int64
}

// A Tier is a store that a replica is connected to.
type Tier struct {
	Store            *connector.Store
	IsShared, IsDisk bool
}

// A Replica is an engine in a cluster.
type Replica struct {
	ReplicaConfig
	router.Replica
	Engine *engine.Engine
	// Link carries the KV that the replica receives from prefill replicas.
	Link       connector.Link
	BlockUsage BlockUsage
	// IsDraining and HasFailed report that DrainMicros and FailureMicros have been reached.
	IsDraining, HasFailed bool

	replicaPool *ReplicaPool
	clock       *clock.Clock
	rank        int
	engineTimer clock.Timer // fires at the engine's next event
	routerView  routerView
	gate        *gate // nil if the replica has no gate
	// handoffConnector is nil unless the cluster is disaggregated.
	handoffConnector *handoffConnector

	inputQueue engine.InputQueue[*Stage]
	inputTimer clock.Timer

	// openStages contains the assigned stages that are not closed, in an unspecified order.
	openStages []*Stage
	isServing  bool
}

func newReplica(replicaPool *ReplicaPool, config ReplicaConfig, index, rank int) *Replica {
	c, engineConfig := replicaPool.cluster, config.EngineConfig
	r := &Replica{ReplicaConfig: config, replicaPool: replicaPool, clock: &c.clock, rank: rank}
	if config.FailureMicros != Never {
		engineConfig.FailureMicros = config.FailureMicros
	}
	if c.isDisaggregated() {
		r.handoffConnector = newHandoffConnector(replicaPool, engineConfig.Connector)
		engineConfig.Connector = r.handoffConnector
	}
	if replicaPool.isPrefill {
		engineConfig.OnLastPrefillChunk = func(engineRequest *engine.Request, stepEndMicros int64) {
			c.liveRequests[engineRequest.ID].Handoff.onLastPrefillChunk(stepEndMicros)
		}
	}
	r.Engine = engine.New(engineConfig)
	r.routerView = newRouterView(r)
	r.Replica = router.Replica{Index: index, Engine: &r.routerView}
	r.engineTimer.Callback, r.inputTimer.Callback = r.onEngineTimer, r.deliverDueStages
	return r
}

// stepTimerRank and transferTimerRank order the end of a replica's step before the ends of its transfers. The order
// in which the timers were set would depend on whether the step is fast-forwarded.
func (r *Replica) stepTimerRank() int     { return 2 * r.rank }
func (r *Replica) transferTimerRank() int { return 2*r.rank + 1 }

// onEngineTimer finishes a step, polls the closed gate, or starts a step.
func (r *Replica) onEngineTimer() {
	r.routerView.sampleMetrics()
	switch {
	case r.Engine.IsExecuting():
		r.finishStep()
	case r.gate.isClosed():
		r.replicaPool.cluster.err = r.gate.poll()
	default:
		r.Engine.StartStep(r.clock.NowMicros)
	}
	r.resetTimer()
}

// resetTimer sets r.engineTimer to the replica's next event. The caller must call resetTimer after every change that
// can affect the time of that event.
func (r *Replica) resetTimer() {
	switch {
	case r.HasFailed:
		r.clock.StopTimer(&r.engineTimer)
	case r.Engine.IsExecuting():
		r.clock.SetRankedTimer(&r.engineTimer, r.Engine.NextEventMicros(), clock.PhaseCompletion, r.stepTimerRank())
	case r.gate.isClosed():
		r.clock.SetRankedTimer(&r.engineTimer, r.gate.nextPollMicros(), clock.PhaseSchedule, r.rank)
	default:
		startMicros := max(r.Engine.NextEventMicros(), r.clock.NowMicros, r.gate.firstStepMicros())
		r.clock.SetRankedTimer(&r.engineTimer, startMicros, clock.PhaseSchedule, r.rank)
	}
}

func (r *Replica) finishStep() {
	replicaPool, c := r.replicaPool, r.replicaPool.cluster
	finishedRequests, err := r.Engine.FinishStep(r.clock.NowMicros)
	c.err = err
	if err != nil {
		return
	}
	for _, engineRequest := range r.Engine.FirstTokenRequests() {
		replicaPool.Router.OnFirstToken(&replicaPool.selectStage(c.liveRequests[engineRequest.ID]).routerRequest)
	}
	for _, engineRequest := range finishedRequests {
		request := c.liveRequests[engineRequest.ID]
		replicaPool.selectStage(request).status = stageFinished
		if replicaPool.isPrefill {
			request.Handoff.onPrefillFinished()
		} else {
			c.endRequest(request, Finished)
		}
	}
}

func (r *Replica) addStage(stage *Stage) {
	stage.Replica, stage.AssignedMicros = r, r.clock.NowMicros
	stage.status, stage.openStageIndex = stageAssigned, len(r.openStages)
	r.openStages = append(r.openStages, stage)
}

func (r *Replica) removeStage(stage *Stage) {
	lastIndex := len(r.openStages) - 1
	lastStage := r.openStages[lastIndex]
	r.openStages[stage.openStageIndex], lastStage.openStageIndex = lastStage, stage.openStageIndex
	r.openStages = slices.Delete(r.openStages, lastIndex, lastIndex+1)
}

// enqueueStage appends stage to the input queue of the front end.
func (r *Replica) enqueueStage(stage *Stage) {
	stage.status, stage.FrontendMicros = stageInFrontend, r.FrontendLatency(stage.request.NumPromptTokens)
	r.inputQueue.Push(stage, r.clock.NowMicros+stage.FrontendMicros)
	if r.inputQueue.Len() == 1 {
		r.deliverDueStages()
	}
}

func (r *Replica) deliverDueStages() {
	r.inputQueue.DeliverDue(r.clock.NowMicros, func(stage *Stage) {
		if stage.status == stageInFrontend {
			r.addToEngine(stage)
		}
	})
	if r.inputQueue.Len() > 0 {
		r.clock.SetTimer(&r.inputTimer, r.inputQueue.NextDueMicros())
	}
}

func (r *Replica) addToEngine(stage *Stage) {
	stage.status, stage.EngineRequest = stageInEngine, &engine.Request{Params: stage.buildEngineParams()}
	r.routerView.sampleMetrics()
	r.Engine.AddRequest(r.clock.NowMicros, stage.EngineRequest)
	if r.handoffConnector != nil && r.handoffConnector.hasPendingHandoff(stage.EngineRequest) {
		stage.request.Handoff.onDecodeEnqueued()
	}
	r.gate.requestPoll()
	r.resetTimer()
}

func (r *Replica) abortRequest(engineRequest *engine.Request) {
	r.routerView.sampleMetrics()
	r.Engine.AbortRequest(r.clock.NowMicros, engineRequest)
	// The abort can truncate a fast-forward exactly at a step boundary, and the blocks are then free immediately.
	if r.Engine.IsExecuting() && r.Engine.NextEventMicros() == r.clock.NowMicros {
		r.finishStep()
	}
	r.resetTimer()
}

func (r *Replica) onJoin() {
	replicaPool := r.replicaPool
	if c := replicaPool.cluster; c.isDisaggregated() && !replicaPool.isPrefill && c.config.Gate.NumRequests > 0 {
		r.gate = newGate(c.config.Gate, r)
		r.resetTimer()
	}
	r.isServing = true
	replicaPool.numPendingJoins--
	replicaPool.Router.AddReplica(&r.Replica)
}

func (r *Replica) onDrain() {
	r.IsDraining = !r.HasFailed
	r.replicaPool.removeReplica(r)
	if r.OngoingCount == 0 {
		r.gate.stop()
		r.resetTimer()
	}
}

func (r *Replica) onFailure() {
	r.HasFailed = true
	r.Engine.Fail(r.clock.NowMicros)
	r.gate.stop()
	r.resetTimer()
	for _, tier := range r.Tiers {
		if !tier.IsShared {
			tier.Store.Clear(r.clock.NowMicros)
		}
	}
	r.replicaPool.removeReplica(r)
	for _, stage := range slices.SortedFunc(slices.Values(r.openStages), compareStages) {
		switch {
		case stage.status == stageClosed: // an earlier iteration closed the stage
		case r.replicaPool.isPrefill:
			stage.request.Handoff.onPrefillFailed()
		default:
			r.replicaPool.cluster.endRequest(stage.request, Failed)
		}
	}
}
