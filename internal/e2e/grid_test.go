package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/sweep"
)

func compactJSON(t *testing.T, data []byte) string {
	t.Helper()
	var buffer bytes.Buffer
	requireNoError(t, json.Compact(&buffer, data))
	return buffer.String()
}

func TestGridRunEqualsStandaloneReplay(t *testing.T) {
	for _, testCase := range []struct{ command, baseFlags, gridFlags string }{
		{"compare", "--limit 200 --tier mooncake:20GiB --lookup-async", ""},
		{"sweep", "--limit 100", "--vary gpu=a100,h200 --vary tier=none,cpu:1GiB+nvme:1TB --vary block-size=16,32"},
		{
			"sweep", "--step-base 3ms",
			"--vary limit=50,80 --vary copies=1,2 --vary model=llama-3.1-8b,qwen3-32b " +
				"--vary async-scheduling=true,false",
		},
		{
			"compare", "--limit 100 --calibration testdata/v1/calibration.json",
			"--vary block_size=16,64 --vary session-rate=none,2",
		},
		{
			"sweep", "--limit 100 --trace-block-size 512 --config testdata/v1/calibrated-report.json",
			"--vary kv-offloading-size=0,3 --vary concurrency=2,5",
		},
		{"sweep", "--limit 100", "--slo cache.hit_rate>0.5 --minimize num-gpu-blocks=100..20000"},
	} {
		t.Run(testCase.command+" "+testCase.gridFlags, func(t *testing.T) {
			t.Parallel()
			expectRunsEqualStandaloneReplays(t, testCase.command, testCase.baseFlags, testCase.gridFlags)
		})
	}
}

// expectRunsEqualStandaloneReplays compares the report and the request rows of each run with the output of kvlens
// simulate.
func expectRunsEqualStandaloneReplays(t *testing.T, command, baseFlags, gridFlags string) {
	rowsPath := filepath.Join(t.TempDir(), "rows.jsonl")
	gridJSON := runOnSampleTrace(t, command, baseFlags+" "+gridFlags, "--format=json", "--requests-out", rowsPath)
	rawRuns := decodeJSON[struct {
		Runs []struct{ Report json.RawMessage }
	}](t, gridJSON).Runs
	remainingRows := string(readFile(t, rowsPath))
	for i, run := range decodeJSON[sweep.Report](t, gridJSON).Runs {
		flags, rowPrefix := baseFlags, `{"run":`+strconv.Quote(run.Name)+","
		for _, choice := range run.Vary {
			flags += fmt.Sprintf(" --%s=%s", choice.FlagName, choice.Value)
		}
		expectedJSON := runOnSampleTrace(t, "simulate", flags, "--format=json")
		if compactJSON(t, rawRuns[i].Report) != compactJSON(t, expectedJSON) {
			t.Errorf("the report of run %s differs from the report of simulate %s", run.Name, flags)
		}
		for expectedRow := range strings.Lines(string(runOnSampleTrace(t, "simulate", flags, "--requests-out", "-"))) {
			var row string
			row, remainingRows, _ = strings.Cut(remainingRows, "\n")
			if !strings.HasPrefix(row, rowPrefix) || !strings.HasSuffix(row+"\n", ","+expectedRow[1:]) {
				t.Fatalf("run %s: got the row %s, expected %s", run.Name, row, expectedRow)
			}
		}
	}
	if remainingRows != "" {
		t.Errorf("got extra rows: %.200s", remainingRows)
	}
	rerunJSON := runOnSampleTrace(t, command, "--format=json --config", testenv.WriteTempFile(t, gridJSON))
	if !bytes.Equal(rerunJSON, gridJSON) {
		t.Error("the report's config produces a different report")
	}
}

// renderAllFormats runs kvlens with args, and returns its report in each format, in the order of render.Formats.
func renderAllFormats(t *testing.T, args ...string) [][]byte {
	t.Helper()
	basePath, extensions := filepath.Join(t.TempDir(), "out"), []string{".json", ".md", ".csv", ".html"}
	for _, extension := range extensions {
		args = append(args, "-o", basePath+extension)
	}
	outputs := [][]byte{runKvlens(t, args...)}
	for _, extension := range extensions {
		outputs = append(outputs, readFile(t, basePath+extension))
	}
	return outputs
}

func TestSweepOutputIsIndependentOfShardAndCoreCount(t *testing.T) {
	for _, flags := range []string{
		"--limit 120 --vary max-num-seqs=4,9000 --vary copies=1,2 --vary rate-scale=0.5,2 --slo ttft_ms.p99<5000",
		"--limit 120 --vary gpu=h100,a100 --slo ttft_ms.p50<400 --maximize concurrency=1..64",
	} {
		var shardPaths []string
		for i := range 3 {
			shardJSON := runOnSampleTrace(t, "sweep", flags, "--format=json", fmt.Sprintf("--shard=%d/3", 3-i))
			shardPaths = append(shardPaths, testenv.WriteTempFile(t, shardJSON))
		}
		runWithCores := func(coreCount string) [][]byte {
			t.Setenv("GOMAXPROCS", coreCount)
			rowsPath := filepath.Join(t.TempDir(), "rows.parquet")
			args := append([]string{"sweep", sampleTracePath, "--requests-out", rowsPath}, strings.Fields(flags)...)
			outputs := renderAllFormats(t, args...)
			return append(outputs, readFile(t, rowsPath))
		}
		expectedOutputs := runWithCores("1")
		if !slices.EqualFunc(runWithCores("7"), expectedOutputs, bytes.Equal) {
			t.Errorf("%s: the output on 7 cores differs from the output on 1 core", flags)
		}
		for i, mergedOutput := range renderAllFormats(t, append([]string{"render"}, shardPaths...)...) {
			if !bytes.Equal(mergedOutput, expectedOutputs[i]) {
				t.Errorf("%s: the merged shards differ from the unsharded sweep as %s", flags, render.Formats()[i])
			}
		}
	}
}

func TestSearchFindsHighestValueThatMeetsObjective(t *testing.T) {
	const flags, maxTTFTMillis = "--limit 200 --step-base 5ms", 900
	sweepJSON := runOnSampleTrace(t, "sweep", flags,
		"--slo", fmt.Sprint("ttft_ms.p99<", maxTTFTMillis), "--maximize", "concurrency=1..200", "--format=json")
	run := decodeJSON[sweep.Report](t, sweepJSON).Runs[0]
	measureP99Millis := func(concurrency float64) float64 {
		args := append([]string{sampleTracePath, fmt.Sprint("--concurrency=", concurrency)}, strings.Fields(flags)...)
		return *runSimulation(t, args...).TTFT.P99
	}
	bestConcurrency := *run.Search.BestValue
	bestP99Millis, nextP99Millis := measureP99Millis(bestConcurrency), measureP99Millis(bestConcurrency+1)
	if *run.Search.NearestFailingValue != bestConcurrency+1 || bestP99Millis >= maxTTFTMillis ||
		nextP99Millis < maxTTFTMillis {
		t.Errorf("got the concurrency %v with a p99 TTFT of %v ms and %v ms at the next value; the limit is %d ms",
			bestConcurrency, bestP99Millis, nextP99Millis, maxTTFTMillis)
	}
	if actual, expected := *run.SLO[0].Headroom, maxTTFTMillis-bestP99Millis; math.Abs(actual-expected) > 1e-9 {
		t.Errorf("got the headroom %v, expected %v", actual, expected)
	}
}

// deltaCounts counts requests by the change of their TTFT against the baseline.
type deltaCounts struct{ requestCount, improvedCount, regressedCount int }

func (c *deltaCounts) addRequest(deltaMicros int64) {
	c.requestCount++
	switch {
	case deltaMicros < 0:
		c.improvedCount++
	case deltaMicros > 0:
		c.regressedCount++
	}
}

func TestImprovedAndRegressedCountsMatchRequestRows(t *testing.T) {
	const flags = "--tier mooncake:50GiB --lookup-async --session-rate 1 --warmup 10% " +
		"--vary seed=1,2 --vary scheduling-policy=fcfs,shortest_prefill_first"
	type requestRow struct {
		ID             string
		Policy         string `json:"scheduling-policy"`
		Seed           int
		IsMeasured     bool  `json:"measured"`
		TTFTMicros     int64 `json:"ttft_us"`
		UncachedTokens int   `json:"uncached_tokens"`
	}
	// expectedBucket counts the requests with 256 to 1,023 uncached tokens.
	var expectedTotal, expectedBucket deltaCounts
	var maxTTFTMicros int64
	baselineRows := map[string]requestRow{}
	for line := range bytes.Lines(runOnSampleTrace(t, "compare", flags, "--requests-out", "-")) {
		row := decodeJSON[requestRow](t, line)
		key := fmt.Sprint(row.Seed, row.ID)
		if row.Policy == "fcfs" {
			baselineRows[key] = row
			continue
		}
		if row.IsMeasured {
			maxTTFTMicros = max(maxTTFTMicros, row.TTFTMicros)
		}
		if baselineRow := baselineRows[key]; baselineRow.IsMeasured && row.IsMeasured {
			expectedTotal.addRequest(row.TTFTMicros - baselineRow.TTFTMicros)
			if baselineRow.UncachedTokens >= 256 && baselineRow.UncachedTokens < 1024 {
				expectedBucket.addRequest(row.TTFTMicros - baselineRow.TTFTMicros)
			}
		}
	}
	if expectedBucket.improvedCount == 0 || expectedBucket.regressedCount == 0 {
		t.Errorf("got %+v in the bucket, expected both improved and regressed requests", expectedBucket)
	}

	settings := decodeJSON[sweep.Report](t, runOnSampleTrace(t, "compare", flags, "--format=json")).Settings
	if len(settings) != 2 || !slices.Equal(settings[1].RunIndexes, []int{1, 3}) {
		t.Fatalf("got %+v, expected 2 settings that each aggregate both seeds", settings)
	}
	total, bucket := settings[1].BaselineDelta, settings[1].BaselineDelta.ByUncachedTokens[1]
	actual := fmt.Sprint(
		deltaCounts{total.RequestCount, total.ImprovedCount, total.RegressedCount},
		deltaCounts{
			bucket.RequestCount,
			bucket.ImprovedCount,
			bucket.RegressedCount,
		},
		settings[1].SlowestRequest.TTFTMillis,
	)
	if expected := fmt.Sprint(expectedTotal, expectedBucket, float64(maxTTFTMicros)/1000); actual != expected {
		t.Errorf("got %s in the report, expected %s from the rows", actual, expected)
	}
}
