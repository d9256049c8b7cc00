package cluster

import (
	"cmp"

	"github.com/kvlens/kvlens/simulate/internal/clock"
	"github.com/kvlens/kvlens/simulate/internal/engine"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// Params is the immutable description of a request.
type Params struct {
	engine.Params
	SessionID string
	// DeadlineMicros is the time at which the client cancels the request, or Never.
	DeadlineMicros int64
}

// A Status is the final status of a request.
type Status int

// The final statuses. The zero Status indicates that the request has not ended.
const (
	Finished Status = iota + 1
	Failed
	Cancelled
	Abandoned
)

// A Request is the state of one request in a cluster.
type Request struct {
	Params
	Status Status
	// Decode is the stage that generates the output tokens. Without disaggregation, Decode also prefills.
	Decode Stage
	// Handoff is nil unless the cluster is disaggregated.
	Handoff *Handoff

	deadlineTimer clock.Timer
}

func (r *Request) hasEnded() bool { return r.Status != 0 }

// A Stage is the state of a request in one replica pool.
type Stage struct {
	// Replica is nil until the router assigns the stage, at AssignedMicros.
	Replica        *Replica
	AssignedMicros int64
	// FrontendMicros is the latency of the replica's front end for the request.
	FrontendMicros int64
	// EngineRequest is nil until the stage reaches the scheduler.
	EngineRequest *engine.Request

	request        *Request
	replicaPool    *ReplicaPool
	routerRequest  router.Request
	status         stageStatus
	openStageIndex int // the index in Replica.openStages
	// isStranded reports that the request stays pending in the router permanently.
	isStranded bool
}

type stageStatus int

const (
	stageNew stageStatus = iota
	stageRouting
	stageAssigned
	stageInFrontend
	stageInEngine
	// stageFinished is a stage that has finished in its engine. The blocks of a prefill stage are then pinned.
	stageFinished
	stageClosed
)

// compareRequests orders requests that end at the same time, independently of the order of the trace's records.
func compareRequests(a, b *Request) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), a.ID-b.ID) }

func compareStages(a, b *Stage) int { return compareRequests(a.request, b.request) }

func (s *Stage) submitToRouter() {
	s.status = stageRouting
	if s.replicaPool.isPermanentlyEmpty() {
		s.replicaPool.cluster.endRequest(s.request, Abandoned)
		return
	}
	s.replicaPool.routingStages[&s.routerRequest] = s
	s.replicaPool.Router.SubmitRequest(&s.routerRequest)
}

func (s *Stage) sendToReplica() { s.Replica.enqueueStage(s) }

// close frees the blocks and the router slot of s, if s has any. A repeated call has no effect.
func (s *Stage) close() {
	hasBlocks := s.status == stageInEngine || s.status == stageFinished && s.replicaPool.isPrefill
	if s.status == stageRouting {
		delete(s.replicaPool.routingStages, &s.routerRequest)
	}
	if s.Replica != nil && s.status != stageClosed {
		s.Replica.removeStage(s)
	}
	s.status = stageClosed
	if hasBlocks {
		s.Replica.abortRequest(s.EngineRequest)
	}
	if !s.isStranded {
		s.replicaPool.Router.EndRequest(&s.routerRequest)
	}
}

// buildEngineParams returns the parameters of s.EngineRequest. A prefill stage generates one token.
func (s *Stage) buildEngineParams() engine.Params {
	params := s.request.Params.Params
	if s.replicaPool.isPrefill {
		params.MaxTokens = params.NumPromptTokens + 1
	}
	return params
}
