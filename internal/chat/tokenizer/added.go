package tokenizer

import (
	"slices"
	"strings"
)

// An AddedToken is matched in the input text before pre-tokenization and merging.
type AddedToken struct {
	Content string `json:"content"`
	// LeftStrip and RightStrip make the token consume the adjacent whitespace on that side.
	LeftStrip  bool `json:"lstrip"`
	RightStrip bool `json:"rstrip"`
	// Normalized is true if the token is matched after normalization.
	Normalized bool `json:"normalized"`
	SingleWord bool `json:"single_word"`

	id int32
}

// An addedTokenTrie finds the occurrences of added tokens in a text.
type addedTokenTrie struct {
	root trieNode
	// isFirstByte marks the labels of root in a lookup table, because findCandidateStart tests every byte of a text.
	isFirstByte   [256]bool
	maxTokenBytes int
}

type trieNode struct {
	labels   []byte // labels[i] is the byte that leads to children[i]
	children []*trieNode
	token    *AddedToken // nil if no token ends at this node
}

func (n *trieNode) findChild(label byte) *trieNode {
	if i := slices.Index(n.labels, label); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (t *addedTokenTrie) isEmpty() bool { return len(t.root.labels) == 0 }

func (t *addedTokenTrie) insertToken(text string, token *AddedToken) {
	node := &t.root
	for _, label := range []byte(text) {
		if node.findChild(label) == nil {
			node.labels, node.children = append(node.labels, label), append(node.children, new(trieNode))
		}
		node = node.findChild(label)
	}
	node.token, t.isFirstByte[text[0]] = token, true
	t.maxTokenBytes = max(t.maxTokenBytes, len(text))
}

// findToken returns the leftmost-longest added token in text at or after offset, with its byte range. token is nil if
// there is no match.
func (t *addedTokenTrie) findToken(text string, offset int) (token *AddedToken, startOffset, endOffset int) {
	startOffset = t.findCandidateStart(text, offset)
	for ; startOffset < len(text); startOffset = t.findCandidateStart(text, startOffset+1) {
		for i, node := startOffset, &t.root; i < len(text); i++ {
			node = node.findChild(text[i])
			if node == nil {
				break
			}
			if node.token != nil {
				token, endOffset = node.token, i+1
			}
		}
		if token != nil {
			return token, startOffset, endOffset
		}
	}
	return nil, 0, 0
}

// findCandidateStart returns the first offset in text, at or after offset, at which a token can start, or len(text)
// if there is none.
func (t *addedTokenTrie) findCandidateStart(text string, offset int) int {
	switch len(t.root.labels) {
	case 0:
		return len(text)
	case 1:
		if i := strings.IndexByte(text[offset:], t.root.labels[0]); i >= 0 {
			return offset + i
		}
		return len(text)
	}
	for offset < len(text) && !t.isFirstByte[text[offset]] {
		offset++
	}
	return offset
}

// A splitCursor is a position in splitText. The search for the next token starts at searchOffset, and consumedOffset is
// the end of the latest token, including the whitespace that the token stripped.
type splitCursor struct{ searchOffset, consumedOffset int }

// splitText splits text at added tokens, starting at cursor. It calls onToken for each added token, and onSegment for
// each text segment between tokens with the segment's offset.
func (t *addedTokenTrie) splitText(
	text string, cursor splitCursor,
	onSegment func(text string, offset int), onToken func(id int32, nextCursor splitCursor),
) {
	consumedOffset := cursor.consumedOffset
	for searchOffset := cursor.searchOffset; ; {
		token, startOffset, endOffset := t.findToken(text, searchOffset)
		if token == nil {
			break
		}
		searchOffset = endOffset
		if token.LeftStrip && startOffset > consumedOffset {
			startOffset = consumedOffset +
				len(strings.TrimRightFunc(text[consumedOffset:startOffset], whitespaceSet.containsRune))
		}
		if token.RightStrip && endOffset < consumedOffset { // token is in whitespace that the previous token stripped
			endOffset = consumedOffset
		} else if token.RightStrip {
			endOffset = len(text) - len(strings.TrimLeftFunc(text[endOffset:], whitespaceSet.containsRune))
		}
		if consumedOffset < startOffset {
			onSegment(text[consumedOffset:startOffset], consumedOffset)
		}
		onToken(token.id, splitCursor{searchOffset, endOffset})
		consumedOffset = endOffset
	}
	if consumedOffset < len(text) {
		onSegment(text[consumedOffset:], consumedOffset)
	}
}
