package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// TestSchedulerConformance compares the output of kvlens simulate with the output of vLLM's scheduler.
func TestSchedulerConformance(t *testing.T) {
	runConformanceCases(t, "testdata/conformance/scheduler", "*")
}

func TestAsyncConformance(t *testing.T) { runConformanceCases(t, "testdata/conformance/async", "*") }

func TestPublicTraceSchedulerConformance(t *testing.T) {
	runConformanceCases(t, testenv.RequirePublicData(t, "conformance/scheduler"), "mooncake-*")
}

// runConformanceCases runs the cases in directory whose names match pattern.
func runConformanceCases(t *testing.T, directory, pattern string) {
	names, err := fs.Glob(os.DirFS(directory), pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("no cases match %s in %s: %v", pattern, directory, err)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runConformanceCase(t, filepath.Join(directory, name))
		})
	}
}

func runConformanceCase(t *testing.T, directory string) {
	findFile := func(name string) string {
		for _, path := range []string{filepath.Join(directory, name), filepath.Join(directory, name+".gz")} {
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
		return ""
	}
	testCase := decodeJSON[struct{ Flags map[string]json.RawMessage }](t, readFile(t, findFile("case.json")))
	requestsPath := filepath.Join(t.TempDir(), "requests.jsonl")
	args := []string{"simulate", findFile("trace.jsonl"), "--requests-out", requestsPath}
	for name, value := range testCase.Flags {
		args = append(args, "--"+name+"="+strings.Trim(string(value), `"`))
	}
	expectedRequests := readFile(t, findFile("requests.jsonl"))

	runKvlens(t, args...)
	expectRows(t, "requests", readFile(t, requestsPath), expectedRequests)

	steps := runKvlens(t, append(args, "--steps-out", "-")...)
	expectRows(t, "requests with --steps-out", readFile(t, requestsPath), expectedRequests)
	if path := findFile("steps.jsonl"); path != "" { // the largest cases have no steps file
		expectRows(t, "steps", steps, readFile(t, path))
	}
}

// expectRows checks that each JSON line of actual starts with all fields of the corresponding line of expected.
func expectRows(t *testing.T, label string, actual, expected []byte) {
	t.Helper()
	actualRows, expectedRows := slices.Collect(bytes.Lines(actual)), slices.Collect(bytes.Lines(expected))
	for i := range min(len(actualRows), len(expectedRows)) {
		suffix, ok := bytes.CutPrefix(actualRows[i], bytes.TrimSuffix(expectedRows[i], []byte("}\n")))
		if !ok || suffix[0] != ',' && suffix[0] != '}' {
			t.Fatalf("%s, row %d:\n     got %sexpected %s", label, i, actualRows[i], expectedRows[i])
		}
	}
	if len(actualRows) != len(expectedRows) || len(expectedRows) == 0 {
		t.Fatalf("%s: got %d rows, expected %d", label, len(actualRows), len(expectedRows))
	}
}

func TestMooncakeTraceFinishesUnderEveryPolicy(t *testing.T) {
	tracePath := testenv.RequirePublicData(t, "traces/mooncake-conversation.jsonl.gz")
	flagSets := []string{""}
	for _, policy := range []string{"fcfs", "priority", "shortest_prefill_first"} {
		policyFlag := "--scheduling-policy " + policy
		flagSets = append(flagSets, policyFlag, policyFlag+" --external-blocks 1M")
	}
	for _, flags := range flagSets {
		replay := runSimulation(t, append([]string{tracePath}, strings.Fields(flags)...)...)
		if replay.Input.Format != "mooncake" || replay.Requests.Finished != 12_031 ||
			replay.Cache.PromptTokens != 144_793_823 || replay.Throughput.OutputTokens != replay.Input.OutputTokens {
			t.Errorf("with %q: got %+v for %+v, expected every request to finish", flags, replay.Requests, replay.Input)
		}
		if hasTier := strings.Contains(flags, "external"); hasTier != (replay.Cache.ExternalHitTokens > 0) {
			t.Errorf("with %q: got %d external hit tokens, expected hits if and only if there is a tier",
				flags, replay.Cache.ExternalHitTokens)
		}
	}
}
