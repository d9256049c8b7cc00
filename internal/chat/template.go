package chat

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A templateStyle is a set of flags that describe the message format that a template expects.
type templateStyle int

const (
	styleContentParts templateStyle = 1 << iota
	styleDeveloperRole
	styleCount // the number of flag combinations
)

// A template is a chat template, with the properties that vLLM infers from its source.
type template struct {
	*jinja.Template
	style      templateStyle
	readsClock bool
}

// CheckTemplate returns an error if source is empty, too large or syntactically invalid.
func CheckTemplate(source string) error {
	if source == "" {
		return errors.New("the template is empty")
	}
	_, err := parseTemplate(source)
	return err
}

func parseTemplate(source string) (*template, error) {
	if len(source) > limits.MaxTemplateBytes {
		return nil, fmt.Errorf("the chat template has %s bytes, which exceeds the limit of %s",
			humanize.FormatInt(len(source)), humanize.FormatBytes(int64(limits.MaxTemplateBytes)))
	}
	parsedTemplate, err := jinja.Parse(source)
	if err != nil {
		return nil, err
	}
	chatTemplate := &template{Template: parsedTemplate, readsClock: strings.Contains(source, "strftime_now")}
	if chatTemplate.loopsOverContent() {
		chatTemplate.style |= styleContentParts
	}
	if strings.Contains(source, `"developer"`) || strings.Contains(source, `'developer'`) {
		chatTemplate.style |= styleDeveloperRole
	}
	return chatTemplate, nil
}

func (t *template) loopsOverContent() bool {
	aliasesByVariable := map[string][]string{}
	for _, assignment := range t.SetBindings {
		if assignment.Field == "" {
			aliasesByVariable[assignment.Variable] = append(aliasesByVariable[assignment.Variable], assignment.Target)
		}
	}
	listVariables, itemVariables := map[string]bool{}, map[string]bool{}
	for pendingNames := []string{"messages"}; len(pendingNames) > 0; pendingNames = pendingNames[1:] {
		if name := pendingNames[0]; !listVariables[name] {
			listVariables[name], pendingNames = true, append(pendingNames, aliasesByVariable[name]...)
		}
	}
	for _, loop := range t.LoopBindings {
		if listVariables[loop.Variable] && loop.Field == "" {
			itemVariables[loop.Target] = true
		}
	}
	return slices.ContainsFunc(t.LoopBindings, func(loop jinja.Binding) bool {
		return loop.IsBareVariable && loop.Variable == "content" ||
			itemVariables[loop.Variable] && loop.Field == "content"
	})
}

// buildTemplateValue returns m as the value that a template with style receives.
func (m *message) buildTemplateValue(style templateStyle) *jinja.Dict {
	if m.templateValues[style] != nil {
		return m.templateValues[style]
	}
	role := m.role
	if role == developerRole && style&styleDeveloperRole == 0 {
		role = systemRole
	}
	templateValue := new(jinja.Dict).Set("role", jinja.String(role)).Set("content", m.buildContent(style))
	if len(m.calls) > 0 {
		calls := make(jinja.List, len(m.calls))
		for i, call := range m.calls {
			element := new(jinja.Dict)
			setIfPresent(element, "id", call.id)
			element.Set("function",
				new(jinja.Dict).Set("arguments", call.parsedArguments).Set("name", jinja.String(call.name)))
			setIfPresent(element, "type", call.kind)
			calls[i] = element
		}
		templateValue.Set("tool_calls", calls)
	}
	setIfPresent(templateValue, "reasoning", m.reasoning)
	setIfPresent(templateValue, "reasoning_content", m.reasoning)
	if m.callID != nil {
		templateValue.Set("tool_call_id", m.callID)
	}
	if hasType[jinja.String](m.name) {
		templateValue.Set("name", m.name)
	}
	if hasType[jinja.String](m.task) {
		templateValue.Set("task", m.task)
	}
	if role == developerRole {
		templateValue.Set("tools", findFirstPresent(m.tools))
	}
	m.templateValues[style] = templateValue
	return templateValue
}

func (m *message) buildContent(style templateStyle) jinja.Value {
	switch {
	case style&styleContentParts == 0:
		// vLLM inserts the media placeholders before the text.
		return jinja.String(m.joinText("", part.isMedia) + m.joinText("\n", func(contentPart part) bool {
			return hasText(contentPart) && !contentPart.isMedia()
		}))
	case m.role == toolRole &&
		!slices.ContainsFunc(m.parts, func(contentPart part) bool { return contentPart.kind != textKind }):
		return jinja.String(m.joinText("\n", includeAll))
	}
	parts := jinja.List{}
	for _, contentPart := range m.parts {
		switch text := jinja.String(contentPart.text); contentPart.kind {
		case textKind:
			parts = append(parts,
				copyMissingKeys(newTypedDict(textKind).Set("text", text), contentPart.loggedFields, isPartKey))
		case referenceKind:
			parts = append(parts, newTypedDict(referenceKind).Set("name", text))
		default:
			parts = append(parts, newTypedDict(textKind).Set("text", text),
				copyMissingKeys(newTypedDict(contentPart.kind), contentPart.loggedFields, isPartKey))
		}
	}
	return parts
}

// buildMessages returns the value of the template variable messages.
func (t *template) buildMessages(request *Request) (jinja.List, *Rejection) {
	templateValues := make(jinja.List, len(request.messages))
	var hasDeveloper, hasLateInstruction bool
	for i, chatMessage := range request.messages {
		if chatMessage.argumentsRejection != nil {
			return nil, chatMessage.argumentsRejection.addParentField("messages[%d]", i)
		}
		templateValues[i] = chatMessage.buildTemplateValue(t.style)
		hasDeveloper = hasDeveloper || chatMessage.role == developerRole
		hasLateInstruction = hasLateInstruction || i > 0 && chatMessage.isInstruction()
	}
	if !hasDeveloper || !hasLateInstruction || t.style&styleDeveloperRole != 0 {
		return templateValues, nil
	}
	var systemMessages []*message
	mergedMessages := jinja.List{nil}
	for i, chatMessage := range request.messages {
		switch {
		case !chatMessage.isInstruction():
			mergedMessages = append(mergedMessages, templateValues[i])
		case t.style&styleContentParts != 0:
			systemMessages = append(systemMessages, newTextMessage(systemRole, chatMessage.joinText("\n", includeAll)))
		default:
			systemMessages = append(systemMessages, newTextMessage(systemRole, chatMessage.joinText("\n", hasText)))
		}
	}
	mergedMessages[0] = mergeSystemMessages(systemMessages, "\n\n").buildTemplateValue(0)
	return mergedMessages, nil
}

func (t *template) buildInput(request *Request, defaults *jinja.Dict) (jinja.Input, *Rejection) {
	variables := copyDict(defaults).Set("tools", jinja.None{}).Set("documents", jinja.None{})
	arguments := toDict(request.arguments.valueOrNil())
	if request.tools != nil {
		variables.Set("tools", request.tools.values)
	}
	for name, value := range arguments.All() {
		if isPresent(value) && toString(value) != "auto" {
			variables.Set(name, value)
		}
	}
	setIfPresent(variables, "documents", request.documents.valueOrNil())
	if request.reasoningEffort != "" {
		variables.Set("reasoning_effort", jinja.String(request.reasoningEffort))
		if arguments.Get("enable_thinking") == nil {
			variables.Set("enable_thinking", jinja.Bool(request.reasoningEffort != "none"))
		}
	}
	messages, rejection := t.buildMessages(request)
	variables.Set("add_generation_prompt", jinja.Bool(request.addsGenerationPrompt)).Set("messages", messages)
	return jinja.Input{Variables: variables, Now: request.now}, rejection
}

const continueTag = "CONTINUE_FINAL_MESSAGE_TAG"

// renderRequest appends the text of request to text. The error is a *Rejection or a *jinja.Error.
func (t *template) renderRequest(text []byte, request *Request, defaults *jinja.Dict) ([]byte, error) {
	input, rejection := t.buildInput(request, defaults)
	switch {
	case rejection != nil:
		return nil, rejection
	case !request.continuesFinalMessage:
		return t.AppendRenderedText(text, input)
	case request.addsGenerationPrompt:
		return nil, errContinueAndGenerate
	}
	lastText, ok := tagLastText(toList(input.Variables.Get("messages")))
	if !ok {
		return nil, newRejection("continue_final_message", "the last message has no text")
	}
	text, err := t.AppendRenderedText(text, input)
	if err != nil {
		return nil, err
	}
	tagOffset := bytes.LastIndex(text, []byte(continueTag))
	switch {
	case tagOffset < 0 || !bytes.Contains(text, []byte(strings.TrimFunc(lastText, jinja.IsSpace))):
		return nil, newRejection("continue_final_message", "the template does not render the last message")
	case bytes.HasPrefix(text[tagOffset:], []byte(continueTag+" ")):
		return text[:tagOffset], nil
	}
	return bytes.TrimRightFunc(text[:tagOffset], jinja.IsSpace), nil
}

var errContinueAndGenerate = newRejection("continue_final_message", "requires add_generation_prompt to be false")

// tagLastText replaces the last message with a copy whose last text ends with continueTag, and returns the original
// text.
func tagLastText(messages jinja.List) (text string, ok bool) {
	container, key := copyDict(toDict(messages[len(messages)-1])), "content"
	messages[len(messages)-1] = container
	if parts := slices.Clone(toList(container.Get(key))); parts != nil {
		container.Set(key, parts)
		container, key = nil, "text"
		for i, element := range slices.Backward(parts) {
			if toDict(element).Get(key) != nil {
				container = copyDict(toDict(element))
				parts[i] = container
				break
			}
		}
	}
	if container == nil {
		return "", false
	}
	text = toString(container.Get(key))
	container.Set(key, jinja.String(text+continueTag+" "))
	return text, true
}
