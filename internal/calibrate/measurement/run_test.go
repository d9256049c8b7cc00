package measurement

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
)

const (
	benchmarkJSON = `{"model_id":"meta-llama/Llama-3.1-8B","request_rate":"inf","burstiness":Infinity,` +
		`"rates":[NaN,-Infinity],"max_concurrency":2,"completed":2,"input_lens":[30,20,10],"output_lens":[3,0,1],
"ttfts":[0.05,0.0,0.0125],"itls":[[0.01,0.02],[],[]],"start_times":[1000.5,1000.6,1000.25],"errors":["","timeout",""]}`
	serverJSON   = `{"model":"qwen3-8b","gpu":"H100","flags":{"max_num_seqs":8}}`
	requestsJSON = `{"timestamp":0,"input_length":40,"output_length":2,"cached_tokens":32,"ttft_ms":1.5,"e2e_ms":3}
{"timestamp":2,"input_length":20,"output_length":1,"cached_tokens":16,"ttft_ms":1,"e2e_ms":1,"scored":false}`
)

// readFixture writes fileContents to a temporary directory and reads the runs. One element is a benchmark result, and
// two elements are the run.json and requests.jsonl of a run directory.
func readFixture(t *testing.T, fileContents ...string) ([]*Run, error) {
	directory, fileNames := t.TempDir(), []string{serverFileName, "requests.jsonl"}
	for i, content := range fileContents {
		if err := os.WriteFile(filepath.Join(directory, fileNames[i]), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	flags := config.DefaultEngine()
	flags.Hardware.GPU = catalog.ListGPUs()[0]
	if len(fileContents) == 1 {
		provenance := config.Provenance{"gpu": config.CommandLineLayer}
		return ReadRuns(t.Context(), filepath.Join(directory, serverFileName), flags, provenance)
	}
	return ReadRuns(t.Context(), directory, flags, nil)
}

func replaceFirst(text, oldText, newText string) string {
	return strings.Replace(text, oldText, newText, 1)
}

func TestReadRunsParsesAppendedBenchmarkResults(t *testing.T) {
	runs, err := readFixture(t, "\ufeff"+benchmarkJSON+"\r\n"+replaceFirst(benchmarkJSON, `"inf"`, "8.0"))
	if err != nil || len(runs) != 2 {
		t.Fatalf("got %d runs and error %v, expected 2 runs", len(runs), err)
	}
	expectedRequests := []Request{
		{
			ArrivalMicros: 1000_250_000, PromptTokens: 10, OutputTokens: 1,
			TTFTMicros: 12_500, E2EMicros: 12_500, IsScored: true,
		},
		{
			ArrivalMicros: 1000_500_000, PromptTokens: 30, OutputTokens: 3,
			TTFTMicros: 50_000, E2EMicros: 80_000, IsScored: true,
		},
	}
	run := runs[0]
	if !reflect.DeepEqual(run.Requests, expectedRequests) {
		t.Errorf("got requests %+v, expected %+v", run.Requests, expectedRequests)
	}
	if run.Server.MeasuredAt != config.MeasuredAtClient || run.Server.Hardware.Model.Name != "llama-3.1-8b" ||
		run.Warnings[0].Code != "failed_requests" {
		t.Errorf("got %+v, expected llama-3.1-8b measured at the client, with the warning failed_requests", run)
	}
	// The second run sustained its request rate, so it is not a closed loop despite max_concurrency.
	if run.Concurrency != 2 || runs[1].Concurrency != 0 || runs[1].Name != "run.json#2" {
		t.Errorf("got concurrencies %d and %d and the name %s, expected 2, 0 and run.json#2",
			run.Concurrency, runs[1].Concurrency, runs[1].Name)
	}
}

func TestReadRunsIgnoresUnreachedMaxConcurrency(t *testing.T) {
	runs, err := readFixture(t,
		replaceFirst(benchmarkJSON, `"max_concurrency":2`, `"spec_decode_acceptance_rate":70,"max_concurrency":64`))
	if err != nil || runs[0].Concurrency != 0 || runs[0].Warnings[0].Code != "model_not_modelled" {
		t.Fatalf("got %+v and error %v, expected an open loop with the warning model_not_modelled", runs, err)
	}
}

func TestReadRunsParsesRunDirectory(t *testing.T) {
	runs, err := readFixture(t, serverJSON, requestsJSON)
	if err != nil {
		t.Fatal(err)
	}
	run := runs[0]
	if run.countScoredRequests() != 1 || run.WarmupRequestCount != 1 || run.Trace.Summary().PromptTokens != 32+40+20 {
		t.Errorf("got %+v, expected 1 scored request, 1 warm-up request and 92 prompt tokens", run)
	}
	if run.Server.Replay.MaxNumSeqs != 8 || run.Server.Hardware.GPU.Name != "h100" {
		t.Errorf("got %+v, expected max_num_seqs 8 on an h100", run.Server)
	}
}

func TestReadRunsRejectsInvalidInput(t *testing.T) {
	editBenchmark := func(oldText, newText string) []string {
		return []string{replaceFirst(benchmarkJSON, oldText, newText)}
	}
	editServer := func(oldText, newText string) []string {
		return []string{replaceFirst(serverJSON, oldText, newText), requestsJSON}
	}
	editRequests := func(oldText, newText string) []string {
		return []string{serverJSON, replaceFirst(requestsJSON, oldText, newText)}
	}
	for expectedMessage, fileContents := range map[string][]string{
		"without --save-detailed":              {`{"completed":5,"mean_ttft_ms":3}`},
		"not a result of vllm bench serve":     {requestsJSON},
		"start_times: is missing":              editBenchmark("start_times", "starts"),
		"input_lens: has 2 entries":            editBenchmark("30,", ""),
		"ttfts: entry 0 is 0":                  editBenchmark("0.05", "0"),
		"is negative":                          editBenchmark("0.02]", "-0.02]"),
		"specify --model":                      editBenchmark("Llama-3.1-8B", "mine"),
		"no request that succeeded":            editBenchmark(`"","timeout",""`, `"a","b","c"`),
		"gpu is missing":                       editServer("gpu", "card"),
		"did you mean h100?":                   editServer("H100", "H10"),
		"max-num-seqs: invalid value":          editServer(":8", ":-8"),
		"measure one engine":                   editServer("max_num_seqs", "data_parallel_size"),
		"line 1: e2e_ms: is missing":           editRequests("e2e_ms", "latency"),
		"line 1: ttft_ms: exceeds":             editRequests("1.5", "15"),
		"line 2: cached_tokens: exceeds":       editRequests(":16", ":160"),
		"length 1, but 40 tokens require 3":    editRequests(`"cached_tokens":32`, `"hash_ids":[1]`),
		"some of the requests with cache hits": editRequests(`"cached_tokens":32`, `"hash_ids":[1,2,3]`),
	} {
		if _, err := readFixture(t, fileContents...); err == nil || !strings.Contains(err.Error(), expectedMessage) {
			t.Errorf("got error %v, expected it to contain %q", err, expectedMessage)
		}
	}
}

// FuzzReadRuns checks that every request that ReadRuns accepts can be replayed and compared.
func FuzzReadRuns(f *testing.F) {
	f.Add(benchmarkJSON, "")
	f.Add(serverJSON, requestsJSON)
	f.Fuzz(func(t *testing.T, runContent, requestsContent string) {
		fileContents := []string{runContent, requestsContent}
		if requestsContent == "" {
			fileContents = fileContents[:1]
		}
		runs, _ := readFixture(t, fileContents...)
		for _, run := range runs {
			actualCount, expectedCount := run.Trace.Summary().Requests, run.WarmupRequestCount+len(run.Requests)
			if actualCount != expectedCount {
				t.Fatalf("got %d requests in the trace, expected %d", actualCount, expectedCount)
			}
			for _, request := range run.Requests {
				if request.PromptTokens < 1 || request.OutputTokens < 1 || request.TTFTMicros < 1 ||
					request.E2EMicros < request.TTFTMicros {
					t.Fatalf("got the invalid request %+v, expected an error", request)
				}
			}
		}
	})
}
