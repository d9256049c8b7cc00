// Package cluster simulates several engines behind routers, on one clock. docs/cluster.md specifies its behavior. Times
// are integer microseconds.
//
// The caller submits each request at its arrival time. Between arrivals the caller calls HandleNextEvent for as long as
// NextEvent precedes the next arrival.
package cluster

import (
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/simulate/internal/clock"
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// Never is the time of an event that does not occur.
const Never = clock.Never

// Config contains the settings of a cluster.
type Config struct {
	// StartMicros is the time of the first arrival.
	StartMicros int64
	// ReplicaPools contains either one replica pool, or a prefill pool followed by a decode pool.
	ReplicaPools []ReplicaPoolConfig
	// Transfer and Gate apply only if ReplicaPools has two elements.
	Transfer TransferConfig
	Gate     GateConfig
	// UseKVEvents makes routing policies read an index that KV cache events update after EventDelayMicros.
	// Otherwise the policies search the caches directly.
	UseKVEvents      bool
	EventDelayMicros int64
	// OnRequestEnd is called once for each request, and must not change the cluster.
	OnRequestEnd func(*Request)
}

// A Cluster is the state of the replicas, the routers and the requests.
type Cluster struct {
	// ReplicaPools is parallel to Config.ReplicaPools.
	ReplicaPools []*ReplicaPool
	// NumExpiredLeases counts the leases that expired before the KV reached the decode replica.
	NumExpiredLeases int
	// NumDeadlocks counts the handoffs that timed out while each replica pool waited for the other.
	NumDeadlocks int

	config Config
	clock  clock.Clock
	// liveRequests contains, by ID, the requests that have not ended or whose prefill stage is still open.
	liveRequests      map[int]*Request
	numActiveRequests int // submitted and not ended
	storeIndexes      map[*connector.Store]*eventIndex
	pollStreak        pollStreak
	err               error
}

// New returns an idle cluster.
func New(config Config) *Cluster {
	c := &Cluster{
		config: config, liveRequests: map[int]*Request{}, storeIndexes: map[*connector.Store]*eventIndex{},
	}
	c.clock.NowMicros = config.StartMicros
	firstRank := 0
	for i, replicaPoolConfig := range config.ReplicaPools {
		isPrefill := i+1 < len(config.ReplicaPools)
		c.ReplicaPools = append(c.ReplicaPools, newReplicaPool(c, replicaPoolConfig, isPrefill, firstRank))
		firstRank += len(replicaPoolConfig.Replicas)
	}
	return c
}

func (c *Cluster) isDisaggregated() bool { return len(c.config.ReplicaPools) > 1 }

// NowMicros returns the time of the latest event or arrival.
func (c *Cluster) NowMicros() int64 { return c.clock.NowMicros }

// NextEvent returns the time of the next event, and whether the event precedes arrivals at the same time.
func (c *Cluster) NextEvent() (eventMicros int64, precedesArrivals bool) {
	eventMicros, phase := c.clock.PeekTimer()
	return eventMicros, phase < clock.PhaseArrival
}

// HandleNextEvent handles the next event, which must exist. An error is a *GateError, or comes from the OnStep
// callback of an engine.
func (c *Cluster) HandleNextEvent() error {
	isPoll := c.clock.IsPollNext()
	c.clock.FireNextTimer()
	if isPoll {
		c.pollStreak.pollCount++
	} else {
		c.pollStreak = pollStreak{startMicros: c.clock.NowMicros}
	}
	return c.err
}

// AdvanceClock sets the clock to the time of an arrival.
func (c *Cluster) AdvanceClock(nowMicros int64) {
	c.clock.NowMicros, c.pollStreak = nowMicros, pollStreak{startMicros: nowMicros}
}

// SubmitRequest submits a request that arrives at the current time. The request must fit in the KV cache of a
// replica of each replica pool.
func (c *Cluster) SubmitRequest(params Params) {
	r := &Request{Params: params}
	c.liveRequests[params.ID] = r
	c.numActiveRequests++
	routerRequest := router.Request{
		Index: params.TraceIndex, PromptTokens: params.NumPromptTokens,
		SessionID: params.SessionID, BlockKeys: params.BlockHashes,
	}
	r.Decode = Stage{request: r, replicaPool: c.ReplicaPools[len(c.ReplicaPools)-1], routerRequest: routerRequest}
	if c.isDisaggregated() {
		r.Handoff = newHandoff(c, r, Stage{request: r, replicaPool: c.ReplicaPools[0], routerRequest: routerRequest})
	}
	if params.DeadlineMicros != Never {
		r.deadlineTimer.Callback = func() {
			r.Handoff.recordDeadlock()
			c.endRequest(r, Cancelled)
		}
		c.clock.SetTimer(&r.deadlineTimer, params.DeadlineMicros)
	}
	r.Decode.submitToRouter()
}

// endRequest ends r with status, closes its stages, and calls Config.OnRequestEnd. Every request ends through
// endRequest.
func (c *Cluster) endRequest(r *Request, status Status) {
	r.Status = status
	c.numActiveRequests--
	c.clock.StopTimer(&r.deadlineTimer)
	r.Decode.close()
	if r.Handoff != nil {
		r.Handoff.onRequestEnd()
	}
	c.config.OnRequestEnd(r)
	c.deleteIfClosed(r)
}

// deleteIfClosed deletes r from c.liveRequests if r has ended and its prefill stage is closed.
func (c *Cluster) deleteIfClosed(r *Request) {
	if r.hasEnded() && (r.Handoff == nil || r.Handoff.Prefill.status == stageClosed) {
		delete(c.liveRequests, r.ID)
	}
}

func (c *Cluster) allReplicas(yield func(*Replica) bool) {
	for _, replicaPool := range c.ReplicaPools {
		for _, replica := range replicaPool.Replicas {
			if !yield(replica) {
				return
			}
		}
	}
}

// HasWork reports whether a request has not ended, or an engine still runs a request that has ended.
func (c *Cluster) HasWork() bool {
	if c.numActiveRequests > 0 || c.HasPendingPrefills() {
		return true
	}
	for replica := range c.allReplicas {
		if replica.Engine.HasUnfinishedRequests() {
			return true
		}
	}
	return false
}

// FinishReplay extends the statistics of the engines to the current time, once HasWork is false. FinishReplay returns a
// *GateError if a gate has admitted requests and is still closed.
func (c *Cluster) FinishReplay() error {
	c.config.Gate.NumRequests = 0 // for the replicas that join during ExpireLeases
	for replica := range c.allReplicas {
		if replica.gate.isClosed() && replica.gate.numAdmittedRequests > 0 {
			return replica.gate.newError(NoMoreRequests)
		}
		replica.gate.stop()
		replica.Engine.FlushStats(c.NowMicros())
		replica.resetTimer()
	}
	return nil
}

// ExpireLeases advances the clock until the blocks that are pinned for failed decode replicas have been freed.
func (c *Cluster) ExpireLeases() {
	for len(c.liveRequests) > 0 {
		if eventMicros, _ := c.NextEvent(); eventMicros == Never {
			return
		}
		c.clock.FireNextTimer()
	}
}

// HasPendingPrefills reports whether a disaggregated cluster has a request whose prefill has not finished. Without
// disaggregation, Request.Handoff is nil, so the caller must ensure that c.liveRequests is empty. That is true when
// c.numActiveRequests is 0, except during Config.OnRequestEnd.
func (c *Cluster) HasPendingPrefills() bool {
	for _, r := range c.liveRequests {
		if r.Handoff.Prefill.status < stageFinished {
			return true
		}
	}
	return false
}

// DiagnoseStall returns the error for a cluster that has work and no next event.
func (c *Cluster) DiagnoseStall() error {
	for replica := range c.allReplicas {
		if replica.gate.isClosed() && replica.Engine.HasUnfinishedRequests() {
			return replica.gate.newError(NoMoreRequests)
		}
	}
	return fmt.Errorf("internal error: the cluster stalled with %d unfinished requests", len(c.liveRequests))
}

// CheckAllFree returns an error unless every router slot and every block is free.
func (c *Cluster) CheckAllFree() (err error) {
	if len(c.liveRequests) > 0 {
		err = fmt.Errorf("%d requests are still live", len(c.liveRequests))
	}
	for _, replicaPool := range c.ReplicaPools {
		err = errors.Join(err, replicaPool.Router.CheckDrained())
	}
	for replica := range c.allReplicas {
		err = errors.Join(err, replica.BlockPool.CheckAllFree())
		if replica.OngoingCount != 0 {
			err = errors.Join(err, fmt.Errorf("%d slots of replica %d are still occupied",
				replica.OngoingCount, replica.Index))
		}
	}
	return err
}
