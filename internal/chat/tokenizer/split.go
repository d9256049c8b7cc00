package tokenizer

import (
	"errors"
	"unicode/utf8"
)

// A splitBehavior is the behavior field of a Split pre-tokenizer, which determines the pieces that the matches belong
// to.
type splitBehavior string

const (
	behaviorIsolated           splitBehavior = "Isolated"
	behaviorRemoved            splitBehavior = "Removed"
	behaviorMergedWithPrevious splitBehavior = "MergedWithPrevious"
	behaviorMergedWithNext     splitBehavior = "MergedWithNext"
)

// A splitter is a Split pre-tokenizer. It splits text into pieces, and BPE merges never cross a piece boundary.
type splitter struct {
	pattern  *splitPattern
	behavior splitBehavior
	// isInverted swaps the roles of the matches and the unmatched text.
	isInverted bool
}

// matchStepsPerByte and baseMatchSteps define the step budget for splitting one text. Real tokenizers' patterns
// examine each character only a few times.
const matchStepsPerByte, baseMatchSteps = 256, 1 << 20

var errMatchBudgetExceeded = errors.New("the tokenizer's split pattern exceeds its step limit on the input text")

// A pieceBuilder builds the pieces of one text from its matched and unmatched ranges, which it receives in order.
type pieceBuilder struct {
	*splitter
	text   string
	pieces []string
	// previousStart is the start offset of the previous range, and previousIsMatch is true if that range was a match.
	previousStart   int
	previousIsMatch bool
}

func (s *splitter) appendPieces(pieces []string, text string) ([]string, error) {
	stepBudget := baseMatchSteps + matchStepsPerByte*min(len(text), unboundedRepeat/matchStepsPerByte)
	patternMatcher := matcher{text: text, remainingSteps: stepBudget}
	builder := pieceBuilder{splitter: s, text: text, pieces: pieces}
	unmatchedStart := 0
	for offset := 0; offset < len(text); {
		endOffset := patternMatcher.matchAt(s.pattern, offset)
		if endOffset < 0 {
			_, runeBytes := utf8.DecodeRuneInString(text[offset:])
			offset += runeBytes
			continue
		}
		builder.addRange(unmatchedStart, offset, s.isInverted)
		builder.addRange(offset, endOffset, !s.isInverted)
		unmatchedStart, offset = endOffset, endOffset
	}
	if patternMatcher.remainingSteps < 0 {
		return nil, errMatchBudgetExceeded
	}
	builder.addRange(unmatchedStart, len(text), s.isInverted)
	return builder.pieces, nil
}

func (b *pieceBuilder) addRange(startOffset, endOffset int, isMatch bool) {
	if startOffset == endOffset {
		return
	}
	switch {
	case b.behavior == behaviorIsolated || b.behavior == behaviorRemoved && !isMatch:
		b.pieces = append(b.pieces, b.text[startOffset:endOffset])
	case b.behavior == behaviorRemoved:
	case startOffset > 0 && isMatch != b.previousIsMatch && isMatch == (b.behavior == behaviorMergedWithPrevious):
		b.pieces[len(b.pieces)-1] = b.text[b.previousStart:endOffset]
	default:
		b.pieces = append(b.pieces, b.text[startOffset:endOffset])
	}
	b.previousStart, b.previousIsMatch = startOffset, isMatch
}
