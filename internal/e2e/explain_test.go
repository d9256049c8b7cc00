package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/explain"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/report"
)

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatTurn struct {
	SessionID       string        `json:"session_id"`
	TimestampMillis int           `json:"timestamp"`
	OutputTokens    int           `json:"output_length"`
	Messages        []chatMessage `json:"messages"`
}

// generateChats returns 12 sessions of 9 turns, which are 10 s apart. Each session has a different system prompt, and
// each turn prepends the result of formatPrefix to that prompt.
func generateChats(formatPrefix func(timestampMillis int) string) (turns []chatTurn) {
	random := rand.New(rand.NewPCG(1, 2))
	generateText := func(wordCount int) (text string) {
		for range wordCount {
			text += fmt.Sprintf("%x ", random.Uint32())
		}
		return text
	}
	for sessionIndex := range 12 {
		systemPrompt, history := generateText(200), []chatMessage{}
		for turnIndex := range 9 {
			timestampMillis := 10_000*turnIndex + 700*sessionIndex
			history = append(history, chatMessage{"user", generateText(20)})
			messages := slices.Concat([]chatMessage{{"system", formatPrefix(timestampMillis) + systemPrompt}}, history)
			turns = append(turns, chatTurn{fmt.Sprint("s", sessionIndex), timestampMillis, 5, messages})
			history = append(history, chatMessage{"assistant", generateText(5)})
		}
	}
	return turns
}

// generateDuplicateBursts returns 40 groups of 8 simultaneous identical requests, which are 5 s apart.
func generateDuplicateBursts() (turns []chatTurn) {
	for i, turn := range generateChats(omitTimestamp)[:40] {
		turn.SessionID, turn.TimestampMillis = "", 5000*i
		turn.Messages = []chatMessage{{"user", fmt.Sprint(i, turn.Messages)}}
		turns = append(turns, slices.Repeat([]chatTurn{turn}, 8)...)
	}
	return turns
}

func omitTimestamp(int) string { return "" }

func formatTimestamp(timestampMillis int) string { return fmt.Sprintf("It is %06d. ", timestampMillis) }

func countHitTokens(replay *report.Simulation) int64 {
	return replay.Cache.LocalHitTokens + replay.Cache.ExternalHitTokens
}

func TestExplainIdentifiesMissCauseAndRecommendsEffectiveFix(t *testing.T) {
	const (
		fewBlocksFlags     = "--num-gpu-blocks 500"
		largeBlockFlags    = "--block-size 1024 --num-gpu-blocks 400"
		disaggregatedFlags = " --prefill-replicas 1 --decode-replicas 1"
	)
	chatsPath := writeJSONLines(t, generateChats(omitTimestamp))
	burstsPath := writeJSONLines(t, generateDuplicateBursts())
	timestampedChatsPath := writeJSONLines(t, generateChats(formatTimestamp))
	for name, testCase := range map[string]struct {
		tracePath, flags string
		expectedCause    explain.MissCategory
	}{
		"timestamp in prompt":         {timestampedChatsPath, "", explain.MissRewritten},
		"round robin":                 {chatsPath, "--replicas 5 --router round_robin", explain.MissOtherReplica},
		"data-parallel balancer":      {chatsPath, "-dp 5", explain.MissOtherReplica},
		"few blocks":                  {chatsPath, fewBlocksFlags, explain.MissEvicted},
		"few blocks and tier":         {chatsPath, fewBlocksFlags + " --kv-offloading-size 1", explain.MissEvicted},
		"few blocks, no model":        {chatsPath, fewBlocksFlags + " --step-base 5ms", explain.MissEvicted},
		"few blocks, disaggregated":   {chatsPath, fewBlocksFlags + disaggregatedFlags, explain.MissEvicted},
		"no prefix caching":           {chatsPath, "--no-enable-prefix-caching", explain.MissEvicted},
		"burst on replicas":           {burstsPath, "--replicas 8", explain.MissNotYetComputed},
		"burst with threshold":        {burstsPath, "--long-prefill-token-threshold 256", explain.MissNotYetComputed},
		"large blocks":                {chatsPath, largeBlockFlags, explain.MissLastBlock},
		"large blocks, disaggregated": {chatsPath, largeBlockFlags + disaggregatedFlags, explain.MissLastBlock},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectCauseAndFix(t, testCase.tracePath, testCase.flags, testCase.expectedCause)
		})
	}
}

// expectCauseAndFix checks that expectedCause has the most missed tokens, and that the first recommendation recovers at
// least 80% of the missed tokens, both as the printed command and as the flags in the JSON report.
func expectCauseAndFix(t *testing.T, tracePath, flags string, expectedCause explain.MissCategory) {
	args := append([]string{"simulate", tracePath, "--explain"}, strings.Fields(flags)...)
	replayJSON := runKvlens(t, append(args, "--format=json")...)
	replay := decodeJSON[*report.Simulation](t, replayJSON)
	largestMiss := slices.MaxFunc(explain.ListMissCounts(replay.Cache.Losses)[1:], func(a, b explain.MissCount) int {
		return cmp.Compare(a.Tokens, b.Tokens)
	})
	if largestMiss.Category != expectedCause || replay.Remedies[0].Loss != string(expectedCause) {
		t.Fatalf("got the misses %+v and the recommendations %+v, expected the cause %s",
			replay.Cache.Losses, replay.Remedies, expectedCause)
	}
	printedCommand := regexp.MustCompile(`(?m)^kvlens (compare .*)$`).FindSubmatch(runKvlens(t, args...))[1]
	configArgs := []string{"compare", tracePath, "--config", testenv.WriteTempFile(t, replayJSON)}
	for _, compareArgs := range [][]string{
		strings.Fields(string(printedCommand)), append(configArgs, replay.Remedies[0].CompareFlags...),
	} {
		runs := runForReport[sweep.Report](t, compareArgs...).Runs
		if i := slices.IndexFunc(runs, func(run sweep.Run) bool { return run.Error != nil }); i >= 0 {
			t.Fatalf("%q: %s", compareArgs, *runs[i].Error)
		}
		baselineHitTokens, fixedHitTokens := countHitTokens(runs[0].Report), countHitTokens(runs[len(runs)-1].Report)
		recoveredTokens := fixedHitTokens - baselineHitTokens
		t.Logf("recovered %d of %d missed tokens", recoveredTokens, largestMiss.Tokens)
		if baselineHitTokens != countHitTokens(replay) || recoveredTokens < largestMiss.Tokens*4/5 {
			t.Errorf("%q changes the hit tokens from %d to %d, expected from %d and by at least 80%% of %d",
				compareArgs, baselineHitTokens, fixedHitTokens, countHitTokens(replay), largestMiss.Tokens)
		}
	}
}

func TestStableHistoryMatchesTraceWithStablePrompts(t *testing.T) {
	formatSessionStart := func(timestampMillis int) string { return formatTimestamp(timestampMillis % 10_000) }
	expected := countHitTokens(runSimulation(t, writeJSONLines(t, generateChats(formatSessionStart))))
	actual := countHitTokens(runSimulation(t, writeJSONLines(t, generateChats(formatTimestamp)), "--stable-history"))
	if actual != expected {
		t.Errorf("got %d hit tokens, expected %d as with a constant timestamp in each session", actual, expected)
	}
}

func TestLiteLLMBatchAndNativeFormatsProduceEqualCacheMetrics(t *testing.T) {
	const litellmFormat = `{"id":"r%d","trace_id":"t%[1]d","call_type":"acompletion","startTime":%[2]s,` +
		`"endTime":%[2]s.5,"completion_tokens":200,"api_base":"http://pod-%[3]d/v1","messages":%[4]s,` +
		`"model_parameters":{"tools":%[5]s},"response":%[6]s}` + "\n"
	const batchFormat = `{"custom_id":"r%d","url":"/v1/chat/completions","output_length":200,"body":%s}` + "\n"
	var litellmLog, batch []byte
	for i, line := range strings.Split(strings.TrimSpace(string(readFile(t, "testdata/gateway.jsonl"))), "\n") {
		fields := decodeJSON[map[string]json.RawMessage](t, []byte(line))
		litellmLog = fmt.Appendf(litellmLog, litellmFormat,
			i, fields["timestamp"], i%2, fields["messages"], fields["tools"], fields["response"])
		batch = fmt.Appendf(batch, batchFormat, i, line)
	}
	litellmPath, batchPath := testenv.WriteTempFile(t, litellmLog), testenv.WriteTempFile(t, batch)
	for _, tokenizer := range []string{"none", "testdata/tiny-model"} {
		computeCacheMetrics := func(tracePath string) string {
			args := []string{"simulate", tracePath, "--tokenizer", tokenizer, "--explain"}
			return string(runForReport[struct{ Cache json.RawMessage }](t, args...).Cache)
		}
		expected := computeCacheMetrics(batchPath)
		if decodeJSON[report.Cache](t, []byte(expected)).LocalHitTokens == 0 {
			t.Fatal("the batch file has no cache hits")
		}
		nativePath := testenv.WriteTempFile(t, runKvlens(t, "trace", "convert", litellmPath, "--tokenizer", tokenizer))
		for format, tracePath := range map[string]string{"LiteLLM": litellmPath, "native": nativePath} {
			if actual := computeCacheMetrics(tracePath); actual != expected {
				t.Errorf("%s format with the tokenizer %s: got %s, expected %s", format, tokenizer, actual, expected)
			}
		}
	}
}
