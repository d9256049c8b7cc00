package vllmmetrics

import (
	"cmp"
	"slices"
	"strings"
)

// The normalized names of the vLLM metrics that this package reads.
const (
	tokensBySourceMetric  = "prompt_tokens_by_source_total"
	promptTokensMetric    = "prompt_tokens_total"
	queriesMetric         = "prefix_cache_queries_total"
	hitsMetric            = "prefix_cache_hits_total"
	externalQueriesMetric = "external_prefix_cache_queries_total"
	externalHitsMetric    = "external_prefix_cache_hits_total"
	ttftBucketMetric      = "time_to_first_token_seconds_bucket"
	ttftSumMetric         = "time_to_first_token_seconds_sum"
	ttftCountMetric       = "time_to_first_token_seconds_count"
	cacheConfigMetric     = "cache_config_info"
)

var (
	tokenCounterMetrics = []string{
		tokensBySourceMetric, promptTokensMetric, queriesMetric, hitsMetric, externalQueriesMetric, externalHitsMetric,
	}
	counterMetrics = slices.Concat(tokenCounterMetrics, []string{ttftBucketMetric, ttftSumMetric, ttftCountMetric})
	// startTimeMetrics are Unix timestamps of the start of the server process or of the creation of a counter.
	startTimeMetrics = []string{
		"process_start_time_seconds", "prompt_tokens_by_source_created", "prompt_tokens_created",
		"prefix_cache_queries_created",
	}
	supportedMetrics = slices.Concat(counterMetrics, startTimeMetrics, []string{cacheConfigMetric})
	// metricByLegacyName maps the names that earlier versions of vLLM use to the current names.
	metricByLegacyName = map[string]string{
		"gpu_prefix_cache_queries_total": queriesMetric, "gpu_prefix_cache_hits_total": hitsMetric,
	}
)

// normalizeMetricName returns the current name of the metric fullName, in lower case and without prefixes.
func normalizeMetricName(fullName string) string {
	// Collectors replace the colon with an underscore, and Ray adds the prefix "ray_".
	name := strings.Replace(strings.TrimPrefix(strings.ToLower(fullName), "ray_"), "vllm:", "vllm_", 1)
	name = strings.TrimPrefix(name, "vllm_")
	return cmp.Or(metricByLegacyName[name], name)
}

func isSGLangMetric(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "ray_")
	return strings.HasPrefix(name, "sglang:") || strings.HasPrefix(name, "sglang_")
}
