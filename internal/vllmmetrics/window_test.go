package vllmmetrics

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func parseWindow(startText, endText string) (*Window, error) {
	startScrape, err := parseScrape("before", []byte(startText))
	if err != nil {
		return nil, err
	}
	endScrape, err := parseScrape("after", []byte(endText))
	if err != nil {
		return nil, err
	}
	return computeWindow(startScrape, endScrape)
}

// formatSourceCounters returns the samples of vllm:prompt_tokens_by_source_total for one engine.
func formatSourceCounters(engineIndex, computedTokens, localHitTokens, externalHitTokens int) string {
	const lineFormat = "vllm:prompt_tokens_by_source_total{engine=\"%d\",source=%q} %d\n"
	return fmt.Sprintf(lineFormat, engineIndex, "local_compute", computedTokens) +
		fmt.Sprintf(lineFormat, engineIndex, "local_cache_hit", localHitTokens) +
		fmt.Sprintf(lineFormat, engineIndex, "external_kv_transfer", externalHitTokens)
}

// formatQueryCounters returns the counters that are used if vllm:prompt_tokens_by_source_total is absent.
func formatQueryCounters(queriedTokens, hitTokens int) string {
	return fmt.Sprintf("vllm:prefix_cache_queries_total %d\nvllm:prefix_cache_hits_total %d\n",
		queriedTokens, hitTokens)
}

func formatStartTime(unixSeconds int) string {
	return fmt.Sprintf("process_start_time_seconds %d\n", unixSeconds)
}

func formatCacheConfig(engineIndex int, labels string) string {
	return fmt.Sprintf("vllm:cache_config_info{block_size=\"16\",engine=\"%d\",%s} 1\n", engineIndex, labels)
}

// formatTTFTHistogram returns a histogram with the upper bounds 1 s, 3 s and +Inf.
func formatTTFTHistogram(countAt1Second, countAt3Seconds, totalCount int, sumSeconds float64) string {
	const histogramFormat = `# TYPE T histogram
T_bucket{le="1.0"} %d
T_bucket{le="3.0"} %d
T_bucket{le="+Inf"} %d
T_count %[3]d
T_sum %v
`
	text := fmt.Sprintf(histogramFormat, countAt1Second, countAt3Seconds, totalCount, sumSeconds)
	return strings.ReplaceAll(text, "T_", "vllm:time_to_first_token_seconds_")
}

const (
	blockCountLabel = `num_gpu_blocks="200"`
	capacityLabels  = blockCountLabel + `,kv_cache_size_tokens="1600"`
)

var (
	zeroCounters     = formatQueryCounters(0, 0)
	oneMissCounters  = formatQueryCounters(1, 0)
	oneHitCounters   = formatQueryCounters(1, 1)
	baselineCounters = formatQueryCounters(9, 4)
)

func TestComputeWindowReadsCountersAndBlockPool(t *testing.T) {
	for _, test := range []struct{ startText, endText, expectedJSON string }{
		{
			formatSourceCounters(0, 5, 5, 0) + formatSourceCounters(1, 0, 0, 0),
			formatSourceCounters(0, 15, 25, 1) + formatSourceCounters(1, 2, 3, 4),
			`"engines":2,"decode_engines":0,"prompt_tokens":40,"local_hit_tokens":23,"external_hit_tokens":5`,
		},
		{
			formatQueryCounters(10, 5),
			formatQueryCounters(110, 45) + "vllm:external_prefix_cache_hits_total 7\n",
			`"prompt_tokens":100,"local_hit_tokens":40,"external_hit_tokens":7`,
		},
		{
			zeroCounters,
			zeroCounters + "vllm:prompt_tokens_total 9\n" +
				formatCacheConfig(0, blockCountLabel+`,enable_prefix_caching="False"`),
			`"prefix_caching":false`,
		},
		{
			zeroCounters,
			"# a title\r\n\r\n" + strings.ReplaceAll(strings.TrimSpace(baselineCounters), "vllm:", "ray_vllm_gpu_"),
			`"prompt_tokens":9,"local_hit_tokens":4`,
		},
		{formatSourceCounters(0, 0, 0, 0), formatSourceCounters(0, 1, 100, 900), `"decode_engines":1`},
		{zeroCounters, oneMissCounters + formatCacheConfig(0, `num_gpu_blocks="None"`), `"pool":null`},
		{
			zeroCounters,
			oneMissCounters + formatCacheConfig(0, blockCountLabel) + formatCacheConfig(1, blockCountLabel),
			`"blocks":200,"summed_over":2`,
		},
		{
			zeroCounters,
			oneMissCounters + formatCacheConfig(0, capacityLabels) + formatCacheConfig(1, capacityLabels),
			`"blocks":100,"summed_over":1`,
		},
	} {
		window, err := parseWindow(test.startText, test.endText)
		actualJSON, _ := json.Marshal(window)
		if err != nil || !strings.Contains(string(actualJSON), test.expectedJSON) {
			t.Errorf("%s: got %s and error %v, expected %s", test.endText, actualJSON, err, test.expectedJSON)
		}
	}
}

func TestMergedWindowsEstimateTTFTPercentiles(t *testing.T) {
	window, err := parseWindow(
		zeroCounters+formatTTFTHistogram(7, 7, 7, 1), oneMissCounters+formatTTFTHistogram(47, 102, 107, 151))
	if err == nil {
		window, err = window.Merge(window)
	}
	if err != nil {
		t.Fatal(err)
	}
	const expectedJSON = `{"mean":1500,"p50":1363.636,"p90":2818.182,"p95":3000,"p99":null,"max":null}`
	actualJSON, _ := json.Marshal(window.TTFT.EstimateDistributionMillis())
	if string(actualJSON) != expectedJSON || window.TTFT.RequestCount != 200 || window.ServerCount != 2 {
		t.Errorf("got %s for %+v, expected %s for 200 requests on 2 servers", actualJSON, window, expectedJSON)
	}
}

var invalidScrapePairs = []struct{ startText, endText, expectedError string }{
	{
		baselineCounters + formatStartTime(50), formatQueryCounters(5, 4) + formatStartTime(50),
		"decreases from 9 in before to 5 in after, so the scrapes are in the wrong order; specify",
	},
	{baselineCounters, formatQueryCounters(5, 4), "in the wrong order, or the server restarted"},
	{baselineCounters, formatQueryCounters(20, 1), "while other counters increase, so the server restarted"},
	{
		baselineCounters + formatStartTime(50), formatQueryCounters(90, 40) + formatStartTime(500),
		"the server restarted between the scrapes, or they are from different servers",
	},
	{baselineCounters, baselineCounters, "received no prompt tokens between before and after"},
	{zeroCounters, formatQueryCounters(1, 2), "more hit tokens than prompt tokens"},
	{
		formatSourceCounters(0, 0, 0, 0), formatSourceCounters(1, 1, 1, 1),
		`after: vllm:prompt_tokens_by_source_total{engine=0,`,
	},
	{formatStartTime(1), oneHitCounters, "before: the counters that after contains are missing"},
	{"", oneHitCounters, "before: the scrape contains neither"},
	{zeroCounters, "up 1\n", "after: the scrape contains neither"},
	{zeroCounters, oneHitCounters + oneHitCounters, "duplicate sample"},
	{zeroCounters, "vllm:prefix_cache_queries_total NaN\n", "is NaN"},
	{
		zeroCounters, oneHitCounters + `vllm:cache_config_info{block_si`,
		"after: line 3: invalid Prometheus text format",
	},
	{"HTTP/1.1 200 OK\n", oneHitCounters, "before: line 1: invalid Prometheus"},
	{zeroCounters, oneHitCounters + formatTTFTHistogram(5, 4, 5, 1), "histogram is inconsistent"},
	{
		zeroCounters, oneHitCounters + "vllm:prefix_cache_queries_total{model_name=\"b\"} 1\n",
		`the models "" and "b"`,
	},
}

func TestInvalidScrapePairsReturnErrors(t *testing.T) {
	for _, test := range invalidScrapePairs {
		_, err := parseWindow(test.startText, test.endText)
		if err == nil || !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%s: got %v, expected %s", test.endText, err, test.expectedError)
		}
	}
}

func TestParseScrapeEnforcesSizeLimits(t *testing.T) {
	for expectedError, text := range map[string]string{
		"line 524289: the scrape exceeds the limit": strings.Repeat("a 1\n", 1<<20),
		"line 1: the sample exceeds the limit":      "a{" + strings.Repeat(`b="c",`, 1000) + "} 1\n",
	} {
		if _, err := parseScrape("file", []byte(text)); err == nil || !strings.Contains(err.Error(), expectedError) {
			t.Errorf("got %v, expected %s", err, expectedError)
		}
	}
}

// FuzzComputeWindow checks that every accepted window is valid, and that its TTFT distribution can be encoded as JSON.
func FuzzComputeWindow(f *testing.F) {
	for _, test := range invalidScrapePairs {
		f.Add(test.startText, test.endText)
	}
	f.Add(formatSourceCounters(0, 1, 1, 1)+formatTTFTHistogram(1, 1, 1, 1),
		formatSourceCounters(0, 5, 5, 5)+formatTTFTHistogram(2, 3, 4, 9)+formatCacheConfig(0, blockCountLabel))
	f.Fuzz(func(t *testing.T, startText, endText string) {
		window, err := parseWindow(startText, endText)
		if err != nil {
			return
		}
		if _, err := json.Marshal(window.TTFT.EstimateDistributionMillis()); err != nil || window.Validate() != nil {
			t.Fatalf("%+v: got errors %v and %v, expected none", window, err, window.Validate())
		}
	})
}
