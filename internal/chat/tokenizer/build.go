package tokenizer

import (
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

func (t *Tokenizer) setModel(file *tokenizerFile) error {
	model, modelConfig := &t.model, &file.model
	model.vocab, model.unknownID = modelConfig.vocab, noToken
	model.ignoreMerges, model.fuseUnknown = modelConfig.IgnoreMerges, modelConfig.FuseUnknown
	if modelConfig.UnknownToken != "" {
		model.unknownID = model.lookupID(modelConfig.UnknownToken)
	}
	for byteValue := range model.byteTokenIDs {
		model.byteTokenIDs[byteValue] = noToken
		switch {
		case model.isByteLevel:
			model.byteTokenIDs[byteValue] = model.lookupID(string(byteToChar(byte(byteValue))))
			if model.byteTokenIDs[byteValue] == noToken && modelConfig.ByteFallback {
				return errors.New("byte_fallback in a byte-level vocabulary with missing bytes is not supported")
			}
		case modelConfig.ByteFallback:
			model.byteTokenIDs[byteValue] = model.lookupID(formatFallbackToken(byte(byteValue)))
		}
	}
	model.merges = newMergeTable(len(modelConfig.merges))
	for rank, pairTokens := range modelConfig.merges {
		leftID, rightID := model.lookupID(pairTokens[0]), model.lookupID(pairTokens[1])
		mergedID := model.lookupID(pairTokens[0] + pairTokens[1])
		if min(leftID, rightID, mergedID) == noToken {
			return fmt.Errorf("merge %d, of %s and %s, has a token that is missing from the vocab",
				rank, humanize.QuoteInput(pairTokens[0]), humanize.QuoteInput(pairTokens[1]))
		}
		pair := tokenPair{leftID, rightID}
		*model.merges.findSlot(pair) = mergeSlot{pair, mergeRule{int32(rank), mergedID}}
	}
	t.tokensByID = make([]string, 0, len(model.vocab)+len(file.AddedTokens))
	for token, id := range model.vocab {
		t.recordTokenText(id, token)
	}
	t.wordSplitter = newWordSplitter(model)
	return nil
}

// recordTokenText records token as the text of id. If several tokens have the same id, it keeps the lexicographically
// greatest, so that the result is independent of map iteration order.
func (t *Tokenizer) recordTokenText(id int32, token string) {
	if missingCount := int(id) + 1 - len(t.tokensByID); missingCount > 0 {
		t.tokensByID = append(t.tokensByID, make([]string, missingCount)...)
	}
	t.tokensByID[id] = max(t.tokensByID[id], token)
}

// setAddedTokens assigns ids to tokens as Hugging Face does, ignoring the ids in the files, and builds the tries.
func (t *Tokenizer) setAddedTokens(tokens []AddedToken) error {
	t.addedTokens = map[string]*AddedToken{}
	nextID := int32(len(t.model.vocab))
	for i := range tokens {
		token := &tokens[i]
		if token.SingleWord || len(token.Content) > limits.MaxAddedTokenBytes {
			return fmt.Errorf("the added token %s is single_word or longer than %d bytes, which is not supported",
				humanize.QuoteInput(token.Content), limits.MaxAddedTokenBytes)
		}
		if token.Content == "" {
			continue
		}
		token.id = t.model.lookupID(token.Content)
		if duplicateToken := t.addedTokens[token.Content]; duplicateToken != nil {
			token.id = duplicateToken.id
		} else if token.id == noToken {
			token.id = nextID
		}
		t.addedTokens[token.Content], nextID = token, max(nextID, token.id+1)
		t.recordTokenText(token.id, token.Content)
	}
	for i := range tokens {
		switch token := &tokens[i]; {
		case t.addedTokens[token.Content] != token:
		case !token.Normalized:
			t.rawTrie.insertToken(token.Content, token)
		case t.normalizeText(token.Content) != "":
			t.normalizedTrie.insertToken(t.normalizeText(token.Content), token)
		}
	}
	return nil
}
