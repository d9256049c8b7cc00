package chat

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// formatEventStream returns a JSON string with one server-sent event for each chunk.
func formatEventStream(chunks ...string) string {
	return strconv.Quote(": ping\r\n\r\nevent: e\r\ndata: " + strings.Join(chunks, "\r\n\r\ndata:") + "\r\n\r\n")
}

func TestParseResponseReadsUsageOfEachProvider(t *testing.T) {
	newCachedUsage := func(tokenCount int) Usage { return Usage{CachedTokens: tokenCount, HasCachedTokens: true} }
	for usage, expected := range map[string]Usage{
		`{"prompt_tokens":"9","completion_tokens":2.0,"prompt_tokens_details":null}`: {9, 2, 0, true, false, false},
		`{"input_tokens":1,"cache_read_input_tokens":8,"cache_creation_input_tokens":4,"output_tokens":2}`: {
			13, 2, 8, true, true, false,
		},
		`{"prompt_tokens":9,"cache_read_input_tokens":8}`:                           {9, 0, 8, false, true, false},
		`{"prompt_cache_hit_tokens":7}`:                                             newCachedUsage(7),
		`{"prompt_cache_hit_tokens":7,"prompt_tokens_details":{"cached_tokens":0}}`: newCachedUsage(0),
		`{"completion_tokens":-1,"prompt_tokens":"many"}`:                           {},
	} {
		object := `{"usage":` + usage + `}`
		for _, response := range []string{
			object, `{"status_code":200,"body":` + object + `}`, strconv.Quote(object), formatEventStream(object),
		} {
			if got := ParseResponse(jsonscan.Value(response)).Usage; got != expected {
				t.Errorf("%s: got %+v, expected %+v", response, got, expected)
			}
		}
	}
}

func TestErrorResponsesSetFailed(t *testing.T) {
	const openAIError, textChunk = `{"error":{"message":"Slow down"}}`, `{"choices":[{"delta":{"content":"Y"}}]}`
	for response, expected := range map[string]bool{
		openAIError:                    true,
		strconv.Quote(openAIError):     true,
		formatEventStream(openAIError): true,
		`{"type":"error","error":{"type":"overloaded_error"}}`: true,
		`{"object":"error","message":"Bad request"}`:           true,
		`{"status_code":429,"body":{}}`:                        true,
		`{"error":null,"choices":[{"text":"Y"}]}`:              false,
		strconv.Quote(`{"error":"a reply in JSON mode"}`):      false,
		formatEventStream(textChunk, openAIError):              false,
		`7`: false,
	} {
		if got := ParseResponse(jsonscan.Value(response)).Failed; got != expected {
			t.Errorf("%s: got Failed %v, expected %v", response, got, expected)
		}
	}
}

func TestStreamsEncodeLikeCompleteResponses(t *testing.T) {
	openAIChunks := []string{
		`{"choices":[{"delta":{"role":"assistant","content":""}}],"usage":{"completion_tokens":0}}`,
		`{"choices":[{"delta":{"reasoning":"H"}}]}`, `{"choices":[{"delta":{"reasoning":"m"}}]}`,
		`{"choices":[{"index":1,"delta":{"content":"No"}},{"index":0,"delta":{"content":"Y"}}]}`,
		`{"choices":[{"delta":{"content":"es","tool_calls":[{"index":0,"id":"c","function":{"name":"f"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"a\""}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":":1}"}}]}}]}`,
		`{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":9}}`,
	}
	anthropicStream := formatEventStream(
		`{"type":"message_start","message":{"content":[],"usage":{"input_tokens":5,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Y"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"es"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"a\""}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":":1}"}}`,
		`{"type":"message_delta","usage":{"output_tokens":9}}`)
	const expected = "<think>Hm</think>Yes<call>f {\"a\": 1}</call><|done|>\n"
	for _, response := range []string{
		formatEventStream(append(openAIChunks, "[DONE]")...), "[" + strings.Join(openAIChunks, ",") + "]",
		anthropicStream,
	} {
		server := newTinyServer("")
		_, prompt := server.mustEncode(t, formatChat(`,"response":`+response, userGreeting))
		usage := ParseResponse(jsonscan.Value(response)).Usage
		if server.decodeTokens(prompt.Reply) != expected ||
			usage != (Usage{PromptTokens: 5, OutputTokens: 9, HasOutputTokens: true}) {
			t.Errorf("%s: got %q and %+v", response, server.decodeTokens(prompt.Reply), usage)
		}
	}
}

func TestReplyTextHandlesIncompleteOrUnknownResponses(t *testing.T) {
	for response, expected := range map[string]string{
		`"data: 5 rows"`:                          "data: 5 rows",
		`"Send this:\ndata: {}"`:                  "Send this:\ndata: {}",
		`[{"choices":[]}]`:                        "",
		`{"choices":[{"delta":{"content":"Y"}}]}`: "",
		formatEventStream(`{"choices":[{"text":"A"}]}`, `{"choices":[{"text":"B"}]}`): "AB",
		formatEventStream(`{"choices":[{"text":"A"}]}`, `{"choices":[{"te`):           "",
	} {
		parsedResponse := ParseResponse(jsonscan.Value(response))
		if got := parsedResponse.ReplyText(0); got != expected || parsedResponse.HasOutput() != (expected != "") {
			t.Errorf("%s: got %q, expected %q", response, got, expected)
		}
	}
}

func TestOutputTokensAreSplitAmongChoices(t *testing.T) {
	response := ParseResponse(jsonscan.Value(
		`{"choices":[{"index":1,"text":"abcdefg"},{"index":0,"text":"a"}],"usage":{"completion_tokens":10}}`))
	for _, expected := range [][]int{{10}, {2, 8}, {3, 4, 3}} {
		if got := response.SplitOutputTokens(len(expected)); !slices.Equal(got, expected) {
			t.Errorf("got %v, expected %v", got, expected)
		}
	}
}
