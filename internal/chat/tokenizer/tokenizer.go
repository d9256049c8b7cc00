// Package tokenizer encodes text as Hugging Face's tokenizers library does, from a tokenizer.json. It supports
// byte-level BPE, and character-level BPE with byte fallback. For any other component or option, it returns an error
// that names the unsupported feature.
package tokenizer

import (
	"strconv"
	"strings"
)

// A Tokenizer is a parsed tokenizer.json. It is immutable and safe for concurrent use.
type Tokenizer struct {
	// rawTrie and normalizedTrie match added tokens before and after normalization, respectively.
	rawTrie, normalizedTrie addedTokenTrie
	addedTokens             map[string]*AddedToken
	normalizers             []func(string) string
	spacePrefix             spacePrefix
	splitters               []splitter
	wordSplitter            *wordSplitter // nil if splitting into words could change the token ids
	model                   bpeModel
	prefixIDs, suffixIDs    []int64
	// tokensByID contains the vocabulary tokens and the added tokens, indexed by id.
	tokensByID []string
}

// SpecialTokenIDs returns the token ids that add_special_tokens inserts before and after a text.
func (t *Tokenizer) SpecialTokenIDs() (prefixIDs, suffixIDs []int64) { return t.prefixIDs, t.suffixIDs }

// LookupAddedToken returns the id of the added token with the specified content. ok is false if there is no such token.
func (t *Tokenizer) LookupAddedToken(content string) (id int64, ok bool) {
	if token := t.addedTokens[content]; token != nil {
		return int64(token.id), true
	}
	return 0, false
}

// AppendTokenText appends the decoded bytes of the token id to text. The bytes may be an incomplete
// UTF-8 sequence. For an unknown id it appends nothing.
func (t *Tokenizer) AppendTokenText(text []byte, id int64) []byte {
	if id < 0 || id >= int64(len(t.tokensByID)) {
		return text
	}
	token := t.tokensByID[id]
	switch {
	case t.addedTokens[token] != nil:
		return append(text, token...)
	case t.model.isByteLevel:
		for _, char := range token {
			text = append(text, charToByte(char))
		}
		return text
	}
	if hexDigits, ok := strings.CutPrefix(token, "<0x"); ok {
		if byteValue, err := strconv.ParseUint(strings.TrimSuffix(hexDigits, ">"), 16, 8); err == nil {
			return append(text, byte(byteValue))
		}
	}
	return append(text, strings.ReplaceAll(token, metaspaceChar, " ")...)
}

func (t *Tokenizer) normalizeText(text string) string {
	for _, normalizer := range t.normalizers {
		text = normalizer(text)
	}
	return text
}
