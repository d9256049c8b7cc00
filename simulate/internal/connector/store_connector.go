// Package connector implements [engine.Connector] for external KV stores, modeled on vLLM's Mooncake connector: an
// LRU store, lookups with a latency, loads that share one link for each engine, and asynchronous saves.
package connector

import (
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// A StoreConnector connects one engine to one Store.
type StoreConnector struct {
	Store     *Store
	Link      Link
	BlockSize int
	// TierIndex is reported in each engine.Load.
	TierIndex                              int
	LookupLatencyMicros, SaveLatencyMicros int64
	LoadTime                               costmodel.Transfer
	// IsRankable allows a scheduling policy to rank requests by the lookup results.
	IsRankable bool

	states       engine.RequestStates[requestState]
	pendingLoads []pendingLoad // recorded during the current schedule call
}

// A requestState lasts from the arrival or preemption of a request until its next preemption.
type requestState struct {
	hasLookup         bool
	lookupReadyMicros int64
	numMatchedTokens  int
	// numBlocksToSave is the number of full blocks at admission. Blocks that decoding fills are saved only when a
	// later prefill contains those blocks.
	numSavedBlocks, numBlocksToSave int
}

type pendingLoad struct {
	request   *engine.Request
	numTokens int
}

// OnNewRequest implements engine.Connector.
func (c *StoreConnector) OnNewRequest(r *engine.Request) { c.states.Reset(r) }

// GetNumMatchedTokens implements engine.Connector. The first call submits the lookup, which marks the matched blocks
// as recently used. Later calls return the same result.
func (c *StoreConnector) GetNumMatchedTokens(nowMicros int64, r *engine.Request) engine.Match {
	state := c.states.Get(r)
	if state.hasLookup || r.NumTokens() < c.BlockSize {
		return c.PeekMatchedTokens(r)
	}
	numBlocks := c.Store.lookupPrefix(nowMicros, r.BlockHashes, (r.NumTokens()-1)/c.BlockSize)
	state.hasLookup, state.numMatchedTokens = true, numBlocks*c.BlockSize
	state.lookupReadyMicros = nowMicros + c.LookupLatencyMicros
	match := c.PeekMatchedTokens(r)
	match.IsNewLookup = true
	return match
}

// PeekMatchedTokens implements engine.Connector.
func (c *StoreConnector) PeekMatchedTokens(r *engine.Request) engine.Match {
	state := c.states.Get(r)
	return engine.Match{
		NumTokens: state.numMatchedTokens, ReadyMicros: state.lookupReadyMicros,
		IsRankable: state.hasLookup && c.IsRankable,
	}
}

// UpdateStateAfterAlloc implements engine.Connector.
func (c *StoreConnector) UpdateStateAfterAlloc(r *engine.Request, numExternalTokens int) {
	c.states.Get(r).numBlocksToSave = r.NumTokens() / c.BlockSize
	if numExternalTokens > 0 {
		c.pendingLoads = append(c.pendingLoads, pendingLoad{r, numExternalTokens})
	}
}

// OnScheduleEnd implements engine.Connector. The method enqueues c.pendingLoads on c.Link, and appends the loads to
// loads.
func (c *StoreConnector) OnScheduleEnd(nowMicros int64, loads []engine.Load) []engine.Load {
	for _, load := range c.pendingLoads {
		startMicros := c.Link.NextStartMicros(nowMicros)
		endMicros := c.Link.EnqueueTransfer(nowMicros, load.numTokens, c.LoadTime.ComputeMicros(load.numTokens))
		loads = append(loads, engine.Load{
			Request: load.request, TierIndex: c.TierIndex, StartMicros: startMicros, EndMicros: endMicros,
		})
	}
	c.pendingLoads = c.pendingLoads[:0]
	return loads
}

// OnStepEnd implements engine.Connector. The method enqueues a save of the blocks that output filled.
func (c *StoreConnector) OnStepEnd(nowMicros int64, output *engine.SchedulerOutput) {
	for i, scheduled := range output.Requests {
		state := c.states.Get(scheduled.Request)
		if state.numSavedBlocks == state.numBlocksToSave {
			continue
		}
		work := &output.Work[i]
		numFullBlocks := min((work.ContextTokens+work.Tokens)/c.BlockSize, state.numBlocksToSave)
		if numFullBlocks > state.numSavedBlocks {
			c.Store.enqueueSave(nowMicros, pendingSave{
				dueMicros: nowMicros + c.SaveLatencyMicros, blockHashes: scheduled.Request.BlockHashes,
				startDepth: state.numSavedBlocks, endDepth: numFullBlocks,
			})
			state.numSavedBlocks = numFullBlocks
		}
	}
}

// HasPendingSaves implements engine.Connector.
func (c *StoreConnector) HasPendingSaves(r *engine.Request) bool {
	state := c.states.Get(r)
	return state.numSavedBlocks < state.numBlocksToSave
}

// OnRequestPreempted implements engine.Connector. The state of r is reset, so r is looked up and saved again.
func (c *StoreConnector) OnRequestPreempted(r *engine.Request) { c.states.Reset(r) }

// OnRequestFinished implements engine.Connector. A save does not reference GPU blocks.
func (*StoreConnector) OnRequestFinished(*engine.Request) (delayFree bool) { return false }
