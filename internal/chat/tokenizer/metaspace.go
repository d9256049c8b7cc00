package tokenizer

import "strings"

// A prependScheme is the prepend_scheme of tokenizer.json, which selects the text segments that receive a prefix.
type prependScheme string

const (
	prependAlways prependScheme = "always"
	prependFirst  prependScheme = "first"
	prependNever  prependScheme = "never"
)

// A spacePrefix replaces each space in a text segment with replacement, and prepends replacement to a segment that does
// not start with replacement, according to scheme.
type spacePrefix struct {
	replacement string // a space or the Metaspace character; empty if the text is left unchanged
	scheme      prependScheme
}

func (p spacePrefix) transformSegment(text string, isFirstSegment bool) string {
	if p.replacement == "" || text == "" {
		return text
	}
	text = strings.ReplaceAll(text, " ", p.replacement)
	needsPrefix := p.scheme == prependAlways || p.scheme == prependFirst && isFirstSegment
	if needsPrefix && !strings.HasPrefix(text, p.replacement) {
		return p.replacement + text
	}
	return text
}

// metaspaceChar represents a space in SentencePiece vocabularies.
const metaspaceChar = "▁"
