package trace_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

// formatVLLMLine returns a request line of vLLM's log.
func formatVLLMLine(timeText, prompt, ids string) string {
	return fmt.Sprintf("DEBUG %s [logger.py:37] Request r details: prompt: %s, prompt_token_ids: %s, prompt_embeds "+
		"shape: None.\n", timeText, prompt, ids)
}

const noonTime = "03-05 12:00:00"

// formatLiteLLMCall returns a LiteLLM record with fields.
func formatLiteLLMCall(fields string) string { return `{"startTime":1780000000,` + fields + "}\n" }

func TestInvalidLogErrorsNameTheCause(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":"Hi"}]`
	completeLine := formatVLLMLine(noonTime, "'Hello'", "[1]")
	truncatedLine := formatVLLMLine(noonTime, "'Hello, '", "[1, 2, 3, 4, 5, 6, 7]")
	for _, testCase := range []struct{ text, expected string }{
		{
			formatLiteLLMCall(`"messages":[{"role":"user","content":"redacted-by-litellm"}]`),
			"line 1: messages: is redacted, so all prompts would appear equal; " +
				"log with turn_off_message_logging: false",
		},
		{formatLiteLLMCall(`"messages":"redacted-by-litellm"`), "turn_off_message_logging"},
		{
			formatLiteLLMCall(`"messages":[{"role":"user","content":"a... (litellm_truncated skipped 9 chars)"}]`),
			"messages: was truncated by LiteLLM, which would hide where prompts differ; increase " +
				"MAX_STRING_LENGTH_PROMPT_IN_DB",
		},
		{
			formatLiteLLMCall(messages + `,"model_parameters":{"tools":["... (litellm_truncated 9 chars)"]}`),
			"model_parameters: was truncated",
		},
		{
			formatLiteLLMCall(`"messages":"[{'role': ...truncated by litellm, this logger does not support ` +
				`large content"`),
			"was truncated by a LiteLLM logger that limits the record size",
		},
		{`{"timestamp":1,"model":"m","input":"Hi","store":false}`, "a request to /v1/responses"},
		{formatLiteLLMCall(`"messages":{}`), "messages: is missing or empty; LiteLLM's spend logs"},
		{formatLiteLLMCall(`"messages":[{"content":"Hi"}]`), "line 1: messages[0].role: is missing"},
		{formatLiteLLMCall(`"messages":[{"role":"user",}]`), "malformed JSON"},
		{formatLiteLLMCall(messages) + `{` + messages + `}`, "line 2: startTime: is missing"},
		{
			formatLiteLLMCall(messages + `,"cache_hit":true`),
			"its litellm records contain no request; excluded 1 call served from LiteLLM's response cache",
		},
		{
			formatLiteLLMCall(messages + `,"call_type":"aresponses"`),
			"call_type: this is a request to /v1/responses, which is not supported",
		},
		{`{"url":"/v1/responses","body":{"input":"Hi"}}`, "line 1: this is a request to /v1/responses, which"},
		{`{"model":"m","input":"Hi"}`, "a request to /v1/responses"},
		{`{"input":[{"role":"user"}],"timestamp":1}`, "a request to /v1/responses"},
		{`{"payload":{"input":"Hi"}}`, "payload: this is a request to /v1/responses"},
		{`{` + messages + "}\n" + `{"input":"Hi"}`, "line 2: this is a request to /v1/responses"},
		{`{"url":"/v1/embeddings","body":{` + messages + `}}`, "a request to /v1/embeddings"},
		{
			"INFO " + noonTime + " [api.py:1] Started\n",
			"vLLM has logged no request; run it with --enable-log-requests",
		},
		{
			"INFO " + noonTime + " [logger.py:1] Received request r: params: P(stop=['x']).\n",
			"t.jsonl: vLLM has logged 1 request without the prompts; run it with VLLM_LOGGING_LEVEL=DEBUG",
		},
		{
			"INFO " + noonTime + " [utils.py:1] non-default args: {'max_log_len': 1}\n" + completeLine,
			"line 2: --max-log-len has truncated prompts to 1 token",
		},
		{completeLine + truncatedLine + truncatedLine, "t.jsonl: --max-log-len has truncated prompts to 7 tokens"},
		{formatVLLMLine(noonTime, "''", "[]"), "--max-log-len has truncated prompts to 0 tokens"},
		{
			completeLine + truncatedLine[:len(truncatedLine)-35],
			"line 2: the line ends before the end of prompt_token_ids",
		},
		{completeLine + truncatedLine[:70], "line 2: the line ends before"},
		{formatVLLMLine("", "None", "[1]"), "line 1: the line has no time"},
		{formatVLLMLine(noonTime, "None", "[1, -2]"), "line 1: prompt: entry 1, `-2`, is negative"},
		{
			strings.Replace(formatVLLMLine(noonTime, "None", "None"), "None.", "torch.Size([3, 8]).", 1),
			"the prompt is embeddings",
		},
	} {
		text, expected := testCase.text, testCase.expected
		if _, err := loadTrace(text, trace.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", text, err, expected)
		}
	}
}

func TestValidLogsResemblingInvalidLogsAreAccepted(t *testing.T) {
	equalLengthLine := formatVLLMLine(noonTime, "'Hello'", "[1, 2, 3, 4, 5]")
	for _, testCase := range []struct{ text, formatName string }{
		{
			formatLiteLLMCall(`"messages":[{"role":"user","content":"Why does it say \"redacted-by-litellm\"?"}]`),
			"litellm",
		},
		{`{"url":"/score/v1/messages","messages":[{"role":"user","content":"Hi"}]}`, "openai-chat"},
		{
			`{"id":"a","input_length":1,"output_length":1,"startTime":5,"call_type":"x","body":{"input":"Hi"}}`,
			"native",
		},
		{`{"model":"m","input":"Hi","output":"Ho"}`, "text-log"},
		{`{"model":"m","input":"Hi","output_length":5}`, "text-log"},
		{`{"model":"m","input":"Hi","timestamp":5}`, "text-log"},
		{equalLengthLine + equalLengthLine + formatVLLMLine(noonTime, "'Hello there'", "[1, 2]"), "vllm-log"},
		{strings.Repeat(formatVLLMLine(noonTime, "'Hello'", "[72, 101, 108, 108, 111]"), 2), "vllm-log"},
	} {
		text, formatName := testCase.text, testCase.formatName
		if got, err := loadTrace(text, trace.Options{}); err != nil || got.Format != formatName {
			t.Errorf("%s: got %s and %v", text, got.Format, err)
		}
	}
	got := mustLoad(t, equalLengthLine+equalLengthLine[:70]+"\n"+formatVLLMLine(noonTime, "None", "[1]"),
		trace.Options{SkipBadLines: true})
	if got.Requests != 2 || got.SkippedLines != 1 {
		t.Errorf("with a truncated line skipped, got %+v", got)
	}
}

func TestEqualPromptLengthsProduceTruncationWarning(t *testing.T) {
	for _, line := range []string{
		formatVLLMLine(noonTime, "None", "[1, 2]"), formatVLLMLine(noonTime, "'Hi'", "None"),
	} {
		for copyCount, expected := range map[int]bool{2: false, 3: true} {
			warnings := mustLoad(t, formatVLLMLine(noonTime, "None", "[1]")+strings.Repeat(line, copyCount),
				trace.Options{}).Warnings
			if got := warnings[0].Code == "log_may_be_cut"; got != expected {
				t.Errorf("%d copies of %s: got %v, expected log_may_be_cut: %t", copyCount, line, warnings, expected)
			}
		}
	}
}

func TestVLLMLogTimestampsInferYear(t *testing.T) {
	for _, testCase := range []struct{ times, expected []string }{
		{[]string{"02-28 23:59:59", "03-01 00:00:00"}, []string{"0", "1000"}},
		{[]string{"02-28 23:59:59", "02-29 00:00:00", "03-01 00:00:00"}, []string{"0", "1000", "86401000"}},
		{[]string{"01-01 00:00:01", "12-31 23:59:59.5"}, []string{"1500", "0"}},
		{
			[]string{"2026-03-05T12:00:00.25Z " + noonTime, "2026-03-05T13:00:00.5+01:00 " + noonTime},
			[]string{"0", "250"},
		},
	} {
		var text string
		var got []string
		for _, timeText := range testCase.times {
			text += formatVLLMLine(timeText, "None", "[1]")
		}
		for _, match := range regexp.MustCompile(`"timestamp":(\d+)`).FindAllStringSubmatch(mustConvert(t, text,
			trace.Options{}), -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, testCase.expected) {
			t.Errorf("%q: got %q, expected %q", testCase.times, got, testCase.expected)
		}
	}
}
