package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

func expectLoadError(t *testing.T, text string, options trace.Options, expected string) {
	t.Helper()
	if _, err := loadTrace(text, options); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("%s: got %v, expected %s", text, err, expected)
	}
}

func TestVLLMRequestsWithoutPromptsAreCounted(t *testing.T) {
	formatReceivedLine := func(id string) string {
		return "INFO " + noonTime + " [logger.py:47] Received request " + id + ": params: SamplingParams(n=1).\n"
	}
	completeLog := formatVLLMLine(noonTime, "'x'", "[1, 2]") + formatReceivedLine("r")
	if containsWarning(mustLoad(t, completeLog, trace.Options{}), "prompts_not_logged") {
		t.Error("a complete log has the warning")
	}
	if !containsWarning(mustLoad(t, formatReceivedLine("a")+completeLog, trace.Options{}), "prompts_not_logged") {
		t.Error("a request without a prompt has no warning")
	}
	expectLoadError(t, completeLog+formatReceivedLine("a")+formatReceivedLine("b"), trace.Options{},
		"2 of 3 requests without the prompt")
}

func TestShareGPTReadsLLaMAFactoryFields(t *testing.T) {
	const (
		turns = `{"from":"human","value":"Hi"},{"from":"function_call","value":"f()"},` +
			`{"from":"observation","value":"1"},{"from":"gpt","value":"One"}]`
		inlineSystem = `{"conversations":[{"from":"system","value":"Be brief"},` + turns
	)
	tokenizer := openTinyTokenizer(t, trace.TokenizerOptions{})
	for _, options := range []trace.Options{{}, {Tokenizer: tokenizer}} {
		expected := mustLoad(t, inlineSystem+"}", options)
		for _, text := range []string{
			`{"system":"Be brief","tools":"","conversations":[` + turns + "}",
			`{"conversations":[` + turns + `,"system":"Be brief"}`,
			inlineSystem + `,"system":"Overridden"}`,
		} {
			if got := mustLoad(t, text, options); got.Requests != 2 || got.Digest != expected.Digest {
				t.Errorf("%s: got %+v, expected 2 requests as in %+v", text, got, expected)
			}
		}
		summaryWithTools := mustLoad(t, inlineSystem+`,"tools":"[{\"name\":\"f\"}]"}`, options)
		if summaryWithTools.PromptTokens <= expected.PromptTokens {
			t.Errorf(
				"got %d prompt tokens with tools, and %d without",
				summaryWithTools.PromptTokens,
				expected.PromptTokens,
			)
		}
	}
}

func TestDuplicateLiteLLMRecordIsExcluded(t *testing.T) {
	record := formatLiteLLMCall(`"id":"a","endTime":1780000001,` + userMessages)
	got := mustLoad(t, record+strings.Replace(record, "1780000001", "1780000002", 1)+record, trace.Options{})
	if got.Requests != 2 || !containsWarning(got, "calls_left_out") {
		t.Errorf("got %+v, expected 2 requests and calls_left_out", got)
	}
}

func TestCallWithErrorFieldIsExcluded(t *testing.T) {
	for fields, expected := range map[string]int{
		`"response":null,"error":{"code":"batch_expired"}`: 1,
		`"error":"timeout"`: 1,
		`"error":""`:        2,
		`"error":false`:     2,
		`"response":{"usage":{"completion_tokens":3}},"error":"cut"`: 2,
	} {
		const recordPrefix = `{"body":{` + userMessages + `}`
		got := mustLoad(t, recordPrefix+"}\n"+recordPrefix+","+fields+"}", trace.Options{})
		if got.Requests != expected || containsWarning(got, "calls_left_out") != (expected == 1) {
			t.Errorf("%s: got %+v, expected %d requests", fields, got, expected)
		}
	}
}

func TestPerChoiceUsageAndSeparateReasoningTokens(t *testing.T) {
	formatChunk := func(index, tokenCount int) string {
		return fmt.Sprintf(`{"choices":[{"index":%d,"delta":{"content":"a"}}],"usage":{"completion_tokens":%d}}`,
			index, tokenCount)
	}
	perChoiceChunks := strings.Join([]string{
		formatChunk(0, 1), formatChunk(1, 1), formatChunk(0, 7), formatChunk(1, 3),
	}, ",")
	const reasoningFormat = `{"usage":{"prompt_tokens":9,"completion_tokens":30,"total_tokens":%d,` +
		`"completion_tokens_details":{"reasoning_tokens":20}}}`
	forEachCallFormat(t, func(t *testing.T, formatCall func(string, string) string, options trace.Options) {
		for response, expected := range map[string][]int{
			"[" + perChoiceChunks + "]": {7, 3},
			"[" + perChoiceChunks + `,{"choices":[],"usage":{"completion_tokens":12}}]`: {6, 6},
			fmt.Sprintf(reasoningFormat, 59):                                            {50},
			fmt.Sprintf(reasoningFormat, 39):                                            {30},
		} {
			var got []int
			for _, record := range convertToRecords(t, formatCall("", `,"response":`+response), options) {
				got = append(got, record.OutputLength)
			}
			if !slices.Equal(got, expected) {
				t.Errorf("%s: got %v, expected %v", response, got, expected)
			}
		}
	})
}

func TestEchoedPromptIsNotOutput(t *testing.T) {
	options := trace.Options{Tokenizer: openTinyTokenizer(t, trace.TokenizerOptions{})}
	const text = `"Once upon a time"`
	ids := strings.ReplaceAll(fmt.Sprint(
		convertToRecords(t, `{"add_special_tokens":false,"prompt":`+text+`}`, options)[0].PromptTokens), " ", ",")
	for _, prompt := range []string{text, ids} {
		const recordFormat = `{"prompt":%s,"echo":%t,"response":{"choices":[{"text":"%s there was"}]}}`
		got := mustLoad(t, fmt.Sprintf(recordFormat, prompt, true, "Once upon a time"), options)
		expected := mustLoad(t, fmt.Sprintf(recordFormat, prompt, false, ""), options)
		if got.OutputTokens == 0 || got.Digest != expected.Digest {
			t.Errorf("%s: got %+v, expected %+v", prompt, got, expected)
		}
	}
}

func TestTokenIDsAreTruncatedWithoutATokenizer(t *testing.T) {
	for fields, expected := range map[string][]int32{
		`"truncate_prompt_tokens":2`:                           {3, 4},
		`"truncate_prompt_tokens":2,"truncation_side":"right"`: {1, 2},
		`"truncate_prompt_tokens":9`:                           {1, 2, 3, 4},
		`"truncate_prompt_tokens":-1`:                          {1, 2, 3, 4},
	} {
		got := convertToRecords(t, `{"prompt":[1,2,3,4],`+fields+`}`, trace.Options{})[0].PromptTokens
		if !slices.Equal(got, expected) {
			t.Errorf("%s: got %v, expected %v", fields, got, expected)
		}
	}
	summary := mustLoad(t, `{"prompt":"Hello","truncate_prompt_tokens":2}`, trace.Options{})
	if !containsWarning(summary, "truncation_not_applied") {
		t.Errorf("got %v for text in bytes", summary.Warnings)
	}
}

func TestUnicodeEscapesInToolsDoNotChangeDigest(t *testing.T) {
	const recordFormat = `{"tools":[{"name":"%s \\u00e9 \u0022 \n \ud83d"}],` + userMessages + `}`
	got := mustLoad(t, fmt.Sprintf(recordFormat, `caf\u00e9 \u003c \ud83d\ude00`), trace.Options{})
	if expected := mustLoad(t, fmt.Sprintf(recordFormat, "café < 😀"), trace.Options{}); got.Digest != expected.Digest {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestReportIsRejectedAsTrace(t *testing.T) {
	for _, options := range []trace.Options{{}, {Format: "openai-chat", SkipBadLines: true}} {
		expectLoadError(t, `{"schema":"kvlens/v1","kind":"analyze","input":{}}`, options, "this is a kvlens report")
	}
}

func formatTimedPrompts(timestamps ...string) (text string) {
	for _, timestamp := range timestamps {
		text += `{"prompt":"Hi","timestamp":"` + timestamp + " 10:00:00\"}\n"
	}
	return text
}

func TestOutlierTimestampsAreRejected(t *testing.T) {
	for expected, text := range map[string]string{
		"line 1: timestamp: is about 26 years before": formatTimedPrompts("2000-01-01", "2026-01-05", "2026-01-06"),
		"line 3: timestamp: is about 26 years before": formatTimedPrompts("2026-01-06", "2026-01-05", "2000-01-01"),
		"line 2: timestamp: is about 1 year after":    formatTimedPrompts("2026-01-05", "2027-01-05", "2026-01-06"),
		"line 1: timestamp: is about 9 years before":  formatTimedPrompts("01/02/2017", "01/02/2026", "13/02/2026"),
	} {
		expectLoadError(t, text, trace.Options{}, expected)
	}
	mustLoad(t, formatTimedPrompts("2024-01-01", "2024-01-02", "2026-01-05", "2026-01-06"), trace.Options{})
	mustLoad(t, formatTimedPrompts("2024-06-01", "2025-04-01", "2026-01-05", "2026-01-06"), trace.Options{})
	outliers := strings.Repeat(formatTimedPrompts("2024-01-01"), 3)
	mustLoad(t, outliers+strings.Repeat(formatTimedPrompts("2026-01-05"), 296), trace.Options{})
	expectLoadError(t, outliers+strings.Repeat(formatTimedPrompts("2026-01-05"), 297), trace.Options{},
		"297 of the 300")
}

func TestDecimalSeparatorIsInferredWithinRow(t *testing.T) {
	const rows = "Timestamp;Request tokens;Response tokens\n5;472;18\n1,118;1,087;18\n"
	got, expected := mustLoad(t, rows, trace.Options{}), mustLoad(t, rows, trace.Options{DecimalSeparator: "point"})
	if got.Digest != expected.Digest {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}
