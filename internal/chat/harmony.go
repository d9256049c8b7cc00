package chat

import (
	"cmp"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/chat/tokenizer"
)

// The added tokens of Harmony, the chat format of gpt-oss.
const (
	harmonyStart   = "<|start|>"
	harmonyChannel = "<|channel|>"
	harmonyMessage = "<|message|>"
	harmonyEnd     = "<|end|>"
	harmonyCall    = "<|call|>"
)

func hasHarmonyTokens(modelTokenizer *tokenizer.Tokenizer) bool {
	return !slices.ContainsFunc([]string{harmonyStart, harmonyChannel, harmonyMessage, harmonyEnd, harmonyCall},
		func(token string) bool {
			_, ok := modelTokenizer.LookupAddedToken(token)
			return !ok
		})
}

const channelAnalysis, channelCommentary, channelFinal = "analysis", "commentary", "final"

// A harmonyEntry is one message in the Harmony format.
type harmonyEntry struct {
	author, recipient, channel string
	texts                      []string
	// messageIndex is the index of the request message that produced the entry, or -1.
	messageIndex int
}

// A segment is a part of a Harmony prompt that is tokenized separately.
type segment struct {
	endOffset    int
	isToken      bool
	messageIndex int
}

func (p *rendering) addSegment(text string, isToken bool, messageIndex int) {
	p.text = append(p.text, text...)
	p.segments = append(p.segments, segment{len(p.text), isToken, messageIndex})
}

func (p *rendering) addEntry(entry harmonyEntry) {
	addToken := func(text string) { p.addSegment(text, true, entry.messageIndex) }
	addText := func(text string) { p.addSegment(text, false, entry.messageIndex) }
	addToken(harmonyStart)
	addText(entry.author)
	if entry.recipient != "" {
		addText(" to=" + entry.recipient)
	}
	if entry.channel != "" {
		addToken(harmonyChannel)
		addText(entry.channel)
	}
	endToken := harmonyEnd
	if entry.author == assistantRole && entry.recipient != "" {
		addText(" json")
		endToken = harmonyCall
	}
	addToken(harmonyMessage)
	for _, element := range entry.texts {
		addText(element)
	}
	addToken(endToken)
}

func (p *rendering) renderHarmony(request *Request) *Rejection {
	effort := cmp.Or(request.reasoningEffort, "medium")
	if request.hasConflictingFlags {
		return errContinueAndGenerate
	}
	if effort != "low" && effort != "medium" && effort != "high" {
		return newRejection("reasoning_effort", "is not low, medium or high, the only values that gpt-oss supports")
	}
	entries, firstIndex := buildPreamble(request, effort)
	toolNames := map[string]string{}
	for _, chatMessage := range request.messages {
		for _, call := range chatMessage.calls {
			toolNames[toString(call.id)] = call.name
		}
	}
	for i := firstIndex; i < len(request.messages); i++ {
		if role := request.messages[i].role; !slices.Contains([]string{
			systemRole, developerRole, userRole, assistantRole, toolRole,
		}, role) {
			rejection := newRejection("role", "%s is not a valid role for gpt-oss", quoteName(role))
			return rejection.addParentField("messages[%d]", i)
		}
		entries = request.messages[i].appendHarmonyEntries(entries, i, toolNames)
	}
	lastFinalIndex := -1
	for i, entry := range entries {
		if entry.channel == channelFinal {
			lastFinalIndex = i
		}
	}
	for i, entry := range entries {
		if entry.channel != channelAnalysis || i > lastFinalIndex {
			p.addEntry(entry)
		}
	}
	p.addSegment(harmonyStart, true, -1)
	p.addSegment(assistantRole, false, -1)
	return nil
}

const instructionsHeading = "# Instructions\n\n"

// buildPreamble returns the system and developer entries, and the number of request messages that the entries consume.
func buildPreamble(request *Request, effort string) (entries []harmonyEntry, consumedCount int) {
	systemText := "You are ChatGPT, a large language model trained by OpenAI.\n" +
		"Knowledge cutoff: 2024-06\nCurrent date: " + request.now.Format(time.DateOnly) + "\n\nReasoning: " + effort +
		"\n\n# Valid channels: analysis, commentary, final. Channel must be included for every message."
	var developerText string
	if request.messages[0].isInstruction() {
		consumedCount = 1
		if slices.ContainsFunc(request.messages[0].parts, usesTextKey) {
			developerText = instructionsHeading + request.messages[0].joinText("", usesTextKey)
		}
	}
	if len(request.tools.valuesOrNil()) > 0 {
		systemText += "\nCalls to these tools must go to the commentary channel: 'functions'."
		if developerText != "" {
			developerText += "\n\n"
		}
		developerText += request.tools.formatHarmonySection()
	}
	entries = []harmonyEntry{{author: systemRole, texts: []string{systemText}, messageIndex: -1}}
	if developerText != "" && developerText != instructionsHeading {
		entries = append(entries,
			harmonyEntry{author: developerRole, texts: []string{developerText}, messageIndex: consumedCount - 1})
	}
	return entries, consumedCount
}

// appendHarmonyEntries appends the Harmony form of m to entries. toolNames maps each call id to the name of the tool.
func (m *message) appendHarmonyEntries(
	entries []harmonyEntry, messageIndex int, toolNames map[string]string,
) []harmonyEntry {
	addEntry := func(author, recipient, channel string, texts ...string) {
		entries = append(entries, harmonyEntry{author, recipient, channel, texts, messageIndex})
	}
	addText := func(channel, text string) {
		if text != "" {
			addEntry(assistantRole, "", channel, text)
		}
	}
	switch {
	case m.role == toolRole:
		addEntry("functions."+toolNames[toString(m.callID)], assistantRole, channelCommentary,
			m.joinText("", usesTextKey))
	case m.isInstruction():
		if slices.ContainsFunc(m.parts, usesTextKey) {
			addEntry(developerRole, "", "", instructionsHeading+m.joinText("", usesTextKey))
		}
	case len(m.calls) > 0:
		addText(channelCommentary, m.joinText("", usesTextKey))
		addText(channelAnalysis, toString(m.reasoning))
		for _, call := range m.calls {
			addEntry(assistantRole, "functions."+call.name, channelCommentary, call.arguments)
		}
	default:
		texts := make([]string, len(m.parts))
		for i, contentPart := range m.parts {
			if contentPart.usesTextKey {
				texts[i] = contentPart.text
			}
		}
		addText(channelAnalysis, toString(m.reasoning))
		if m.role == userRole {
			addEntry(userRole, "", "", texts...)
		} else if len(texts) > 0 && texts[0] != "" {
			addEntry(assistantRole, "", channelFinal, texts...)
		}
	}
	return entries
}
