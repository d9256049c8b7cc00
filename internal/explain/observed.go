// Package explain compares a replay with measurements from real servers, and recommends changes that reduce its cache
// misses.
package explain

import (
	"fmt"
	"math"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/internal/vllmmetrics"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A Replay is the inputs, the result and the report of one completed replay.
type Replay struct {
	Workload *workload.Workload
	Settings *config.Resolved
	Result   *simulate.Result
	Report   *report.Simulation
}

// CompleteReport adds to r.Report the observed metrics, warnings and recommendations that r.Settings requests.
func (r Replay) CompleteReport() {
	if window := r.Settings.Metrics; window != nil {
		r.addObservedFromMetrics(window)
		r.addMetricsWarnings(window)
	} else if r.Result.Config.Explain {
		r.addObservedFromTrace()
	}
	if r.Report.Cache.HitRate == nil && r.Report.Observed != nil {
		r.Report.Observed.UnexplainedTokens = nil
	}
	if r.Result.Losses != nil && r.Report.Cache.HitRate != nil {
		r.addRecommendations()
	}
}

func (r Replay) addObservedFromMetrics(window *vllmmetrics.Window) {
	cache, hitTokens := r.Report.Cache, window.LocalHitTokens+window.ExternalHitTokens
	observed := &report.Observed{
		Source:            "metrics",
		PromptTokens:      window.PromptTokens,
		HitTokens:         hitTokens,
		HitRate:           stats.ComputeRatio(hitTokens, window.PromptTokens),
		LocalHitTokens:    new(window.LocalHitTokens),
		LocalHitRate:      stats.ComputeRatio(window.LocalHitTokens, window.PromptTokens),
		ExternalHitTokens: new(window.ExternalHitTokens),
		ExternalHitRate:   stats.ComputeRatio(window.ExternalHitTokens, window.PromptTokens),
		TTFT:              report.Distribution(window.TTFT.EstimateDistributionMillis()),
	}
	if window.TTFT.RequestCount > 0 {
		observed.Requests = new(window.TTFT.RequestCount)
	}
	scaledHitTokens := int64(math.Round(*observed.HitRate * float64(cache.PromptTokens)))
	observed.UnexplainedTokens = new(cache.LocalHitTokens + cache.ExternalHitTokens - scaledHitTokens)
	r.Report.Observed = observed
}

func (r Replay) addObservedFromTrace() {
	observed := &report.Observed{Source: "trace", Requests: new(int64), UnexplainedTokens: new(int64)}
	for i := range r.Result.Requests {
		request, record := &r.Result.Requests[i], &r.Workload.Requests[i]
		if request.Status == simulate.Finished && request.Measured && record.HasReportedCachedTokens() {
			reportedHitTokens := int64(min(record.ReportedCachedTokens, record.PromptTokens))
			*observed.Requests++
			observed.PromptTokens += int64(record.PromptTokens)
			observed.HitTokens += reportedHitTokens
			*observed.UnexplainedTokens += int64(request.LocalHitTokens+request.ExternalHitTokens) - reportedHitTokens
		}
	}
	observed.HitRate = stats.ComputeRatio(observed.HitTokens, observed.PromptTokens)
	if observed.HitRate != nil {
		r.Report.Observed = observed
	}
}

// addMetricsWarnings adds a warning for each mismatch in traffic or configuration between window and the replay.
func (r Replay) addMetricsWarnings(window *vllmmetrics.Window) {
	addWarning := func(code, format string, args ...any) {
		r.Report.Warnings = append(r.Report.Warnings, trace.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	const trafficMismatchCode, setupMismatchCode = "metrics_of_other_traffic", "metrics_of_other_setup"
	switch input := r.Report.Input; {
	case input.Unit == "tokens" && isMismatch(window.PromptTokens, input.PromptTokens):
		addWarning(trafficMismatchCode, "the metrics count %s and the trace has %s, so they describe different "+
			"traffic; only their hit rates are compared",
			humanize.FormatCount(window.PromptTokens, "prompt token"), humanize.FormatInt(input.PromptTokens))
	case input.Unit != "tokens" && window.BlockPool != nil:
		addWarning(setupMismatchCode, "the server's block pool is sized in tokens but the trace is counted in bytes "+
			"(about four per token), so the replay overestimates evictions; pass --tokenizer")
	}
	if window.EngineCount != r.countPrefillReplicas() {
		hint := fmt.Sprintf("pass --replicas %d", window.EngineCount)
		if len(r.Result.Pools) > 1 {
			hint = fmt.Sprintf("pass --prefill-replicas %d", window.EngineCount)
		}
		if window.EngineCount < r.countPrefillReplicas() {
			hint = "pass --metrics once for each server that runs prefills, or " + hint
		}
		addWarning(setupMismatchCode, "the metrics cover %s, but the replay has %d; %s",
			humanize.FormatCount(window.EngineCount, "engine"), r.countPrefillReplicas(), hint)
	}
	replayCapacityTokens := int64(r.Result.Config.NumGPUBlocks) * int64(r.Result.Config.BlockSize)
	switch serverBlockPool := window.BlockPool; {
	case serverBlockPool == nil && r.hasEstimatedBlockPool():
		addWarning("pool_not_in_metrics", "the metrics have no vllm:cache_config_info with num_gpu_blocks, so the "+
			"server's block pool size is unknown; set --kv-cache-size-tokens")
	case serverBlockPool == nil:
	case serverBlockPool.SummedEngineCount > 1:
		addWarning("pool_of_several_engines", "the metrics report %s for a server of %d engines. vLLM reports the "+
			"sum over the engines, so the replay uses %s per engine; for the exact size, set --kv-cache-size-tokens "+
			"from vLLM's log", humanize.FormatCount(serverBlockPool.BlockCount, "block"),
			serverBlockPool.SummedEngineCount, humanize.FormatInt(r.Result.Config.NumGPUBlocks))
	case isMismatch(int64(serverBlockPool.BlockCount)*int64(serverBlockPool.BlockSize), replayCapacityTokens):
		addWarning(setupMismatchCode, "the server's block pool has %s, but the replay's block pool has %s",
			humanize.FormatCount(serverBlockPool.BlockCount*serverBlockPool.BlockSize, "token"),
			humanize.FormatInt(replayCapacityTokens))
	}
	if window.DecodeEngineCount > 0 {
		addWarning("metrics_of_decode",
			"%s computed almost no prompt tokens and received the remaining KV by transfer, as a decode server does. "+
				"vLLM counts transferred tokens as hits, so pass only the metrics of servers that run prefills",
			humanize.FormatCount(window.DecodeEngineCount, "engine"))
	}
}

// hasEstimatedBlockPool reports whether NumGPUBlocks equals the block pool size that is estimated from the replay's
// hardware.
func (r Replay) hasEstimatedBlockPool() bool {
	engineConfig := &r.Result.Config
	hardware := costmodel.Unwrap(engineConfig.Hardware)
	traceStats := deployment.TraceStats{MaxRequestTokens: r.Workload.MaxRequestTokens()}
	limits := deployment.Limits{MaxNumBatchedTokens: engineConfig.MaxNumBatchedTokens}
	return engineConfig.NumGPUBlocks == limits.WithDefaults(hardware, engineConfig.BlockSize, traceStats).NumGPUBlocks
}

// isMismatch reports whether a and b differ by more than 10% of the larger value.
func isMismatch(a, b int64) bool { return max(a, b)-min(a, b) > max(a, b)/10 }

// countPrefillReplicas returns the number of engines that run prefills.
func (r Replay) countPrefillReplicas() int {
	if len(r.Result.Pools) == 0 {
		return 1
	}
	return len(r.Result.Pools[0].Replicas)
}
