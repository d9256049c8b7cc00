package tokenizer

import (
	"fmt"
	"unicode/utf8"
)

// noToken is the id that marks a missing token.
const noToken = -1

// A bpeModel is a BPE vocabulary with its merge rules.
type bpeModel struct {
	vocab  map[string]int32
	merges mergeTable
	// isByteLevel is true if tokens are encoded in GPT-2's byte-level alphabet, which has one character per byte.
	isByteLevel bool
	// byteTokenIDs maps each byte to the id of its byte-level character, or of its byte fallback token, such as
	// <0x0A>.
	byteTokenIDs [256]int32
	// ignoreMerges encodes a piece that is in the vocabulary as one token, regardless of the merge rules.
	ignoreMerges bool
	unknownID    int32
	fuseUnknown  bool
}

func formatFallbackToken(byteValue byte) string { return fmt.Sprintf("<0x%02X>", byteValue) }

func (m *bpeModel) lookupID(token string) int32 {
	if id, ok := m.vocab[token]; ok {
		return id
	}
	return noToken
}

// appendInitialTokens appends to ids the tokens of piece before any merge: one token per byte or character.
func (m *bpeModel) appendInitialTokens(ids []int32, piece string) []int32 {
	// Hugging Face defers an unknown token until the next character that is in the vocabulary.
	hasPendingUnknown := false
	for charBytes := 1; piece != ""; piece = piece[charBytes:] {
		id := m.byteTokenIDs[piece[0]]
		if !m.isByteLevel {
			_, charBytes = utf8.DecodeRuneInString(piece)
			id = m.lookupID(piece[:charBytes])
			if id == noToken && m.hasByteFallback(piece[:charBytes]) {
				for i := range charBytes {
					ids = append(ids, m.byteTokenIDs[piece[i]])
				}
				continue
			}
		}
		if hasPendingUnknown && (id != noToken || !m.fuseUnknown) {
			ids = appendValidToken(ids, m.unknownID)
		}
		ids, hasPendingUnknown = appendValidToken(ids, id), id == noToken
	}
	if hasPendingUnknown {
		return appendValidToken(ids, m.unknownID)
	}
	return ids
}

// hasByteFallback reports whether every byte of character has a fallback token.
func (m *bpeModel) hasByteFallback(character string) bool {
	for i := range len(character) {
		if m.byteTokenIDs[character[i]] == noToken {
			return false
		}
	}
	return true
}

func appendValidToken(ids []int32, id int32) []int32 {
	if id == noToken {
		return ids
	}
	return append(ids, id)
}
