package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// releaseDirectory contains files that the first release, commit 6e30516, wrote. Never regenerate the files.
const releaseDirectory = "testdata/6e30516/"

// stableMetrics contains the fields of a replay or analysis report whose values no later release has corrected.
type stableMetrics struct {
	Input    json.RawMessage `json:"input"`
	Hardware json.RawMessage `json:"hardware,omitempty"`
	Requests json.RawMessage `json:"requests,omitempty"`
	Cache    json.RawMessage `json:"cache,omitempty"`
	TTFT     json.RawMessage `json:"ttft_ms,omitempty"`
	E2E      json.RawMessage `json:"e2e_ms,omitempty"`
	Reuse    json.RawMessage `json:"reuse,omitempty"`
	Misses   json.RawMessage `json:"misses,omitempty"`
}

// rerunReleaseReport runs kvlens with args and the config of the stored report reportName, and returns the JSON report.
func rerunReleaseReport(t *testing.T, reportName, args string) []byte {
	t.Helper()
	return runKvlens(t, append(strings.Fields(args), "--config", releaseDirectory+reportName, "--format=json")...)
}

func TestReleaseReportsRenderWithEveryField(t *testing.T) {
	paths, err := filepath.Glob(releaseDirectory + "*.json.*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s contains no reports: %v", releaseDirectory, err)
	}
	// A shard can be rendered only together with the other shards.
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "shard") }) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			expectJSONSubset(t, path, runKvlens(t, "render", path, "--format=json"), readFile(t, path))
			for _, format := range []string{"table", "markdown", "html"} {
				if len(runKvlens(t, "render", path, "--format", format)) == 0 {
					t.Errorf("the %s rendering is empty", format)
				}
			}
		})
	}
}

func TestMergedReleaseShardsMatchFreshSweep(t *testing.T) {
	type sweepMetrics struct {
		Runs []struct {
			Name   string
			Report stableMetrics
		}
	}
	freshReport := runOnSampleTrace(t, "sweep", "--vary concurrency=2,8 --slo ttft_ms.p99<2000 --format=json")
	mergedReport := runKvlens(t,
		"render", releaseDirectory+"shard-1.json.gz", releaseDirectory+"shard-2.json.gz", "--format=json")
	expectSameResults(t, "sweep",
		extractFields[sweepMetrics](t, freshReport), extractFields[sweepMetrics](t, mergedReport))
}

func TestReleaseReportMetricsAreReproducible(t *testing.T) {
	const simulateSampleArgs = "simulate " + sampleTracePath
	for name, args := range map[string]string{
		"simulate-explained.json.gz":   simulateSampleArgs,
		"simulate-unfinished.json.gz":  simulateSampleArgs,
		"simulate-two-pools.json.gz":   simulateSampleArgs,
		"simulate-server.json.gz":      simulateSampleArgs,
		"simulate-calibrated.json.zst": simulateSampleArgs,
		"simulate-generated.json.gz":   "simulate " + releaseDirectory + "generated.jsonl.zst",
		"simulate-tokens.json.gz":      "simulate " + releaseDirectory + "tokens.jsonl.gz",
		"simulate-bytes.json.gz":       "simulate " + releaseDirectory + "bytes.jsonl.gz",
		"simulate-anonymized.json.gz":  "simulate " + releaseDirectory + "anonymized.jsonl.gz",
		"analyze-agents.json.gz":       "analyze testdata/agents.jsonl",
		"analyze-text.json.gz":         "analyze testdata/chat.jsonl",
		"analyze-tokenized.json.gz":    "analyze testdata/gateway.jsonl --tokenizer testdata/tiny-model",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectSameResults(t, name, extractFields[stableMetrics](t, rerunReleaseReport(t, name, args)),
				extractFields[stableMetrics](t, readFile(t, releaseDirectory+name)))
		})
	}
}

func TestReleaseCalibrationReproducesStoredLatencies(t *testing.T) {
	expected := decodeJSON[stableMetrics](t, readFile(t, releaseDirectory+"simulate-calibrated.json.zst"))
	actual := runForReport[stableMetrics](t, "simulate", sampleTracePath, "--concurrency=8", "--warmup=10%",
		"--calibration", releaseDirectory+"calibration.json.gz")
	expectJSONSubset(t, "ttft_ms", actual.TTFT, expected.TTFT)
}

// Without a rule, diff fails on any difference, so the fields that later releases added must not count as differences.
func TestReleaseReportsPassDiffAgainstFreshReports(t *testing.T) {
	for name, args := range map[string]string{
		"simulate-explained.json.gz": "simulate testdata/agents.jsonl",
		"analyze-text.json.gz":       "analyze testdata/chat.jsonl",
		"compare.json.gz":            "compare testdata/agents.jsonl",
	} {
		freshReportPath := testenv.WriteTempFile(t, rerunReleaseReport(t, name, args))
		table := string(runKvlens(t, "diff", releaseDirectory+name, freshReportPath))
		if !strings.Contains(table, "passed") {
			t.Errorf("%s: got %s, expected the diff to pass", name, table)
		}
	}
}
