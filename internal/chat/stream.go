package chat

import (
	"maps"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// ParseEventStream joins the chunks of a response that was logged as server-sent events. The result is nil if text is
// not an event stream.
func ParseEventStream(text string) *Response {
	var chunks jinja.List
	isStream, hasMalformedChunk := false, false
	for line := range strings.Lines(text) {
		fieldName, data, _ := strings.Cut(strings.TrimSpace(line), ":")
		data = strings.TrimSpace(data)
		switch {
		case fieldName == "data" && data == "[DONE]":
			isStream = true
		case fieldName == "data" && strings.HasPrefix(data, "{"):
			chunk, err := parseJSON([]byte(data))
			chunks, isStream, hasMalformedChunk = append(chunks, chunk), true, hasMalformedChunk || err != nil
		case !isStream && !slices.Contains([]string{"", "data", "event", "id", "retry"}, fieldName):
			return nil
		}
	}
	if !isStream {
		return nil
	}
	response := joinChunks(chunks)
	if hasMalformedChunk {
		response.replies = nil // the replies may be incomplete
	}
	return response
}

// isChunk reports whether object is an OpenAI chunk or the first event of an Anthropic stream.
func isChunk(object *jinja.Dict) bool {
	return hasType[jinja.List](object.Get("choices")) || toString(object.Get("type")) == "message_start"
}

// joinChunks returns the response that the same call would have returned without streaming.
func joinChunks(chunks jinja.List) *Response {
	joiner := streamJoiner{usage: new(jinja.Dict), choices: map[int]*streamedChoice{}, blocks: streamedObjects{}}
	hasError := false
	for _, value := range chunks {
		chunk := toDict(value)
		hasError = hasError || isErrorObject(chunk)
		joiner.addOpenAIChunk(chunk)
		joiner.addAnthropicEvent(chunk)
	}
	response := &Response{Usage: parseUsage(joiner.usage)}
	for index, choice := range joiner.choices {
		response.addReply(index, choice.buildMessage())
	}
	if joiner.hasChoiceUsage && !joiner.hasTotalUsage && len(joiner.choices) > 1 {
		response.Usage.OutputTokens = 0
		for _, index := range slices.Sorted(maps.Keys(joiner.choices)) {
			response.choiceTokens = append(response.choiceTokens, joiner.choices[index].outputTokens)
			response.Usage.OutputTokens += joiner.choices[index].outputTokens
		}
	}
	if len(joiner.blocks) > 0 {
		response.addReply(0, joiner.buildAnthropicMessage())
	}
	response.Failed = hasError && !response.HasOutput()
	return response
}

// A streamJoiner accumulates the deltas of one stream.
type streamJoiner struct {
	usage   *jinja.Dict
	choices map[int]*streamedChoice // OpenAI choices, by index
	blocks  streamedObjects         // Anthropic's content blocks
	// hasChoiceUsage is set if several chunks of one choice have a usage. As with vLLM's continuous_usage_stats, each
	// usage then counts only that choice, and only a chunk without choices, which sets hasTotalUsage, has the sum.
	hasChoiceUsage, hasTotalUsage bool
}

// A streamedObject is a JSON object whose string fields arrive in fragments.
type streamedObject struct {
	fields    *jinja.Dict
	fragments map[string][]string
}

func newStreamedObject() *streamedObject {
	return &streamedObject{fields: new(jinja.Dict), fragments: map[string][]string{}}
}

// appendFragments appends each named field of delta to the field of the same name.
func (o *streamedObject) appendFragments(delta *jinja.Dict, names ...string) {
	for _, name := range names {
		if fragment := toString(delta.Get(name)); fragment != "" {
			o.fragments[name] = append(o.fragments[name], fragment)
		}
	}
}

func (o *streamedObject) buildDict() *jinja.Dict {
	for _, name := range slices.Sorted(maps.Keys(o.fragments)) {
		o.fields.Set(name, jinja.String(strings.Join(o.fragments[name], "")))
	}
	return o.fields
}

// streamedObjects is a sparse list, keyed by the index that the stream assigns.
type streamedObjects map[int]*streamedObject

func (list streamedObjects) getOrCreate(index int) *streamedObject {
	if list[index] == nil {
		list[index] = newStreamedObject()
	}
	return list[index]
}

func (list streamedObjects) buildDicts() (objects []*jinja.Dict) {
	for _, index := range slices.Sorted(maps.Keys(list)) {
		objects = append(objects, list[index].buildDict())
	}
	return objects
}

// mergeUsage overwrites the counts in j.usage with the counts in usage, since every stream reports cumulative counts.
func (j *streamJoiner) mergeUsage(usage *jinja.Dict) {
	for name, value := range usage.All() {
		setIfPresent(j.usage, name, value)
	}
}

type streamedChoice struct {
	message   *streamedObject
	toolCalls streamedObjects
	// outputTokens is the count in the choice's latest chunk with a usage, if hasUsage is set.
	outputTokens int
	hasUsage     bool
}

func (j *streamJoiner) addOpenAIChunk(chunk *jinja.Dict) {
	usage, choices := toDict(chunk.Get("usage")), toList(chunk.Get("choices"))
	j.mergeUsage(usage)
	outputTokens, hasUsage := parseCount(usage.Get("completion_tokens"))
	if hasUsage {
		j.hasTotalUsage = len(choices) != 1
	}
	for listIndex, value := range choices {
		loggedFields := toDict(value)
		index := parseIndex(loggedFields, listIndex)
		if j.choices[index] == nil {
			j.choices[index] = &streamedChoice{message: newStreamedObject(), toolCalls: streamedObjects{}}
		}
		if choice := j.choices[index]; hasUsage {
			j.hasChoiceUsage = j.hasChoiceUsage || choice.hasUsage
			choice.outputTokens, choice.hasUsage = outputTokens, true
		}
		delta := toDict(loggedFields.Get("delta"))
		if delta == nil {
			delta = new(jinja.Dict).Set("content", loggedFields.Get("text"))
		}
		j.choices[index].addDelta(delta)
	}
}

func (c *streamedChoice) addDelta(delta *jinja.Dict) {
	c.message.appendFragments(delta, "content", "reasoning", "reasoning_content")
	for _, value := range toList(delta.Get("tool_calls")) {
		loggedFields := toDict(value)
		// Without an index, an id starts the next call.
		hasID, fallbackIndex := toString(loggedFields.Get("id")) != "", len(c.toolCalls)
		if !hasID {
			fallbackIndex--
		}
		toolCall := c.toolCalls.getOrCreate(parseIndex(loggedFields, fallbackIndex))
		if hasID {
			toolCall.fields.Set("id", loggedFields.Get("id"))
		}
		if name := toDict(loggedFields.Get("function")).Get("name"); toString(name) != "" {
			toolCall.fields.Set("name", name)
		}
		toolCall.appendFragments(toDict(loggedFields.Get("function")), "arguments")
	}
}

// buildMessage returns the choice's assistant message, which is an empty object if the choice has no text and no tool
// call.
func (c *streamedChoice) buildMessage() *jinja.Dict {
	var toolCalls jinja.List
	for _, function := range c.toolCalls.buildDicts() {
		toolCalls = append(toolCalls,
			newTypedDict("function").Set("id", findFirstPresent(function.Get("id"))).Set("function", function))
	}
	reply := c.message.buildDict()
	if reply.Len() > 0 || len(toolCalls) > 0 {
		reply.Set("tool_calls", toolCalls)
	}
	return reply
}

func (j *streamJoiner) addAnthropicEvent(event *jinja.Dict) {
	switch toString(event.Get("type")) {
	case "message_start":
		// The output_tokens of message_start is a placeholder. message_delta has the final count.
		j.mergeUsage(copyDict(toDict(toDict(event.Get("message")).Get("usage"))).Set("output_tokens",
			jinja.None{}))
	case "content_block_start":
		block := j.blocks.getOrCreate(parseIndex(event, len(j.blocks)))
		block.fields = copyDict(toDict(event.Get("content_block")))
		block.appendFragments(block.fields, "text", "thinking")
	case "content_block_delta":
		block := j.blocks.getOrCreate(parseIndex(event, len(j.blocks)-1))
		block.appendFragments(toDict(event.Get("delta")), "text", "thinking", "partial_json")
	}
}

func (j *streamJoiner) buildAnthropicMessage() *jinja.Dict {
	var content jinja.List
	for _, block := range j.blocks.buildDicts() {
		if input, err := parseJSON([]byte(toString(block.Get("partial_json")))); err == nil {
			block.Set("input", input)
		}
		content = append(content, block)
	}
	return new(jinja.Dict).Set("content", content)
}
