package cluster

import (
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// A ReplicaPoolConfig describes a router and its replicas, in order of their join times.
type ReplicaPoolConfig struct {
	Router   router.Config
	Replicas []ReplicaConfig
}

// A ReplicaPool contains the replicas behind one router, and implements router.Client.
type ReplicaPool struct {
	Router   *router.Router
	Replicas []*Replica

	cluster         *Cluster
	isPrefill       bool // true for the first of two replica pools
	numPendingJoins int
	// routingStages contains the stages whose status is stageRouting.
	routingStages map[*router.Request]*Stage
}

func newReplicaPool(c *Cluster, config ReplicaPoolConfig, isPrefill bool, firstRank int) *ReplicaPool {
	p := &ReplicaPool{
		cluster: c, isPrefill: isPrefill, numPendingJoins: len(config.Replicas),
		routingStages: map[*router.Request]*Stage{},
	}
	p.Router = router.New(config.Router, &c.clock, p)
	for index, replicaConfig := range config.Replicas {
		replica := newReplica(p, replicaConfig, index, firstRank+index)
		p.Replicas = append(p.Replicas, replica)
		c.clock.ScheduleFunc(replica.JoinMicros, replica.onJoin)
	}
	for _, replica := range p.Replicas {
		c.clock.ScheduleFunc(replica.DrainMicros, replica.onDrain)
		c.clock.ScheduleFunc(replica.FailureMicros, replica.onFailure)
	}
	return p
}

func (p *ReplicaPool) isPermanentlyEmpty() bool { return p.Router.NumReplicas()+p.numPendingJoins == 0 }

// MatchOnOtherReplicas returns the length of the longest prefix of blockHashes, clamped to [minBlocks, maxBlocks], that
// a serving replica with an index other than excludedReplicaIndex has on its GPU or in a private tier. Every event at
// the current time must have been handled.
func (p *ReplicaPool) MatchOnOtherReplicas(
	excludedReplicaIndex int, blockHashes prefix.Path, minBlocks, maxBlocks int,
) int {
	nowMicros, numBlocks := p.cluster.clock.NowMicros, minBlocks
	for _, replica := range p.Replicas {
		if numBlocks >= maxBlocks {
			break
		}
		if replica.Index == excludedReplicaIndex || !replica.isServing {
			continue
		}
		if replica.BlockPool.CachedBlocks().MayContain(blockHashes, numBlocks) {
			numBlocks = replica.matchGPUPrefix(nowMicros+1, blockHashes, numBlocks, maxBlocks)
		}
		for _, tier := range replica.Tiers {
			if !tier.IsShared {
				numBlocks = max(numBlocks, tier.Store.PeekPrefix(nowMicros, blockHashes, maxBlocks))
			}
		}
	}
	return numBlocks
}

// selectStage returns the stage of r that runs in p.
func (p *ReplicaPool) selectStage(r *Request) *Stage {
	if p.isPrefill {
		return &r.Handoff.Prefill
	}
	return &r.Decode
}

// removeReplica removes replica from the router. If no replica is left and none will join, removeReplica abandons the
// requests that wait in the router.
func (p *ReplicaPool) removeReplica(replica *Replica) {
	if !replica.isServing {
		return
	}
	replica.isServing = false
	p.Router.RemoveReplica(&replica.Replica)
	if !p.isPermanentlyEmpty() {
		return
	}
	for _, r := range slices.SortedFunc(maps.Values(p.cluster.liveRequests), compareRequests) {
		// Ending one request can end other requests.
		if p.cluster.liveRequests[r.ID] != nil && p.selectStage(r).status == stageRouting {
			p.cluster.endRequest(r, Abandoned)
		}
	}
}

// OnAssigned implements router.Client.
func (p *ReplicaPool) OnAssigned(routerRequest *router.Request, replica *router.Replica) {
	stage := p.routingStages[routerRequest]
	delete(p.routingStages, routerRequest)
	p.Replicas[replica.Index].addStage(stage)
	switch handoff := stage.request.Handoff; {
	case handoff == nil:
		stage.sendToReplica()
	case p.isPrefill:
		handoff.onPrefillAssigned()
	default:
		handoff.onDecodeAssigned()
	}
}

// OnStranded implements router.Client. A request that has a deadline ends at the deadline instead.
func (p *ReplicaPool) OnStranded(routerRequest *router.Request) {
	if stage := p.routingStages[routerRequest]; stage.request.DeadlineMicros == Never {
		stage.isStranded = true
		p.cluster.endRequest(stage.request, Abandoned)
	}
}
