package simulate

import (
	"time"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// A Policy is one of vLLM's scheduling policies.
type Policy string

// The scheduling policies, with vLLM's names.
const (
	FCFS                 Policy = "fcfs"
	Priority             Policy = "priority"
	ShortestPrefillFirst Policy = "shortest_prefill_first"
)

// Policies returns every policy.
func Policies() []Policy { return []Policy{FCFS, Priority, ShortestPrefillFirst} }

// Config contains the settings of a replay. Start from [ConfigFor] or [DefaultConfig]. The engine fields have the same
// meaning as vLLM's flags of the same names.
type Config struct {
	// BlockSize is the number of tokens in a KV cache block.
	BlockSize int
	// NumGPUBlocks is the size of the block pool, including vLLM's null block. If NumGPUBlocks is 0, the size is
	// derived from the memory of Hardware. If Hardware is also nil, the capacity is the larger of 464,000 tokens and
	// MaxModelLen.
	NumGPUBlocks int
	// MaxNumBatchedTokens is the token budget of a step.
	MaxNumBatchedTokens int
	// MaxNumSeqs is the maximum number of running requests. If MaxNumSeqs is 0, the default is the smaller of
	// MaxNumBatchedTokens and vLLM's default for the GPU, which is 1,024 on most GPUs.
	MaxNumSeqs int
	// MaxModelLen is the maximum length of a request in tokens, including prompt and output. If MaxModelLen is 0, the
	// default is the model's context length or, without a model, the larger of 131,072 and the length of the trace's
	// longest request. This default is limited to the capacity of the block pool.
	MaxModelLen int
	// LongPrefillTokenThreshold is the maximum number of tokens scheduled for one request in a step, or 0 for no limit.
	LongPrefillTokenThreshold int
	SchedulingPolicy          Policy
	EnablePrefixCaching       bool
	AsyncScheduling           bool
	// AdmitByChunk admits a request if the free blocks suffice for its first chunk, instead of for its entire prompt.
	// The setting corresponds to vLLM's --no-scheduler-reserve-full-isl.
	AdmitByChunk bool
	// StarvationBound, if positive, makes [ShortestPrefillFirst] prioritize the requests that reached the scheduler at
	// least StarvationBound ago, oldest first. vLLM has no equivalent setting.
	StarvationBound time.Duration

	// The duration of a step is StepBase, plus StepPerToken for each scheduled token. If both are 0, the duration is
	// computed from Hardware.
	StepBase, StepPerToken time.Duration
	// Hardware is the model and its GPUs, or nil.
	Hardware *Hardware

	// Tiers lists the KV stores outside the GPU. Every block is saved to every tier, and a request loads from the first
	// tier that has the longest match.
	Tiers []Tier
	Load  Load
	// Cluster is nil for a single engine.
	Cluster *Cluster

	// Explain enables the computation of [Result.Losses]. All other results are unchanged.
	Explain bool

	// OnStep, if not nil, is called for each step, in order of end time. The Step and its slices are valid only during
	// the call. If OnStep returns an error, [Run] stops and returns that error.
	OnStep func(*Step) error
	// OnProgress, if not nil, is called periodically with the number of ended requests and the total number of
	// requests.
	OnProgress func(endedCount, totalCount int64)
}

// Load determines when the requests of the trace arrive. At most one of RateScale, SessionRate and Concurrency may have
// a non-default value.
type Load struct {
	// RateScale divides the timestamps of the trace, but not the delays of dependent requests. 0 is equivalent to 1.
	RateScale float64
	// SessionRate, if positive, is the mean number of sessions started per second, as a Poisson process seeded by Seed.
	// Sub-agent sessions are shifted together with their parent session.
	SessionRate float64
	// Concurrency, if positive, is the number of sessions kept in flight.
	Concurrency int
	// Seed is the random seed of the Poisson process and of a cluster's routers.
	Seed uint64

	// A request is replayed but not measured if the request arrives within WarmupTime of the first arrival, or is among
	// the first WarmupPercent percent of all arrivals.
	WarmupTime    time.Duration
	WarmupPercent float64
}

// DefaultConfig returns vLLM's server defaults for an 80 GiB GPU, except that scheduling is synchronous. The block pool
// size and the linear step times approximate an 8-billion-parameter model on an H100.
func DefaultConfig() Config {
	return Config{
		BlockSize:           16,
		MaxNumBatchedTokens: deployment.DefaultTokenBudget,
		SchedulingPolicy:    FCFS,
		EnablePrefixCaching: true,
		StepBase:            6 * time.Millisecond,
		StepPerToken:        20 * time.Microsecond,
		Load:                Load{RateScale: 1},
	}
}

// newSchedulerConfig converts the scheduler settings of config to the engine's types.
func newSchedulerConfig(config *Config) engine.SchedulerConfig {
	schedulerConfig := engine.SchedulerConfig{
		MaxNumBatchedTokens:       config.MaxNumBatchedTokens,
		MaxNumSeqs:                config.MaxNumSeqs,
		LongPrefillTokenThreshold: config.LongPrefillTokenThreshold,
		AsyncScheduling:           config.AsyncScheduling,
		AdmitByChunk:              config.AdmitByChunk,
	}
	if config.SchedulingPolicy == ShortestPrefillFirst && config.StarvationBound > 0 {
		schedulerConfig.StarvationBoundMicros = max(costmodel.RoundToMicros(config.StarvationBound), 1)
	}
	return schedulerConfig
}

// blockPoolCapacityTokens returns the capacity of the block pool in tokens, excluding the null block.
func (c *Config) blockPoolCapacityTokens() int64 { return int64(c.NumGPUBlocks-1) * int64(c.BlockSize) }

// resolveDefaults returns c with a default value for each size that is 0, and without the tiers of 0 blocks.
func (c Config) resolveDefaults(w *workload.Workload) Config {
	traceStats := deployment.TraceStats{MaxRequestTokens: w.MaxRequestTokens()}
	resolvedLimits := deployment.Limits{
		NumGPUBlocks: c.NumGPUBlocks, MaxNumBatchedTokens: c.MaxNumBatchedTokens,
		MaxNumSeqs: c.MaxNumSeqs, MaxModelLen: c.MaxModelLen,
	}.WithDefaults(c.Hardware.unwrap(), c.BlockSize, traceStats)
	c.NumGPUBlocks = resolvedLimits.NumGPUBlocks
	c.MaxNumSeqs, c.MaxModelLen = resolvedLimits.MaxNumSeqs, resolvedLimits.MaxModelLen
	if c.Load.RateScale == 0 {
		c.Load.RateScale = 1
	}
	c.Tiers = c.listNonEmptyTiers()
	return c
}
