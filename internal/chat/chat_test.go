package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

const tinyModel = "../../testdata/tiny-model"

// dumpTemplate and dumpPartsTemplate print their input. dumpPartsTemplate makes vLLM pass content as a list of parts.
const (
	dumpTemplate      = `{{ messages | tojson }}{{ tools | tojson if tools is not none }}`
	dumpPartsTemplate = `{% set all = messages[:] %}{% for m in all | list %}{% for p in m['content'] %}{% endfor ` +
		`%}{% endfor %}` + dumpTemplate
)

func newTinyServer(template string) *testServer {
	return newTestServer(Setup{ModelDirectory: OpenModelDirectory(tinyModel), Template: template, Now: conformanceTime})
}

func (s *testServer) mustEncode(t *testing.T, body string) (*Request, *Prompt) {
	t.Helper()
	request, prompt, err := s.encodeBody("", []byte(body))
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return request, prompt
}

func (s *testServer) decodeTokens(ids []int64) (text string) {
	for _, id := range ids {
		text += string(s.AppendText(nil, id))
	}
	return text
}

func formatMessage(role, text string) string {
	return fmt.Sprintf(`{"role":%q,"content":%q}`, role, text)
}

func formatChat(fields string, messages ...string) string {
	return `{"messages":[` + strings.Join(messages, ",") + `]` + fields + `}`
}

var userGreeting = formatMessage("user", "Hi")

func TestTemplateReceivesVLLMVariables(t *testing.T) {
	const parts = `{"role":"user","content":["a",{"type":"input_text","text":"b","x":1},{"type":"refusal",` +
		`"refusal":"c"},{"type":"text"},{"type":"thinking","thinking":""}]}`
	for _, testCase := range []struct{ template, body, expected string }{
		{dumpTemplate, formatChat("", parts), `[{"role": "user", "content": "a\nb\nc"}]`},
		{
			dumpPartsTemplate, formatChat("", parts),
			`[{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b", "x": 1}, ` +
				`{"type": "text", "text": "c"}, {"type": "text", "text": ""}]}]`,
		},
		{
			dumpTemplate,
			formatChat("", `{"task":"t","name":7,"reasoning":null,"reasoning_content":"r","role":"assistant",`+
				`"other":1}`),
			`[{"role": "assistant", "content": "", "reasoning": "r", "reasoning_content": "r", "task": "t"}]`,
		},
		{
			dumpTemplate + `{# 'developer' #}`, formatChat("", userGreeting, formatMessage("developer", "d")),
			`[{"role": "user", "content": "Hi"}, {"role": "developer", "content": "d", "tools": null}]`,
		},
		{
			dumpTemplate,
			formatChat("", userGreeting, formatMessage("developer", "d"), formatMessage("system", ""),
				formatMessage("system", "s")),
			`[{"role": "system", "content": "d\n\ns"}, {"role": "user", "content": "Hi"}]`,
		},
		{
			dumpTemplate, formatChat("", userGreeting, formatMessage("system", "s")),
			`[{"role": "user", "content": "Hi"}, {"role": "system", "content": "s"}]`,
		},
		{`{{ tools | tojson }}`, formatChat(`,"tools":[{"x":1,"defer_loading":true,"function":{"y":2,"name":"f",`+
			`"defer_loading":null}}]`, userGreeting),
			`[{"type": "function", "function": {"name": "f", "description": null, "parameters": null, ` +
				`"defer_loading": true, "y": 2}, "defer_loading": true, "x": 1}]`},
		{
			`{{ enable_thinking }} {{ documents }} {{ bos_token }}`,
			formatChat(`,"reasoning_effort":"none","documents":[{"a":"b"}],"chat_template_kwargs":{"documents":1,`+
				`"bos_token":"B"}`, userGreeting), `False [{'a': 'b'}] B`,
		},
		{
			`{{ enable_thinking }}`,
			formatChat(`,"reasoning_effort":"none","chat_template_kwargs":{"enable_thinking":true}`, userGreeting),
			`True`,
		},
		{
			`{{ messages[0].content | trim }}.`,
			formatChat(`,"continue_final_message":true,"add_generation_prompt":false`,
				formatMessage("assistant", "So \n")), `So`,
		},
		{
			`{{ messages[0].reasoning }}`,
			formatChat("", `{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"s"}]}`),
			`Hm`,
		},
		{`the server's`, formatChat(`,"chat_template":"its own"`, userGreeting), `its own`},
		{dumpTemplate,
			formatChat(`,"tools":[{"name":"f","input_schema":{"a":1}}]`, userGreeting,
				`{"role":"assistant","content":[{"type":"text","text":""},{"type":"redacted_thinking"}]}`,
				`{"role":"user","content":[]}`),
			`[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ""}][{"type": "function", ` +
				`"function": {"name": "f", "description": null, "parameters": {"a": 1, "type": "object"}}}]`},
	} {
		server := newTinyServer(testCase.template)
		if _, prompt := server.mustEncode(t, testCase.body); server.decodeTokens(prompt.IDs) != testCase.expected {
			t.Errorf("%s:\n got %s\nexpected %s", testCase.body, server.decodeTokens(prompt.IDs), testCase.expected)
		}
	}
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	formatCallChat := func(function string) string {
		return formatChat("", userGreeting, `{"role":"assistant","tool_calls":[{"function":`+function+`}]}`)
	}
	for _, testCase := range []struct{ body, expected string }{
		{`{"prompt":""}`, ": the prompt is empty"},
		{`{"prompt":[]}`, ": the prompt is empty"},
		{`{"prompt":"a\ud83d"}`, "prompt: has an unpaired UTF-16 surrogate"},
		{`{"prompt":"a","truncate_prompt_tokens":-2}`, "truncate_prompt_tokens: is -2; expected -1 or greater"},
		{`{"prompt":"a","truncation_side":"up"}`, "truncation_side: is not left or right"},
		{`{"messages":"Hi"}`, "messages: is not a list"},
		{formatChat(""), "messages: is empty"},
		{formatChat("", userGreeting, `{"content":"x"}`), "messages[1]: is not an object with a role"},
		{formatChat("", `{"role":"user","content":"\udc00"}`), "messages[0]: has an unpaired"},
		{formatChat("", `{"role":"user","content":7}`), "messages[0].content: is not a string"},
		{
			formatChat("", `{"role":"user","content":[{"type":"file"}]}`),
			`messages[0].content[0].type: "file" is not a content part type`,
		},
		{
			formatChat(`,"system":"s"`, `{"role":"user","content":[{"type":"x"}]}`),
			`messages[0].content[0].type: "x" is not a content block type`,
		},
		{
			formatCallChat(`{"name":"f","arguments":"{} x"}`),
			"messages[1].tool_calls[0].function.arguments: unexpected data after",
		},
		{formatCallChat(`{"name":"f","arguments":{}}`),
			"messages[1].tool_calls[0].function: requires name and arguments"},
		{
			formatChat(`,"tools":[{"type":"function"}]`, userGreeting),
			"tools[0].function: is not an object with a name",
		},
		{formatChat(`,"reasoning_effort":"huge"`, userGreeting), "reasoning_effort: is not none"},
		{
			formatChat(`,"continue_final_message":true`, userGreeting),
			"continue_final_message: requires add_generation_prompt",
		},
		{formatChat(`,"chat_template":"{% if"`, userGreeting), ": line 1 of the template"},
		{formatChat(`,"chat_template":"{{ '' }}"`, userGreeting), ": the prompt is empty"},
		{formatChat("", formatMessage("critic", "No")), ": line 12 of the template: This model has no role critic"},
	} {
		body, expected := testCase.body, testCase.expected
		_, _, err := newTinyServer("").encodeBody("", []byte(body))
		rejection, ok := errors.AsType[*Rejection](err)
		if !ok || !strings.HasPrefix(rejection.Field+": "+rejection.Reason, expected) {
			t.Errorf("%s: got %#v, expected %s", body, err, expected)
		}
	}
}

func TestEncodeAppliesTruncatePromptTokens(t *testing.T) {
	for fields, expected := range map[string]string{
		`:3`:                            "<|begin|><call></call>",
		`:3,"truncation_side":"left"`:   "</think><call></call>",
		`:3,"truncation_side":"right"`:  "<|begin|><think></think>",
		`:2,"add_special_tokens":false`: "<call></call>",
		`:-1`:                           "<|begin|><think></think><call></call>",
	} {
		server := newTinyServer("")
		_, prompt := server.mustEncode(t,
			`{"prompt":"<think></think><call></call>","truncate_prompt_tokens"`+fields+`}`)
		if server.decodeTokens(prompt.IDs) != expected {
			t.Errorf("%s: got %s, expected %s", fields, server.decodeTokens(prompt.IDs), expected)
		}
	}
}

func TestSystemTokensIncludeRenderedDate(t *testing.T) {
	server := newTestServer(Setup{ModelDirectory: OpenModelDirectory(tinyModel)})
	for arrivalTime, date := range map[time.Time]string{{}: "1 January 2026", conformanceTime: "5 March 2026"} {
		request, _ := server.parseBody("", []byte(formatChat("", formatMessage("system", "Be brief."), userGreeting)))
		var prompt Prompt
		expected := "<|turn|>system\nToday is " + date + ".\n<|done|>\n<|turn|>system\nBe " +
			"brief.<|done|>\n<|turn|>user\n"
		err := server.Encode(&prompt, request, arrivalTime)
		if err != nil || server.decodeTokens(prompt.IDs[:prompt.SystemTokens]) != expected {
			t.Errorf("got %q and %v, expected %q", server.decodeTokens(prompt.IDs[:prompt.SystemTokens]), err, expected)
		}
	}
}

func TestEncodeExtractsReplyTokens(t *testing.T) {
	const (
		replyWithReasoning     = `{"role":"assistant","content":"Yes","reasoning":"Hm"}`
		dropsReasoningTemplate = `{% for m in messages %}{{ m.content }}<|done|>{% endfor %}`
	)
	for _, testCase := range []struct {
		template, body, expected string
		replyTokens              int // 0 for the token count of expected, or -1 for a private reply
	}{
		{"", formatChat(`,"response":"Yes"`, userGreeting), "Yes<|done|>\n", 0},
		{"", formatChat(`,"response":`+replyWithReasoning, userGreeting), "<think>Hm</think>Yes<|done|>\n", 0},
		{
			"", formatChat(`,"response":{"body":{"choices":[{"message":{"content":"Yes"}}],`+
				`"usage":{"completion_tokens":9,"prompt_tokens_details":{"cached_tokens":16}}}}`, userGreeting),
			"Yes<|done|>\n", 0,
		},
		{
			"", formatChat(`,"response":{"content":[{"type":"tool_use","name":"f","input":{"a":1.0}}]}`,
				userGreeting), "<call>f {\"a\": 1.0}</call><|done|>\n", 0,
		},
		{
			"", formatChat(`,"response":" there","continue_final_message":true,"add_generation_prompt":false`,
				formatMessage("assistant", "Hi")), " there", 0,
		},
		{"", `{"prompt":"Hi","response":{"choices":[{"text":" there"}]}}`, " there", 0},
		{
			"", `{"prompt":"Hi","n":2,"response":{"choices":[{"index":1,"text":" you"},{"index":0,"text":" there"}]}}`,
			" there", 0,
		},
		{
			"", formatChat(`,"response":"{\"object\":\"chat.completion\",`+
				`\"choices\":[{\"message\":{\"content\":\"Yes\"}}]}"`, userGreeting), "Yes<|done|>\n", 0,
		},
		{"", formatChat(`,"response":"{\"choices\":[]}"`, userGreeting), "{\"choices\":[]}<|done|>\n", 0},
		{
			"", formatChat(`,"response":{"content":[{"type":"text","text":"Yes"}],"reasoning":"Hm"}`, userGreeting),
			"<think>Hm</think>Yes<|done|>\n", 0,
		},
		{"", `{"prompt":"Hi th","response":"e end"}`, "", -1},
		{dropsReasoningTemplate, formatChat(`,"response":`+replyWithReasoning, userGreeting), "", -1},
		{
			dropsReasoningTemplate + `{{ '<think>' if add_generation_prompt }}`,
			formatChat(`,"response":"Yes"`, userGreeting), "", -1,
		},
	} {
		server := newTinyServer(testCase.template)
		_, prompt := server.mustEncode(t, testCase.body)
		if testCase.replyTokens == 0 {
			testCase.replyTokens = len(prompt.Reply)
		}
		if server.decodeTokens(prompt.Reply) != testCase.expected ||
			prompt.HasPrivateReply != (testCase.replyTokens < 0) ||
			prompt.ReplyLength == 0 || testCase.replyTokens > 0 && prompt.ReplyLength != testCase.replyTokens {
			t.Errorf("%s: got %q and %+v, expected %q", testCase.body, server.decodeTokens(prompt.Reply), prompt,
				testCase.expected)
		}
	}
}

func TestValueCacheSeparatesFields(t *testing.T) {
	server := newTinyServer(dumpTemplate)
	if _, _, err := server.encodeBody("/v1/messages", []byte(formatChat("", `"Be brief."`))); err == nil {
		t.Error("a message that is a string was accepted")
	}
	_, prompt := server.mustEncode(t, formatChat(`,"system":"Be brief."`, userGreeting))
	if !strings.Contains(server.decodeTokens(prompt.IDs), "Be brief.") {
		t.Errorf("got %s", server.decodeTokens(prompt.IDs))
	}
}

func TestHarmonyReplyKeepsItsReasoning(t *testing.T) {
	server := newTestServer(
		Setup{ModelDirectory: OpenModelDirectory(testenv.RequirePublicData(t, "tokenizers/gpt-oss"))},
	)
	const expected = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes<|end|>"
	_, prompt := server.mustEncode(t, formatChat(`,"response":{"content":"Yes","reasoning":"Hm"}`, userGreeting))
	if server.decodeTokens(prompt.Reply) != expected {
		t.Errorf("got %s, expected %s", server.decodeTokens(prompt.Reply), expected)
	}
}

func TestMediaDistinguishesPromptsWithoutAddingTokens(t *testing.T) {
	formatImageChat := func(url string) string {
		return formatChat("", `{"role":"user","content":[{"type":"text","text":"See"},{"type":"image_url",`+
			`"image_url":{"url":"`+url+`"}}]}`)
	}
	for _, testCase := range []struct {
		template string
		expected [2]string
	}{
		{`<think>{{ messages[0].content }}`, [2]string{"<think>", "See"}},
		{
			`{% for m in messages %}{% for p in m.content %}{{ p.text or p.type }}{% endfor %}{% endfor %}`,
			[2]string{"See", "image"},
		},
	} {
		template, expected := testCase.template, testCase.expected
		server := newTinyServer(template)
		_, promptA := server.mustEncode(t, formatImageChat("a"))
		_, promptB := server.mustEncode(t, formatImageChat("b"))
		if promptA.MediaPartCount != 1 || len(promptA.Media) != 1 || promptA.Media[0].ID == promptB.Media[0].ID ||
			!slices.Equal(promptA.IDs, promptB.IDs) {
			t.Fatalf("got %+v and %+v", promptA, promptB)
		}
		if got := [2]string{
			server.decodeTokens(promptA.IDs[:promptA.Media[0].Offset]),
			server.decodeTokens(promptA.IDs[promptA.Media[0].Offset:]),
		}; got != expected {
			t.Errorf("the image is between %q, expected %q", got, expected)
		}
	}
}

func TestContinuationTrackerFindsPreviousTurn(t *testing.T) {
	formatCallAndResult := func(id, result string) string {
		return `{"role":"assistant","tool_calls":[{"id":"` + id + `","function":{"name":"f"}}]},{"role":"tool",` +
			`"tool_call_id":"` + id + `","content":"` + result + `"}`
	}
	assistantReply, followUp := formatMessage("assistant", "Yes"), formatMessage("user", "More")
	server, tracker := newTinyServer(""), new(ContinuationTracker)
	for i, testCase := range []struct{ body, continuedID string }{
		{formatChat("", formatMessage("system", "9:00"), userGreeting), ""},
		{formatChat("", userGreeting), ""},
		{formatChat("", formatMessage("system", "9:01"), userGreeting, formatCallAndResult("x", "long")), "1"},
		{formatChat("", userGreeting, formatCallAndResult("y", "long")), "0"},
		// Requests 0 and 1 are already continued, so request 4 starts a session.
		{formatChat("", userGreeting, formatCallAndResult("z", "long")), ""},
		{formatChat("", userGreeting, formatCallAndResult("x", "cut"), assistantReply, followUp), "2"},
		{formatChat("", userGreeting, formatCallAndResult("x", "long"), assistantReply, userGreeting), "2"},
		// Agents with equal first messages are distinguished by their system messages and tools.
		{formatChat("", formatMessage("system", "A"), followUp), ""},
		{formatChat(`,"tools":[{"function":{"name":"f"}}]`, formatMessage("system", "A"), followUp), ""},
		{formatChat("", formatMessage("system", "B"), followUp), ""},
		{formatChat("", formatMessage("system", "A"), followUp, assistantReply, userGreeting), "7"},
	} {
		request, _ := server.mustEncode(t, testCase.body)
		if got := tracker.AddChat(request, fmt.Sprint(i), ""); got != testCase.continuedID {
			t.Errorf("request %d continues %q, expected %q", i, got, testCase.continuedID)
		}
	}
}
