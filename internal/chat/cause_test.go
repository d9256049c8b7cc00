package chat

import (
	"fmt"
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func (c *Cause) String() string {
	text := fmt.Sprintf("%s: %s", c.Kind, c.Description)
	if c.MessageIndex != nil {
		text += fmt.Sprintf(" [%d]", *c.MessageIndex)
	}
	if c.ToolName != nil {
		text += " (" + *c.ToolName + ")"
	}
	return text
}

const (
	callWithReasoning = `{"role":"assistant","reasoning":"Hm","tool_calls":[{"id":"c","function":{"name":"f",` +
		`"arguments":"{}"}}]}`
	callWithoutReasoning = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
)

func TestExplainReturnsCauseOfPrefixBreak(t *testing.T) {
	formatTools := func(list string) string { return `,"tools":[` + list + `]` }
	const toolF, toolG = `{"function":{"name":"f","parameters":{"a":1,"b":2}}}`, `{"function":{"name":"g"}}`
	assistantReply := formatMessage("assistant", "Yes")
	followUp := formatMessage("user", "More")
	result := formatMessage("tool", "a long result")
	formatAnthropicTurn := func(text string) string {
		return `{"role":"user","content":[{"type":"tool_result","content":"a"},` +
			`{"type":"tool_result","content":"b"}]},` +
			formatMessage("assistant", text)
	}
	for _, testCase := range []struct{ earlierBody, laterBody, expected string }{
		{formatChat("", userGreeting, callWithReasoning, result),
			formatChat("", userGreeting, callWithReasoning, result, assistantReply, followUp),
			"template: line 18 of the template writes an assistant's reasoning, and drops it once later turns " +
				"follow [1]"},
		{
			formatChat("", userGreeting, callWithReasoning, result),
			formatChat("", userGreeting, callWithoutReasoning, result, callWithoutReasoning, result),
			"message: the client dropped the reasoning of an assistant message [1]",
		},
		{
			formatChat("", formatMessage("system", "9:00"), userGreeting),
			formatChat("", formatMessage("system", "9:01"), userGreeting, assistantReply, followUp),
			"message: the client changed the content of a system message [0]",
		},
		// The name field differs first, but the template does not render that field.
		{
			formatChat("", userGreeting, callWithoutReasoning, result),
			formatChat("", `{"role":"user","content":"Hi","name":"kim"}`, callWithoutReasoning,
				formatMessage("tool", "cut"), assistantReply),
			"message: the client changed the content of a tool message [2]",
		},
		{
			formatChat("", userGreeting, assistantReply, followUp),
			formatChat("", followUp, formatMessage("assistant", "No"), userGreeting),
			"message: the client removed messages from the history [0]",
		},
		{
			formatChat("", userGreeting, assistantReply, followUp),
			formatChat("", formatMessage("system", "Note"), userGreeting, assistantReply, followUp),
			"message: the client inserted a system message into the history [0]",
		},
		{
			formatChat("", userGreeting, formatMessage("system", "Note")),
			formatChat("", userGreeting, assistantReply, followUp),
			"message: the client replaced a system message with an assistant message [1]",
		},
		{
			formatChat(`,"system":"a"`, userGreeting), formatChat(`,"system":"b"`, userGreeting, assistantReply),
			"message: the client changed the content of a system message",
		},
		{
			formatChat("", userGreeting, formatAnthropicTurn("x")),
			formatChat("", userGreeting, formatAnthropicTurn("y"), followUp),
			"message: the client changed the content of an assistant message [2]",
		},
		{
			formatChat("", userGreeting),
			formatChat("", userGreeting, assistantReply, formatMessage("developer", "Note"), followUp),
			"message: the client added a developer message, which vLLM or the template moves to the front [2]",
		},
		{
			formatChat("", `{"role":"user","content":[{"image_url":"a"}]}`),
			formatChat("", `{"role":"user","content":[{"image_url":"b"}]}`, assistantReply),
			"message: the client changed the images or audio of a user message [0]",
		},
		{
			formatChat(formatTools(toolF+","+toolG), userGreeting),
			formatChat(formatTools(toolG+","+toolF), userGreeting, assistantReply),
			"tools: the client sent the tools in a different order (g)",
		},
		{
			formatChat(formatTools(toolF), userGreeting),
			formatChat(formatTools(toolF+","+toolG), userGreeting, assistantReply),
			"tools: the client added the tool g (g)",
		},
		{
			formatChat(formatTools(toolF+","+toolG), userGreeting),
			formatChat(formatTools(toolG), userGreeting, assistantReply), "tools: the client removed the tool f (f)",
		},
		{
			formatChat(formatTools(toolF), userGreeting),
			formatChat(formatTools(`{"function":{"name":"f","parameters":{"b":2,"a":1}}}`), userGreeting,
				assistantReply), "tools: the client sent the keys of the tool f in a different order (f)",
		},
		{
			formatChat(formatTools(toolF), userGreeting),
			formatChat(formatTools(`{"function":{"name":"f"}}`), userGreeting, assistantReply),
			"tools: the client changed the definition of the tool f (f)",
		},
		{formatChat(`,"chat_template_kwargs":{"idle":1,"keep_reasoning":true}`, userGreeting, callWithReasoning,
			followUp),
			formatChat(`,"chat_template_kwargs":{"idle":2}`, userGreeting, callWithReasoning, followUp, assistantReply),
			"argument: chat_template_kwargs.keep_reasoning changed"},
		{
			formatChat("", userGreeting), formatChat(`,"chat_template":"x"`, userGreeting, assistantReply),
			"argument: chat_template changed",
		},
		{
			formatChat("", userGreeting), formatChat(`,"truncate_prompt_tokens":5`, userGreeting, assistantReply),
			"truncation: truncate_prompt_tokens removed the start of the prompt",
		},
	} {
		server := newTinyServer("")
		earlierRequest, _ := server.mustEncode(t, testCase.earlierBody)
		laterRequest, _ := server.mustEncode(t, testCase.laterBody)
		got := server.Explain(earlierRequest.RetainForExplain(), laterRequest.RetainForExplain()).String()
		if got != testCase.expected {
			t.Errorf("%s\n got %s\nexpected %s", testCase.laterBody, got, testCase.expected)
		}
	}
}

// explainAfterDays returns the cause for two chats that were sent dayCount days apart.
func explainAfterDays(t *testing.T, directoryPath string, dayCount int, bodies ...string) string {
	t.Helper()
	server := newTestServer(Setup{ModelDirectory: OpenModelDirectory(directoryPath)})
	var requests []*Request
	for i, body := range bodies {
		request, _ := server.parseBody("", []byte(body))
		err := server.Encode(new(Prompt), request,
			conformanceTime.Add(time.Duration(i*dayCount)*24*time.Hour+time.Duration(i)*time.Second))
		if err != nil {
			t.Fatal(err)
		}
		requests = append(requests, request)
	}
	return server.Explain(requests[0], requests[1]).String()
}

func TestClockIsCauseOnlyIfRenderedTextChanges(t *testing.T) {
	for dayCount, expected := range []string{
		"message: the client changed the content of a user message [0]",
		"clock: line 2 of the template prints the date or the time",
	} {
		got := explainAfterDays(t, tinyModel, dayCount, formatChat("", userGreeting),
			formatChat("", formatMessage("user", "Ho")))
		if got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestExplainDetectsDroppedInlineReasoning(t *testing.T) {
	inlineReasoning, result := formatMessage("assistant", "<think>Hm</think>Wait"), formatMessage("tool", "x")
	const expected = "template: line 41 of the template writes an assistant's reasoning, and drops it once later " +
		"turns follow [1]"
	got := explainAfterDays(t, testenv.RequirePublicData(t, "tokenizers/qwen3"), 0,
		formatChat("", userGreeting, inlineReasoning, result),
		formatChat("", userGreeting, inlineReasoning, result, userGreeting))
	if got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestExplainReturnsCauseForHarmonyPrompts(t *testing.T) {
	earlierBody := formatChat("", userGreeting, callWithReasoning, formatMessage("tool", "x"))
	laterBody := formatChat("", userGreeting, callWithReasoning, formatMessage("tool", "x"),
		formatMessage("assistant", "Yes"), userGreeting)
	for dayCount, expected := range []string{
		"template: the prompt format writes an assistant's reasoning, and drops it once later turns follow [1]",
		"clock: the prompt format prints the date or the time",
	} {
		got := explainAfterDays(t, testenv.RequirePublicData(t, "tokenizers/gpt-oss"), dayCount, earlierBody, laterBody)
		if got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}
