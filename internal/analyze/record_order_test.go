package analyze_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A loggedTurn is one request of a generated conversation, independent of the trace format.
type loggedTurn struct {
	sessionIndex, timestampSeconds int
	// contentIDs identifies the content of each message. The first element is the system message and the last element
	// is the output.
	contentIDs []int
}

// drawTurns returns interleaved conversations in time order, with distinct timestamps. Some turns rewrite the history.
func drawTurns(t *rapid.T) (turns []loggedTurn) {
	idGenerator, histories, timestampSeconds := rapid.IntRange(0, 2), map[int][]int{}, 0
	for range rapid.IntRange(2, 12).Draw(t, "request count") {
		sessionIndex := rapid.IntRange(0, 3).Draw(t, "session")
		contentIDs := slices.Clone(histories[sessionIndex])
		if contentIDs == nil {
			contentIDs = []int{idGenerator.Draw(t, "system message")}
		} else if rapid.IntRange(0, 3).Draw(t, "rewrite") == 0 {
			contentIDs[rapid.IntRange(0, len(contentIDs)-1).Draw(t, "rewritten index")] = 3
		}
		histories[sessionIndex] = append(contentIDs, idGenerator.Draw(t, "user message"), idGenerator.Draw(t, "output"))
		timestampSeconds += rapid.IntRange(1, 3).Draw(t, "interval")
		turns = append(turns, loggedTurn{sessionIndex, timestampSeconds, histories[sessionIndex]})
	}
	return turns
}

func (turn loggedTurn) formatPromptIDs(idsPerMessage int) string {
	ids := slices.Repeat([]string{"9"}, idsPerMessage) // a common prefix that no session rewrites
	for _, contentID := range turn.contentIDs[:len(turn.contentIDs)-1] {
		ids = append(ids, slices.Repeat([]string{strconv.Itoa(contentID)}, idsPerMessage)...)
	}
	return "[" + strings.Join(ids, ",") + "]"
}

func (turn loggedTurn) formatMessages() string {
	var messages []string
	for i, contentID := range turn.contentIDs[:len(turn.contentIDs)-1] {
		role := [...]string{"assistant", "user"}[i%2]
		if i == 0 {
			role = "system"
		}
		content := strings.Repeat(fmt.Sprintf("%d is the number of this disk. ", contentID), 2)
		messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, role, content))
	}
	return "[" + strings.Join(messages, ",") + "]"
}

// formatRecord returns the turn as a record of the format formatName. The request id does not depend on the record's
// index, except in the Mooncake format.
func (turn loggedTurn) formatRecord(formatName string, hasSessionID bool) string {
	sessionField, promptLength, seconds := "", 16*len(turn.contentIDs), turn.timestampSeconds
	if hasSessionID {
		sessionField = fmt.Sprintf(`"session_id":"s%d",`, turn.sessionIndex)
	}
	switch formatName {
	case "native":
		return fmt.Sprintf(`{%s"id":"r%d","timestamp":%d000,"prompt_token_ids":%s,"output_length":3}`,
			sessionField, seconds, seconds, turn.formatPromptIDs(20))
	case "mooncake":
		return fmt.Sprintf(`{%s"timestamp":%d000,"input_length":%d,"hash_ids":%s,"output_length":3}`,
			sessionField, seconds, 32*promptLength, turn.formatPromptIDs(1))
	case "dynamo":
		return fmt.Sprintf(`{"schema":"dynamo.v1","event_type":"request_end","agent_context":{%s"other":0},"request":{`+
			`"request_id":"r%d","request_received_ms":%d,"total_time_ms":500,"input_tokens":%d,"output_tokens":3,`+
			`"replay":{"trace_block_size":16,"input_sequence_hashes":%s}}}`,
			sessionField, seconds, 1_780_000_000_000+1000*int64(seconds), promptLength, turn.formatPromptIDs(1))
	case "litellm":
		return fmt.Sprintf(`{%s"id":"r%d","startTime":%d,"endTime":%[3]d.5,"call_type":"completion","messages":%s}`,
			sessionField, seconds, 1_780_000_000+seconds, turn.formatMessages())
	default:
		return fmt.Sprintf(`{%s"id":"r%d","timestamp":%d,"output_length":3,"messages":%s}`,
			sessionField, seconds, 1_780_000_000+seconds, turn.formatMessages())
	}
}

// orderDependentPattern matches digests, request ids that are record indexes, and the example ids in warnings.
var orderDependentPattern = regexp.MustCompile(`digest":"[^"]*"|"\d+(#\d)?"|\([^)]*\\"[^)]*\)`)

// formatResults returns the analysis report, the replay report and one row per request, as sorted strings.
func formatResults(t *rapid.T, records []string, options trace.Options, config simulate.Config) []string {
	loadedTrace := loadTrace(t, strings.Join(records, "\n"), options)
	analysis := analyzeTrace(t, loadedTrace, analyze.Options{BlockSize: config.BlockSize, IncludeStudies: true})
	replay := replayTrace(t, loadedTrace, config)
	var results []string
	addResult := func(data []byte, err error) {
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, string(orderDependentPattern.ReplaceAll(data, nil)))
	}
	addResult(json.Marshal(analysis.Report))
	addResult(json.Marshal(report.NewSimulation(loadedTrace.Summary(), replay)))
	for i, request := range analysis.Requests {
		row, err := json.Marshal(replay.Requests[i])
		row = fmt.Appendf(row, " %d %q", request.RecordedMicros, request.SessionStart.ID)
		row = fmt.Appendf(row, " %d %d %v", request.TurnIndex, request.WithinSessionTokens, request.Misses)
		addResult(row, err)
	}
	slices.Sort(results)
	return results
}

func TestResultsAreIndependentOfRecordOrder(t *testing.T) {
	tokenizer, err := trace.OpenTokenizer("../../testdata/tiny-model", trace.TokenizerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	formats := []string{"openai-chat", "mooncake", "native", "litellm", "dynamo"}
	rapid.Check(t, func(t *rapid.T) {
		formatName := rapid.SampledFrom(formats).Draw(t, "format")
		hasSessionIDs := rapid.Bool().Draw(t, "has session ids")
		options := trace.Options{
			Format: formatName, Copies: rapid.IntRange(1, 3).Draw(t, "copy count"),
			ReuseOutput: rapid.Bool().Draw(t, "reuse output"), StableHistory: rapid.Bool().Draw(t, "stable history"),
		}
		if (formatName == "litellm" || formatName == "openai-chat") && rapid.Bool().Draw(t, "has tokenizer") {
			options.Tokenizer = tokenizer
		}
		var records []string
		for _, turn := range drawTurns(t) {
			records = append(records, turn.formatRecord(formatName, hasSessionIDs))
		}
		config := drawReplayConfig(t, 16, 4096)
		expected := formatResults(t, records, options, config)
		actual := formatResults(t, rapid.Permutation(records).Draw(t, "records"), options, config)
		for i := range expected {
			if actual[i] != expected[i] {
				t.Fatalf("shuffled records: got\n%s\nexpected\n%s", actual[i], expected[i])
			}
		}
	})
}
