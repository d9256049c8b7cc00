package generate

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// generateRequests returns the generated requests, and checks that their trace loads without warnings.
func generateRequests(t *testing.T, options Options) []trace.Request {
	t.Helper()
	var requests []trace.Request
	var text bytes.Buffer
	writer := trace.NewWriter(&text)
	_, err := EmitTrace(options, func(request *trace.Request) error {
		clone := *request
		clone.HashIDs = slices.Clone(request.HashIDs)
		clone.PromptTokenIDs = slices.Clone(request.PromptTokenIDs)
		clone.OutputTokenIDs = slices.Clone(request.OutputTokenIDs)
		requests = append(requests, clone)
		return writer.Write(request)
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	loadedTrace, err := trace.Load(t.Context(), trace.NewReader(&text, "generated", trace.Options{}))
	if err != nil || len(loadedTrace.Summary().Warnings) > 0 {
		t.Fatalf("loading the trace: got error %v and warnings %v, expected none", err, loadedTrace.Summary().Warnings)
	}
	return requests
}

func writeTrace(t *testing.T, options Options) (*bytes.Buffer, FeatureUsage) {
	t.Helper()
	text := new(bytes.Buffer)
	usage, err := EmitTrace(options, trace.NewWriter(text).Write, nil)
	if err != nil {
		t.Fatal(err)
	}
	return text, usage
}

func TestDefaultWorkloadContainsEveryRequestKind(t *testing.T) {
	options := DefaultOptions()
	kindCounts := map[string]int{}
	firstHashIDs := map[uint64]bool{}
	for _, request := range generateRequests(t, options) {
		for kind, isMatch := range map[string]bool{
			"short prompt":    request.InputLength < 500,
			"long prompt":     request.InputLength > 60_000,
			"tool delay":      request.DelayMicros > 0,
			"sub-agent spawn": len(request.After) == 1,
			"sub-agent join":  len(request.After) > 2,
		} {
			if isMatch {
				kindCounts[kind]++
			}
		}
		if request.SessionID != "" {
			firstHashIDs[request.HashIDs[0]] = true
		}
		if request.InputLength+request.OutputLength > options.MaxContextTokens {
			t.Errorf("request %s exceeds the context of %d tokens", request.ID, options.MaxContextTokens)
		}
	}
	if len(kindCounts) != 5 || len(firstHashIDs) != options.SystemPromptCount+1 {
		t.Errorf("got request kinds %v and %d system prompts, expected 5 kinds and %d system prompts",
			kindCounts, len(firstHashIDs), options.SystemPromptCount+1)
	}
}

func TestLiteralPromptsExtendThePreviousTurn(t *testing.T) {
	options := DefaultOptions()
	options.SessionCount, options.SystemTokens, options.TurnTokens, options.OutputTokens = 30, 50, 20, 10
	options.DocumentFraction, options.SubagentFraction = 0, 0.3
	hashedRequests := generateRequests(t, options)
	options.UseLiteralTokens = true
	histories := map[string][]int64{}
	for i, request := range generateRequests(t, options) {
		hashedRequest := hashedRequests[i]
		if request.ID != hashedRequest.ID || request.InputLength != hashedRequest.InputLength ||
			request.DelayMicros != hashedRequest.DelayMicros {
			t.Fatalf("request %d differs between the trace with literal tokens and the trace with hash ids", i)
		}
		history := histories[request.SessionID]
		if strings.HasPrefix(request.ID, "s") && !slices.Equal(request.PromptTokenIDs[:len(history)], history) {
			t.Fatalf("the prompt of request %s does not start with the tokens of the previous turn", request.ID)
		}
		histories[request.SessionID] = slices.Concat(request.PromptTokenIDs, request.OutputTokenIDs)
	}
}

func TestRequestsFitInMinimumContext(t *testing.T) {
	options := DefaultOptions()
	options.MaxContextTokens, options.SystemTokens, options.SubagentFraction = 8, 4, 1
	for _, request := range generateRequests(t, options) {
		if request.InputLength < 1 || request.InputLength+request.OutputLength > options.MaxContextTokens {
			t.Fatalf("request %s: got %d prompt and %d output tokens, expected a prompt and at most %d in total",
				request.ID, request.InputLength, request.OutputLength, options.MaxContextTokens)
		}
	}
}

// measureHitRates returns the hit rate of an analysis and the hit rate of a replay of the generated trace.
func measureHitRates(t *testing.T, options Options) [2]float64 {
	t.Helper()
	text, _ := writeTrace(t, options)
	loadedTrace, err := trace.Load(t.Context(), trace.NewReader(text, "generated", trace.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	analysis, err := analyze.Run(t.Context(), loadedTrace, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config := simulate.DefaultConfig()
	config.NumGPUBlocks = 1 << 20
	replay, err := simulate.Run(t.Context(), loadedTrace, config)
	if err != nil {
		t.Fatal(err)
	}
	replayReport := report.NewSimulation(loadedTrace.Summary(), replay)
	return [2]float64{*analysis.Report.Reuse.HitRate, *replayReport.Cache.HitRate}
}

func TestHashIDsAndLiteralTokensHaveSimilarHitRates(t *testing.T) {
	longPromptOptions, shortPromptOptions := DefaultOptions(), DefaultOptions()
	longPromptOptions.SessionCount, longPromptOptions.MeanTurnCount = 5, 6
	shortPromptOptions.SessionCount, shortPromptOptions.DocumentFraction = 20, 0
	shortPromptOptions.SystemTokens, shortPromptOptions.TurnTokens, shortPromptOptions.OutputTokens = 300, 50, 400
	for _, options := range []Options{longPromptOptions, shortPromptOptions} {
		hashedRates := measureHitRates(t, options)
		options.UseLiteralTokens = true
		for i, literalRate := range measureHitRates(t, options) {
			if math.Abs(literalRate-hashedRates[i]) >= 0.01 {
				t.Errorf("%+v: hit rate %d is %v with hash ids and %v with tokens, expected less than 0.01 apart",
					options, i, hashedRates[i], literalRate)
			}
		}
	}
}
