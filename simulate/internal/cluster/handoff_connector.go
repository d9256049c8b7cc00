package cluster

import (
	"github.com/kvlens/kvlens/simulate/internal/connector"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// A handoffConnector is the engine.Connector of a prefill or decode replica. On a prefill replica the connector pins
// the blocks of each finished request. On a decode replica the connector loads the prompt's KV at the first admission.
// All other calls are delegated to the embedded Connector of the replica's tiers.
type handoffConnector struct {
	engine.Connector
	replicaPool *ReplicaPool
	// pendingHandoffs is non-nil for a decode request from its arrival until its first admission.
	pendingHandoffs engine.RequestStates[*Handoff]
}

// newHandoffConnector wraps tierConnector, which is nil for a replica without tiers.
func newHandoffConnector(replicaPool *ReplicaPool, tierConnector engine.Connector) *handoffConnector {
	if tierConnector == nil {
		tierConnector = connector.Multi{}
	}
	return &handoffConnector{Connector: tierConnector, replicaPool: replicaPool}
}

func (c *handoffConnector) hasPendingHandoff(r *engine.Request) bool {
	return *c.pendingHandoffs.Get(r) != nil
}

func (c *handoffConnector) OnNewRequest(r *engine.Request) {
	c.Connector.OnNewRequest(r)
	c.pendingHandoffs.Reset(r)
	if c.replicaPool.isPrefill {
		return
	}
	if handoff := c.replicaPool.cluster.liveRequests[r.ID].Handoff; !handoff.IsLost {
		*c.pendingHandoffs.Get(r) = handoff
	}
}

func (c *handoffConnector) GetNumMatchedTokens(nowMicros int64, r *engine.Request) engine.Match {
	if handoff := *c.pendingHandoffs.Get(r); handoff != nil {
		return handoff.matchTokens()
	}
	return c.Connector.GetNumMatchedTokens(nowMicros, r)
}

func (c *handoffConnector) UpdateStateAfterAlloc(r *engine.Request, numExternalTokens int) {
	handoff := *c.pendingHandoffs.Get(r)
	if handoff == nil {
		c.Connector.UpdateStateAfterAlloc(r, numExternalTokens)
		return
	}
	c.pendingHandoffs.Reset(r)
	c.Connector.UpdateStateAfterAlloc(r, 0)
	handoff.onDecodeAdmitted(numExternalTokens)
}

func (c *handoffConnector) OnRequestFinished(r *engine.Request) (delayFree bool) {
	c.pendingHandoffs.Reset(r)
	return c.Connector.OnRequestFinished(r) || c.replicaPool.isPrefill
}
