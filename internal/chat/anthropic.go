package chat

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// IsAnthropicURL reports whether url addresses Anthropic's messages endpoint.
func IsAnthropicURL(url string) bool { return strings.Contains(url, "/v1/messages") }

// hasAnthropicFields reports whether the body has a field or content block that is invalid in OpenAI's API.
func (b *Body) hasAnthropicFields() bool {
	isAnthropicBlock := func(value jinja.Value) bool {
		key := partTypes[toString(toDict(value).Get("type"))].anthropicKey
		return key != "" && toDict(value).Get(key) != nil
	}
	return hasType[jinja.String](b.system.valueOrNil()) || hasType[jinja.List](b.system.valueOrNil()) ||
		slices.ContainsFunc(toList(b.tools.valueOrNil()), func(value jinja.Value) bool {
			return toDict(value).Get("input_schema") != nil
		}) ||
		slices.ContainsFunc(b.messages, func(loggedMessage *cachedValue) bool {
			return slices.ContainsFunc(toList(toDict(loggedMessage.Value).Get("content")), isAnthropicBlock)
		})
}

func (b *Body) readAnthropic(request *Request) {
	var systemMessages []*message
	if b.system != nil {
		if b.system.system == nil {
			b.system.system = &messageList{messages: parseAnthropicSystem(b.system.Value)}
		}
		systemMessages = slices.Clip(b.system.system.messages)
	}
	for i, loggedMessage := range b.messages {
		parsedMessages := loggedMessage.parseMessages(anthropic)
		if parsedMessages.rejection != nil {
			request.recordRejection(parsedMessages.rejection.addParentField("messages[%d]", i))
		}
		for _, chatMessage := range parsedMessages.messages {
			if chatMessage.role == systemRole {
				systemMessages = append(systemMessages, chatMessage)
			} else {
				request.messages = append(request.messages, chatMessage)
				request.loggedIndexes = append(request.loggedIndexes, i)
			}
		}
	}
	if len(systemMessages) > 0 {
		request.messages = slices.Insert(request.messages, 0, mergeSystemMessages(systemMessages, ""))
		request.loggedIndexes = slices.Insert(request.loggedIndexes, 0, -1)
	}
	request.reasoningEffort = request.parseEnum("output_config.effort",
		toDict(b.outputConfig.valueOrNil()).Get("effort"), reasoningEfforts...)
}

// mergeSystemMessages joins the texts of systemMessages, which have one part each, with separator, into one system
// message.
func mergeSystemMessages(systemMessages []*message, separator string) *message {
	if len(systemMessages) == 1 {
		return systemMessages[0]
	}
	var mergedMessage message
	for _, chatMessage := range systemMessages {
		mergedMessage.parts = append(mergedMessage.parts, chatMessage.parts...)
	}
	return newTextMessage(systemRole, mergedMessage.joinText(separator, hasText))
}

// parseAnthropicSystem returns one system message for content, or no message if content has no text.
func parseAnthropicSystem(content jinja.Value) []*message {
	var text strings.Builder
	text.WriteString(toString(content))
	for _, block := range toList(content) {
		blockText := toString(toDict(block).Get("text"))
		if toString(toDict(block).Get("type")) == textKind && keepsSystemText(blockText) {
			text.WriteString(blockText)
		}
	}
	if text.Len() == 0 {
		return nil
	}
	return []*message{newTextMessage(systemRole, text.String())}
}

func parseAnthropicMessage(loggedFields *jinja.Dict) (messages []*message, _ *Rejection) {
	role, content := toString(loggedFields.Get("role")), loggedFields.Get("content")
	switch {
	case !hasType[jinja.String](content) && !hasType[jinja.List](content):
		return nil, newRejection("content", "is not a string or a list of blocks")
	case role == systemRole && !keepsSystemText(toString(content)):
		return nil, nil
	case role == systemRole:
		return parseAnthropicSystem(content), nil
	case role != userRole && role != assistantRole:
		return nil, newRejection("role", "%s is not a valid role in Anthropic's API", quoteName(role))
	case hasType[jinja.String](content):
		return []*message{newTextMessage(role, toString(content))}, nil
	}
	chatMessage := &message{role: role}
	for i, element := range toList(content) {
		resultMessages, rejection := chatMessage.addBlock(toDict(element))
		messages = append(messages, resultMessages...)
		if rejection != nil {
			return nil, rejection.addParentField("content[%d]", i)
		}
	}
	if role == userRole {
		chatMessage.calls, chatMessage.reasoning = nil, nil
		if len(chatMessage.parts) == 0 {
			return messages, nil
		}
	}
	return append(messages, chatMessage), nil
}

// addBlock adds block to m. For a tool result, it returns the separate messages that vLLM creates.
func (m *message) addBlock(block *jinja.Dict) ([]*message, *Rejection) {
	switch kind := toString(block.Get("type")); findPartType(kind, anthropic).class {
	case classText:
		if text := toString(block.Get("text")); text != "" {
			m.parts = append(m.parts, newTextPart(text))
		}
	case classMedia:
		m.parts = append(m.parts, newImagePart(block))
	case classReasoning:
		if thinking := block.Get("thinking"); isPresent(thinking) {
			m.reasoning = jinja.String(toString(m.reasoning) + toString(thinking))
		}
	case classToolCall:
		call := toolCall{
			id: block.Get("id"), kind: jinja.String("function"), name: toString(block.Get("name")),
			parsedArguments: findFirstPresent(block.Get("input"), new(jinja.Dict)),
		}
		call.arguments = jinja.EncodeASCIIJSON(call.parsedArguments)
		m.calls = append(m.calls, call)
	case classToolResult:
		if m.role == userRole {
			return parseToolResult(block), nil
		}
		var text string
		if content := block.Get("content"); jinja.IsTruthy(content) {
			text = jinja.FormatString(content)
		}
		m.parts = append(m.parts, newTextPart("Tool result: "+text))
	case classHiddenReasoning, classToolReference:
	default:
		return nil, newRejection("type", "%s is not a content block type that vLLM supports", quoteName(kind))
	}
	return nil, nil
}

func newImagePart(block *jinja.Dict) part {
	return part{kind: "image", text: formatMediaPlaceholder(findFirstPresent(block.Get("source")))}
}

// parseToolResult returns a tool message with the text of block, then a user message with the images, and then a tool
// message with the tool references. The image and reference messages are omitted if they have no parts.
func parseToolResult(block *jinja.Dict) []*message {
	callID := jinja.String(toString(block.Get("tool_use_id")))
	textMessage := newTextMessage(toolRole, toString(block.Get("content")))
	imageMessage := &message{role: userRole}
	referenceMessage := &message{role: toolRole, callID: callID}
	var lines []string
	for _, element := range toList(block.Get("content")) {
		switch element := toDict(element); findPartType(toString(element.Get("type")), anthropic).class {
		case classText:
			lines = append(lines, toString(element.Get("text")))
		case classMedia:
			imageMessage.parts = append(imageMessage.parts, newImagePart(element))
		case classToolReference:
			toolName := toString(findFirstPresent(element.Get("tool_name"), element.Get("name")))
			referenceMessage.parts = append(referenceMessage.parts, part{kind: referenceKind, text: toolName})
		default:
		}
	}
	textMessage.callID = callID
	if lines != nil {
		textMessage.parts[0].text = strings.Join(lines, resultSeparator)
	}
	return slices.DeleteFunc([]*message{textMessage, imageMessage, referenceMessage},
		func(chatMessage *message) bool { return chatMessage.parts == nil })
}

func convertAnthropicTool(loggedFields *jinja.Dict) (*jinja.Dict, *Rejection) {
	if !hasType[*jinja.Dict](loggedFields.Get("input_schema")) {
		return nil, newRejection("input_schema", "is not an object")
	}
	schema := copyDict(toDict(loggedFields.Get("input_schema")))
	if schema.Get("type") == nil {
		schema.Set("type", jinja.String("object"))
	}
	function := new(jinja.Dict).Set("parameters", schema)
	for _, key := range []string{"name", "description", "strict", "defer_loading"} {
		setIfPresent(function, key, loggedFields.Get(key))
	}
	return newTypedDict("function").Set("function", function), nil
}
