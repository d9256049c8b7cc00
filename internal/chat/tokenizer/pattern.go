package tokenizer

import (
	"errors"
	"slices"
	"unicode/utf8"
)

type nodeKind int

const (
	charSetNode nodeKind = iota
	alternationNode
	lookaheadNode
	negativeLookaheadNode
	lineEndNode
)

// A patternNode is a pattern item linked to its successor. A nil node represents a successful match.
type patternNode struct {
	patternItem
	matchesASCII [utf8.RuneSelf]bool
	alternatives []*patternNode // in an alternation, each alternative links to next
	next         *patternNode
}

// A splitPattern is a compiled regular expression with backtracking semantics: the first alternative that matches is
// selected.
type splitPattern struct {
	alternatives []*patternNode
	dfa          *dfa // nil if the pattern cannot be converted to a DFA
}

func compilePattern(source string) (*splitPattern, error) {
	alternatives, err := parsePattern(source)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(alternatives, canMatchEmpty) {
		return nil, errors.New("a split pattern that can match the empty string is not supported")
	}
	startNodes := linkNodes(alternatives, nil)
	return &splitPattern{startNodes, newDFA(startNodes)}, nil
}

// linkNodes converts each of alternatives to a list of nodes that ends in next, and returns the first node of each
// list.
func linkNodes(alternatives [][]patternItem, next *patternNode) []*patternNode {
	startNodes := make([]*patternNode, len(alternatives))
	for i, items := range alternatives {
		startNodes[i] = next
		for _, item := range slices.Backward(items) {
			node := &patternNode{patternItem: item, next: startNodes[i]}
			for char := range node.matchesASCII {
				node.matchesASCII[char] = item.set.containsRune(rune(char))
			}
			if item.kind != alternationNode {
				node.alternatives = linkNodes(item.group, nil)
			} else {
				node.alternatives = linkNodes(item.group, node.next)
				if item.minRepeat == 0 {
					node.alternatives = append(node.alternatives, node.next)
				}
			}
			startNodes[i] = node
		}
	}
	return startNodes
}

func canMatchEmpty(items []patternItem) bool {
	return !slices.ContainsFunc(items, patternItem.consumesText)
}

func (item patternItem) consumesText() bool {
	return item.minRepeat > 0 &&
		(item.kind == charSetNode || item.kind == alternationNode && !slices.ContainsFunc(item.group, canMatchEmpty))
}

// A matcher contains the state for matching a pattern against one text.
type matcher struct {
	text string
	// remainingSteps is decremented for every character examined. Once remainingSteps is negative, every match fails.
	remainingSteps int
}

// matchAt returns the end of the match of pattern that starts at offset in m.text, or -1 if there is none.
func (m *matcher) matchAt(pattern *splitPattern, offset int) int {
	if pattern.dfa != nil && m.remainingSteps >= 0 {
		endOffset, scanEnd, ok := pattern.dfa.matchAt(m.text, offset)
		m.remainingSteps -= scanEnd - offset
		if ok {
			return endOffset
		}
	}
	return m.matchAlternatives(pattern.alternatives, offset)
}

func (m *matcher) matchAlternatives(alternatives []*patternNode, offset int) int {
	for _, node := range alternatives {
		if endOffset := m.matchNodes(node, offset); endOffset >= 0 {
			return endOffset
		}
	}
	return -1
}

func (m *matcher) matchNodes(node *patternNode, offset int) int {
	for ; node != nil; node = node.next {
		m.remainingSteps--
		if m.remainingSteps < 0 {
			return -1
		}
		switch node.kind {
		case charSetNode:
			endOffset, repeatCount := m.consumeRepeats(node, offset)
			if repeatCount < node.minRepeat {
				return -1
			}
			for ; repeatCount > node.minRepeat && !node.isPossessive && node.next != nil; repeatCount-- {
				if matchEnd := m.matchNodes(node.next, endOffset); matchEnd >= 0 {
					return matchEnd
				}
				_, runeBytes := utf8.DecodeLastRuneInString(m.text[offset:endOffset])
				endOffset -= runeBytes
			}
			offset = endOffset
		case alternationNode:
			return m.matchAlternatives(node.alternatives, offset)
		case lookaheadNode, negativeLookaheadNode:
			if isMatch := m.matchAlternatives(node.alternatives, offset) >= 0; isMatch != (node.kind == lookaheadNode) {
				return -1
			}
		case lineEndNode:
			if offset < len(m.text) && m.text[offset] != '\n' {
				return -1
			}
		}
	}
	return offset
}

// consumeRepeats greedily matches the character set of node from offset, up to node.maxRepeat times. It returns the
// end offset and the number of characters matched.
func (m *matcher) consumeRepeats(node *patternNode, offset int) (endOffset, repeatCount int) {
	for text := m.text; repeatCount < node.maxRepeat && offset < len(text); repeatCount++ {
		if firstByte := text[offset]; firstByte < utf8.RuneSelf {
			if !node.matchesASCII[firstByte] {
				break
			}
			offset++
		} else if char, runeBytes := utf8.DecodeRuneInString(text[offset:]); node.set.containsRune(char) {
			offset += runeBytes
		} else {
			break
		}
	}
	m.remainingSteps -= repeatCount
	return offset, repeatCount
}
