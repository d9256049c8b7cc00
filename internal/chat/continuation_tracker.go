package chat

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// A historyHashes value identifies a message, or a chat up to a message, in three views. Each view ignores more
// differences than the previous view.
type historyHashes [3]uint64

const (
	// viewComplete includes the content of viewText, the tools and the system messages.
	viewComplete = iota
	// viewText includes the text and tool calls of the non-system messages.
	viewText
	// viewCallIDs includes only the ids of tool calls and results, whose text clients may shorten.
	viewCallIDs
)

func (m *message) computeHashes() historyHashes {
	if m.hashes == (historyHashes{}) {
		ids, textHash := toString(m.callID), xxh3.HashString(m.joinText("\n", hasText))
		for _, call := range m.calls {
			ids, textHash = ids+toString(call.id), xxh3.HashStringSeed(call.arguments, textHash)
		}
		textHash = xxh3.HashStringSeed(m.role+ids, textHash)
		m.hashes = (historyHashes{viewComplete: textHash, viewText: textHash, viewCallIDs: textHash})
		if ids != "" {
			m.hashes[viewCallIDs] = xxh3.HashString(m.role + ids)
		}
	}
	return m.hashes
}

func (t *toolList) computeHash() uint64 {
	if t == nil {
		return 0
	}
	if t.hash == 0 {
		t.hash = xxh3.HashString(jinja.EncodeJSON(t.values))
	}
	return t.hash
}

// A ContinuationTracker finds the earlier chat that each chat continues. Chats are compared by their messages, so the
// session is found even if the template rewrites the history. The zero value is ready to use.
type ContinuationTracker struct {
	// nodes interns the message prefixes of all chats, so that Relink can run without the message content.
	nodes   map[historyHashes]*historyNode
	chats   []loggedChat
	matcher turnMatcher
	path    []historyNode
}

// A historyNode is a prefix of a chat that ends with a non-system message.
type historyNode struct {
	parent *historyNode
	keys   historyHashes
	// nonUserHash is the hash of the non-user messages up to this node.
	nonUserHash uint64
	// userTextHash is the hash of the consecutive user messages that end at this node. It is 0 for any other role.
	userTextHash uint64
	// hasCall is true if the prefix contains a tool call, and hasResult if a tool result follows that call.
	hasCall, hasResult bool
}

type loggedChat struct {
	id       string
	lastNode *historyNode
	// isByteChat is set for a chat from AddByteChat.
	isByteChat bool
}

// A ByteMessage is a message of a chat that is read without a tokenizer.
type ByteMessage struct {
	Role    string
	Text    []byte
	HasCall bool
}

// AddChat records request, and returns the id of the previously added request that request continues, or "". Requests
// with different scopes never continue each other.
func (t *ContinuationTracker) AddChat(request *Request, id, scope string) (continuedID string) {
	node := t.startPath(scope, request.tools.computeHash())
	for _, chatMessage := range request.messages {
		if chatMessage.isInstruction() {
			node.keys[viewComplete] = chainHash(node.keys[viewComplete], chatMessage.computeHashes()[viewComplete])
			continue
		}
		node.addMessage(chatMessage.role, chatMessage.computeHashes(), len(chatMessage.calls) > 0)
		t.path = append(t.path, node)
	}
	return t.addChat(loggedChat{id: id, lastNode: t.internPath()})
}

// AddByteChat is like AddChat, for a chat without a tokenizer. messages excludes system messages. It returns an id only
// if the chat edits a user message of the earlier turn, since prompt prefixes reveal every other continuation.
func (t *ContinuationTracker) AddByteChat(messages []ByteMessage, id, scope string) (continuedID string) {
	if !slices.ContainsFunc(messages, func(byteMessage ByteMessage) bool { return byteMessage.Role == toolRole }) {
		return ""
	}
	node := t.startPath(scope, 0)
	for _, byteMessage := range messages {
		hash := xxh3.Hash(byteMessage.Text)
		node.addMessage(byteMessage.Role, historyHashes{hash, hash, hash}, byteMessage.HasCall)
		t.path = append(t.path, node)
	}
	return t.addChat(loggedChat{id: id, lastNode: t.internPath(), isByteChat: true})
}

func (t *ContinuationTracker) addChat(trackedChat loggedChat) (continuedID string) {
	if trackedChat.lastNode == nil {
		return ""
	}
	t.chats = append(t.chats, trackedChat)
	return t.matcher.addChat(trackedChat)
}

// IsEmpty reports whether no chat has been recorded.
func (t *ContinuationTracker) IsEmpty() bool { return len(t.chats) == 0 }

// Relink yields the id of each chat, with the id that AddChat would have returned if the chats had been added in order
// of rank. It omits the chats for which findRank returns false, and the chats that repeat an id.
func (t *ContinuationTracker) Relink(findRank func(id string) (int32, bool)) iter.Seq2[string, string] {
	type rankedChat struct {
		loggedChat
		rank int32
	}
	var chats []rankedChat
	for _, trackedChat := range t.chats {
		if rank, ok := findRank(trackedChat.id); ok {
			chats = append(chats, rankedChat{trackedChat, rank})
		}
	}
	slices.SortStableFunc(chats, func(a, b rankedChat) int { return cmp.Compare(a.rank, b.rank) })
	chats = slices.CompactFunc(chats, func(a, b rankedChat) bool { return a.rank == b.rank })
	return func(yield func(id, continuedID string) bool) {
		var matcher turnMatcher
		for _, trackedChat := range chats {
			if !yield(trackedChat.id, matcher.addChat(trackedChat.loggedChat)) {
				return
			}
		}
	}
}

// startPath clears t.path, and returns the node of a history with no message.
func (t *ContinuationTracker) startPath(scope string, toolsHash uint64) historyNode {
	t.path = t.path[:0]
	return historyNode{
		keys: historyHashes{
			viewComplete: xxh3.HashStringSeed(scope, toolsHash),
			viewText:     xxh3.HashStringSeed(scope, viewText),
			viewCallIDs:  xxh3.HashStringSeed(scope, viewCallIDs),
		},
		nonUserHash: xxh3.HashString(scope),
	}
}

// internPath returns the interned node of the last entry of t.path, or nil if t.path is empty.
func (t *ContinuationTracker) internPath() (lastNode *historyNode) {
	knownCount := len(t.path)
	for knownCount > 0 && t.nodes[t.path[knownCount-1].keys] == nil {
		knownCount--
	}
	if knownCount > 0 {
		lastNode = t.nodes[t.path[knownCount-1].keys]
	}
	if t.nodes == nil {
		t.nodes = map[historyHashes]*historyNode{}
	}
	for _, newNode := range t.path[knownCount:] {
		newNode.parent, lastNode = lastNode, &newNode
		t.nodes[newNode.keys] = lastNode
	}
	return lastNode
}

func (n *historyNode) addMessage(role string, hashes historyHashes, hasCall bool) {
	for view, hash := range hashes {
		n.keys[view] = chainHash(n.keys[view], hash)
	}
	if role == userRole {
		n.userTextHash = chainHash(n.userTextHash, hashes[viewText])
		return
	}
	n.nonUserHash, n.userTextHash = chainHash(n.nonUserHash, hashes[viewText]), 0
	n.hasCall, n.hasResult = n.hasCall || hasCall, n.hasResult || n.hasCall && role == toolRole
}

func chainHash(prefixHash, value uint64) uint64 {
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], value)
	return xxh3.HashSeed(data[:], prefixHash)
}
