package report

// A Cluster contains the metrics of a replay on several engines. In a report with a Cluster, [Simulation.Engine] and
// [Simulation.Pool] are sums over all replicas, and Hardware, Timing and the tiers describe the first replica pool.
type Cluster struct {
	// Router is the name of the routing policy.
	Router string `json:"router"`
	// Connector contains the KV connector names, joined by "+". Connector is nil unless the cluster is disaggregated.
	Connector *string `json:"connector"`
	// Replicas and GPUs include the replicas that joined, left or failed during the replay. GPUs is nil if no model is
	// configured.
	Replicas int  `json:"replicas"`
	GPUs     *int `json:"gpus"`
	// Balance describes the first replica pool, which is the only replica pool whose hits count as cache hits.
	Balance
	TTFTParts TTFTParts `json:"ttft_parts_ms"`
	// Transfer is nil unless the cluster is disaggregated. FillGate is nil unless a fill gate opened.
	Transfer *Transfer `json:"transfer"`
	FillGate *FillGate `json:"fill_gate"`
	// Pools contains the aggregated pool, or the prefill pool followed by the decode pool.
	Pools []ReplicaPool `json:"pools"`
}

// Balance measures how evenly a router distributed the load and the cached blocks over a replica pool.
type Balance struct {
	// RequestImbalance and WorkImbalance are the maxima of [Replica.Requests] and [Replica.ComputedTokens], each
	// divided by its mean over the replicas. A value of 1 indicates an even distribution.
	RequestImbalance *float64 `json:"request_imbalance"`
	WorkImbalance    *float64 `json:"work_imbalance"`
	// DuplicatedShare is the sum of [Replica.DuplicatedBlocks] divided by the sum of [Replica.OccupiedBlocks].
	DuplicatedShare *float64 `json:"duplicated_share"`
}

// TTFTParts splits the time to first token into consecutive phases, whose means sum to the mean TTFT. The distributions
// after Prefill contain only nil values unless the cluster is disaggregated.
type TTFTParts struct {
	Routing     Distribution `json:"routing"`
	Queue       Distribution `json:"queue"`
	Prefill     Distribution `json:"prefill"`
	DecodeQueue Distribution `json:"decode_queue"`
	Transfer    Distribution `json:"transfer"`
	Gate        Distribution `json:"gate"`
	FirstDecode Distribution `json:"first_decode"`
}

// Transfer describes the KV transfers from prefill replicas to decode replicas. Transferred tokens do not count as
// cache hits.
type Transfer struct {
	// TransferredTokens, DecodeHitTokens and RecomputedTokens cover the measured, finished requests. The other fields
	// cover the entire replay.
	TransferredTokens int64 `json:"transferred_tokens"`
	DecodeHitTokens   int64 `json:"decode_hit_tokens"`
	// RecomputedTokens counts the prompt tokens that a decode replica recomputed because their KV was lost.
	RecomputedTokens int64 `json:"recomputed_tokens"`
	// LinkBusyShare is the fraction of the replay during which a decode replica's link was busy, averaged over the
	// decode replicas.
	LinkBusyShare      *float64 `json:"link_busy_share"`
	PinnedBlockSeconds float64  `json:"pinned_block_s"`
	// LoadFailures counts the requests whose KV was lost. ExpiredHolds counts the prefills whose lease expired while
	// the decode replica still needed the blocks.
	LoadFailures int `json:"load_failures"`
	ExpiredHolds int `json:"expired_holds"`
}

// A FillGate contains the delays and idle times that result from blocking generation until all requests of a benchmark
// have arrived.
type FillGate struct {
	Keepalive bool `json:"keepalive"`
	// FillSeconds is the maximum time that a gate took to open. The other durations are means over the replicas whose
	// gate opened.
	FillSeconds float64 `json:"fill_s"`
	// IdleWithoutKeepaliveSeconds and IdleWithKeepaliveSeconds are the times for which the GPUs are idle while the gate
	// is closed.
	IdleWithoutKeepaliveSeconds float64 `json:"idle_without_keepalive_s"`
	IdleWithKeepaliveSeconds    float64 `json:"idle_with_keepalive_s"`
	// DrainSeconds is the time by which the keepalive delayed the first step.
	DrainSeconds float64 `json:"drain_s"`
	// UsefulSeconds is the time spent in steps. ReportedSeconds also includes the time spent in the keepalive, as a GPU
	// monitor would.
	UsefulSeconds   float64 `json:"useful_busy_s"`
	ReportedSeconds float64 `json:"reported_busy_s"`
}

// A ReplicaPool describes a set of identical engines that share one router.
type ReplicaPool struct {
	// Role is "aggregated", "prefill" or "decode".
	Role     string    `json:"role"`
	Timing   Timing    `json:"timing"`
	Hardware *Hardware `json:"hardware"`
	// CapacityBlocks is the number of usable GPU blocks of each replica.
	CapacityBlocks int `json:"capacity_blocks"`
	Balance
	Routing  Routing   `json:"routing"`
	Replicas []Replica `json:"replicas"`
}

// Routing contains the counters of a replica pool's router.
type Routing struct {
	// Attempts counts the replica selections. Fallbacks counts the selections during a router outage.
	Attempts  int64 `json:"attempts"`
	Fallbacks int64 `json:"fallbacks"`
	// Probes counts the queue length probes. TurnedBack counts the requests that a full replica rejected.
	Probes     int64 `json:"probes"`
	TurnedBack int64 `json:"turned_back"`
	// Stranded counts the requests that the router will never assign.
	Stranded int64 `json:"stranded"`
}

// A Replica contains the metrics of one engine in a replica pool.
type Replica struct {
	// Replica is the index of the replica in its replica pool.
	Replica int `json:"replica"`
	// State is "serving", "left" or "failed" at the end of the replay, or "absent" if the replay ended before the
	// replica joined.
	State string `json:"state"`
	// ServiceSeconds is the time from the replica's join until its removal, its failure or the end of the replay.
	ServiceSeconds float64 `json:"service_s"`
	// Requests counts the requests routed to the replica. PeakOngoing is the maximum number of concurrent requests.
	Requests    int `json:"requests"`
	PeakOngoing int `json:"peak_ongoing"`

	// The fields from PromptTokens to TTFT cover the replica's measured, finished requests. A decode replica has no
	// cache hits.
	PromptTokens      int64        `json:"prompt_tokens"`
	LocalHitTokens    int64        `json:"local_hit_tokens"`
	ExternalHitTokens int64        `json:"external_hit_tokens"`
	HitRate           *float64     `json:"hit_rate"`
	ComputedTokens    int64        `json:"computed_tokens"`
	TTFT              Distribution `json:"ttft_ms"`

	Engine Engine `json:"engine"`
	Pool   Pool   `json:"pool"`
	// OccupiedBlocks counts the GPU blocks that are cached or referenced. DuplicatedBlocks counts the blocks that
	// another replica of the replica pool also has. Both are means of samples taken after each eighth of the requests
	// has ended.
	OccupiedBlocks     float64 `json:"occupied_blocks"`
	DuplicatedBlocks   float64 `json:"duplicated_blocks"`
	PinnedBlockSeconds float64 `json:"pinned_block_s"`
	// TierLinkBusySeconds describes the replica's links from the tiers. TransferredTokens and TransferLinkBusySeconds
	// describe its link from the prefill replicas.
	TierLinkBusySeconds     float64 `json:"tier_link_busy_s"`
	TransferredTokens       int64   `json:"transferred_tokens"`
	TransferLinkBusySeconds float64 `json:"transfer_link_busy_s"`
	// FillSeconds is the time that the replica's fill gate took to open, or nil if no gate opened.
	FillSeconds *float64 `json:"fill_s"`
}
