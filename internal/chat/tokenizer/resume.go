package tokenizer

import "unicode/utf8"

// A resumeState records the most recent input text of an Encoder. A prompt, the prompt with its reply, and the next
// turn's prompt share a long prefix, so the Encoder resumes at the last added token in the common prefix.
type resumeState struct {
	text        string
	ids         []int32
	checkpoints []checkpoint
}

// A checkpoint is the state of encoding after an added token.
type checkpoint struct {
	splitCursor
	idCount int
}

// rewindToCommonPrefix replaces s.text with text, retains the ids and checkpoints that are valid for text, and returns
// the cursor of the last retained checkpoint. maxTokenBytes is the length of the longest added token, which bounds the
// lookahead of findToken.
func (s *resumeState) rewindToCommonPrefix(text string, maxTokenBytes int) splitCursor {
	var lastValidCheckpoint checkpoint
	validCount, equalBytes := 0, 0
	for _, candidate := range s.checkpoints {
		endOffset := candidate.consumedOffset + maxTokenBytes + utf8.UTFMax
		if endOffset > min(len(text), len(s.text)) || text[equalBytes:endOffset] != s.text[equalBytes:endOffset] {
			break
		}
		lastValidCheckpoint, validCount, equalBytes = candidate, validCount+1, endOffset
	}
	s.text, s.ids, s.checkpoints = text, s.ids[:lastValidCheckpoint.idCount], s.checkpoints[:validCount]
	return lastValidCheckpoint.splitCursor
}
