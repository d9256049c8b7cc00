package analyze_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 1000) }

// encodeTrace returns requests in the native trace format.
func encodeTrace(requests []trace.Request) string {
	var text strings.Builder
	for _, request := range requests {
		_ = trace.NewWriter(&text).Write(&request) // writing to a strings.Builder cannot fail
	}
	return text.String()
}

func loadTrace(t rapid.TB, text string, options trace.Options) *trace.Trace {
	t.Helper()
	loadedTrace, err := trace.Load(context.Background(), trace.NewReader(strings.NewReader(text), "trace", options))
	if err != nil {
		t.Fatal(err)
	}
	return loadedTrace
}

func analyzeTrace(t rapid.TB, loadedTrace *trace.Trace, options analyze.Options) *analyze.Result {
	t.Helper()
	result, err := analyze.Run(context.Background(), loadedTrace, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// analyzeText loads text with the default reader options and returns the trace's analysis.
func analyzeText(t rapid.TB, text string, options analyze.Options) *analyze.Result {
	t.Helper()
	return analyzeTrace(t, loadTrace(t, text, trace.Options{}), options)
}

func replayTrace(t *rapid.T, loadedTrace *trace.Trace, config simulate.Config) *simulate.Result {
	t.Helper()
	result, err := simulate.Run(t.Context(), loadedTrace, config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func drawBlockSize(t *rapid.T) int { return rapid.IntRange(1, 5).Draw(t, "block size") }

// drawRequests returns requests with many common prefixes. It varies every native field that affects prefix equality.
func drawRequests(t *rapid.T) []trace.Request {
	tokensPerID := rapid.IntRange(1, 4).Draw(t, "tokens per id")
	hasSessionIDs := rapid.Bool().Draw(t, "has session ids")
	isBytes := rapid.Bool().Draw(t, "is bytes")
	requests := make([]trace.Request, rapid.IntRange(1, 16).Draw(t, "request count"))
	for i := range requests {
		request := trace.Request{
			ID: fmt.Sprint("r", i), OutputLength: 2, Bytes: isBytes,
			HasTimestamp: true, TimestampMicros: rapid.Int64Range(0, 8).Draw(t, "timestamp") * 100e6,
			CacheSalt: rapid.SampledFrom([]string{"", "", "", "salt"}).Draw(t, "salt"),
			LoRA:      hashchain.LoRA{Name: rapid.SampledFrom([]string{"", "", "", "", "sql"}).Draw(t, "adapter")},
		}
		if hasSessionIDs {
			request.SessionID = rapid.SampledFrom([]string{"a", "a", "b", "c", ""}).Draw(t, "session")
		}
		baseRequest := requests[rapid.IntRange(0, i).Draw(t, "base index")]
		if rapid.Bool().Draw(t, "has literal tokens") {
			request.PromptTokenIDs = drawContinuation(t, baseRequest.PromptTokenIDs, rapid.Int64Range(0, 1))
			request.InputLength = len(request.PromptTokenIDs)
			request.OutputTokenIDs = rapid.SliceOfN(rapid.Int64Range(0, 1), 0, 2).Draw(t, "output")
		} else {
			request.HashIDs = drawContinuation(t, baseRequest.HashIDs, rapid.Uint64Range(0, 1))
			request.TraceBlockSize = tokensPerID
			request.PrivateTokens = rapid.SampledFrom([]int{0, 0, 0, 1, 5}).Draw(t, "private tokens")
			unusedTokens := rapid.IntRange(0, tokensPerID-1).Draw(t, "unused tokens")
			request.InputLength = len(request.HashIDs)*tokensPerID - unusedTokens + request.PrivateTokens
		}
		request.SystemTokens = rapid.IntRange(0, min(request.InputLength, 2)).Draw(t, "system tokens")
		requests[i] = request
	}
	return requests
}

// drawContinuation returns a random prefix of baseSymbols followed by 1 to 5 symbols from generator.
func drawContinuation[T int64 | uint64](t *rapid.T, baseSymbols []T, generator *rapid.Generator[T]) []T {
	prefixLength := len(baseSymbols) - rapid.IntRange(0, len(baseSymbols)).Draw(t, "dropped count")
	return slices.Concat(baseSymbols[:prefixLength], rapid.SliceOfN(generator, 1, 5).Draw(t, "suffix"))
}

// drawReplayConfig returns a config with a block pool of about blockPoolTokens, and a random scheduling policy, tier,
// cluster and load shape.
func drawReplayConfig(t *rapid.T, blockSize, blockPoolTokens int) simulate.Config {
	config := simulate.DefaultConfig()
	config.BlockSize, config.NumGPUBlocks = blockSize, blockPoolTokens/blockSize+2
	config.MaxNumBatchedTokens = rapid.SampledFrom([]int{blockPoolTokens / 16, blockPoolTokens}).Draw(t, "token budget")
	config.SchedulingPolicy = rapid.SampledFrom(simulate.Policies()).Draw(t, "policy")
	config.AsyncScheduling, config.Explain = rapid.Bool().Draw(t, "async"), true
	config.Load = rapid.SampledFrom([]simulate.Load{
		{}, {RateScale: 1e9}, {Concurrency: 1}, {Concurrency: 3}, {SessionRate: 50, Seed: 1},
	}).Draw(t, "load")
	if rapid.Bool().Draw(t, "has tier") {
		config.Tiers = []simulate.Tier{{Blocks: 10_000, Shared: true, LookupLatency: time.Millisecond}}
	}
	replicaCount := rapid.IntRange(1, 3).Draw(t, "replica count")
	if replicaCount == 1 {
		return config
	}
	cluster := simulate.NewCluster(replicaCount)
	routers := slices.DeleteFunc(simulate.Routers(), func(r simulate.Router) bool { return r == simulate.Recorded })
	cluster.Routing.Router = rapid.SampledFrom(routers).Draw(t, "router")
	if rapid.Bool().Draw(t, "has failure") {
		cluster.Replicas.Failures = []simulate.ReplicaEvent{{Replica: 0, At: 20 * time.Millisecond}}
	}
	if cluster.Routing.Router != simulate.VLLMDP && rapid.Bool().Draw(t, "is disaggregated") {
		cluster.Disaggregation = simulate.NewDisaggregation(config, 1)
		cluster.Disaggregation.PerToken = time.Microsecond
	}
	config.Cluster = cluster
	return config
}
