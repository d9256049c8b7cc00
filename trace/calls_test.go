package trace_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/trace"
)

// A convertedRecord has the native fields that a logged call determines.
type convertedRecord struct {
	ID           string   `json:"id"`
	SessionID    string   `json:"session_id"`
	After        []string `json:"after"`
	Timestamp    *int64   `json:"timestamp"`
	ExtraKey     string   `json:"extra_key"`
	Adapter      string   `json:"lora"`
	CachedTokens *int     `json:"cached_tokens"`
	OutputLength int      `json:"output_length"`
	PromptTokens []int32  `json:"prompt_token_ids"`
}

func convertToRecords(t *testing.T, log string, options trace.Options) (records []convertedRecord) {
	t.Helper()
	for text := range strings.Lines(mustConvert(t, log, options)) {
		var record convertedRecord
		if err := json.Unmarshal([]byte(text), &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func openTinyTokenizer(t *testing.T, options trace.TokenizerOptions) *trace.Tokenizer {
	t.Helper()
	tokenizer, err := trace.OpenTokenizer("../testdata/tiny-model", options)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func containsWarning(summary trace.Summary, code string) bool {
	return slices.ContainsFunc(summary.Warnings, func(warning trace.Warning) bool { return warning.Code == code })
}

const userMessages = `"messages":[{"role":"user","content":"Hi"}]`

// forEachCallFormat runs check for each format with request bodies, in bytes and with a tokenizer.
// formatCall takes the fields of the body and of the record, each with a leading comma.
func forEachCallFormat(t *testing.T, check func(*testing.T, func(body, record string) string, trace.Options)) {
	tokenizer := openTinyTokenizer(t, trace.TokenizerOptions{})
	for name, recordFormat := range map[string]string{
		"chat":    `{` + userMessages + `%s%s}`,
		"batch":   `{"body":{` + userMessages + `%s}%s}`,
		"payload": `{"payload":{` + userMessages + `%s}%s}`,
		"litellm": `{"startTime":1780000000,` + userMessages + `,"model_parameters":{"seed":1%s}%s}`,
	} {
		formatCall := func(body, record string) string { return fmt.Sprintf(recordFormat+"\n", body, record) }
		t.Run(name+"/bytes", func(t *testing.T) { check(t, formatCall, trace.Options{}) })
		t.Run(name+"/tokens", func(t *testing.T) { check(t, formatCall, trace.Options{Tokenizer: tokenizer}) })
	}
}

func TestOutputLengthComesFromUsageOrParameters(t *testing.T) {
	const usage = `,"response":{"usage":{"completion_tokens":90}}`
	forEachCallFormat(t, func(t *testing.T, formatCall func(string, string) string, options trace.Options) {
		for _, testCase := range []struct {
			body, record string
			expected     []int
		}{
			{`,"max_tokens":5`, "", []int{0}},
			{`,"max_tokens":5,"ignore_eos":true`, "", []int{5}},
			{`,"max_tokens":5,"max_completion_tokens":6,"ignore_eos":true`, "", []int{6}},
			{`,"output_tokens":7,"n":2`, "", []int{7, 7}},
			{`,"output_tokens":7,"max_tokens":5,"ignore_eos":true`, usage, []int{90}},
			{`,"n":3`, usage, []int{30, 30, 30}},
			{"", `,"response":"data: {\"choices\":[],\"usage\":{\"completion_tokens\":4}}\n\n"`, []int{4}},
		} {
			var got []int
			for _, record := range convertToRecords(t, formatCall(testCase.body, testCase.record), options) {
				got = append(got, record.OutputLength)
			}
			if !slices.Equal(got, testCase.expected) {
				t.Errorf("%s %s: got %v, expected %v", testCase.body, testCase.record, got, testCase.expected)
			}
		}
		_, err := loadTrace(formatCall(`,"n":0`, ""), options)
		if err == nil || !strings.Contains(err.Error(), "line 1: n: is 0, but must be from 1") {
			t.Errorf("n is 0: got %v", err)
		}
	})
	if got := mustLoad(t, `{"prompt":"Hi","output_length":2`+usage+`}`, trace.Options{}); got.OutputTokens != 2 {
		t.Errorf("got %d output tokens, expected output_length 2", got.OutputTokens)
	}
}

func TestOmittedCachedTokensAreZeroIfAnyCallHasCount(t *testing.T) {
	forEachCallFormat(t, func(t *testing.T, formatCall func(string, string) string, options trace.Options) {
		callWithoutCount := formatCall("", `,"response":{"usage":{"completion_tokens":1,"prompt_tokens_details":null}}`)
		callWithCount := formatCall("", `,"response":{"usage":{"prompt_cache_hit_tokens":4}}`)
		log := callWithoutCount + formatCall("", "") + callWithoutCount + callWithCount + callWithoutCount
		var got []string
		for _, record := range convertToRecords(t, log, options) {
			cachedTokens, _ := json.Marshal(record.CachedTokens) // an integer or null
			got = append(got, string(cachedTokens))
		}
		if !slices.Equal(got, []string{"0", "null", "0", "4", "0"}) {
			t.Errorf("got cached_tokens %v, expected 0, null, 0, 4, 0", got)
		}
		for _, text := range []string{log, callWithoutCount + callWithoutCount} {
			if mustLoad(t, text, options).Digest != mustLoad(t, mustConvert(t, text, options), trace.Options{}).Digest {
				t.Errorf("conversion changes the digest of %s", text)
			}
		}
		if cachedTokens := mustLoad(
			t,
			callWithoutCount+callWithoutCount,
			options,
		).ReportedCachedTokens; cachedTokens != nil {
			t.Errorf("got %d cached tokens, expected nil because no usage has a count", *cachedTokens)
		}
	})
}

func TestFailedCallsAreExcluded(t *testing.T) {
	const failure = `,"response":{"error":{"message":"Too many requests","code":429}}`
	forEachCallFormat(t, func(t *testing.T, formatCall func(string, string) string, options trace.Options) {
		summary := mustLoad(t, formatCall(`,"n":0`, failure)+formatCall("", ""), options)
		if summary.Requests != 1 || summary.RejectedRequests != 0 || !containsWarning(summary, "calls_left_out") {
			t.Errorf("got %+v", summary)
		}
		_, err := loadTrace(formatCall("", failure), options)
		if err == nil || !strings.Contains(err.Error(), "excluded 1 call that failed") {
			t.Errorf("only a failed call: got %v", err)
		}
	})
	retry := convertToRecords(t, `{"prompt":"a","session_id":"s","timestamp":5`+failure+"}\n"+
		`{"prompt":"a","session_id":"s","delay":1}`, trace.Options{})[0]
	if retry.Timestamp == nil || *retry.Timestamp != 5 {
		t.Errorf("the retry does not start its session: %+v", retry)
	}
}

func TestModelAndExtraKeyPartitionCache(t *testing.T) {
	forEachCallFormat(t, func(t *testing.T, formatCall func(string, string) string, options trace.Options) {
		log := formatCall("", `,"model":"a"`) + formatCall("", `,"model":"b"`) +
			formatCall(`,"extra_key":"k"`, `,"model":"a"`) + formatCall(`,"extra_key":"k"`, `,"model":"b"`) +
			formatCall(`,"lora_path":"p"`, `,"model":"a"`)
		for mergeModels, expected := range map[bool][]string{
			false: {"", `model="b"`, "k", `model="b"k`, "p"},
			true:  {"", "", "k", "k", "p"},
		} {
			options.MergeModels = mergeModels
			var got []string
			for _, record := range convertToRecords(t, log, options) {
				got = append(got, record.ExtraKey+record.Adapter)
			}
			if !slices.Equal(got, expected) || mustLoad(t, log, options).SplitByModel == mergeModels {
				t.Errorf("MergeModels is %v: got %q, expected %q", mergeModels, got, expected)
			}
		}
		options.MergeModels = false
		callWithModel, callWithoutModel := formatCall("", `,"model":"a"`), formatCall("", "")
		if mustLoad(t, callWithModel, options).Digest != mustLoad(t, callWithoutModel, options).Digest {
			t.Error("the digest of a single-model log depends on the model's name")
		}
	})
}

func TestModelSeparatesOnlyRequestLogs(t *testing.T) {
	for recordFormat, expected := range map[string]string{
		`{"input":"Hi","output":"Ho","model":%q}`:                        `model="b"`,
		`{"text_input":"Hi","model":%q}`:                                 `model="b"`,
		`{"prompt_token_ids":[1],"output_length":1,"model":%q}`:          "",
		`{"input_length":1,"hash_ids":[1],"output_length":1,"model":%q}`: "",
		`{"schema":"dynamo.v1","event_type":"request_end",` +
			`"request":{"request_received_ms":1,"input_tokens":1,"model":%q}}`: `model="b"`,
	} {
		records := convertToRecords(t, fmt.Sprintf(recordFormat+"\n"+recordFormat, "a", "b"), trace.Options{})
		if records[0].ExtraKey != "" || records[1].ExtraKey != expected {
			t.Errorf("%s: got %+v", recordFormat, records)
		}
	}
}

func TestChoicesWaitForTheSameRequests(t *testing.T) {
	const turnFormat = `{"prompt":"Hi","session_id":"s","id":%q,"n":%d}` + "\n"
	log := fmt.Sprintf(turnFormat+turnFormat+turnFormat+turnFormat, "a", 2, "b", 1, "c", 2, "d", 1)
	var got []string
	for _, record := range convertToRecords(t, log, trace.Options{}) {
		got = append(got, fmt.Sprint(record.ID, " ", record.SessionID, " ", record.After))
	}
	expected := []string{"a-0 s []", "a-1 s/a-1 []", "b s [a-0 a-1]", "c-0 s []", "c-1 s [b]", "d s [c-0 c-1]"}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestVLLMLogAppliesSamplingParamsAndSkipsTokenizeCalls(t *testing.T) {
	formatPrompt := func(id string) string {
		return strings.Replace(formatVLLMLine(noonTime, "None", "[1, 2]"), "Request r", "Request "+id, 1)
	}
	formatParams := func(id, params string) string {
		return "INFO " + noonTime + " [l.py:1] Received request " + id + ": params: " + params +
			", lora_request: None.\n"
	}
	log := formatPrompt("tokenize-1") + formatParams("tokenize-1", "None") + formatPrompt("a") + formatPrompt("b") +
		formatParams("a", "SamplingParams(n=2, ignore_eos=True, max_tokens=8, min_tokens=0)") +
		formatParams("b", `SamplingParams(n=1, stop=[' n=5, ignore_eos=True, '], ignore_eos=False, max_tokens=9)`) +
		"INFO " + noonTime + " [l.py:1] Received request c: prompt: 'n=7', params: SamplingParams(n=2), " +
		"prompt_token_ids: [4], lora_request: None.\n"
	var got []string
	for _, record := range convertToRecords(t, log, trace.Options{}) {
		got = append(got, fmt.Sprint(record.ID, ":", record.OutputLength))
	}
	if expected := []string{"a-0:8", "a-1:8", "b:0", "c-0:0", "c-1:0"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestLimitKeepsTheSamplingParamsOfTheLastRequest(t *testing.T) {
	request := formatVLLMLine(noonTime, "None",
		"[1, 2]") + "INFO " + noonTime + " [l.py:1] Received request r: params: " +
		"SamplingParams(n=1, ignore_eos=True, max_tokens=8), lora_request: None.\n"
	summary := mustLoad(t, strings.Repeat(request, 3), trace.Options{Limit: 2})
	if summary.OutputTokens != 16 || containsWarning(summary, "log_lacks_outputs") {
		t.Errorf("got %+v", summary)
	}
}

func TestLiteLLMSystemPromptEqualsAnthropicSystem(t *testing.T) {
	const blocks = `[{"type":"text","text":"x-anthropic-billing-header: 1"},{"type":"text","text":"Be brief."}]`
	const body = `{"timestamp":1780000000,"system":"Be brief.",` + userMessages + `}`
	const messagesWithSystem = `"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}]`
	for _, options := range []trace.Options{{}, {Tokenizer: openTinyTokenizer(t, trace.TokenizerOptions{})}} {
		expected := convertToRecords(t, body, options)[0].PromptTokens
		for _, fields := range []string{
			`"call_type":"anthropic_messages","system_prompt":` + blocks + `,` + userMessages,
			`"call_type":"anthropic_messages","system_prompt":"Be brief.",` + messagesWithSystem,
			`"call_type":"acompletion","system_prompt":"Be brief.",` + userMessages,
			`"system_prompt":"Be brief.","model_parameters":{"system":"Be brief."},` + userMessages,
		} {
			got := convertToRecords(t, formatLiteLLMCall(fields), options)[0].PromptTokens
			if !slices.Equal(got, expected) {
				t.Errorf("%s: got %v, expected %v", fields, got, expected)
			}
		}
	}
}

func TestLiteLLMPromptsShorterThanUsageAreReported(t *testing.T) {
	shortCall := formatLiteLLMCall(`"prompt_tokens":3000,` + userMessages)
	completeCall := formatLiteLLMCall(`"prompt_tokens":9,` + userMessages)
	imageCall := formatLiteLLMCall(`"prompt_tokens":3000,` +
		`"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"u"}}]}]`)
	for _, options := range []trace.Options{{}, {Tokenizer: openTinyTokenizer(t, trace.TokenizerOptions{})}} {
		_, err := loadTrace(completeCall+shortCall+shortCall, options)
		if err == nil || !strings.Contains(err.Error(), "line 2: messages: is too short for prompt_tokens in 2 of 3") {
			t.Errorf("2 of 3 prompts too short: got %v, expected an error", err)
		}
		summary := mustLoad(t, completeCall+shortCall+imageCall, options)
		if !containsWarning(summary, "token_counts_differ") {
			t.Errorf("1 prompt too short: got %v, expected token_counts_differ", summary.Warnings)
		}
	}
}

func TestLiteLLMMarkersMustBeComplete(t *testing.T) {
	for _, text := range []string{
		"Why does it say litellm_truncated?", "It was truncated by litellm", `It says \"redacted-by-litellm`,
	} {
		_, err := loadTrace(formatLiteLLMCall(`"messages":[{"role":"user","content":"`+text+`"}]`), trace.Options{})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPromptCountIsComparedWithEveryUsage(t *testing.T) {
	options := trace.Options{Tokenizer: openTinyTokenizer(t, trace.TokenizerOptions{})}
	tokenCount := mustLoad(t, `{`+userMessages+`}`, options).PromptTokens
	for usage, expected := range map[string]bool{
		fmt.Sprintf(`{"prompt_tokens":%d}`, tokenCount):                                false,
		fmt.Sprintf(`{"prompt_tokens":%d}`, tokenCount+1):                              true,
		fmt.Sprintf(`{"input_tokens":%d,"cache_read_input_tokens":16}`, tokenCount-16): false,
	} {
		summary := mustLoad(t, `{`+userMessages+`,"response":{"usage":`+usage+`}}`, options)
		if containsWarning(summary, "token_counts_differ") != expected {
			t.Errorf("%s: got %v", usage, summary.Warnings)
		}
	}
}

func TestSGLangRequestLogsAreRejectedByName(t *testing.T) {
	for _, record := range []string{
		`{"request_parameters":"{}","id":"r0","prompt_tokens":72}`,
		`{"timestamp":"2026-03-05T09:00:00","event":"request.received","rid":"r0","obj":{"text":"Hi"}}`,
		`{"event":"request.finished","rid":"r0","obj":{},"out":{}}`,
	} {
		if _, err := loadTrace(record, trace.Options{}); err == nil || !strings.Contains(err.Error(), "SGLang") {
			t.Errorf("%s: got %v", record, err)
		}
	}
}

func TestTemplateClockAdvancesFromTheEarliestRequest(t *testing.T) {
	const template = `{{ strftime_now('%Y-%m-%d %H:%M:%S') }}`
	now := time.Date(2027, time.March, 5, 23, 59, 59, 0, time.UTC)
	expectedFromNow := []string{"2027-03-05 23:59:59", "2027-03-06 00:00:01", "2027-03-07 00:00:59"}
	encodeText := func(text string) []int32 {
		options := trace.Options{Tokenizer: openTinyTokenizer(t, trace.TokenizerOptions{ChatTemplate: text})}
		return convertToRecords(t, `{`+userMessages+`}`, options)[0].PromptTokens
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, testCase := range []struct {
		now                  time.Time
		timestamps, expected []string
	}{
		{now, []string{"1780000000", "1780000002", "1780086460"}, expectedFromNow},
		{now, []string{"5000", "7000", "86465000"}, expectedFromNow},
		{now, []string{`"01/12/2026 10:00:00"`, `"01/12/2026 10:00:02"`, `"01/13/2026 10:01:00"`}, expectedFromNow},
		{time.Time{}, []string{"0", "2000"}, []string{"2026-01-01 00:00:00", "2026-01-01 00:00:02"}},
	} {
		tokenizer := openTinyTokenizer(t, trace.TokenizerOptions{ChatTemplate: template, Now: testCase.now})
		options := trace.Options{Tokenizer: tokenizer}
		expectedTokens := map[string][]int32{}
		for _, text := range testCase.expected {
			expectedTokens[text] = encodeText(text)
		}
		for range 8 {
			var log strings.Builder
			for _, i := range random.Perm(len(testCase.timestamps)) {
				fmt.Fprintf(&log, `{"id":%q,"timestamp":%s,%s}`+"\n", testCase.expected[i], testCase.timestamps[i],
					userMessages)
			}
			for _, record := range convertToRecords(t, log.String(), options) {
				if !slices.Equal(record.PromptTokens, expectedTokens[record.ID]) {
					t.Errorf("the template did not print %s in\n%s", record.ID, &log)
				}
			}
		}
	}
}

func TestFrozenClockWarnsOnlyIfTheTemplatePrintsTheTime(t *testing.T) {
	for timeFormat, expected := range map[string]bool{"%H:%M": true, "%d %b %Y": false} {
		tokenizer := openTinyTokenizer(
			t,
			trace.TokenizerOptions{ChatTemplate: `{{ strftime_now('` + timeFormat + `') }}`},
		)
		summary := mustLoad(t, `{`+userMessages+`}`, trace.Options{Tokenizer: tokenizer})
		if containsWarning(summary, "template_clock_frozen") != expected {
			t.Errorf("%s: got %v", timeFormat, summary.Warnings)
		}
	}
}
