// Package analyze computes the metrics that depend only on the order of a trace's requests: the prompt tokens that a
// cache could serve, the cache capacity that the hits require, and the cause of each cache miss. docs/analyze.md
// defines every metric.
//
// Like a replay, an analysis operates on extents of blocks, so the run time depends on the request count and not on the
// prompt lengths.
package analyze

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// Options are the settings of an analysis.
type Options struct {
	// BlockSize is the number of tokens per block, or 0 for the block size of the trace.
	BlockSize int
	// EngineBlockSize is the block size of the upper bound on a replay's hits. The value 0 selects BlockSize, or the
	// default block size of a replay if BlockSize is also 0.
	EngineBlockSize int
	// CapacityBlocks lists the cache capacities of the hit rate curve. If the list is empty, up to twelve capacities
	// are derived from the trace. If the list has exactly one element, the cache misses are classified at that
	// capacity.
	CapacityBlocks []int
	// IncludeStudies enables the studies, which require additional passes over the trace.
	IncludeStudies bool
}

// A Result contains the report of an analysis and the per-request metrics.
type Result struct {
	// Report contains prompt excerpts if the trace contains prompt text.
	Report *Report
	// Options are the effective options, with both block sizes resolved.
	Options Options
	// Requests contains the metrics of each request, in trace order.
	Requests []Request
}

// A Request contains the metrics of one request.
type Request struct {
	*workload.Request
	// SessionStart is the first request of this request's session.
	SessionStart *workload.Request
	// TurnIndex is the number of earlier requests of the session, in time order.
	TurnIndex int
	// ReusableTokens is the number of prompt tokens that an unlimited cache serves.
	ReusableTokens int64
	// WithinSessionTokens is the number of reusable tokens that the same session had already sent.
	WithinSessionTokens int64
	// ReuseDistanceBlocks is the minimum LRU capacity that serves all reusable tokens.
	ReuseDistanceBlocks int64
	// IdleMicros is the time since the previous use of the last reusable block.
	IdleMicros int64
	Misses     Misses
	// Rewrite is nil unless the request rewrote its session's history and the rewrite caused cache misses.
	Rewrite *Rewrite
}

// An analyzer contains the intermediate state from which the sections of a report are computed.
type analyzer struct {
	workload  *workload.Workload
	timeOrder []int32 // request indexes, sorted by time
	sessions  workload.Sessions
	requests  []Request
	reuse     *reuseIndex
	curve     hitCurve
	report    *Report

	// chatRequests maps a request index to the chat request that encoder tokenized.
	chatRequests map[int32]*chat.Request
	encoder      *chat.Encoder
}

// Run analyzes the trace t. The caller sets the Config field of the returned report.
func Run(ctx context.Context, t *trace.Trace, options Options) (*Result, error) {
	w, summary := workload.Unwrap(t), t.Summary()
	options.EngineBlockSize = cmp.Or(options.EngineBlockSize, options.BlockSize, simulate.DefaultConfig().BlockSize)
	if options.BlockSize == 0 {
		options.BlockSize = w.BlockSize
	}
	a := &analyzer{
		workload:  w,
		timeOrder: w.ComputeTimeOrder(),
		requests:  make([]Request, len(w.Requests)),
		report:    newReport(summary),
	}
	metadata := workload.UnwrapMetadata(t)
	a.chatRequests, a.encoder = metadata.ChatRequests, metadata.Encoder
	a.sessions = w.GroupSessions(a.timeOrder)
	a.addProfile(summary.LengthsOnly)
	if !summary.LengthsOnly {
		a.reuse = buildReuseIndex(w, w.Prefixes, a.timeOrder, options.BlockSize)
		a.classifyMisses(options.CapacityBlocks)
		a.addReuseTotals()
		a.addEngineBound(options.EngineBlockSize)
		a.addCurve(options.CapacityBlocks)
		a.addBreaks(ctx)
		a.addSharedPrefixes()
		if options.IncludeStudies {
			if err := a.addStudies(ctx, options.CapacityBlocks); err != nil {
				return nil, err
			}
		}
	}
	a.addServerComparison()
	return &Result{Report: a.report, Options: options, Requests: a.requests}, ctx.Err()
}

// newReport returns a report without metrics. The slice fields are non-nil, so that JSON encodes them as empty arrays.
func newReport(summary trace.Summary) *Report {
	isReplayOnly := func(warning trace.Warning) bool { return workload.IsReplayOnlyWarning(warning.Code) }
	return &Report{
		Schema:             report.Schema,
		Kind:               "analyze",
		Input:              report.NewInput(summary),
		Curve:              []CurvePoint{},
		RequiredCapacities: []RequiredCapacity{},
		Breaks:             []PrefixBreak{},
		SharedPrefixes:     []SharedPrefix{},
		Rates:              rateDefinitions,
		Warnings:           slices.DeleteFunc(append([]trace.Warning{}, summary.Warnings...), isReplayOnly),
	}
}

// countTokens returns the number of tokens in blockCount blocks.
func (a *analyzer) countTokens(blockCount int64) int64 { return blockCount * int64(a.reuse.blockSize) }

// computeHitRate returns hitTokens as a fraction of all prompt tokens.
func (a *analyzer) computeHitRate(hitTokens int64) *float64 {
	return stats.ComputeRatio(hitTokens, a.report.Input.PromptTokens)
}

func (a *analyzer) newHits(hitBlocks int64) Hits {
	hitTokens := a.countTokens(hitBlocks)
	return Hits{HitBlocks: hitBlocks, HitTokens: hitTokens, HitRate: a.computeHitRate(hitTokens)}
}

// addReuseTotals adds the block counts and the hits of an unlimited cache to the report.
func (a *analyzer) addReuseTotals() {
	fullBlocks, reusableBlocks := a.reuse.fullBlocks, a.reuse.reusableBlocks
	a.report.Blocks = BlockCounts{
		BlockSize:      new(a.reuse.blockSize),
		FullBlocks:     new(fullBlocks),
		UniqueBlocks:   new(fullBlocks - reusableBlocks),
		ReusableBlocks: new(reusableBlocks),
		HitRate:        stats.ComputeRatio(reusableBlocks, fullBlocks),
	}
	var withinSessionTokens int64
	for i := range a.requests {
		withinSessionTokens += a.requests[i].WithinSessionTokens
	}
	hitTokens := a.countTokens(reusableBlocks)
	a.report.Reuse = Reuse{
		HitRate:             a.computeHitRate(hitTokens),
		HitTokens:           new(hitTokens),
		UncachedTokens:      new(a.report.Input.PromptTokens - hitTokens),
		WithinSessionTokens: new(withinSessionTokens),
		WithinSessionRate:   a.computeHitRate(withinSessionTokens),
		CrossSessionTokens:  new(hitTokens - withinSessionTokens),
		CrossSessionRate:    a.computeHitRate(hitTokens - withinSessionTokens),
	}
}

// countCacheableBlocks returns the number of leading prompt blocks of request that are full and have known content.
func countCacheableBlocks(request *workload.Request, blockSize int) int {
	return int(request.KnownTokens) / blockSize
}
