// Package report defines the JSON report of a replay, and computes its metrics. [NewSimulation] builds a report from a
// [simulate.Result], and encoding/json decodes a stored report into a [Simulation]. docs/reports.md describes every
// field.
//
// The JSON name of a field includes its unit. An undefined metric is nil, which is null in JSON, and is never 0.
package report

import (
	"cmp"
	"encoding/json"
	"io"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/trace"
)

// Schema is the schema version of the reports. Within a version, fields may be added, but no field is removed or
// changes its meaning.
const Schema = "kvlens/v1"

// A Simulation is the report of one replay. A Simulation contains no wall-clock time, host name, file name or program
// version, so identical replays produce identical bytes.
type Simulation struct {
	Schema string `json:"schema"`
	Kind   string `json:"kind"`
	Input  Input  `json:"input"`
	// Config is a JSON object of the flags that reproduce the report. Config is nil unless the command line created the
	// report.
	Config json.RawMessage `json:"config"`
	Timing Timing          `json:"timing"`
	// Hardware is nil if no model is configured.
	Hardware *Hardware `json:"hardware"`
	// Overloaded reports that the latencies are dominated by queueing behind a backlog of requests.
	Overloaded bool     `json:"overloaded"`
	Requests   Requests `json:"requests"`

	// The fields from Cache to TTFTByTurn cover the measured, finished requests.
	Cache          Cache        `json:"cache"`
	VLLMCounters   VLLMCounters `json:"vllm_counters"`
	TTFT           Distribution `json:"ttft_ms"`
	E2E            Distribution `json:"e2e_ms"`
	Queue          Distribution `json:"queue_ms"`
	TPOT           Distribution `json:"tpot_ms"`
	ITL            Distribution `json:"itl_ms"`
	Throughput     Throughput   `json:"throughput"`
	TTFTByUncached []Group      `json:"ttft_by_uncached_tokens"`
	TTFTByTurn     []Group      `json:"ttft_by_turn"`

	// TTFTHistogram and Timeline contain the chart data. Timeline is nil if the replay's duration is 0.
	TTFTHistogram *Histogram `json:"ttft_histogram"`
	Timeline      *Timeline  `json:"timeline"`

	Engine Engine `json:"engine"`
	Pool   Pool   `json:"pool"`
	// Tier is the sum over all external tiers, or nil if there are none. Tiers has one entry for each tier.
	Tier  *Tier        `json:"tier"`
	Tiers []TierDetail `json:"tiers"`
	// Cluster is nil for a single engine.
	Cluster *Cluster `json:"cluster"`
	// Observed and Remedies are set only by the command line, for --metrics and --explain.
	Observed *Observed       `json:"observed,omitempty"`
	Remedies []Remedy        `json:"remedies,omitempty"`
	Warnings []trace.Warning `json:"warnings"`
}

// Input summarizes the trace that was replayed.
type Input struct {
	Format               string `json:"format"`
	Unit                 string `json:"unit"`
	Requests             int    `json:"requests"`
	PromptTokens         int64  `json:"prompt_tokens"`
	OutputTokens         int64  `json:"output_tokens"`
	ReportedCachedTokens *int64 `json:"reported_cached_tokens"`
	SkippedLines         int    `json:"skipped_lines"`
	// RejectedRequests and MediaParts are nil unless a tokenizer encoded at least one prompt.
	RejectedRequests *int   `json:"rejected_requests,omitempty"`
	MediaParts       *int   `json:"media_parts,omitempty"`
	Digest           string `json:"digest"`
}

// NewInput converts the summary of a loaded trace to an Input.
func NewInput(summary trace.Summary) Input {
	input := Input{
		Format: summary.Format, Unit: cmp.Or(summary.Unit, "tokens"), Requests: summary.Requests,
		PromptTokens: summary.PromptTokens, OutputTokens: summary.OutputTokens,
		ReportedCachedTokens: summary.ReportedCachedTokens, SkippedLines: summary.SkippedLines, Digest: summary.Digest,
	}
	if summary.Tokenized {
		input.RejectedRequests, input.MediaParts = &summary.RejectedRequests, &summary.MediaParts
	}
	return input
}

// Tokenized reports whether a tokenizer encoded at least one prompt.
func (in Input) Tokenized() bool { return in.RejectedRequests != nil }

// Timing identifies the model that computed the step times.
type Timing struct {
	// Source is "linear", "roofline" or "calibrated".
	Source string `json:"source"`
}

// Hardware describes the model and the GPUs of one engine. WeightBytes is the size of the weights on each GPU, and
// KVBytes is the KV size of one token on each GPU.
type Hardware struct {
	Model              string `json:"model"`
	GPU                string `json:"gpu"`
	TensorParallelSize int    `json:"tensor_parallel_size"`
	WeightType         string `json:"weight_type"`
	WeightBytes        int64  `json:"weight_bytes_per_gpu"`
	KVBytes            int64  `json:"kv_bytes_per_token_per_gpu"`
}

// Requests counts the requests by final status, including the warm-up. Failed, Cancelled and Abandoned are 0 for a
// single engine.
type Requests struct {
	Finished    int `json:"finished"`
	Rejected    int `json:"rejected"`
	Failed      int `json:"failed"`
	Cancelled   int `json:"cancelled"`
	Abandoned   int `json:"abandoned"`
	Preemptions int `json:"preemptions"`
	// Measured counts the finished requests that arrived after the warm-up.
	Measured int `json:"measured"`
	// Truncated counts the finished requests whose output was truncated at the maximum model length.
	// Objectives and gates treat truncated requests as unfinished.
	Truncated int `json:"truncated"`
	// UnfinishedDigest identifies the set of unfinished and truncated requests. UnfinishedDigest is empty if that set
	// is empty.
	UnfinishedDigest string `json:"unfinished_digest,omitempty"`
}

// Cache counts the prompt tokens that the GPU prefix cache (local) and the tiers (external) supplied. The denominator
// of each rate is PromptTokens.
type Cache struct {
	PromptTokens      int64    `json:"prompt_tokens"`
	LocalHitTokens    int64    `json:"local_hit_tokens"`
	ExternalHitTokens int64    `json:"external_hit_tokens"`
	LocalHitRate      *float64 `json:"local_hit_rate"`
	ExternalHitRate   *float64 `json:"external_hit_rate"`
	HitRate           *float64 `json:"hit_rate"`
	// Losses is nil unless [simulate.Config.Explain] is set and prefix reuse is known.
	Losses *Losses `json:"losses,omitempty"`
}

// VLLMCounters contains vLLM's metrics of the same names, in tokens. The tiers are queried only for the tokens that
// missed the GPU cache, so the two hit rates have different denominators and cannot be summed.
type VLLMCounters struct {
	Queries         int64    `json:"prefix_cache_queries"`
	Hits            int64    `json:"prefix_cache_hits"`
	HitRate         *float64 `json:"prefix_cache_hit_rate"`
	ExternalQueries int64    `json:"external_prefix_cache_queries"`
	ExternalHits    int64    `json:"external_prefix_cache_hits"`
	ExternalHitRate *float64 `json:"external_prefix_cache_hit_rate"`
}

// Throughput contains the rates over the measurement window. The window starts when the engine first processes a
// measured request, which is the first arrival if there is no warm-up. The window ends when the last measured request
// finishes.
type Throughput struct {
	RequestsPerSecond     *float64 `json:"requests_per_s"`
	OutputTokensPerSecond *float64 `json:"output_tokens_per_s"`
	OutputTokens          int64    `json:"output_tokens"`
	Seconds               *float64 `json:"duration_s"`
}

// A Group contains the metrics of the requests whose turn index, or uncached token count, is in the closed interval
// [From, To].
type Group struct {
	From int `json:"from"`
	// To is nil in the last group, which has no upper bound.
	To           *int         `json:"to"`
	Requests     int          `json:"requests"`
	PromptTokens int64        `json:"prompt_tokens"`
	HitTokens    int64        `json:"hit_tokens"`
	HitRate      *float64     `json:"hit_rate"`
	TTFT         Distribution `json:"ttft_ms"`
}

// Engine contains the step count and the time breakdown of the entire replay.
type Engine struct {
	Steps          int64   `json:"steps"`
	ElapsedSeconds float64 `json:"elapsed_s"`
	BusySeconds    float64 `json:"busy_s"`
	// HeldByBudgetSeconds, HeldBySeqsSeconds and HeldByBlocksSeconds are the times during which a queued request was
	// blocked by the token budget, by MaxNumSeqs, and by a lack of free blocks.
	HeldByBudgetSeconds float64 `json:"held_by_budget_s"`
	HeldBySeqsSeconds   float64 `json:"held_by_seqs_s"`
	HeldByBlocksSeconds float64 `json:"held_by_blocks_s"`
}

// Occupancy is the capacity and the block usage of a block pool or a tier, over the entire replay.
type Occupancy struct {
	CapacityBlocks int      `json:"capacity_blocks"`
	MeanBlocks     *float64 `json:"mean_blocks"`
	PeakBlocks     int      `json:"peak_blocks"`
	CapacityTokens int64    `json:"capacity_tokens"`
	// CapacityBytes is the total over all GPUs, or nil if no model is configured.
	CapacityBytes *int64 `json:"capacity_bytes"`
}

// Pool describes the GPU block pool. Its Occupancy counts the usable blocks that requests reference.
type Pool struct {
	Occupancy
	EvictedBlocks int64 `json:"evicted_blocks"`
}

// Tier describes the stored blocks of an external tier, and the utilization of the tier's link.
type Tier struct {
	Occupancy
	Loads           int64   `json:"loads"`
	LoadedTokens    int64   `json:"loaded_tokens"`
	LinkBusySeconds float64 `json:"link_busy_s"`
}

// A TierDetail describes one tier. Its HitTokens are included in [Cache.ExternalHitTokens].
type TierDetail struct {
	Kind      string   `json:"kind"`
	HitTokens int64    `json:"hit_tokens"`
	HitRate   *float64 `json:"hit_rate"`
	Tier
}

// WriteJSON writes the report to w as indented JSON, with the keys in a fixed order.
func (s *Simulation) WriteJSON(w io.Writer) error {
	return jsonwriter.WriteDocument(w, s)
}
