package chat

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// parseReply returns the assistant message in loggedFields, or nil if there is no valid message.
func parseReply(loggedFields *jinja.Dict) *message {
	if loggedFields.Get("content") == nil && loggedFields.Get("tool_calls") == nil {
		return nil
	}
	if hasType[jinja.List](loggedFields.Get("content")) &&
		!isPresent(findFirstPresent(loggedFields.Get("tool_calls"), loggedFields.Get("reasoning"),
			loggedFields.Get("reasoning_content"))) {
		messages, _ := parseAnthropicMessage(copyDict(loggedFields).Set("role", jinja.String(assistantRole)))
		if len(messages) == 1 {
			return messages[0]
		}
	}
	if chatMessage, rejection := parseOpenAIMessage(loggedFields, assistantRole); rejection == nil {
		return chatMessage
	}
	return nil
}

func (p *Prompt) makeReplyPrivate() {
	p.HasPrivateReply, p.Reply = p.HasPrivateReply || len(p.Reply) > 0, p.Reply[:0]
}

// addReply sets the reply tokens of prompt. The caller must first call appendPromptIDs for request, which stores the
// prompt text in e.rendered.
func (e *Encoder) addReply(prompt *Prompt, request *Request) (err error) {
	if request.reply == nil {
		return nil
	}
	prompt.Reply, err = e.appendReplyIDs(prompt.Reply, prompt.IDs, request)
	if err != nil && !errors.As(err, new(*Rejection)) {
		return err
	}
	if len(prompt.Reply) > 0 {
		prompt.Reply = request.removeEchoedIDs(prompt.Reply)
		prompt.ReplyLength = len(prompt.Reply)
		return nil
	}
	// The reply's token ids are unknown, so ReplyLength is estimated from the generated text.
	e.rendered.reset(request.reply.concatenateGeneratedText())
	e.scratchIDs, err = e.encodeRendered(e.scratchIDs[:0], false, nil)
	prompt.ReplyLength, prompt.HasPrivateReply = len(e.scratchIDs), len(e.scratchIDs) > 0
	return err
}

// concatenateGeneratedText returns a reply's reasoning, content and tool calls, without a template's markup.
func (m *message) concatenateGeneratedText() string {
	texts := []string{toString(m.reasoning), m.joinText("", includeAll)}
	for _, call := range m.calls {
		texts = append(texts, call.name, call.arguments)
	}
	return strings.Join(texts, "")
}

// appendReplyIDs appends to ids the tokens that request.reply adds to promptIDs. ids is returned unchanged unless
// promptIDs is a prefix of the tokens of the chat with the reply.
func (e *Encoder) appendReplyIDs(ids, promptIDs []int64, request *Request) (_ []int64, err error) {
	chatMessage, requestWithReply := request.reply, *request
	switch {
	case request.isChat && e.usesHarmony:
		return e.appendHarmonyReplyIDs(ids, chatMessage)
	case request.isChat && !request.continuesFinalMessage:
		requestWithReply.messages = append(slices.Clip(request.messages), chatMessage)
		requestWithReply.addsGenerationPrompt = false
		e.scratchIDs, err = e.appendPromptIDs(e.scratchIDs[:0], &requestWithReply, nil)
	default: // the model continues the prompt text
		e.rendered.text = append(e.rendered.text, chatMessage.joinText("", includeAll)...)
		e.scratchIDs = append(e.scratchIDs[:0], request.ids...)
		if len(chatMessage.calls) == 0 {
			e.scratchIDs, err = e.encodeRendered(e.scratchIDs, request.countMediaParts() > 0, nil)
		}
	}
	// The model generates reasoning before content, so e.scratchIDs is incorrect if the template omits the reasoning.
	reasoning := []byte(strings.TrimFunc(toString(chatMessage.reasoning), jinja.IsSpace))
	if err != nil || countCommonPrefix(promptIDs, e.scratchIDs) < len(promptIDs) ||
		!bytes.Contains(e.rendered.text, reasoning) {
		return ids, err
	}
	return append(ids, e.scratchIDs[len(promptIDs):]...), nil
}

// appendHarmonyReplyIDs appends the tokens of reply to ids, including the reasoning that the next prompt will drop.
func (e *Encoder) appendHarmonyReplyIDs(ids []int64, reply *message) ([]int64, error) {
	e.rendered.reset("")
	for _, entry := range reply.appendHarmonyEntries(nil, -1, nil) {
		e.rendered.addEntry(entry)
	}
	if len(e.rendered.segments) == 0 {
		return ids, nil
	}
	// The prompt already contains the first two segments, which are the start token and the author.
	authorBytes := e.rendered.segments[1].endOffset
	e.rendered.text = slices.Delete(e.rendered.text, 0, authorBytes)
	e.rendered.segments = slices.Delete(e.rendered.segments, 0, 2)
	for i := range e.rendered.segments {
		e.rendered.segments[i].endOffset -= authorBytes
	}
	return e.encodeRendered(ids, false, nil)
}
