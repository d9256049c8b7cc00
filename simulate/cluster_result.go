package simulate

// A Route is the routing result of a request in a cluster.
type Route struct {
	// Replica is the index of the replica assigned to generate the output tokens, or -1 if none was assigned.
	Replica int
	// RoutingMicros is the part of a finished request's queue time that the request spent in routers.
	RoutingMicros int64
	// EndMicros is the time at which the request ended, with any status.
	EndMicros int64
	// NeverArrived reports that the request depends on an abandoned request. Its times are 0.
	NeverArrived bool
	// Handoff is nil unless the cluster is disaggregated.
	Handoff *Handoff
}

// A Handoff is the transfer of a request from prefill to decode. Unless the request finished, the fields after
// LoadFailed are 0.
type Handoff struct {
	// PrefillReplica is the index of the prefill replica, or -1 if none was assigned.
	PrefillReplica int
	// LoadFailed reports that the KV was lost before the transfer reached the decode replica.
	LoadFailed bool
	// The five durations are consecutive, from the request's FirstScheduledMicros to its FirstTokenMicros.
	// DecodeQueueMicros and TransferMicros exclude any overlap with the prefill.
	PrefillMicros, DecodeQueueMicros, TransferMicros, GateMicros, FirstDecodeMicros int64
	// The decode replica had DecodeHitTokens in its prefix cache, and received TransferredTokens. Neither counts as a
	// cache hit.
	DecodeHitTokens, TransferredTokens int
}

// A Role is the stage of inference that the replicas of a replica pool run.
type Role string

// The roles.
const (
	// Aggregated replicas both prefill and decode.
	Aggregated Role = "aggregated"
	Prefill    Role = "prefill"
	Decode     Role = "decode"
)

// PoolUsage contains the statistics of one replica pool and its router.
type PoolUsage struct {
	Role     Role
	Replicas []ReplicaUsage
	// Attempts counts the replica selections, and Fallbacks counts the selections during an outage.
	Attempts, Fallbacks int64
	// Probes counts the queue length probes, and TurnedBack counts the requests that a full replica rejected.
	Probes, TurnedBack int64
	// Stranded counts the requests that the router will never assign.
	Stranded int64
	// ExpiredHolds counts the prefills whose lease expired while the decode replica still needed the blocks.
	ExpiredHolds int
	// Deadlocks counts the requests that timed out under [Push] while each replica pool waited for the other.
	Deadlocks int
}

// ReplicaUsage contains the statistics of one replica.
type ReplicaUsage struct {
	// Usage includes all the blocks of a shared tier.
	Usage
	// ServiceMicros is the time from the replica's join until its removal, its failure or the end of the replay.
	ServiceMicros int64
	Left, Failed  bool
	// Routed is the number of requests assigned to the replica. PeakOngoing is the maximum number of concurrent
	// requests.
	Routed, PeakOngoing int
	// OccupiedBlocks counts the GPU blocks that are cached or referenced, and DuplicatedBlocks counts the blocks that
	// another replica of the replica pool also has. Both are means of samples taken after each eighth of the requests
	// has ended.
	OccupiedBlocks, DuplicatedBlocks float64
	// PinnedBlockMicros is the number of pinned blocks of finished prefills, integrated over time.
	PinnedBlockMicros float64
	// TransferredTokens and TransferBusyMicros describe the link on which the replica receives KV from prefill
	// replicas.
	TransferredTokens, TransferBusyMicros int64
	// Fill is nil if the replica had no gate.
	Fill *Fill
}

// A Fill contains the delays and the keepalive time that a fill gate caused on its replica.
type Fill struct {
	Opened bool
	// ClosedMicros is the time for which the gate was closed. DrainMicros is the time by which the keepalive then
	// delayed the first step.
	ClosedMicros, DrainMicros int64
	// KeepaliveMicros is the part of ClosedMicros in which the keepalive runs, or would run with [Gate.Keepalive] set.
	KeepaliveMicros int64
}
