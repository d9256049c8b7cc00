package chat

import (
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// A Response is a server's logged response to one call. A Response is parsed without a tokenizer.
type Response struct {
	// Failed reports whether the server returned an error and generated nothing.
	Failed bool
	Usage  Usage
	// replies maps the index of a choice to its message.
	replies map[int]*message
	// choiceTokens has the output tokens of each choice, in order of index, if a stream counts them separately.
	choiceTokens []int
}

// ParseResponse parses the response of a chat, completions or messages endpoint. It accepts an object, a batch
// output's envelope, a stream of chunks, any of these forms in a string, and a bare message or reply text. For any
// other value it returns a Response with no reply and no usage.
func ParseResponse(loggedValue jsonscan.Value) *Response {
	if loggedValue.IsString() {
		return parseResponseString(string(loggedValue.AppendText(nil)))
	}
	var reader valueReader
	var value jinja.Value
	if loggedValue.ScanWith(func(scanner *jsonscan.Scanner) { value = reader.readValue(scanner) }) != nil {
		return new(Response)
	}
	if chunks, ok := value.(jinja.List); ok {
		return joinChunks(chunks)
	}
	return parseResponseObject(toDict(value))
}

func parseResponseString(text string) *Response {
	if stream := ParseEventStream(text); stream != nil {
		return stream
	}
	value, _ := parseJSON([]byte(text)) // invalid JSON is treated as reply text
	if chunks := toList(value); len(chunks) > 0 && isChunk(toDict(chunks[0])) {
		return joinChunks(chunks)
	}
	if isResponseObject(unwrapBatchOutput(toDict(value))) {
		return parseResponseObject(toDict(value))
	}
	return NewTextResponse(text)
}

// NewTextResponse returns a response whose only reply is text.
func NewTextResponse(text string) *Response {
	return &Response{replies: map[int]*message{0: newTextMessage(assistantRole, text)}}
}

func unwrapBatchOutput(object *jinja.Dict) *jinja.Dict {
	return toDict(findFirstPresent(object.Get("body"), object))
}

// isResponseObject reports whether object has the fields of an API response, which distinguish a serialized response
// from a reply in JSON mode.
func isResponseObject(object *jinja.Dict) bool {
	return hasType[jinja.List](object.Get("choices")) && (object.Get("usage") != nil || object.Get("object") != nil) ||
		toString(object.Get("role")) == assistantRole || parseUsage(toDict(object.Get("usage"))).HasCounts() ||
		hasErrorType(object) || hasType[jinja.String](toDict(object.Get("error")).Get("message"))
}

// hasErrorType reports whether object is Anthropic's error object, or the flat error object of SGLang and earlier vLLM
// releases.
func hasErrorType(object *jinja.Dict) bool {
	return toString(object.Get("type")) == "error" || toString(object.Get("object")) == "error"
}

func isErrorObject(object *jinja.Dict) bool {
	return hasErrorType(object) || jinja.IsTruthy(findFirstPresent(object.Get("error")))
}

// IsErrorValue reports whether loggedValue, a record's error field, is truthy. "", {} and false mean success.
func IsErrorValue(loggedValue jsonscan.Value) bool {
	value, err := parseJSON(loggedValue)
	return err == nil && jinja.IsTruthy(value)
}

func parseResponseObject(envelope *jinja.Dict) *Response {
	const minErrorStatus = 400
	body := unwrapBatchOutput(envelope)
	response := &Response{Usage: parseUsage(toDict(body.Get("usage")))}
	for listIndex, value := range toList(body.Get("choices")) {
		choice := toDict(value)
		reply := toDict(choice.Get("message"))
		if reply == nil {
			reply = new(jinja.Dict).Set("content", choice.Get("text"))
		}
		response.addReply(parseIndex(choice, listIndex), reply)
	}
	if len(response.replies) == 0 {
		response.addReply(0, body)
	}
	statusCode, _ := parseCount(envelope.Get("status_code"))
	response.Failed = (isErrorObject(envelope) || isErrorObject(body) || statusCode >= minErrorStatus) &&
		!response.HasOutput()
	return response
}

// parseIndex returns the index field of a choice, tool call or content block, or defaultIndex if object has no valid
// index.
func parseIndex(object *jinja.Dict, defaultIndex int) int {
	if index, ok := parseCount(object.Get("index")); ok {
		return index
	}
	return defaultIndex
}

func (r *Response) addReply(index int, loggedFields *jinja.Dict) {
	reply := parseReply(loggedFields)
	if reply == nil {
		return
	}
	if r.replies == nil {
		r.replies = map[int]*message{}
	}
	r.replies[index] = reply
}

// HasOutput reports whether the response has a reply or counts generated tokens.
func (r *Response) HasOutput() bool { return len(r.replies) > 0 || r.Usage.OutputTokens > 0 }

// ReplyCount returns the number of choices that have a reply.
func (r *Response) ReplyCount() int { return len(r.replies) }

// ReplyText returns the reasoning, content and tool calls of the choice at index, concatenated.
func (r *Response) ReplyText(index int) string {
	if reply := r.replies[index]; reply != nil {
		return reply.concatenateGeneratedText()
	}
	return ""
}

// SplitOutputTokens divides Usage.OutputTokens among choiceCount choices: by r.choiceTokens if a stream has per-choice
// counts, else in proportion to the bytes of the replies if all replies are logged, and otherwise evenly. The results
// sum to Usage.OutputTokens.
func (r *Response) SplitOutputTokens(choiceCount int) []int {
	if len(r.choiceTokens) == choiceCount && choiceCount > 1 {
		return r.choiceTokens
	}
	weights := slices.Repeat([]int64{1}, choiceCount)
	totalWeight := int64(choiceCount)
	if choiceCount > 1 && len(r.replies) == choiceCount {
		for i, index := range slices.Sorted(maps.Keys(r.replies)) {
			replyBytes := int64(len(r.ReplyText(index)))
			weights[i] += replyBytes
			totalWeight += replyBytes
		}
	}
	tokenCounts, remainingTokens := make([]int, choiceCount), int64(r.Usage.OutputTokens)
	for i, weight := range weights {
		tokenCount := (remainingTokens*weight + totalWeight/2) / totalWeight
		tokenCounts[i], remainingTokens, totalWeight = int(tokenCount), remainingTokens-tokenCount, totalWeight-weight
	}
	return tokenCounts
}

// WithReply returns a copy of the request whose reply is the response's choice at index. response may be nil.
func (r *Request) WithReply(response *Response, index int) *Request {
	request := *r
	if response != nil {
		request.reply = r.removeEchoedText(response.replies[index])
	}
	return &request
}
