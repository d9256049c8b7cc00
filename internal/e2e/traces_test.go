package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// traceMetrics contains the metrics of one public trace in expected.json.
type traceMetrics struct {
	Format               string     `json:"format"`
	Unit                 string     `json:"unit"`
	RequestCount         int        `json:"requests"`
	PromptTokens         int64      `json:"prompt_tokens"`
	OutputTokens         int64      `json:"output_tokens"`
	ReportedCachedTokens *int64     `json:"reported_cached_tokens"`
	BlockSize            *int       `json:"block_size"`
	FullBlocks           *int64     `json:"full_blocks"`
	UniqueBlocks         *int64     `json:"unique_blocks"`
	ReusableBlocks       *int64     `json:"reusable_blocks"`
	LRUCurve             []lruPoint `json:"lru"`
}

type lruPoint struct {
	CapacityBlocks int64 `json:"capacity_blocks"`
	HitBlocks      int64 `json:"hit_blocks"`
}

func extractTraceMetrics(analysis analyze.Report) traceMetrics {
	input, blocks := analysis.Input, analysis.Blocks
	metrics := traceMetrics{
		input.Format, input.Unit, input.Requests, input.PromptTokens, input.OutputTokens, input.ReportedCachedTokens,
		blocks.BlockSize, blocks.FullBlocks, blocks.UniqueBlocks, blocks.ReusableBlocks, []lruPoint{},
	}
	for _, point := range analysis.Curve {
		metrics.LRUCurve = append(metrics.LRUCurve, lruPoint{point.CapacityBlocks, point.HitBlocks})
	}
	return metrics
}

func TestPublicTracesHaveExpectedMetrics(t *testing.T) {
	directory := testenv.RequirePublicData(t, "traces")
	testCases := decodeJSON[map[string]struct {
		traceMetrics
		Path    string                     `json:"path"`
		Options map[string]json.RawMessage `json:"options"`
	}](t, readFile(t, filepath.Join(directory, "expected.json")))
	if len(testCases) == 0 {
		t.Fatal("expected.json contains no cases")
	}
	for name, testCase := range testCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"analyze", filepath.Join(directory, testCase.Path)}
			for flagName, value := range testCase.Options {
				args = append(args, fmt.Sprintf("--%s=%s", flagName, value))
			}
			for _, point := range testCase.LRUCurve {
				args = append(args, fmt.Sprint("--capacity-blocks=", point.CapacityBlocks))
			}
			actual := extractTraceMetrics(runForReport[analyze.Report](t, args...))
			if !reflect.DeepEqual(actual, testCase.traceMetrics) {
				t.Errorf("got %s, expected %s", encodeJSON(t, actual), encodeJSON(t, testCase.traceMetrics))
			}
		})
	}
}

func TestPublicTracesKeepMetricsInNativeFormat(t *testing.T) {
	// The default value of --split-by-model depends on the trace format.
	splitByModelPattern := regexp.MustCompile(`"split-by-model": \w+`)
	analyzeTrace := func(t *testing.T, path string) analyze.Report {
		analysis := runForReport[analyze.Report](t, "analyze", path, "--show-text")
		analysis.Input.Format, analysis.Warnings = "", nil
		analysis.Config = splitByModelPattern.ReplaceAll(analysis.Config, nil)
		return analysis
	}
	replayTrace := func(t *testing.T, path string) *report.Simulation {
		replay := runSimulation(t, path, "--concurrency", "4", "--reuse-output")
		replay.Input.Format, replay.Warnings = "", nil
		replay.Config = splitByModelPattern.ReplaceAll(replay.Config, nil)
		return replay
	}
	directory := testenv.RequirePublicData(t, "traces")
	for _, name := range []string{
		"agent-text", "azure-2023-conv.csv.gz", "bailian-a-41.jsonl.gz", "dynamo-request-trace.jsonl.gz",
		"mooncake-synthetic.jsonl.gz", "openai-chat-airline.jsonl.gz", "sharegpt-shape.json.gz", "tracelab-19.jsonl.gz",
		"weka/trace_0003.json.gz", "weka-feb", "weka-mar-global", "weka-proxy",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			originalPath := filepath.Join(directory, name)
			nativePath := testenv.WriteTempFile(t, runKvlens(t, "trace", "convert", originalPath))
			if !reflect.DeepEqual(analyzeTrace(t, nativePath), analyzeTrace(t, originalPath)) {
				t.Error("the conversion changed the analysis report")
			}
			if !reflect.DeepEqual(replayTrace(t, nativePath), replayTrace(t, originalPath)) {
				t.Error("the conversion changed the replay report")
			}
		})
	}
}

func TestPublicTracesHaveExpectedDependencyCounts(t *testing.T) {
	type dependencyCounts struct{ turnCount, spawnCount, joinCount int }
	for name, expected := range map[string]dependencyCounts{
		"weka": {9356, 44, 38}, "dynamo-request-trace.jsonl.gz": {12, 3, 3},
	} {
		reader, err := trace.Open([]string{testenv.RequirePublicData(t, "traces/"+name)}, trace.Options{})
		requireNoError(t, err)
		type dependency struct{ predecessorID, sessionID, parentSessionID string }
		var dependencies []dependency
		sessionIDByRequestID := map[string]string{}
		request, err := reader.Next()
		for ; err == nil; request, err = reader.Next() {
			sessionIDByRequestID[request.ID] = request.SessionID
			for _, predecessorID := range request.After {
				edge := dependency{predecessorID, request.SessionID, request.ParentSessionID}
				dependencies = append(dependencies, edge)
			}
		}
		var actual dependencyCounts
		for _, edge := range dependencies {
			switch sessionIDByRequestID[edge.predecessorID] {
			case edge.sessionID:
				actual.turnCount++
			case edge.parentSessionID:
				actual.spawnCount++
			default:
				actual.joinCount++
			}
		}
		if actual != expected || !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %+v and error %v, expected %+v and io.EOF", name, actual, err, expected)
		}
	}
}

// collectNumbers appends each number in value to numbersByPath, under a path such as curve[].hit_rate.
func collectNumbers(t *testing.T, value json.RawMessage, path string, numbersByPath map[string][]float64) {
	switch value[0] {
	case '{':
		for name, field := range decodeJSON[map[string]json.RawMessage](t, value) {
			collectNumbers(t, field, strings.TrimPrefix(path+"."+name, "."), numbersByPath)
		}
	case '[':
		for _, item := range decodeJSON[[]json.RawMessage](t, value) {
			collectNumbers(t, item, path+"[]", numbersByPath)
		}
	case '"', 't', 'f', 'n':
	default:
		numbersByPath[path] = append(numbersByPath[path], decodeJSON[float64](t, value))
	}
}

func TestEveryRateDeclaresItsNumeratorAndDenominator(t *testing.T) {
	input := bytes.ReplaceAll(readFile(t, sampleTracePath), []byte(`{"id"`), []byte(`{"cached_tokens":9,"id"`))
	reportJSON := runKvlens(t, "analyze", testenv.WriteTempFile(t, input), "--full", "--format=json")
	numbersByPath, declaredRates := map[string][]float64{}, map[string]bool{}
	collectNumbers(t, reportJSON, "", numbersByPath)
	for _, rate := range decodeJSON[analyze.Report](t, reportJSON).Rates {
		declaredRates[rate.Name] = true
		if len(numbersByPath[rate.Name]) == 0 {
			t.Errorf("the rate %s is not in the report", rate.Name)
		}
		for i, actual := range numbersByPath[rate.Name] {
			if expected := numbersByPath[rate.Numerator][i] / numbersByPath[rate.Denominator][0]; actual != expected {
				t.Errorf("%+v: got %v, expected %v", rate, actual, expected)
			}
		}
	}
	ratePattern := regexp.MustCompile(`rate$|_per_s$|share_`)
	for path := range numbersByPath {
		if ratePattern.MatchString(path) && !declaredRates[path] {
			t.Errorf("%s has no entry in the field rates", path)
		}
	}
}
