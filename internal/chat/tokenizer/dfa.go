package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// A dfa is the fast path of a pattern for ASCII text: a transition table that finds the same match as the
// backtracking matcher, and reads each character once. State 1 is the start state, and state 0 is the dead state.
type dfa [maxDFAStates][utf8.RuneSelf + 1]transition

// endOfText is the pseudo-character that follows the last character of a text.
const endOfText = utf8.RuneSelf

// maxDFAStates and maxThreads limit the size of a dfa. Real tokenizers' patterns have a few dozen states, each with a
// few threads.
const maxDFAStates, maxThreads = 256, 64

type transition struct {
	nextState uint8
	// isMatch is true if the current highest-priority match ends before the input character of the transition.
	isMatch bool
}

// A thread is an NFA state: a pattern node, and the number of characters that the node has consumed.
type thread struct {
	*patternNode
	repeatCount int
}

// newDFA returns the dfa for alternatives, or nil if the pattern is too large or has a lookahead of more than one
// character.
func newDFA(alternatives []*patternNode) *dfa {
	table, states := new(dfa), [][]thread{nil, newThreads(alternatives)}
	for state := 1; state < len(states); state++ {
		for char := range table[state] {
			step := nfaStep{character: char}
			isMatch := step.followThreads(states[state])
			nextState := slices.IndexFunc(states, func(threads []thread) bool {
				return slices.Equal(threads, step.nextThreads)
			})
			if nextState < 0 {
				nextState, states = len(states), append(states, step.nextThreads)
			}
			if step.isUnsupported || nextState == maxDFAStates {
				return nil
			}
			table[state][char] = transition{uint8(nextState), isMatch}
		}
	}
	return table
}

func newThreads(alternatives []*patternNode) []thread {
	threads := make([]thread, len(alternatives))
	for i, alternative := range alternatives {
		threads[i].patternNode = alternative
	}
	return threads
}

// matchAt returns the end of the match that starts at offset in text, or -1, and the offset at which scanning stopped.
// ok is false if scanning stopped at a non-ASCII character, in which case the result is unknown.
func (d *dfa) matchAt(text string, offset int) (endOffset, scanEnd int, ok bool) {
	endOffset, state := -1, uint8(1)
	for ; offset < len(text); offset++ {
		char := text[offset]
		if char >= utf8.RuneSelf {
			return -1, offset, false
		}
		edge := d[state][char]
		if edge.isMatch {
			endOffset = offset
		}
		state = edge.nextState
		if state == 0 {
			return endOffset, offset, true
		}
	}
	if d[state][endOfText].isMatch {
		endOffset = offset
	}
	return endOffset, offset, true
}

// An nfaStep advances threads over one character, in the priority order of the backtracking matcher.
type nfaStep struct {
	character                   int
	visitedThreads, nextThreads []thread
	isUnsupported               bool
}

// followThreads follows threads in order, and reports whether a match ends before s.character. The threads after the
// first match have lower priority, and are discarded.
func (s *nfaStep) followThreads(threads []thread) bool {
	return slices.ContainsFunc(threads, s.followThread)
}

func (s *nfaStep) followThread(nfaThread thread) (isMatch bool) {
	if nfaThread.patternNode == nil {
		return true
	}
	s.isUnsupported = s.isUnsupported || len(s.visitedThreads) == maxThreads
	if s.isUnsupported || slices.Contains(s.visitedThreads, nfaThread) {
		return false
	}
	s.visitedThreads = append(s.visitedThreads, nfaThread)
	var continuesToNext bool
	switch nfaThread.kind {
	case charSetNode:
		consumesChar := nfaThread.repeatCount < nfaThread.maxRepeat && s.acceptsChar(nfaThread.patternNode)
		if consumesChar {
			s.advanceThread(nfaThread)
		}
		continuesToNext = nfaThread.repeatCount >= nfaThread.minRepeat && (!consumesChar || !nfaThread.isPossessive)
	case alternationNode:
		return s.followThreads(newThreads(nfaThread.alternatives))
	case lookaheadNode, negativeLookaheadNode:
		hasLookaheadMatch := slices.ContainsFunc(nfaThread.alternatives, s.matchesLookahead)
		continuesToNext = hasLookaheadMatch == (nfaThread.kind == lookaheadNode)
	case lineEndNode:
		continuesToNext = s.character == endOfText || s.character == '\n'
	}
	return continuesToNext && s.followThread(thread{patternNode: nfaThread.next})
}

func (s *nfaStep) acceptsChar(node *patternNode) bool {
	return s.character != endOfText && node.matchesASCII[s.character]
}

func (s *nfaStep) advanceThread(nfaThread thread) {
	// In an unbounded repeat, all counts from minRepeat upward are equivalent.
	if nfaThread.maxRepeat != unboundedRepeat || nfaThread.repeatCount < nfaThread.minRepeat {
		nfaThread.repeatCount++
	}
	if !slices.Contains(s.nextThreads, nfaThread) {
		s.nextThreads = append(s.nextThreads, nfaThread)
	}
}

// matchesLookahead reports whether node, an alternative of a lookahead, matches s.character.
func (s *nfaStep) matchesLookahead(node *patternNode) bool {
	isSingleChar := node != nil && node.kind == charSetNode && node.minRepeat == 1 && node.next == nil
	s.isUnsupported = s.isUnsupported || !isSingleChar
	return !s.isUnsupported && s.acceptsChar(node)
}
