package chat

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

var identifierPattern = regexp.MustCompile(`^[\w.-]+$`)

// formatName returns name, quoted unless it is a short identifier.
func formatName(name string) string {
	if len(name) <= 60 && identifierPattern.MatchString(name) {
		return name
	}
	return humanize.QuoteInput(name)
}

func describeMessage(role string) string {
	if role == assistantRole {
		return "an assistant message"
	}
	return "a " + formatName(role) + " message"
}

// findDifferentField returns the name of the first field in which m and otherMessage differ, or "".
func (m *message) findDifferentField(otherMessage *message) string {
	isSamePart := func(a, b part) bool { return a.kind == b.kind && a.text == b.text }
	isSameCall := func(a, b toolCall) bool {
		return a.name == b.name && a.arguments == b.arguments && isSameJSON(a.id, b.id)
	}
	switch {
	case m == otherMessage:
	case m.role != otherMessage.role:
		return "role"
	case !isSameJSON(m.reasoning, otherMessage.reasoning):
		return "reasoning"
	case m.joinText("", part.isMedia) != otherMessage.joinText("", part.isMedia):
		return "images or audio"
	case !slices.EqualFunc(m.parts, otherMessage.parts, isSamePart):
		return "content"
	case !slices.EqualFunc(m.calls, otherMessage.calls, isSameCall):
		return "tool_calls"
	case !isSameJSON(m.buildTemplateValue(styleContentParts|styleDeveloperRole),
		otherMessage.buildTemplateValue(styleContentParts|styleDeveloperRole)):
		return "other fields"
	}
	return ""
}

// newMessageCause describes how the message at index differs between earlierRequest and laterRequest.
func newMessageCause(earlierRequest, laterRequest *Request, index int) *Cause {
	earlierMessages, laterMessages := earlierRequest.messages, laterRequest.messages
	// A short message such as "ok" can be a false match, so source[index+1] must also equal target[j+1].
	isShiftedIn := func(source, target []*message) bool {
		for j := index + 1; j < len(target); j++ {
			if source[index].findDifferentField(target[j]) == "" &&
				(index+1 == len(source) || j+1 == len(target) ||
					source[index+1].findDifferentField(target[j+1]) == "") {
				return true
			}
		}
		return false
	}
	cause := &Cause{Kind: KindMessage}
	cause.setMessage(laterRequest, index)
	fieldName := earlierMessages[index].findDifferentField(laterMessages[index])
	isEditedInPlace := fieldName != "role" && index+1 < min(len(earlierMessages), len(laterMessages)) &&
		earlierMessages[index+1].findDifferentField(laterMessages[index+1]) == ""
	switch {
	case !isEditedInPlace && isShiftedIn(laterMessages, earlierMessages):
		cause.setMessage(earlierRequest, index)
		cause.Description = "the client removed messages from the history"
	case !isEditedInPlace && isShiftedIn(earlierMessages, laterMessages):
		cause.Description = "the client inserted " + describeMessage(laterMessages[index].role) + " into the history"
	case fieldName == "role":
		cause.Description = "the client replaced " + describeMessage(earlierMessages[index].role) + " with " +
			describeMessage(laterMessages[index].role)
	case fieldName == "reasoning" && toString(laterMessages[index].reasoning) == "":
		cause.Description = "the client dropped the reasoning of an assistant message"
	default:
		cause.Description = "the client changed the " + fieldName + " of " + describeMessage(laterMessages[index].role)
	}
	return cause
}

// dropsReasoning reports whether s.earlierText has reasoning at offset s.commonBytes that is absent from the text of
// s.laterRequest.
func (s *causeSearch) dropsReasoning() bool {
	const maxMarkupBytes = 64 // markup such as <think> may precede the reasoning
	s.trialRequest = *s.laterRequest
	s.measureCommonPrefix()
	hasReasoningAtDivergence := func(text []byte, reasoning string) bool {
		endOffset := min(s.commonBytes+maxMarkupBytes+len(reasoning), len(text))
		return bytes.Contains(text[min(s.commonBytes, len(text)):endOffset], []byte(reasoning))
	}
	return slices.ContainsFunc(s.earlierRequest.messages, func(chatMessage *message) bool {
		reasoning := toString(chatMessage.reasoning)
		inlineReasoning, _, hasInlineReasoning := strings.Cut(chatMessage.joinText("", includeAll), "</think>")
		if hasInlineReasoning && reasoning == "" {
			reasoning = strings.TrimPrefix(strings.TrimSpace(inlineReasoning), "<think>")
		}
		reasoning = strings.TrimFunc(reasoning, jinja.IsSpace)
		return reasoning != "" && hasReasoningAtDivergence(s.earlierText.text, reasoning) &&
			!hasReasoningAtDivergence(s.rendered.text, reasoning)
	})
}

func newToolCause(earlierTools, laterTools jinja.List) *Cause {
	i := 0
	for i < len(earlierTools) && i < len(laterTools) && isSameJSON(earlierTools[i], laterTools[i]) {
		i++
	}
	containsTool := func(list jinja.List, tool jinja.Value) bool {
		return slices.ContainsFunc(list, func(element jinja.Value) bool {
			return findToolName(element) == findToolName(tool)
		})
	}
	newNamedToolCause := func(tool jinja.Value, prefix, suffix string) *Cause {
		return &Cause{
			Kind: KindTools, Description: prefix + formatName(findToolName(tool)) + suffix,
			ToolName: new(findToolName(tool)),
		}
	}
	switch {
	case i < len(laterTools) && (i == len(earlierTools) || !containsTool(earlierTools, laterTools[i])):
		return newNamedToolCause(laterTools[i], "the client added the tool ", "")
	case i < len(earlierTools) && (i == len(laterTools) || !containsTool(laterTools, earlierTools[i])):
		return newNamedToolCause(earlierTools[i], "the client removed the tool ", "")
	case i == len(laterTools):
		return &Cause{
			Kind: KindTools, Description: "the client sent an empty list of tools in one turn, and none in the other",
		}
	case findToolName(earlierTools[i]) != findToolName(laterTools[i]):
		return &Cause{
			Kind: KindTools, Description: "the client sent the tools in a different order",
			ToolName: new(findToolName(laterTools[i])),
		}
	case jinja.Equal(earlierTools[i], laterTools[i]):
		return newNamedToolCause(laterTools[i], "the client sent the keys of the tool ", " in a different order")
	}
	return newNamedToolCause(laterTools[i], "the client changed the definition of the tool ", "")
}
