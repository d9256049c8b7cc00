package report

import "github.com/kvlens/kvlens/simulate"

// Losses classifies the cache misses of the measured requests. Each field is the sum of the field of the same name in
// [simulate.Losses]. The fields and the hit tokens of a [Cache] sum to [Cache.PromptTokens].
type Losses struct {
	NewTokens            int64 `json:"new_tokens"`
	RewrittenTokens      int64 `json:"rewritten_tokens"`
	OtherReplicaTokens   int64 `json:"other_replica_tokens"`
	EvictedTokens        int64 `json:"evicted_tokens"`
	NotYetComputedTokens int64 `json:"not_yet_computed_tokens"`
	LastBlockTokens      int64 `json:"last_block_tokens"`
}

func sumLosses(result *simulate.Result) *Losses {
	if result.Losses == nil {
		return nil
	}
	sum := new(Losses)
	for i, misses := range result.Losses {
		if result.Requests[i].Measured {
			sum.NewTokens += int64(misses.NewTokens)
			sum.RewrittenTokens += int64(misses.RewrittenTokens)
			sum.OtherReplicaTokens += int64(misses.OtherReplicaTokens)
			sum.EvictedTokens += int64(misses.EvictedTokens)
			sum.NotYetComputedTokens += int64(misses.NotYetComputedTokens)
			sum.LastBlockTokens += int64(misses.LastBlockTokens)
		}
	}
	return sum
}

// Observed contains the cache hits and latencies that were measured on real servers.
type Observed struct {
	// Source is "metrics" for Prometheus scrapes, or "trace" for the cached token counts recorded in the trace.
	Source string `json:"source"`
	// Requests is nil if the metrics contain no request count.
	Requests     *int64   `json:"requests"`
	PromptTokens int64    `json:"prompt_tokens"`
	HitTokens    int64    `json:"hit_tokens"`
	HitRate      *float64 `json:"hit_rate"`
	// The fields from LocalHitTokens to TTFT are set only if Source is "metrics".
	LocalHitTokens    *int64       `json:"local_hit_tokens"`
	ExternalHitTokens *int64       `json:"external_hit_tokens"`
	LocalHitRate      *float64     `json:"local_hit_rate"`
	ExternalHitRate   *float64     `json:"external_hit_rate"`
	TTFT              Distribution `json:"ttft_ms"`
	// UnexplainedTokens is the replay's hit tokens minus the observed hit tokens. For "metrics", the observed hit rate
	// is applied to the replay's prompt tokens. For "trace", only the requests with a recorded cached token count are
	// compared. UnexplainedTokens is nil if prefix reuse is unknown.
	UnexplainedTokens *int64 `json:"unexplained_tokens"`
}

// A Remedy is a recommendation for reducing one large category of cache misses.
type Remedy struct {
	// Loss is the JSON name of a field of [Losses], or "unexplained_tokens".
	Loss    string `json:"loss"`
	Message string `json:"message"`
	// CompareFlags are the arguments of "kvlens compare" that test the recommendation, with this report as --config.
	// CompareFlags is empty if no flag can test the recommendation.
	CompareFlags []string `json:"compare_flags"`
}
