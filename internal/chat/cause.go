package chat

import (
	"fmt"
	"slices"
	"sort"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// A Cause describes why a prompt does not start with an earlier prompt of its session. Inapplicable fields are nil.
type Cause struct {
	Kind Kind `json:"kind"`
	// Description is equal for all prefix breaks with the same cause, and quotes no message content.
	Description string `json:"description"`
	// MessageIndex is a 0-based index into the logged messages.
	MessageIndex *int    `json:"message_index"`
	Role         *string `json:"role"`
	ToolName     *string `json:"tool"`
	ArgumentName *string `json:"argument"`
	TemplateLine *int    `json:"template_line"`
}

// A Kind identifies the input that must change to remove a prefix break.
type Kind string

// The values of Cause.Kind.
const (
	KindMessage    Kind = "message"
	KindTools      Kind = "tools"
	KindArgument   Kind = "argument"
	KindClock      Kind = "clock"
	KindTemplate   Kind = "template"
	KindTruncation Kind = "truncation"
	KindTokenizer  Kind = "tokenizer"
)

// AppendText appends the bytes of the token id to text.
func (e *Encoder) AppendText(text []byte, id int64) []byte {
	return e.tokenizer.AppendTokenText(text, id)
}

// RetainForExplain returns the parts of an encoded request that Explain needs.
func (r *Request) RetainForExplain() *Request {
	if !r.isChat {
		return &Request{isLeftTruncated: r.isLeftTruncated}
	}
	r.reply = nil
	return r
}

// A causeSearch finds the cause of a prefix break by substitution. It copies the inputs of earlierRequest into
// trialRequest, a copy of laterRequest, one at a time, until the common prefix of the two rendered texts grows.
type causeSearch struct {
	*Encoder
	earlierRequest, laterRequest *Request
	trialRequest                 Request
	earlierText                  rendering
	commonBytes                  int // the length of the common prefix of the original texts
}

// Explain returns the reason why the prompts of earlierRequest and laterRequest diverge, or nil unless both requests
// are chats. Both requests must have been encoded.
func (e *Encoder) Explain(earlierRequest, laterRequest *Request) *Cause {
	if earlierRequest.isLeftTruncated || laterRequest.isLeftTruncated {
		return &Cause{Kind: KindTruncation, Description: "truncate_prompt_tokens removed the start of the prompt"}
	}
	search := causeSearch{
		Encoder: e, earlierRequest: earlierRequest, laterRequest: laterRequest, trialRequest: *laterRequest,
	}
	if !earlierRequest.isChat || !laterRequest.isChat || e.renderChat(&search.earlierText, earlierRequest) != nil {
		return nil
	}
	search.commonBytes = search.measureCommonPrefix()
	switch {
	case earlierRequest.addsSpecialTokens != laterRequest.addsSpecialTokens && !e.usesHarmony:
		return newArgumentCause("add_special_tokens")
	case search.commonBytes == len(search.earlierText.text) || search.commonBytes == len(e.rendered.text):
		return &Cause{
			Kind: KindTokenizer, Description: "the text is the same, but its last tokens merge with the following text",
		}
	case e.rendered.readsClock && tryEarlierValue(&search, &search.trialRequest.now, earlierRequest.now):
		cause := search.locateCause(KindClock)
		cause.Description = cause.describeLocation() + " prints the date or the time"
		return cause
	}
	if name := search.findChangedOption(); name != "" {
		return newArgumentCause(name)
	}
	if tryEarlierValue(&search, &search.trialRequest.tools, earlierRequest.tools) {
		return newToolCause(earlierRequest.tools.valuesOrNil(), laterRequest.tools.valuesOrNil())
	}
	if i := search.findChangedMessage(); i >= 0 {
		return newMessageCause(earlierRequest, laterRequest, i)
	}
	if i := search.findAddedInstruction(); i >= 0 {
		cause := &Cause{
			Kind: KindMessage,
			Description: "the client added " + describeMessage(laterRequest.messages[i].role) + ", which vLLM or the " +
				"template moves to the front",
		}
		cause.setMessage(laterRequest, i)
		return cause
	}
	return search.newTemplateCause()
}

// measureCommonPrefix renders s.trialRequest, and returns the byte length of its common prefix with s.earlierText.
func (s *causeSearch) measureCommonPrefix() int {
	if s.renderChat(&s.rendered, &s.trialRequest) != nil {
		return 0
	}
	return countCommonPrefix(s.earlierText.text, s.rendered.text)
}

// tryEarlierValue sets *destination, a field of search.trialRequest, to earlierValue, and reports whether the common
// prefix grows.
func tryEarlierValue[T comparable](search *causeSearch, destination *T, earlierValue T) bool {
	if *destination == earlierValue {
		return false
	}
	*destination = earlierValue
	return search.measureCommonPrefix() > search.commonBytes
}

// findChangedOption returns the name of the option whose value in s.earlierRequest extends the common prefix, or "".
func (s *causeSearch) findChangedOption() string {
	trialOptions, earlierOptions := &s.trialRequest.options, &s.earlierRequest.options
	switch {
	case tryEarlierValue(s, &trialOptions.template, earlierOptions.template):
		return "chat_template"
	case tryEarlierValue(s, &trialOptions.reasoningEffort, earlierOptions.reasoningEffort):
		return "reasoning_effort"
	case tryEarlierValue(s, &trialOptions.documents, earlierOptions.documents):
		return "documents"
	case trialOptions.arguments == earlierOptions.arguments:
		return ""
	}
	// Substitute at most maxAttempts template arguments, one at a time.
	const maxAttempts = 16
	earlierArguments := toDict(earlierOptions.arguments.valueOrNil())
	arguments := copyDict(toDict(trialOptions.arguments.valueOrNil()))
	attemptCount := 0
	for name := range copyMissingKeys(copyDict(earlierArguments), arguments, func(string) bool { return false }).All() {
		value := findFirstPresent(earlierArguments.Get(name))
		if attemptCount < maxAttempts && !isSameJSON(value, arguments.Get(name)) {
			attemptCount++
			if tryEarlierValue(s, &trialOptions.arguments, &cachedValue{Value: arguments.Set(name, value)}) {
				return "chat_template_kwargs." + name
			}
		}
	}
	if tryEarlierValue(s, &trialOptions.arguments, earlierOptions.arguments) {
		return "chat_template_kwargs"
	}
	return ""
}

// findChangedMessage returns the index of the first message whose content in s.earlierRequest extends the common
// prefix, or -1.
func (s *causeSearch) findChangedMessage() int {
	earlierMessages, laterMessages := s.earlierRequest.messages, s.laterRequest.messages
	var changedIndexes []int
	for i := range min(len(earlierMessages), len(laterMessages)) {
		if earlierMessages[i].findDifferentField(laterMessages[i]) != "" {
			changedIndexes = append(changedIndexes, i)
		}
	}
	extendsPrefix := func(changeIndex int) bool {
		s.trialRequest.messages = slices.Concat(earlierMessages[:changedIndexes[changeIndex]+1],
			laterMessages[changedIndexes[changeIndex]+1:])
		return s.measureCommonPrefix() > s.commonBytes
	}
	if len(changedIndexes) > 0 && extendsPrefix(0) {
		return changedIndexes[0]
	}
	if changeIndex := sort.Search(len(changedIndexes), extendsPrefix); changeIndex < len(changedIndexes) {
		return changedIndexes[changeIndex]
	}
	return -1
}

// findAddedInstruction returns the index of the first system message that s.laterRequest appends, if removing the
// appended system messages extends the common prefix, and otherwise -1.
func (s *causeSearch) findAddedInstruction() int {
	commonCount := min(len(s.earlierRequest.messages), len(s.laterRequest.messages))
	addedMessages := s.laterRequest.messages[commonCount:]
	i := slices.IndexFunc(addedMessages, (*message).isInstruction)
	if i < 0 {
		return -1
	}
	s.trialRequest.messages = slices.Concat(s.earlierRequest.messages[:commonCount],
		slices.DeleteFunc(slices.Clone(addedMessages), (*message).isInstruction))
	if s.measureCommonPrefix() <= s.commonBytes {
		return -1
	}
	return commonCount + i
}

// locateCause returns a cause of kind, with the template line and the message that produced the byte at offset
// s.commonBytes of s.earlierText.
func (s *causeSearch) locateCause(kind Kind) *Cause {
	cause, messageIndex := &Cause{Kind: kind}, -1
	if s.usesHarmony {
		messageIndex = s.earlierText.segments[sort.Search(len(s.earlierText.segments), func(i int) bool {
			return s.earlierText.segments[i].endOffset > s.commonBytes
		})].messageIndex
	} else {
		// Explain has already rendered s.earlierRequest, so the errors of the following calls are nil.
		chatTemplate, _ := s.selectTemplate(s.earlierRequest)
		input, _ := chatTemplate.buildInput(s.earlierRequest, s.defaultVariables)
		origin, _ := chatTemplate.LocateOrigin(input, s.commonBytes)
		if origin.LineNumber > 0 {
			cause.TemplateLine = &origin.LineNumber
		}
		for _, element := range origin.LoopItems {
			if templateValue := toDict(element); templateValue != nil && messageIndex < 0 {
				messageIndex = slices.IndexFunc(s.earlierRequest.messages, func(chatMessage *message) bool {
					return chatMessage.templateValues[chatTemplate.style] == templateValue
				})
			}
		}
	}
	if messageIndex >= 0 {
		cause.setMessage(s.earlierRequest, messageIndex)
	}
	return cause
}

func (c *Cause) setMessage(request *Request, index int) {
	c.Role = &request.messages[index].role
	if request.loggedIndexes == nil {
		c.MessageIndex = &index
	} else if request.loggedIndexes[index] >= 0 {
		c.MessageIndex = &request.loggedIndexes[index]
	}
}

func (c *Cause) describeLocation() string {
	if c.TemplateLine == nil {
		return "the prompt format"
	}
	return fmt.Sprintf("line %d of the template", *c.TemplateLine)
}

func (s *causeSearch) newTemplateCause() *Cause {
	cause := s.locateCause(KindTemplate)
	changeDescription := "writes text that is absent from the next turn's prompt at that offset"
	if cause.Role != nil {
		changeDescription = "writes " + describeMessage(*cause.Role) + " differently once later turns follow"
		if *cause.Role == assistantRole && s.dropsReasoning() {
			changeDescription = "writes an assistant's reasoning, and drops it once later turns follow"
		}
	}
	cause.Description = cause.describeLocation() + " " + changeDescription
	return cause
}

func newArgumentCause(name string) *Cause {
	return &Cause{Kind: KindArgument, Description: formatName(name) + " changed", ArgumentName: &name}
}

// isSameJSON reports whether a and b have the same JSON, including the order of keys.
func isSameJSON(a, b jinja.Value) bool {
	return jinja.EncodeJSON(findFirstPresent(a)) == jinja.EncodeJSON(findFirstPresent(b))
}
