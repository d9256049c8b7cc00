package simulate

// A Result is the output of a replay. Times are integer microseconds on the trace's clock.
type Result struct {
	// Config contains the effective settings: sizes that were 0 have their default values, and tiers of 0 blocks are
	// omitted.
	Config Config
	// Requests has one entry for each request, in trace order.
	Requests []Request
	// Losses is parallel to Requests if [Config.Explain] is set. The entry of an unfinished request is the zero value.
	// Losses is nil for a trace that has only lengths, whose cache misses cannot be classified.
	Losses []Losses
	// TokenGaps is the histogram of the inter-token latencies of the measured, finished requests, in ascending order.
	TokenGaps []Gap
	// Usage covers the entire replay, including the warm-up.
	Usage Usage
	// Tiers is the usage of each tier of Config.Tiers.
	Tiers []TierUsage
	// Timeline is the block usage over time.
	Timeline Timeline
	// Pools is nil for one engine. In a cluster, Usage and Timeline are sums over all replicas, including the peaks,
	// and cover only the tiers of the first replica pool.
	Pools []PoolUsage
}

// A Timeline splits a replay into at most 64 intervals, starting at the first arrival. The last interval ends with the
// replay, and can be shorter.
type Timeline struct {
	StartMicros, IntervalMicros int64
	// PoolBlocks and TierBlocks are the mean block counts in each interval. TierBlocks is nil without a tier.
	PoolBlocks, TierBlocks []float64
}

// A Status is the final status of a request.
type Status string

// The final statuses.
const (
	Finished Status = "finished"
	// Rejected is the status of a request whose prompt is empty, or has at least MaxModelLen tokens.
	Rejected Status = "rejected"

	// Failed is the status of a request whose replica failed or whose KV was lost. Failed, Cancelled and Abandoned
	// occur only in a cluster.
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	// Abandoned is the status of a request that no router will assign, and of the requests that depend on such a
	// request.
	Abandoned Status = "abandoned"
)

// A Request is the result of one request. Unless the request finished, the numeric fields after ArrivalMicros are 0.
// With disaggregation, the cache hits and the first step refer to the prefill stage.
type Request struct {
	ID, SessionID string
	// Turn is the number of earlier requests in the session.
	Turn     int
	Priority int64
	Status   Status
	// Measured is false during warm-up.
	Measured bool
	// Dependent reports that the request arrives after earlier requests have ended, and not at a timestamp.
	Dependent    bool
	PromptTokens int

	ArrivalMicros int64
	// FirstScheduledMicros is the start time of the request's first step.
	FirstScheduledMicros int64
	// FirstTokenMicros and FinishMicros are the end times of steps.
	FirstTokenMicros, FinishMicros int64
	// TierMicros is the part of the queue time that the request's lookup and load would take on an idle engine.
	TierMicros int64
	// IntakeMicros is the front-end latency: the part of the queue time before the request reaches the scheduler.
	IntakeMicros int64

	OutputTokens int
	// Truncated reports that MaxModelLen truncated the output.
	Truncated bool
	// LocalHitTokens and ExternalHitTokens are the prompt tokens that the GPU cache and a tier supplied at the first
	// admission.
	LocalHitTokens, ExternalHitTokens int
	// HitTier is the index in [Result.Tiers] of the tier that supplied ExternalHitTokens.
	HitTier     int
	Preemptions int
	// Route is nil for one engine.
	Route *Route
}

// TTFTMicros returns the time to first token of a finished request.
func (r *Request) TTFTMicros() int64 { return r.FirstTokenMicros - r.ArrivalMicros }

// E2EMicros returns the time from a finished request's arrival to its end.
func (r *Request) E2EMicros() int64 { return r.FinishMicros - r.ArrivalMicros }

// EndMicros returns the time at which the request ended, with any status.
func (r *Request) EndMicros() int64 {
	if r.Route != nil {
		return r.Route.EndMicros
	}
	return max(r.FinishMicros, r.ArrivalMicros)
}

// UncachedTokens returns the number of prompt tokens that no cache supplied.
func (r *Request) UncachedTokens() int {
	return r.PromptTokens - r.LocalHitTokens - r.ExternalHitTokens
}

// A Gap is an inter-token latency and its number of occurrences.
type Gap struct{ Micros, Count int64 }

// Usage is the utilization of the engine, its block pool and its tiers.
type Usage struct {
	// ElapsedMicros is the time from the first arrival until the last request ends or, in a cluster, until the last
	// block is free.
	ElapsedMicros int64
	Steps         int64
	// BusyMicros is the time spent in steps.
	BusyMicros        int64
	LongestStepMicros int64
	// PeakStepTokens and PeakStepRequests are the maxima over all steps.
	PeakStepTokens, PeakStepRequests int
	// HeldByBudgetMicros, HeldBySeqsMicros and HeldByBlocksMicros are the times during which a queued request was
	// blocked by the token budget, by MaxNumSeqs, and by a lack of free blocks.
	HeldByBudgetMicros, HeldBySeqsMicros, HeldByBlocksMicros int64

	// Pool counts the blocks that requests reference; an unreferenced cached block is free. Tier counts the stored
	// blocks of all tiers.
	Pool, Tier Occupancy
	// EvictedBlocks counts the cached GPU blocks that were reallocated.
	EvictedBlocks int64

	Loads, LoadedTokens int64
	// LinkBusyMicros is the time for which a tier's link was transferring, summed over the tiers.
	LinkBusyMicros int64
}

// TierUsage is the utilization of one tier.
type TierUsage struct {
	Stored                              Occupancy
	Loads, LoadedTokens, LinkBusyMicros int64
}

// Occupancy is the block usage of a block pool or a tier.
type Occupancy struct {
	PeakBlocks int
	// BlockMicros is the number of blocks, integrated over time.
	BlockMicros float64
}

// A Step is one forward pass of the model.
type Step struct {
	StartMicros, EndMicros int64
	// Scheduled lists the requests of the step, in scheduling order.
	Scheduled []Scheduled
	// Preempted lists the IDs of the requests preempted since the previous step, in order.
	Preempted []string
	// FreeBlocks is counted after scheduling, before any request of the step finishes.
	FreeBlocks int
	// HeldBy is the limit that blocked a queued request, or "" if no request was blocked.
	HeldBy Limit
	// Role and Replica identify the engine in a cluster. Role is "" for one engine.
	Role    Role
	Replica int
}

// A Limit is a resource limit that can block a queued request.
type Limit string

// The limits: MaxNumBatchedTokens, MaxNumSeqs, and the size of the block pool.
const (
	HeldByBudget Limit = "budget"
	HeldBySeqs   Limit = "seqs"
	HeldByBlocks Limit = "blocks"
)

// Scheduled is the number of tokens that one request computes in a step.
type Scheduled struct {
	ID     string
	Tokens int
}
