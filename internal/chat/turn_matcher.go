package chat

import "slices"

// maxEditCandidates is the maximum number of turns that findEditedTurn compares at one message, so that the run time
// stays linear in a log whose sessions all have the same tool calls and results.
const maxEditCandidates = 64

// A turnMatcher finds the turn that each chat continues, among the previously added chats. The zero value is ready to
// use.
type turnMatcher struct {
	groupByHash map[uint64]*turnGroup
	// turnsWithResults contains the turns that include a tool call with its result, by the nonUserHash of their last
	// message.
	turnsWithResults map[uint64][]*turn
}

// A turnGroup contains the chats whose complete histories have the same hash.
type turnGroup struct {
	// openTurns contains the turns in insertion order. Turns with isContinued set are removed lazily.
	openTurns []*turn
	// forkableTurn is a turn that itself continues an earlier turn, and may therefore have several next turns.
	forkableTurn *turn
}

type turn struct {
	loggedChat
	isContinued, isLaterTurn bool
}

// addChat returns the id of the chat that newChat continues, or "".
func (m *turnMatcher) addChat(newChat loggedChat) (continuedID string) {
	earlierTurn := m.findRepeatedTurn(newChat.lastNode)
	isEdited := earlierTurn == nil
	if isEdited {
		earlierTurn = m.findEditedTurn(newChat.lastNode)
	}
	newTurn := &turn{loggedChat: newChat, isLaterTurn: earlierTurn != nil}
	if earlierTurn != nil {
		earlierTurn.isContinued = true
		if isEdited || !newChat.isByteChat {
			continuedID = earlierTurn.id
		}
	}
	if m.groupByHash == nil {
		m.groupByHash, m.turnsWithResults = map[uint64]*turnGroup{}, map[uint64][]*turn{}
	}
	for _, key := range newChat.lastNode.keys {
		if m.groupByHash[key] == nil {
			m.groupByHash[key] = new(turnGroup)
		}
		group := m.groupByHash[key]
		group.openTurns = append(group.openTurns, newTurn)
		if newTurn.isLaterTurn {
			group.forkableTurn = newTurn
		}
	}
	if newChat.lastNode.hasResult {
		m.turnsWithResults[newChat.lastNode.nonUserHash] = append(m.turnsWithResults[newChat.lastNode.nonUserHash],
			newTurn)
	}
	return continuedID
}

// findRepeatedTurn returns the longest turn whose messages are a proper prefix of the history that ends at lastNode,
// or nil.
func (m *turnMatcher) findRepeatedTurn(lastNode *historyNode) *turn {
	for node := lastNode.parent; node != nil; node = node.parent {
		for _, key := range node.keys {
			group := m.groupByHash[key]
			if group == nil {
				continue
			}
			for ; len(group.openTurns) > 0; group.openTurns = group.openTurns[:len(group.openTurns)-1] {
				if latestTurn := group.openTurns[len(group.openTurns)-1]; !latestTurn.isContinued {
					return latestTurn
				}
			}
			if group.forkableTurn != nil {
				return group.forkableTurn
			}
		}
	}
	return nil
}

// findEditedTurn is like findRepeatedTurn, for a client that changes the text of one user message, for example by
// moving a reminder to the newest message. The turn must include a tool call with its result, to avoid false matches
// between unrelated chats. A non-user message must follow the turn, since otherwise all questions after one few-shot
// example would match.
func (m *turnMatcher) findEditedTurn(lastNode *historyNode) *turn {
	for node := lastNode; node.parent != nil && node.parent.hasResult; node = node.parent {
		if node.userTextHash != 0 {
			continue
		}
		candidates := m.turnsWithResults[node.parent.nonUserHash]
		for _, candidate := range slices.Backward(candidates[max(len(candidates)-maxEditCandidates, 0):]) {
			if (!candidate.isContinued || candidate.isLaterTurn) && hasAtMostOneEdit(candidate.lastNode, node.parent) {
				return candidate
			}
		}
	}
	return nil
}

// hasAtMostOneEdit reports whether the histories a and b, which have equal nonUserHash, differ in at most one
// userTextHash.
func hasAtMostOneEdit(a, b *historyNode) bool {
	editCount := 0
	for a != b && editCount <= 1 {
		var textHashA, textHashB uint64
		textHashA, a = splitLastUserText(a)
		textHashB, b = splitLastUserText(b)
		if textHashA != textHashB {
			editCount++
		}
	}
	return editCount <= 1
}

// splitLastUserText returns node.userTextHash, and the history that remains after removing the trailing user messages
// and the last non-user message.
func splitLastUserText(node *historyNode) (userTextHash uint64, remainder *historyNode) {
	if node != nil {
		userTextHash = node.userTextHash
	}
	for node != nil && node.userTextHash != 0 {
		node = node.parent
	}
	if node == nil {
		return userTextHash, nil
	}
	return userTextHash, node.parent
}
