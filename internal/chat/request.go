package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/excerpt"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A Rejection is the reason why vLLM would respond to a request with an error.
type Rejection struct {
	Field, Reason string
	// Excerpt quotes the text of the request that Reason omits, if any.
	Excerpt string
}

func (r *Rejection) Error() string { return r.Reason }

func newRejection(fieldName, format string, args ...any) *Rejection {
	return &Rejection{fieldName, fmt.Sprintf(format, args...), excerpt.FindOmittedText(args...)}
}

// addParentField returns a copy of r whose Field has the formatted parent path as a prefix, or nil if r is nil.
func (r *Rejection) addParentField(format string, args ...any) *Rejection {
	if r == nil {
		return nil
	}
	return &Rejection{strings.TrimSuffix(fmt.Sprintf(format, args...)+"."+r.Field, "."), r.Reason, r.Excerpt}
}

// An api identifies the schema of messages and tools.
type api int

const (
	openAI api = iota
	anthropic
	apiCount
)

// A Request is a chat, converted to OpenAI's schema, or a completion.
type Request struct {
	isChat   bool
	messages []*message
	// loggedIndexes, if not nil, contains the index of each message in the log, or -1 for Anthropic's system field.
	loggedIndexes []int
	tools         *toolList
	options

	text string
	ids  []int64

	// echo is set if the response repeats input text before the generated text.
	echo      bool
	reply     *message
	rejection *Rejection
	// now is the template clock of the last rendering. isLeftTruncated is set if truncation removed leading tokens.
	now             time.Time
	isLeftTruncated bool
}

// options contains the request parameters that affect the prompt. The type is comparable: two values with equal content
// are equal as long as their fields are in the value cache.
type options struct {
	template                                                       string
	arguments, documents                                           *cachedValue
	reasoningEffort                                                string
	addsGenerationPrompt, continuesFinalMessage, addsSpecialTokens bool
	// hasConflictingFlags is set if the request explicitly sets both add_generation_prompt and continue_final_message.
	hasConflictingFlags bool
	truncation          truncation
}

var (
	chatDefaults       = options{addsGenerationPrompt: true, truncation: noTruncation}
	completionDefaults = options{addsSpecialTokens: true, truncation: noTruncation}
	reasoningEfforts   = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
)

func (r *Request) recordRejection(rejection *Rejection) { r.rejection = cmp.Or(r.rejection, rejection) }

// parseOption returns rawValue as a T. If rawValue is present and has another type, it records a rejection in request.
func parseOption[T jinja.Value](
	request *Request, fieldName string, rawValue jinja.Value, expectedType string,
) (value T, ok bool) {
	value, ok = rawValue.(T)
	if !ok && isPresent(rawValue) {
		request.recordRejection(newRejection(fieldName, "is not %s", expectedType))
	}
	return value, ok
}

func (r *Request) parseEnum(fieldName string, rawValue jinja.Value, names ...string) string {
	if isPresent(rawValue) && !slices.Contains(names, toString(rawValue)) {
		r.recordRejection(newRejection(fieldName, "is not %s", humanize.JoinWithOr(names)))
	}
	return toString(rawValue)
}

func (r *Request) parseFlag(fieldName string, fieldValue *cachedValue, destination *bool) {
	if number, ok := fieldValue.valueOrNil().(jinja.Int); ok && (number == 0 || number == 1) {
		*destination = number == 1
	} else if value, ok := parseOption[jinja.Bool](r, fieldName, fieldValue.valueOrNil(), "true or false"); ok {
		*destination = bool(value)
	}
}

// readCommonOptions sets the options of request that apply to both chats and completions.
func (b *Body) readCommonOptions(request *Request) {
	request.parseFlag("add_special_tokens", b.addSpecialTokens, &request.addsSpecialTokens)
	request.echo = isPresent(b.echo.valueOrNil()) && jinja.IsTruthy(b.echo.valueOrNil())
	maxTokens, ok := parseOption[jinja.Int](request, fieldTruncateTokens, b.truncateTokens.valueOrNil(),
		"an integer")
	if ok {
		request.truncation.maxTokens = int64(maxTokens)
		if maxTokens < -1 {
			request.recordRejection(newRejection(fieldTruncateTokens, "is %d; expected -1 or greater", maxTokens))
		}
	}
	request.truncation.side = request.parseEnum(fieldTruncationSide, b.truncationSide.valueOrNil(), sideLeft, sideRight)
}

// BuildChat returns the body as a chat request. The API is selected by url, or else inferred from the body.
func (b *Body) BuildChat(url string) *Request {
	request := &Request{isChat: true, options: chatDefaults, messages: make([]*message, 0, len(b.messages))}
	if b.invalidMessages != nil {
		request.recordRejection(newRejection("messages", "is not a list"))
	}
	for _, fieldValue := range []*cachedValue{b.tools, b.system, b.arguments, b.documents, b.template} {
		if fieldValue != nil && fieldValue.hasLoneSurrogate {
			request.recordRejection(newRejection("", "a string %v", jsonscan.ErrUnpairedSurrogate))
		}
	}
	if _, ok := parseOption[*jinja.Dict](request, "chat_template_kwargs", b.arguments.valueOrNil(), "an object"); ok {
		request.arguments = b.arguments
	}
	schema := openAI
	if IsAnthropicURL(url) || !strings.Contains(url, "/completions") && b.hasAnthropicFields() {
		schema = anthropic
		b.readAnthropic(request)
	} else {
		b.readOpenAI(request)
	}
	if b.tools != nil {
		request.tools = b.tools.parseTools(schema)
		request.recordRejection(request.tools.rejection)
	}
	if len(request.messages) == 0 {
		request.recordRejection(newRejection("messages", "is empty"))
	}
	return request
}

func (b *Body) readOpenAI(request *Request) {
	for i, loggedMessage := range b.messages {
		parsedMessages := loggedMessage.parseMessages(openAI)
		request.messages = append(request.messages, parsedMessages.messages...)
		if parsedMessages.rejection != nil {
			request.recordRejection(parsedMessages.rejection.addParentField("messages[%d]", i))
		}
	}
	template, _ := parseOption[jinja.String](request, "chat_template", b.template.valueOrNil(), "a string")
	request.template = string(template)
	request.reasoningEffort = request.parseEnum("reasoning_effort", b.reasoningEffort.valueOrNil(), reasoningEfforts...)
	if documents, ok := parseOption[jinja.List](request, "documents", b.documents.valueOrNil(), "a list"); ok {
		request.documents = b.documents
		if slices.ContainsFunc(documents, func(rawValue jinja.Value) bool { return !hasType[*jinja.Dict](rawValue) }) {
			request.recordRejection(newRejection("documents", "has an entry that is not an object"))
		}
	}
	request.parseFlag("add_generation_prompt", b.addGenerationPrompt, &request.addsGenerationPrompt)
	request.parseFlag("continue_final_message", b.continueFinalMessage, &request.continuesFinalMessage)
	request.hasConflictingFlags = request.continuesFinalMessage && request.addsGenerationPrompt &&
		b.addGenerationPrompt != nil
	b.readCommonOptions(request)
}

// BuildCompletion returns the body as a completion request for prompt if prompt is a string, and otherwise for ids.
func (b *Body) BuildCompletion(prompt jsonscan.Value, ids []int64) *Request {
	request := &Request{options: completionDefaults, ids: ids}
	b.readCommonOptions(request)
	if prompt.IsString() {
		var isValidText bool
		request.text, isValidText = prompt.DecodeString()
		if !isValidText {
			request.recordRejection(newRejection("prompt", "%v", jsonscan.ErrUnpairedSurrogate))
		}
	}
	return request
}

// A Dialogue is a list of text-only messages, with optional tools.
type Dialogue struct {
	messages []*message
	tools    *toolList
	// validCount is the number of leading messages that have no lone surrogate.
	validCount int
}

// AddMessage appends a message with role and content.
func (d *Dialogue) AddMessage(role string, content jsonscan.Value) {
	text, isValidText := content.DecodeString()
	if isValidText && d.validCount == len(d.messages) {
		d.validCount++
	}
	d.messages = append(d.messages, newTextMessage(role, text))
}

// SetTools parses text, a JSON list of OpenAI tools or function objects, and reports whether text is valid.
func (d *Dialogue) SetTools(text []byte) bool {
	parsedValue, err := parseJSON(text)
	tools := toList(parsedValue)
	for i, tool := range tools {
		if findFunction(tool) == nil {
			tools[i] = newTypedDict("function").Set("function", tool)
		}
	}
	d.tools = (&cachedValue{Value: tools}).parseTools(openAI)
	return err == nil && d.tools.rejection == nil
}

// Len returns the number of messages.
func (d *Dialogue) Len() int { return len(d.messages) }

// BuildRequest returns the chat whose reply is the message at replyIndex.
func (d *Dialogue) BuildRequest(replyIndex int) *Request {
	request := &Request{
		isChat: true, options: chatDefaults, messages: d.messages[:replyIndex:replyIndex],
		reply: d.messages[replyIndex],
	}
	request.tools = d.tools
	if replyIndex == 0 {
		request.recordRejection(newRejection("", "no message precedes the reply"))
	} else if replyIndex > d.validCount {
		request.recordRejection(newRejection("", "a message %v", jsonscan.ErrUnpairedSurrogate))
	}
	return request
}
