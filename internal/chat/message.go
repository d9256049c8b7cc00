package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

const (
	systemRole    = "system"
	developerRole = "developer"
	userRole      = "user"
	assistantRole = "assistant"
	toolRole      = "tool"
)

// A message contains the fields of a logged message that vLLM retains. Absent values are nil.
type message struct {
	role              string
	parts             []part
	calls             []toolCall
	reasoning, callID jinja.Value
	name, task, tools jinja.Value

	// templateValues caches the value that a template of each style receives.
	templateValues [styleCount]*jinja.Dict
	// argumentsRejection is set if the arguments of a tool call are invalid JSON, which is rejected for every
	// template.
	argumentsRejection *Rejection
	hashes             historyHashes
}

type part struct {
	// kind is text, tool_reference, or the modality of a media part.
	kind string
	// text contains the tool name for a reference, and the placeholder for a media part.
	text string
	// usesTextKey is set if the logged text has the key "text", which is the only key that Harmony reads.
	usesTextKey bool
	// loggedFields is the logged part, whose additional keys are passed to templates.
	loggedFields *jinja.Dict
}

const textKind, referenceKind = "text", "tool_reference"

func (p part) isMedia() bool { return p.kind != textKind && p.kind != referenceKind }

func newTextPart(text string) part { return part{kind: textKind, text: text, usesTextKey: true} }

type toolCall struct {
	id, kind jinja.Value
	name     string
	// arguments is the logged text. parsedArguments is the parsed value, or an empty object if arguments is invalid
	// JSON.
	arguments       string
	parsedArguments jinja.Value
}

func newTextMessage(role, text string) *message {
	return &message{role: role, parts: []part{newTextPart(text)}}
}

func (m *message) isInstruction() bool { return isInstructionRole(m.role) }

// joinText returns the texts of the parts for which isIncluded returns true, joined by separator.
func (m *message) joinText(separator string, isIncluded func(part) bool) string {
	if len(m.parts) == 1 && isIncluded(m.parts[0]) {
		return m.parts[0].text
	}
	var texts []string
	for _, contentPart := range m.parts {
		if isIncluded(contentPart) {
			texts = append(texts, contentPart.text)
		}
	}
	return strings.Join(texts, separator)
}

func includeAll(part) bool              { return true }
func hasText(contentPart part) bool     { return contentPart.text != "" }
func usesTextKey(contentPart part) bool { return contentPart.usesTextKey }

// A messageList contains the messages that vLLM creates from one logged message.
type messageList struct {
	messages  []*message
	rejection *Rejection
}

func (v *cachedValue) parseMessages(schema api) *messageList {
	if v.messages[schema] == nil {
		list := new(messageList)
		switch loggedFields := toDict(v.Value); {
		case v.hasLoneSurrogate:
			list.rejection = newRejection("", "%v", jsonscan.ErrUnpairedSurrogate)
		case !hasType[jinja.String](loggedFields.Get("role")):
			list.rejection = newRejection("", "is not an object with a role")
		case schema == anthropic:
			list.messages, list.rejection = parseAnthropicMessage(loggedFields)
		default:
			chatMessage, rejection := parseOpenAIMessage(loggedFields, toString(loggedFields.Get("role")))
			list.messages, list.rejection = []*message{chatMessage}, rejection
		}
		v.messages[schema] = list
	}
	return v.messages[schema]
}

func parseOpenAIMessage(loggedFields *jinja.Dict, role string) (chatMessage *message, rejection *Rejection) {
	chatMessage = &message{role: role, name: loggedFields.Get("name"), task: loggedFields.Get("task")}
	switch content := loggedFields.Get("content").(type) {
	case nil, jinja.None:
	case jinja.String:
		chatMessage.parts = []part{newTextPart(string(content))}
	case jinja.List:
		for i, element := range content {
			rejection = cmp.Or(rejection, chatMessage.addPart(element).addParentField("content[%d]", i))
		}
	default:
		rejection = newRejection("content", "is not a string or a list of parts")
	}
	switch role {
	case assistantRole:
		chatMessage.reasoning = findFirstPresent(loggedFields.Get("reasoning"), loggedFields.Get("reasoning_content"))
		if !isPresent(chatMessage.reasoning) {
			chatMessage.reasoning = nil
		}
		calls := loggedFields.Get("tool_calls")
		if isPresent(calls) && !hasType[jinja.List](calls) {
			return chatMessage, newRejection("tool_calls", "is not a list")
		}
		for i, element := range toList(calls) {
			rejection = cmp.Or(rejection, chatMessage.addCall(toDict(element)).addParentField("tool_calls[%d]", i))
		}
	case toolRole:
		chatMessage.callID = loggedFields.Get("tool_call_id")
	case developerRole:
		chatMessage.tools = findFirstPresent(loggedFields.Get("tools"))
	}
	return chatMessage, rejection
}

// partKeys are the keys that vLLM consumes, and therefore does not pass to templates.
var partKeys = strings.Fields("type text refusal thinking closed name file data uuid")

func isPartKey(key string) bool { return slices.Contains(partKeys, key) || isMediaKey(key) }

func (m *message) addPart(value jinja.Value) *Rejection {
	if text, ok := value.(jinja.String); ok {
		m.parts = append(m.parts, newTextPart(string(text)))
		return nil
	}
	loggedFields := toDict(value)
	kind := toString(loggedFields.Get("type"))
	for key := range loggedFields.All() {
		if kind == "" && isMediaKey(key) {
			kind = key
		}
	}
	definition := findPartType(kind, openAI)
	switch key := definition.textKey; {
	case key != "" && hasType[jinja.String](loggedFields.Get(key)):
		m.parts = append(m.parts, part{textKind, toString(loggedFields.Get(key)), key == "text", loggedFields})
	case kind == key && definition.class == classText && !isPresent(loggedFields.Get(key)): // vLLM skips the part
	case key != "":
		return newRejection(key, "is not a string")
	case definition.class == classToolReference:
		m.parts = append(m.parts, part{kind: referenceKind, text: toString(loggedFields.Get("name"))})
	case definition.class == classMedia:
		m.parts = append(m.parts,
			part{kind: definition.modality, text: formatMediaPlaceholder(loggedFields), loggedFields: loggedFields})
	case kind == "":
		return newRejection("", "is not a string, or an object with a type")
	default:
		return newRejection("type", "%s is not a content part type that vLLM supports", quoteName(kind))
	}
	return nil
}

func (m *message) addCall(loggedFields *jinja.Dict) *Rejection {
	function := toDict(loggedFields.Get("function"))
	name, arguments := function.Get("name"), function.Get("arguments")
	if !hasType[jinja.String](name) || isPresent(arguments) && !hasType[jinja.String](arguments) {
		return newRejection("function", "requires name and arguments to be strings")
	}
	call := toolCall{
		id: loggedFields.Get("id"), kind: loggedFields.Get("type"), name: toString(name),
		arguments: toString(arguments),
	}
	parsedValue, err := parseJSON([]byte(cmp.Or(call.arguments, "{}")))
	call.parsedArguments = findFirstPresent(parsedValue, new(jinja.Dict))
	if err != nil {
		m.argumentsRejection = cmp.Or(m.argumentsRejection,
			newRejection("function.arguments", "%v", err).addParentField("tool_calls[%d]", len(m.calls)))
	}
	m.calls = append(m.calls, call)
	return nil
}
