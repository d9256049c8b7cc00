package report

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func assertJSON[T any](t *testing.T, value T, expected string) {
	t.Helper()
	if actual, err := json.Marshal(value); err != nil || string(actual) != expected {
		t.Errorf("got %s and %v\nexpected %s", actual, err, expected)
	}
}

func TestPercentilesInterpolate(t *testing.T) {
	// The percentiles are at ranks 1.5, 2.7, 2.85 and 2.97 of the samples 1, 2, 4 and 10 ms.
	assertJSON(t, newDistribution([]int64{10_000, 2000, 1000, 4000}),
		`{"mean":4.25,"p50":3,"p90":8.2,"p95":9.1,"p99":9.82,"max":10}`)
	assertJSON(t, newDistribution([]float64{1.5}),
		`{"mean":0.0015,"p50":0.0015,"p90":0.0015,"p95":0.0015,"p99":0.0015,"max":0.0015}`)
	assertJSON(t, newDistribution[int64](nil), `{"mean":null,"p50":null,"p90":null,"p95":null,"p99":null,"max":null}`)
}

func TestDistributionFromHistogramMatchesSamples(t *testing.T) {
	var bins []simulate.Gap
	var samples []int64
	for i := range int64(30) {
		bin := simulate.Gap{Micros: 7 * i * i, Count: 1 + i%4}
		bins, samples = append(bins, bin), append(samples, slices.Repeat([]int64{bin.Micros}, int(bin.Count))...)
		expected, err := json.Marshal(newDistribution(samples))
		if err != nil {
			t.Fatal(err)
		}
		assertJSON(t, newDistributionFromHistogram(bins), string(expected))
	}
}

func TestMetricsCoverMeasuredFinishedRequests(t *testing.T) {
	result := &simulate.Result{Config: simulate.DefaultConfig(), Requests: []simulate.Request{
		{
			Status: simulate.Finished, PromptTokens: 9000, OutputTokens: 9,
			FirstTokenMicros: 9e5, FinishMicros: 9e6, Preemptions: 2,
		},
		{Status: simulate.Rejected, Measured: true, ArrivalMicros: 5e5},
		{
			Status: simulate.Finished, Measured: true, PromptTokens: 600,
			LocalHitTokens: 200, ExternalHitTokens: 144, OutputTokens: 5,
			ArrivalMicros: 1e6, FirstScheduledMicros: 1.1e6, FirstTokenMicros: 1.2e6, FinishMicros: 3.1e6,
			Turn: 3, Preemptions: 1,
		},
		{
			Status: simulate.Finished, Measured: true, PromptTokens: 400, LocalHitTokens: 200, OutputTokens: 1,
			ArrivalMicros: 2e6, FirstScheduledMicros: 2e6, FirstTokenMicros: 2.1e6, FinishMicros: 2.1e6, Turn: 64,
		},
	}}
	result.Config.Tiers = []simulate.Tier{result.Config.MooncakeStore(10)}
	report := NewSimulation(trace.Summary{}, result)
	assertJSON(t, report.Requests,
		`{"finished":3,"rejected":1,"failed":0,"cancelled":0,"abandoned":0,"preemptions":3,"measured":2,`+
			`"truncated":0,"unfinished_digest":"af5570f5a1810b7a"}`)
	assertJSON(t, report.Cache, `{"prompt_tokens":1000,"local_hit_tokens":400,"external_hit_tokens":144,`+
		`"local_hit_rate":0.4,"external_hit_rate":0.144,"hit_rate":0.544}`)
	assertJSON(t, report.VLLMCounters,
		`{"prefix_cache_queries":1000,"prefix_cache_hits":400,"prefix_cache_hit_rate":0.4,`+
			`"external_prefix_cache_queries":600,`+
			`"external_prefix_cache_hits":144,"external_prefix_cache_hit_rate":0.24}`)
	assertJSON(t, []*float64{report.TTFT.Mean, report.E2E.Mean, report.Queue.Mean, report.TPOT.Mean},
		`[150,1100,50,475]`)
	assertJSON(t, report.Throughput, `{"requests_per_s":1,"output_tokens_per_s":3,"output_tokens":6,"duration_s":2}`)

	var maxTTFTByUncached, maxTTFTByTurn []*float64
	for _, group := range report.TTFTByUncached {
		maxTTFTByUncached = append(maxTTFTByUncached, group.TTFT.Max)
	}
	for _, group := range report.TTFTByTurn {
		maxTTFTByTurn = append(maxTTFTByTurn, group.TTFT.Max)
	}
	assertJSON(t, maxTTFTByUncached, `[100,200,null,null,null,null]`)
	assertJSON(t, maxTTFTByTurn, `[null,null,200,null,null,null,null,100]`)
}

func TestOverloadComparesQueueingWithPrefillTime(t *testing.T) {
	for _, testCase := range []struct {
		queueMicros, tierMicros, prefillMicros int64
		expected                               bool
	}{
		{10_000, 0, 1000, false}, {10_001, 0, 1000, true}, {50_000, 49_000, 1000, false},
		// The prefill counts as two steps, although a long-prefill threshold increased its duration.
		{20_000, 0, 9000, false}, {20_001, 0, 9000, true},
	} {
		result := &simulate.Result{Config: simulate.DefaultConfig(), Requests: []simulate.Request{{
			Status: simulate.Finished, Measured: true, PromptTokens: 100, TierMicros: testCase.tierMicros,
			FirstScheduledMicros: testCase.queueMicros,
			FirstTokenMicros:     testCase.queueMicros + testCase.prefillMicros,
			FinishMicros:         testCase.queueMicros + testCase.prefillMicros,
		}}}
		result.Usage.LongestStepMicros = 1000
		if actual := NewSimulation(trace.Summary{}, result).Overloaded; actual != testCase.expected {
			t.Errorf("%+v: got overloaded %v, expected %v", testCase, actual, testCase.expected)
		}
	}
}

func TestHistogramBinsIncludeTheirLowerEdge(t *testing.T) {
	assertJSON(t, newHistogram([]int64{1249, 1250, 1599, 2500}),
		`{"edges_ms":[1,1.25,1.6,2,2.5,3.2],"requests":[1,2,0,0,1]}`)
	assertJSON(t, newHistogram([]int64{1, 2}), `{"edges_ms":[0.001,0.00125,0.0016,0.002,0.0025],"requests":[1,0,0,1]}`)
	assertJSON(t, newHistogram([]int64{1<<53 - 1}), `{"edges_ms":[8000000000000,10000000000000],"requests":[1]}`)
	assertJSON(t, newHistogram(nil), `{"edges_ms":[],"requests":[]}`)
}

func TestTimelineAveragesRequestsPerInterval(t *testing.T) {
	result := &simulate.Result{
		Usage:    simulate.Usage{ElapsedMicros: 250},
		Timeline: simulate.Timeline{StartMicros: 1000, IntervalMicros: 100, PoolBlocks: []float64{1, 2, 1.0 / 3}},
		Requests: []simulate.Request{
			{
				Status: simulate.Finished, PromptTokens: 10,
				ArrivalMicros: 1000, FirstScheduledMicros: 1150, FinishMicros: 1225,
			},
			{
				Status: simulate.Finished, PromptTokens: 8, LocalHitTokens: 2, ExternalHitTokens: 4,
				ArrivalMicros: 1100, FirstScheduledMicros: 1100, FinishMicros: 1250,
			},
			{Status: simulate.Rejected, PromptTokens: 99, ArrivalMicros: 1250},
		},
	}
	assertJSON(t, newTimeline(result), `{"interval_s":0.0001,"prompt_tokens":[10,8,0],"hit_tokens":[0,6,0],`+
		`"queued_requests":[1,0.5,0],"started_requests":[0,1.5,1.5],"pool_blocks":[1,2,0.333],"tier_blocks":null}`)
}
