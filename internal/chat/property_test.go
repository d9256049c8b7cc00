package chat

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawMessage(t *rapid.T) string {
	words := rapid.SampledFrom([]string{
		"a", " the", " ", "\n", "é", "e", "\u0301", "12", "'s", "<|turn|>", "<|im_end|>", "<|end|>", "<think>",
		"</think>", "<",
	})
	drawText := func() string { return strings.Join(rapid.SliceOfN(words, 0, 4).Draw(t, "text"), "") }
	switch kind := rapid.IntRange(0, 7).Draw(t, "kind"); kind {
	case 0:
		return fmt.Sprintf(`{"role":"assistant","content":%q,"reasoning":%q}`, drawText(), drawText())
	case 1:
		return fmt.Sprintf(`{"role":"assistant","reasoning":%q,"tool_calls":[{"id":"c","type":"function",`+
			`"function":{"name":"f","arguments":%q}}]}`, drawText(), fmt.Sprintf(`{"a":%q}`, drawText()))
	case 2:
		return fmt.Sprintf(`{"role":"user","content":[{"type":"text","text":%q},{"type":"text","text":%q}]}`,
			drawText(), drawText())
	default:
		return formatMessage([]string{"user", "user", "tool", "system", "developer"}[kind-3], drawText())
	}
}

// drawLog returns the requests of growing sessions that occasionally rewrite a message or change a field.
func drawLog(t *rapid.T) (log []string) {
	fields := rapid.SampledFrom([]string{
		"", "", `,"tools":[{"function":{"name":"f"}}]`, `,"tools":[{"function":{"name":"g"}}]`,
		`,"chat_template_kwargs":{"enable_thinking":false}`, `,"system":"s"`,
		`,"continue_final_message":true,"add_generation_prompt":false`, `,"truncate_prompt_tokens":9`,
		`,"chat_template":"` + dumpPartsTemplate + `"`,
	})
	var sessions [2][]string
	for range rapid.IntRange(1, 10).Draw(t, "requests") {
		history := &sessions[rapid.IntRange(0, 1).Draw(t, "session")]
		*history = append(*history, drawMessage(t))
		if rapid.IntRange(0, 4).Draw(t, "rewrite") == 0 {
			(*history)[rapid.IntRange(0, len(*history)-1).Draw(t, "index")] = drawMessage(t)
		}
		log = append(log, formatChat(fields.Draw(t, "fields")+`,"response":`+drawMessage(t), *history...))
	}
	return log
}

// checkLog compares a server with caches to a new server without caches for each request. Every pair of chats that
// diverge must have a cause.
func checkLog(t rapid.TB, directory *ModelDirectory, log []string) {
	cachingServer := newTestServer(Setup{ModelDirectory: directory})
	var previousRequest *Request
	var ids []int64
	for _, body := range log {
		request, got, err := cachingServer.encodeBody("", []byte(body))
		_, expected, expectedErr := newTestServer(Setup{ModelDirectory: directory, disablesCaches: true}).encodeBody("",
			[]byte(body))
		if !reflect.DeepEqual(err, expectedErr) || err == nil && fmt.Sprint(got) != fmt.Sprint(expected) {
			t.Fatalf("%s:\n got %+v, %v\nexpected %+v, %v", body, got, err, expected, expectedErr)
		}
		if err != nil || !request.isChat {
			continue
		}
		if countCommonPrefix(ids, got.IDs) < min(len(ids), len(got.IDs)) &&
			cachingServer.Explain(previousRequest, request) == nil {
			t.Fatalf("%s has no cause", body)
		}
		previousRequest, ids = request, slices.Clone(got.IDs)
	}
}

func TestCachedEncoderMatchesReference(t *testing.T) {
	directory := OpenModelDirectory(tinyModel)
	rapid.Check(t, func(t *rapid.T) { checkLog(t, directory, drawLog(t)) })
}

func TestCachedEncoderMatchesReferenceWithPublicTokenizers(t *testing.T) {
	runForEachFamily(t, func(t *testing.T, _ string, directory *ModelDirectory) {
		rapid.Check(t, func(t *rapid.T) { checkLog(t, directory, drawLog(t)) })
	})
}

func FuzzRequests(f *testing.F) {
	f.Add([]byte(formatChat(`,"tools":[{"function":{"name":"f"}}],"response":"Yes"`, userGreeting,
		callWithReasoning) + "\n" + formatChat("", userGreeting, callWithReasoning, formatMessage("tool", "x"),
		userGreeting)))
	f.Add([]byte(formatChat(`,"system":[{"type":"text","text":"s"}]`,
		`{"role":"user","content":[{"type":"tool_result","content":[{"type":"image","source":{}}]}]}`)))
	f.Add([]byte(`{"prompt":"a","truncate_prompt_tokens":1,"response":{"choices":[{"text":"b"}]}}`))
	directory := OpenModelDirectory(tinyModel)
	f.Fuzz(func(t *testing.T, data []byte) {
		var log []string
		for line := range bytes.Lines(data) {
			log = append(log, string(line))
		}
		checkLog(t, directory, log)
	})
}
