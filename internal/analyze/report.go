package analyze

import (
	"encoding/json"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A Report is the JSON document of an analysis. A metric that cannot be computed from the trace is nil.
type Report struct {
	Schema string          `json:"schema"`
	Kind   string          `json:"kind"`
	Input  report.Input    `json:"input"`
	Config json.RawMessage `json:"config"`

	Blocks             BlockCounts        `json:"blocks"`
	Reuse              Reuse              `json:"reuse"`
	ServerComparison   *ServerComparison  `json:"reported"`
	Curve              []CurvePoint       `json:"curve"`
	RequiredCapacities []RequiredCapacity `json:"capacity_for"`
	MissTotal          MissTotal          `json:"missed"`
	Misses             TraceMisses        `json:"misses"`
	Breaks             []PrefixBreak      `json:"breaks"`
	SharedPrefixes     []SharedPrefix     `json:"shared_prefixes"`
	Profile            TrafficProfile     `json:"profile"`
	Studies            *Studies           `json:"studies"`
	Rates              []RateDefinition   `json:"rates"`
	Warnings           []trace.Warning    `json:"warnings"`
}

// CloneWithoutText returns a copy of the report that contains no prompt text.
func (r Report) CloneWithoutText() *Report {
	r.Breaks, r.SharedPrefixes = slices.Clone(r.Breaks), slices.Clone(r.SharedPrefixes)
	for i := range r.Breaks {
		prefixBreak := &r.Breaks[i]
		prefixBreak.PrecedingText, prefixBreak.OldText, prefixBreak.NewText = nil, nil, nil
	}
	for i := range r.SharedPrefixes {
		r.SharedPrefixes[i].Text = nil
	}
	return &r
}

// BlockCounts counts the full blocks of all prompts.
type BlockCounts struct {
	BlockSize      *int     `json:"block_size"`
	FullBlocks     *int64   `json:"full"`
	UniqueBlocks   *int64   `json:"unique"`
	ReusableBlocks *int64   `json:"reusable"`
	HitRate        *float64 `json:"hit_rate"`
	// KVBytesPerToken is the KV cache size of one token, summed over all GPUs. KVBytesPerToken and every CapacityBytes
	// are nil if no model is specified.
	KVBytesPerToken *int64 `json:"kv_bytes_per_token"`
}

// Reuse contains the hits of an unlimited cache.
type Reuse struct {
	// The Engine fields are the upper bound on a replay's hits, including hits on output tokens. The fields are nil in
	// a stored report from an older release.
	EngineHitRate   *float64 `json:"engine_hit_rate"`
	EngineHitTokens *int64   `json:"engine_hit_tokens"`
	EngineBlockSize *int     `json:"engine_block_size"`

	// The remaining fields count only prompt tokens, in time order, at the block size of Report.Blocks.
	HitRate             *float64 `json:"hit_rate"`
	HitTokens           *int64   `json:"hit_tokens"`
	UncachedTokens      *int64   `json:"uncached_tokens"`
	WithinSessionTokens *int64   `json:"within_session_tokens"`
	WithinSessionRate   *float64 `json:"within_session_rate"`
	CrossSessionTokens  *int64   `json:"across_sessions_tokens"`
	CrossSessionRate    *float64 `json:"across_sessions_rate"`
}

// ServerComparison compares predicted hits with the cached tokens that a real server reported. The counts include only
// the requests that have a reported count.
type ServerComparison struct {
	RequestCount     int      `json:"requests"`
	PromptTokens     int64    `json:"prompt_tokens"`
	CachedTokens     int64    `json:"cached_tokens"`
	HitRate          *float64 `json:"hit_rate"`
	PredictedTokens  *int64   `json:"predicted_tokens"`
	PredictedHitRate *float64 `json:"predicted_hit_rate"`
	// UnderpredictedCount and OverpredictedCount count the requests whose reported
	// cached tokens are above and below the prediction.
	UnderpredictedCount *int `json:"requests_above"`
	OverpredictedCount  *int `json:"requests_below"`
}

// Hits contains the hit counts and the hit rate of one cache configuration.
type Hits struct {
	HitBlocks int64    `json:"hit_blocks"`
	HitTokens int64    `json:"hit_tokens"`
	HitRate   *float64 `json:"hit_rate"`
}

// A CurvePoint contains the hits of an LRU cache at one capacity.
type CurvePoint struct {
	CapacityBlocks int64  `json:"capacity_blocks"`
	CapacityBytes  *int64 `json:"capacity_bytes"`
	Hits
	FractionOfReusable *float64 `json:"share_of_ceiling"`
	EvictedTokens      int64    `json:"evicted_tokens"`
}

// A RequiredCapacity is the minimum LRU capacity that serves a percentage of Reuse.HitTokens.
type RequiredCapacity struct {
	PercentOfReusable int64  `json:"percent_of_ceiling"`
	CapacityBlocks    int64  `json:"capacity_blocks"`
	CapacityTokens    int64  `json:"capacity_tokens"`
	CapacityBytes     *int64 `json:"capacity_bytes"`
	Hits
}

// MissTotal contains the total of missed tokens. CapacityBlocks is nil if the total is for an unlimited cache.
type MissTotal struct {
	CapacityBlocks *int64 `json:"capacity_blocks"`
	MissedTokens   *int64 `json:"tokens"`
}

// A PrefixBreak aggregates the history rewrites that have the same cause or, if the cause is unknown, nearby offsets.
type PrefixBreak struct {
	OffsetTokens     int    `json:"offset_tokens"`
	LastOffsetTokens int    `json:"last_offset_tokens"`
	RequestCount     int    `json:"requests"`
	SessionCount     int    `json:"sessions"`
	RewrittenTokens  int64  `json:"rewritten_tokens"`
	ExampleID        string `json:"example_id"`
	EarlierID        string `json:"earlier_id"`
	// Cause is the cause of the example's rewrite. Cause is nil unless both requests are tokenized chat requests.
	Cause *chat.Cause `json:"cause,omitempty"`
	// PrecedingText is the text before OffsetTokens. OldText and NewText are the text after OffsetTokens in the
	// requests EarlierID and ExampleID.
	PrecedingText *string `json:"text_before"`
	OldText       *string `json:"text_was"`
	NewText       *string `json:"text_now"`
}

// A SharedPrefix is a prompt prefix that is common to several sessions. SavedTokens and Text cover only the tokens
// from offset StartOffsetTokens on, since the preceding tokens belong to a shorter shared prefix.
type SharedPrefix struct {
	LengthTokens      int      `json:"length_tokens"`
	StartOffsetTokens int      `json:"from_tokens"`
	RequestCount      int      `json:"requests"`
	SessionCount      int      `json:"sessions"`
	SavedTokens       int64    `json:"saved_tokens"`
	ExampleIDs        []string `json:"example_ids"`
	Text              *string  `json:"text"`
}

// A TrafficProfile contains the traffic statistics that do not depend on a cache.
type TrafficProfile struct {
	PromptTokens          stats.Distribution `json:"prompt_tokens"`
	OutputTokens          stats.Distribution `json:"output_tokens"`
	SessionCount          *int               `json:"sessions"`
	SessionsInferred      bool               `json:"sessions_inferred"`
	TurnCounts            stats.Distribution `json:"turns"`
	TurnIntervalMillis    stats.Distribution `json:"turn_gap_ms"`
	ThinkTimeMillis       stats.Distribution `json:"think_time_ms"`
	DurationSeconds       *float64           `json:"duration_s"`
	RequestsPerSecond     *float64           `json:"requests_per_s"`
	PeakRequestsPerMinute *int               `json:"busiest_minute_requests"`
}

// Studies contains the metrics that require additional passes over the trace.
type Studies struct {
	OptimalEviction []OptimalEvictionPoint `json:"optimal"`
	TimeToLive      []TTLPoint             `json:"time_to_live"`
	BlockSizes      []BlockSizePoint       `json:"block_sizes"`
}

// An OptimalEvictionPoint contains the maximum hits that any eviction policy achieves at one capacity.
type OptimalEvictionPoint struct {
	CapacityBlocks int64 `json:"capacity_blocks"`
	Hits
	LRUHitBlocks int64 `json:"lru_hit_blocks"`
}

// A TTLPoint contains the hits of an unlimited cache in which a block expires a fixed time after the block's last use.
type TTLPoint struct {
	TTLSeconds int64 `json:"ttl_s"`
	Hits
}

// A BlockSizePoint contains the prompt hits of an unlimited cache at one block size.
type BlockSizePoint struct {
	BlockSize int `json:"block_size"`
	Hits
}
