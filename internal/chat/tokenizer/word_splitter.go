package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A wordSplitter splits the text of a tokenizer that does not pre-tokenize into words, so that the words can be
// cached. It splits before a metaspaceChar only if no token can span that position. precedesMetaspace is the set of
// characters that precede a metaspaceChar within some token.
type wordSplitter struct{ precedesMetaspace map[rune]bool }

// newWordSplitter returns a wordSplitter for model, or nil if splitting into words could change the token ids.
func newWordSplitter(model *bpeModel) *wordSplitter {
	if model.isByteLevel || model.ignoreMerges || model.lookupID(metaspaceChar) == noToken {
		return nil
	}
	// A model without an unknown token or complete byte fallback drops a character that is not in the vocabulary, so
	// the adjacent characters may merge.
	if model.unknownID == noToken && slices.Contains(model.byteTokenIDs[:], noToken) {
		return nil
	}
	splitter := &wordSplitter{precedesMetaspace: map[rune]bool{}}
	for token := range model.vocab {
		lastMetaspaceOffset := max(strings.LastIndex(token, metaspaceChar), 0)
		for precedingText := range strings.SplitSeq(token[:lastMetaspaceOffset], metaspaceChar) {
			if lastChar, runeBytes := utf8.DecodeLastRuneInString(precedingText); runeBytes > 0 {
				splitter.precedesMetaspace[lastChar] = true
			}
		}
	}
	// The text of the unknown token and of the byte fallback tokens differs from the input that they encode.
	isSubstituteToken := map[int32]bool{model.unknownID: true}
	for _, id := range model.byteTokenIDs {
		isSubstituteToken[id] = true
	}
	for _, slot := range model.merges.slots {
		if slot.id != noToken && (isSubstituteToken[slot.leftID] || isSubstituteToken[slot.rightID]) {
			return nil
		}
	}
	return splitter
}

func (w *wordSplitter) appendWords(words []string, text string) []string {
	for offset := 1; offset < len(text); {
		relativeOffset := strings.Index(text[offset:], metaspaceChar)
		if relativeOffset < 0 {
			break
		}
		offset += relativeOffset
		lastChar, _ := utf8.DecodeLastRuneInString(text[:offset])
		if !w.precedesMetaspace[lastChar] && !strings.HasSuffix(text[:offset], metaspaceChar) {
			words, text, offset = append(words, text[:offset]), text[offset:], 0
		}
		offset += len(metaspaceChar)
	}
	return append(words, text)
}
