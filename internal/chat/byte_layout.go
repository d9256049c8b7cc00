package chat

import (
	"bytes"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
)

// BuildPrompt returns the text of the chat, which was sent to url, and the byte length of the tools and leading system
// messages. The text, c.Media and c.Dialogue are valid until the next call. Stored digests depend on this layout.
func (c *ByteChat) BuildPrompt(url string) (text []byte, systemBytes int) {
	c.text, c.Media, c.isAnthropic = c.text[:0], c.Media[:0], c.isAnthropic || IsAnthropicURL(url)
	c.Dialogue = c.Dialogue[:0]
	if len(bytes.Trim(c.tools, "[] \t\r\n")) > 0 {
		c.text = AppendMessageEnd(AppendCompactJSON(AppendMessageStart(c.text, "tools"), c.tools))
	}
	if c.isAnthropic {
		c.addAnthropicSystem()
	}
	systemBytes = len(c.text)
	for _, chatMessage := range c.messages {
		if c.isAnthropic && chatMessage.role == systemRole {
			continue
		}
		isLeading := len(c.text) == systemBytes && isInstructionRole(chatMessage.role)
		c.addMessage(chatMessage.role, c.parts[chatMessage.startIndex:chatMessage.endIndex])
		if isLeading {
			systemBytes = len(c.text)
		}
	}
	return c.text, systemBytes
}

// addAnthropicSystem joins all system text into one message, as vLLM does.
func (c *ByteChat) addAnthropicSystem() {
	startOffset := len(c.text)
	c.text = AppendMessageStart(c.text, systemRole)
	contentOffset := len(c.text)
	for i, chatMessage := range slices.Concat([]rawMessage{c.system}, c.messages) {
		if i > 0 && chatMessage.role != systemRole {
			continue
		}
		for _, contentPart := range c.parts[chatMessage.startIndex:chatMessage.endIndex] {
			if contentPart.kind != rawTextPart {
				continue
			}
			if extendedText := contentPart.text.AppendText(c.text); keepsSystemText(extendedText[len(c.text):]) {
				c.text = extendedText
			}
		}
	}
	c.text = AppendMessageEnd(c.text)
	if len(c.text) == contentOffset+1 {
		c.text = c.text[:startOffset]
	}
}

func (c *ByteChat) addMessage(role string, parts []rawPart) {
	resultsOffset := len(c.text)
	hasResults := c.addResults(parts)
	if hasResults {
		c.Dialogue = append(c.Dialogue, ByteMessage{Role: toolRole, Text: c.text[resultsOffset:]})
	}
	hasContent := func(contentPart rawPart) bool {
		return contentPart.kind == callPart || contentPart.kind == mediaPart ||
			contentPart.kind == rawTextPart && len(contentPart.text) > len(`""`)
	}
	if hasResults && !slices.ContainsFunc(parts, hasContent) {
		return
	}
	startOffset, hasCall := len(c.text), false
	c.text = AppendMessageStart(c.text, role)
	for _, contentPart := range parts {
		switch contentPart.kind {
		case rawTextPart:
			c.text = contentPart.text.AppendText(c.text)
		case mediaPart:
			c.addMedia(contentPart)
		default:
		}
	}
	for _, contentPart := range parts {
		if contentPart.kind == callPart {
			c.text = AppendCompactJSON(contentPart.name.AppendText(c.text), contentPart.text)
			hasCall = true
		}
	}
	c.text = AppendMessageEnd(c.text)
	if !isInstructionRole(role) {
		c.Dialogue = append(c.Dialogue, ByteMessage{Role: role, Text: c.text[startOffset:], HasCall: hasCall})
	}
}

// addResults appends each tool result in parts as a separate message, and reports whether parts contains a tool result.
// It also adds the parts without text to c.uncountedPartCount.
func (c *ByteChat) addResults(parts []rawPart) (hasResult bool) {
	textCount := 0
	for _, contentPart := range parts {
		switch contentPart.kind {
		case uncountedPart:
			c.uncountedPartCount++
		case resultMediaPart:
			c.addMedia(contentPart)
		case resultPart:
			if hasResult {
				c.text = AppendMessageEnd(c.text)
			}
			c.text, hasResult, textCount = AppendMessageStart(c.text, toolRole), true, 0
		case resultTextPart:
			textCount++
			if textCount > 1 {
				c.text = append(c.text, resultSeparator...)
			}
			c.text = contentPart.text.AppendText(c.text)
		default:
		}
	}
	if hasResult {
		c.text = AppendMessageEnd(c.text)
	}
	return hasResult
}

// addMedia attaches a hash of the content of rawMedia to the next byte of the text. The part adds no bytes.
func (c *ByteChat) addMedia(rawMedia rawPart) {
	c.Media = append(c.Media,
		hashchain.Media{ID: c.mediaHasher.HashPart(rawMedia.text), Offset: len(c.text), Length: 1})
	c.mediaPartCount++
}

// AppendMessageStart appends role and a line feed, which precede the content of a message that is counted in bytes.
func AppendMessageStart(text []byte, role string) []byte { return append(append(text, role...), '\n') }

// AppendMessageEnd appends the line feed that follows the content of a message that is counted in bytes.
func AppendMessageEnd(text []byte) []byte { return append(text, '\n') }

// UncountedPartCount returns the number of content parts, in all chats that BuildPrompt has processed, that added no
// bytes to the prompt.
func (c *ByteChat) UncountedPartCount() int { return c.mediaPartCount + c.uncountedPartCount }
