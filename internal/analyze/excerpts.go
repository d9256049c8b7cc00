package analyze

import (
	"bytes"
	"unicode/utf8"
)

// chooseExcerptLength returns the length, in tokens, of an excerpt of the request at requestIndex.
// It returns 0 if the request has no text.
func (a *analyzer) chooseExcerptLength(requestIndex int32) int {
	switch {
	case a.workload.Requests[requestIndex].IsText: // each token is one byte
		return 48
	case a.chatRequests[requestIndex] != nil:
		return 16
	}
	return 0
}

// decodeTokens returns the text of the prompt tokens [startOffset, endOffset) of the request at requestIndex.
func (a *analyzer) decodeTokens(requestIndex int32, startOffset, endOffset int) (text []byte) {
	request := &a.workload.Requests[requestIndex]
	endOffset = min(endOffset, int(request.KnownTokens))
	for _, token := range a.workload.Prefixes.ReadTokens(int(requestIndex), startOffset, endOffset) {
		if request.IsText {
			text = append(text, byte(token))
		} else {
			text = a.encoder.AppendText(text, token)
		}
	}
	return text
}

// extractExcerpt returns the text of the prompt tokens [startOffset, endOffset) without incomplete UTF-8 sequences.
// It returns nil if the request at requestIndex has no text.
func (a *analyzer) extractExcerpt(requestIndex int32, startOffset, endOffset int) *string {
	if a.chooseExcerptLength(requestIndex) == 0 {
		return nil
	}
	return new(string(bytes.ToValidUTF8(a.decodeTokens(requestIndex, startOffset, endOffset), nil)))
}

// addExcerpts sets the text before and after the offset of prefixBreak, if both requests have text.
func (a *analyzer) addExcerpts(prefixBreak *PrefixBreak, earlierIndex, exampleIndex int32) {
	excerptTokens := min(a.chooseExcerptLength(earlierIndex), a.chooseExcerptLength(exampleIndex))
	if excerptTokens == 0 {
		return
	}
	// Decrease offset to the start of a UTF-8 sequence.
	offset := prefixBreak.OffsetTokens
	for ; offset > 0 && offset > prefixBreak.OffsetTokens-utf8.UTFMax; offset-- {
		if text := a.decodeTokens(exampleIndex, offset, offset+1); len(text) == 0 || utf8.RuneStart(text[0]) {
			break
		}
	}
	prefixBreak.PrecedingText = a.extractExcerpt(exampleIndex, offset-excerptTokens, offset)
	prefixBreak.OldText = a.extractExcerpt(earlierIndex, offset, offset+excerptTokens)
	prefixBreak.NewText = a.extractExcerpt(exampleIndex, offset, offset+excerptTokens)
}
