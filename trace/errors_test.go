package trace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

// formatRequest returns a native record with id, lengths and the additional fields.
func formatRequest(id, fields string) string {
	return `{"id":"` + id + `","prompt_token_ids":[1],"output_length":1,` + fields + "}\n"
}

// editSecondLine returns a two-line trace whose second line is lineB with oldText replaced by newText.
func editSecondLine(oldText, newText string) string {
	return lineA + "\n" + strings.Replace(lineB, oldText, newText, 1) + "\n"
}

var invalidTraces = []struct{ text, expected string }{
	{"", "t.jsonl: the trace is empty"},
	{"\ufeff \r\n[]", "t.jsonl: the trace is empty"},
	{
		"My trace\n" + validTrace,
		"line 1: expected a JSON object but found `...` at column 1; the file must have one JSON object per line",
	},
	{"\x1b[2J", `found "\x1b..."`},
	{
		`{"mesages":[],"Model":"m"}`,
		`line 1: unknown format: the record has "mesages", "model"; the nearest format is openai-chat, which ` +
			`requires messages or prompt`,
	},
	{`{"id":{},"requests":[]}`, "the nearest format is weka, which requires requests and block_size"},
	{"PK\x03\x04....", "zip archive"},
	{compressGzip("x" + strings.Repeat("\x00", 256) + "ustar\x00"), "tar archive"},
	{compressGzip(validTrace)[:5], "the gzip archive is truncated"},
	{compressGzip(validTrace)[:len(compressGzip(validTrace))-3], "the gzip archive is truncated"},
	{compressGzip(validTrace) + "trailing garbage", "the gzip archive is corrupt"},
	{compressZstd(validTrace)[:40], "the zstd archive is truncated"},
	{validTrace[:len(validTrace)-9], "line 2: the file is truncated"},
	{"[" + lineA, "the array has no closing bracket"},
	{
		lineA[:len(lineA)-1] + "\n" + lineB,
		"line 1: malformed JSON: expected a comma or a closing brace but found `{...`",
	},
	{editSecondLine(`"b"`, `"b`), "line 2: malformed JSON"},
	{editSecondLine(`"b"`, "\"\xe9\""), "line 2: id: malformed JSON: the text is not valid UTF-8 at column 7"},
	{editSecondLine(`"b"`, `"a"`), `line 2: id: duplicate "a", first used on line 1 of t.jsonl`},
	{editSecondLine(`"b"`, `["b"]`), "line 2: id: `[...]` is not a string"},
	{editSecondLine("20", "-0.5"), "line 2: timestamp: `-0.5` is negative; expected the arrival time in milliseconds"},
	{editSecondLine("20", "NaN"), "line 2: timestamp: malformed JSON"},
	{editSecondLine("20", `"2026-01-01"`), "line 2: timestamp: `\"2026-01-01\"` is not a number"},
	{editSecondLine("20", "1700000000000000"), "may be in microseconds"},
	{editSecondLine("20", "null"), "line 2: timestamp: is missing, but other lines have a timestamp"},
	{editSecondLine("20", `20,"Timestamp":21`), "line 2: timestamp: is a duplicate field"},
	{editSecondLine("20", `20,"delay":-1`), "line 2: delay: `-1` is negative"},
	{editSecondLine("20", `20,"priority":0.5`), "line 2: priority: `0.5` is not an integer"},
	{editSecondLine("20", `20,"after":"a"`), "line 2: after: `\"...\"` is not a list"},
	{editSecondLine("20", `20,"after":["a","z"]`), `line 2: after: references the unknown request "z"`},
	{editSecondLine("20", `20,"after":["b"]`), `line 2: after: creates a dependency cycle: "b" depends on "b"`},
	{editSecondLine("20", `20,"input_length":3`), "line 2: input_length: is 3, but prompt_token_ids has 2 tokens"},
	{
		editSecondLine("20", `20,"trace_block_size":64`),
		"line 2: trace_block_size: is 64, but earlier lines were read with 512",
	},
	{editSecondLine("20", `20,"trace_block_size":0`), "line 2: trace_block_size: `0` is not positive"},
	{
		editSecondLine("20", `20,"message_mode":"delta"`),
		"line 2: message_mode: `\"delta\"` means that the line only appends",
	},
	{editSecondLine("20", `20,"lora":["a"]`), "line 2: lora: `[...]` is not a string; specify the adapter's name"},
	{editSecondLine("20", `20,"lora":"a","LoRA":"b"`), "line 2: lora: is a duplicate field"},
	{editSecondLine("20", `20,"mm":{}`), "line 2: mm: `{}` is not a list; specify a list of items"},
	{editSecondLine("20", `20,"mm":["img"]`), "line 2: mm: `\"...\"` is not an object"},
	{editSecondLine("20", `20,"mm":[{"hash":"a","length":1}]`), "line 2: mm: offset is missing"},
	{editSecondLine("20", `20,"mm":[{"hash":"a","offset":0.5,"length":1}]`), "line 2: mm: `0.5` is not an integer"},
	{
		editSecondLine("20", `20,"mm":[{"hash":"a","offset":1,"length":2}]`),
		"line 2: mm: item 0, at offset 1 with length 2, is outside the prompt of 2 tokens",
	},
	{
		editSecondLine("20", `20,"prompt_embeds":{"row_bytes":1,"hex":"0g00"}`),
		"line 2: prompt_embeds: `\"0g00\"` is not a hexadecimal byte string",
	},
	{editSecondLine("20", `20,"prompt_embeds":{"row_bytes":0,"hex":""}`), "line 2: prompt_embeds: `0` is not positive"},
	{
		editSecondLine("20", `20,"prompt_embeds":{"row_bytes":2,"hex":"0000"}`),
		"line 2: prompt_embeds: has 1 rows of 2 bytes, but the prompt has 2 tokens",
	},
	{
		`{"input_length":1,"output_length":1,"prompt_embeds":{"row_bytes":1,"hex":"00"}}`,
		"line 1: prompt_embeds: requires prompt_token_ids",
	},
	{editSecondLine("8]", "null]"), "line 2: prompt_token_ids: entry 1, `null`, is not a number"},
	{editSecondLine("8]", "-8]"), "line 2: prompt_token_ids: entry 1, `-8`, is negative"},
	{editSecondLine(`"prompt_token_ids":[7,8],`, ""), "line 2: input_length: is missing"},
	{editSecondLine(`,"output_length":1`, ""), "line 2: output_length: is missing"},
	{editSecondLine(":1}", ":1e30}"), "line 2: output_length: `1e30` exceeds the limit of 16,777,216 tokens"},
	{
		editSecondLine(":1}", ":16777215}"),
		"line 2: output_length: plus the prompt length is 16,777,217 tokens, which exceeds the limit",
	},
	{strings.Replace(validTrace, "615]", "616]", 1), "line 1: hash_ids: entry 1, `18446744073709551616`, is too large"},
	{
		strings.Replace(validTrace, "600", "1025", 1),
		"line 1: hash_ids: has too few ids: 1,025 tokens at 512 tokens per id require 3, but there are 2; " +
			"--trace-block-size 1024 would fit",
	},
	{editSecondLine("20", `20,"private_tokens":3`), "line 2: private_tokens: is 3, but the prompt has only 2 tokens"},
	{`{"messages":[],"assistant_responses":"live"}`,
		"assistant_responses: `\"live\"` means that the line only appends"},
	{`{"conversations":[{"from":"human"}]}`, `its sharegpt records contain no request`},
	{
		`{"block_size":4,"requests":[{"t":0,"in":4,"out":1}]}{"block_size":8,"requests":[{"t":0,"in":4,"out":1}]}`,
		"line 1: block_size: is 8, but earlier",
	},
	{"TIMESTAMP,ContextTokens,GeneratedTokens\n2024-02-01 18:15,,5\n", "line 2: ContextTokens: is missing"},
	{
		"Timestamp,Request tokens,Response tokens,Total tokens\n1,417,27",
		"line 2: Total tokens: is missing, and the file ends here",
	},
	{"Timestamp\tRequest tokens\tResponse tokens\n1,050\t1\t1\n", `line 2: timestamp: "1,050" is ambiguous`},
	{"time,prompt_len\n1,2\n", `line 2: unknown format: the record has "time", "prompt_len"`},
	{
		"TIMESTAMP,ContxtTokens,GeneratedTokens\n2024-02-01 18:15,1,2\n",
		"the nearest format is azure, which requires the column ContextTokens",
	},
	{formatAzureTrace("01/01/2024 10:00", "01/02/2024 10:00", "02/02/2024 10:00"),
		"line 3: timestamp: is ambiguous: the day, month and year may be in more than one order"},
	{
		formatAzureTrace("13/02/2024 10:00", "02/13/2024 10:00"),
		"line 3: TIMESTAMP: `\"02/13/2024 10:00\"` is not a date",
	},
	{formatAzureTrace("15:46.7"), "line 2: TIMESTAMP: `\"15:46.7\"` is not a date with a time of day"},
	{formatAzureTrace("45246.76"), "a spreadsheet may have converted the date to a day count"},
	{formatAzureTrace("1969-12-31 10:00"), "is not within 285 years after 1970"},
	{formatAzureTrace("2024-02-01 18:15;1.000")[:62] + ";1\n", `line 2: ContextTokens: "1.000" is ambiguous`},
	{formatAzureTrace("2024-02-01 18:15;7"), "line 2: the row has 4 cells, but the header has only 3"},
	{"TIMESTAMP,ContextTokens,GeneratedTokens\n\n2024-02-01 18:15,5", "line 3: GeneratedTokens: is missing"},
	{"TIMESTAMP,ContextTokens,GeneratedTokens\n", "the trace is empty"},
	{"Timestamp,Request tokens,Response tokens\n1780000000000,1,1", "so it may be in milliseconds"},
	{
		`{"block_size":4,"requests":[{"t":0,"in":4,"out":1},{"t":1,"type":"subagent","requests":[{"t":0,"in":-4}]}]}`,
		"requests[1].requests[0].in: `-4` is negative",
	},
	{`{"block_size":4,"requests":[{"in":4,"out":1}]}`, "line 1: requests[0].t: is missing"},
	{`{"block_size":4,"requests":[{"t":0,"type":"x"}]}`, `expected "s", "n" or "subagent"`},
	{`{"block_size":4,` + strings.Repeat(`"requests":[{`, 20), "nesting depth of sub-agents exceeds the limit of 16"},
	{
		`{"schema":"dynamo.x","event_type":"request_end","request":{"input_tokens":1}}`,
		"request.request_received_ms: is missing",
	},
	{
		`{"event":{"schema":"dynamo.x","request":{"replay":{"input_sequence_hashes":[1.5]}}}}`,
		"event.request.replay.input_sequence_hashes: entry 0",
	},
	{
		`{"chat_id":1,"parent_chat_id":1,"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[1]}`,
		`parent_chat_id: forms a cycle at "1"`,
	},
	{
		`{"input_tokens_total":1,"output_tokens":1,"timing_events":[]}`,
		"timing_events: has no event with a timestamp",
	},
	{`{"conversations":[{"role":"user"}]}`, "conversations[0].from: is missing"},
	{
		`{"messages":[{"role":"user","content":[{"type":"text","text":7}]}]}`,
		"messages[0].content[0].text: `7` is not a string",
	},
	{`{"messages":[]}{"model":"m"}`, "messages: is missing, as is prompt"},
	{`{"prompt":[1,"a"]}`, "prompt: entry 1"},
	{`{"payload":{"prompt":["a","b"]}}`, "payload: has 2 prompts"},
	{`{"input":"a","timestamp":"01/02/2024 10:00"}`, "is ambiguous"},
	{
		formatRequest("w", `"after":["y"]`) + formatRequest("x",
			`"session_id":"s","after":["y"]`) + formatRequest("y", `"session_id":"s","delay":1`),
		`line 2: after: creates a dependency cycle: "x" depends on "y"`,
	},
}

func TestErrorsNamePositionAndCause(t *testing.T) {
	for _, testCase := range invalidTraces {
		_, err := loadTrace(testCase.text, trace.Options{})
		if err == nil || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%q:\n got %v\nexpected %s", testCase.text, err, testCase.expected)
		}
	}
}

func TestSuspiciousContentProducesWarnings(t *testing.T) {
	for _, testCase := range []struct {
		text           string
		code, expected string
	}{
		{formatIDRows([2]int{100, 2}, [2]int{600, 2}), "too_many_hash_ids", "the extra ids are ignored"},
		{editSecondLine("20", "1.5"), "timestamps_look_like_seconds", "--timestamp-unit s"},
		{strings.Repeat(`{"timestamp":1.25,"input_length":1,"hash_ids":[1],"output_length":1}`,
			99) + `{"timestamp":500,"prompt_token_ids":[1],"output_length":1}`,
			"timestamps_look_like_seconds", "100 timestamps span only 499 ms"},
		{editSecondLine(":1}", ":0}"), "zero_output_length", "set to 1 in 1 request"},
		{editSecondLine(`"prompt_token_ids":[7,8]`, `"input_length":9`), "lengths_only", "1 request"},
		{formatRequest("a", `"delay":3`), "no_timestamps", "--concurrency"},
	} {
		got := mustLoad(t, testCase.text, trace.Options{}).Warnings
		if len(got) != 1 || got[0].Code != testCase.code || !strings.Contains(got[0].Message, testCase.expected) {
			t.Errorf("got %v, expected %s with %q", got, testCase.code, testCase.expected)
		}
	}
}

func TestOptionsProduceWarnings(t *testing.T) {
	for _, testCase := range []struct {
		text           string
		options        trace.Options
		code, expected string
	}{
		{
			strings.Replace(validTrace, "600", "1025", 1), trace.Options{AllowMissingIDs: true}, "too_few_hash_ids",
			"--trace-block-size 1024 would fit",
		},
		{
			readSampleInput(t, "bailian"), trace.Options{TraceBlockSize: 512}, "too_many_hash_ids",
			"--trace-block-size 16 would fit",
		},
		{
			readSampleInput(t, "weka"), trace.Options{TraceBlockSize: 512}, "trace_block_size_ignored",
			"specifies 4 tokens per hash id",
		},
		{validTrace, trace.Options{SplitByModel: true}, "option_no_effect", "weka"},
		{validTrace, trace.Options{ReuseOutput: true}, "option_no_effect", "--reuse-output"},
		{editSecondLine("20", `20,"after":["z"]`), trace.Options{SkipBadLines: true}, "unknown_links", "1 request id"},
	} {
		got := mustLoad(t, testCase.text, testCase.options).Warnings
		if len(got) == 0 || got[0].Code != testCase.code || !strings.Contains(got[0].Message, testCase.expected) {
			t.Errorf("got %v, expected %s with %q", got, testCase.code, testCase.expected)
		}
	}
	got := mustConvert(t, strings.Replace(validTrace, "600", "1030", 1), trace.Options{AllowMissingIDs: true})
	if !strings.Contains(got, `"private_tokens":6,`) {
		t.Errorf("got\n%s", got)
	}
}

func TestLimitDropsOnlyDependenciesBeyondLimit(t *testing.T) {
	lines := []string{
		formatRequest("a", `"timestamp":5`), formatRequest("b", `"after":["d"]`), formatRequest("c", `"timestamp":6`),
		formatRequest("d", `"timestamp":7`), "broken",
	}
	got := mustLoad(t, strings.Join(lines, ""), trace.Options{Limit: 2})
	if got.Requests != 2 || got.PromptTokens != 2 {
		t.Errorf("got %+v", got)
	}
	_, err := loadTrace(strings.Join(slices.Delete(lines, 3, 5), ""), trace.Options{Limit: 2})
	if err == nil || !strings.Contains(err.Error(), "unknown request") {
		t.Errorf("a dependency on an unknown request returned %v", err)
	}
}
