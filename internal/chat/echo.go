package chat

import (
	"slices"
	"strings"
)

// removeEchoedText returns reply without the text that the echo option repeats at its start: a completion's prompt, or
// a chat's last message if its role is assistant.
func (r *Request) removeEchoedText(reply *message) *message {
	if !r.echo || reply == nil {
		return reply
	}
	echoedText := r.text
	if messageCount := len(r.messages); messageCount > 0 && r.messages[messageCount-1].role == assistantRole {
		echoedText = r.messages[messageCount-1].joinText("", includeAll)
	}
	generatedText, hasPrefix := strings.CutPrefix(reply.joinText("", includeAll), echoedText)
	if !hasPrefix || echoedText == "" {
		return reply
	}
	generatedReply := *reply
	generatedReply.parts = []part{newTextPart(generatedText)}
	return &generatedReply
}

// removeEchoedIDs returns reply without the prompt token ids that the echo option repeats at its start.
func (r *Request) removeEchoedIDs(replyIDs []int64) []int64 {
	if !r.echo || countCommonPrefix(r.ids, replyIDs) < len(r.ids) {
		return replyIDs
	}
	return slices.Delete(replyIDs, 0, len(r.ids))
}
