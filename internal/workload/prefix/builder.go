package prefix

import "slices"

// A Node is the index of a node in the radix tree of token sequences.
type Node int32

const noNode Node = -1

// A Position is the end of a prefix: a depth in a node, or in an ancestor that was later split from that node. Nodes
// are split only where prefixes diverge. Splitting nodes where prefixes end would add one level to the tree for each
// request that ends inside the same hash id.
type Position struct {
	node  Node
	depth int32
}

// literalUnit is the unit of a node whose symbols are token ids and not hash ids.
const literalUnit = 0

// symbolsPerSlab is the length of the slabs from which symbol slices are allocated.
const symbolsPerSlab = 1 << 16

// A treeNode represents the tokens at depths [startDepth, endDepth), which follow the tokens of parent.
type treeNode struct {
	parent               Node
	startDepth, endDepth int32
	unit                 int32    // tokens per hash id, or literalUnit
	symbols              []uint64 // symbols[0] contains the token at startDepth
}

// A Builder interns token sequences in a radix tree. Hash ids are compared as single
// symbols and never expanded to tokens, and only new symbols are stored.
//
// For each request, call [Builder.InternRoot], extend the returned prefix with the
// request's known tokens, and pass the result to [Builder.AddRequest].
type Builder struct {
	nodes       []treeNode
	edges       edgeTable
	roots       map[Scope]Node
	slab        []uint64
	requestEnds []Position
	// cachedScope and cachedRoot memoize the last lookup in roots, which avoids the lookup for most requests.
	cachedScope Scope
	cachedRoot  Node

	media    map[int][]mediaItem // keyed by request index
	mediaIDs map[string]int32
}

// A Scope contains the attributes that must be equal for two requests to share any prefix.
type Scope struct {
	Salt, ExtraKey, LoRA, LoRAPath string
	// HasEmbeddings reports whether the prompt contains embeddings.
	HasEmbeddings bool
	// IsBytes reports whether the prompt's tokens are bytes of text.
	IsBytes bool
}

// InternRoot returns the empty prefix of scope.
func (b *Builder) InternRoot(scope Scope) Position {
	if b.roots != nil && scope == b.cachedScope {
		return Position{node: b.cachedRoot}
	}
	root, ok := b.roots[scope]
	if !ok {
		if b.roots == nil {
			b.roots = map[Scope]Node{}
		}
		root = b.addNode(treeNode{parent: noNode})
		b.roots[scope] = root
	}
	b.cachedScope, b.cachedRoot = scope, root
	return Position{node: root}
}

// ExtendIDs extends root by tokenCount tokens, identified by hash ids of tokensPerID tokens each.
// The ids must cover tokenCount tokens; the last id may be partially used.
func (b *Builder) ExtendIDs(root Position, ids []uint64, tokensPerID, tokenCount int) Position {
	return b.extendSymbols(root, ids, int32(tokensPerID), int32(tokenCount))
}

// ExtendTokens extends prefix by literal tokens.
func (b *Builder) ExtendTokens(prefix Position, tokens []int64) Position {
	return b.extendSymbols(prefix, tokens, literalUnit, prefix.depth+int32(len(tokens)))
}

// AddRequest records the next request. The request's tokens after end are private, and match no other request.
func (b *Builder) AddRequest(end Position) {
	b.requestEnds = append(b.requestEnds, end)
}

// CopyContinuation replaces the tokens of the request at requestIndex, from startDepth on, with the tokens [startDepth,
// endDepth) of the request at laterRequestIndex. It returns false, and changes nothing, if the two requests differ
// before startDepth.
func (b *Builder) CopyContinuation(requestIndex, laterRequestIndex, startDepth, endDepth int) bool {
	newEnd := b.truncatePrefix(b.requestEnds[laterRequestIndex], int32(endDepth))
	if b.truncatePrefix(newEnd, int32(startDepth)) != b.truncatePrefix(b.requestEnds[requestIndex], int32(startDepth)) {
		return false
	}
	b.requestEnds[requestIndex] = newEnd
	return true
}

// truncatePrefix truncates prefix to at most maxDepth tokens. The result is normalized: the node field is the node that
// contains the last token.
func (b *Builder) truncatePrefix(prefix Position, maxDepth int32) Position {
	prefix.depth = min(prefix.depth, maxDepth)
	node := &b.nodes[prefix.node]
	for node.parent != noNode && node.startDepth >= prefix.depth {
		prefix.node, node = node.parent, &b.nodes[node.parent]
	}
	return prefix
}

// ensureNodeBoundary returns the node that ends exactly where prefix ends. It splits a node if prefix ends inside the
// node.
func (b *Builder) ensureNodeBoundary(prefix Position) Node {
	prefix = b.truncatePrefix(prefix, prefix.depth)
	if prefix.depth < b.nodes[prefix.node].endDepth {
		return b.splitNode(prefix.node, prefix.depth)
	}
	return prefix.node
}

// extendSymbols extends prefix by symbols up to endDepth, and inserts the symbols that are not yet in the tree.
func (b *Builder) extendSymbols[S int64 | uint64](prefix Position, symbols []S, unit, endDepth int32) Position {
	if prefix.depth >= endDepth {
		return prefix
	}
	tokensPerSymbol := max(unit, 1)
	firstSymbolIndex, endSymbolIndex := prefix.depth/tokensPerSymbol, (endDepth+tokensPerSymbol-1)/tokensPerSymbol
	symbols = symbols[:endSymbolIndex-firstSymbolIndex]
	parent := b.ensureNodeBoundary(prefix)
	for {
		depth := b.nodes[parent].endDepth
		suffix := symbols[depth/tokensPerSymbol-firstSymbolIndex:]
		child := b.edges.findChild(b.nodes, parent, unit, uint64(suffix[0]))
		if child == noNode {
			child = b.addNode(treeNode{
				parent: parent, startDepth: depth, endDepth: endSymbolIndex * tokensPerSymbol,
				unit: unit, symbols: b.copySymbols(suffix),
			})
			b.edges.putChild(b.nodes, child)
			return Position{child, endDepth}
		}
		childNode := &b.nodes[child]
		matchCount := int32(countCommonPrefix(childNode.symbols, suffix))
		matchEndDepth := min((depth/tokensPerSymbol+matchCount)*tokensPerSymbol, childNode.endDepth)
		if matchEndDepth >= endDepth {
			return Position{child, endDepth}
		}
		parent = child
		if matchEndDepth < childNode.endDepth {
			parent = b.splitNode(child, matchEndDepth)
		}
	}
}

// splitNode splits node at depth and returns a new parent that contains the tokens before depth. The tokens from depth
// on remain in node, so the children of node and the positions that reference node stay valid.
func (b *Builder) splitNode(node Node, depth int32) Node {
	parent := b.addNode(b.nodes[node])
	b.edges.putChild(b.nodes, parent)
	head, tail := &b.nodes[parent], &b.nodes[node]
	tokensPerSymbol := max(head.unit, 1)
	firstSymbolIndex := head.startDepth / tokensPerSymbol
	head.endDepth, head.symbols = depth, head.symbols[:(depth+tokensPerSymbol-1)/tokensPerSymbol-firstSymbolIndex]
	tail.parent, tail.startDepth, tail.symbols = parent, depth, tail.symbols[depth/tokensPerSymbol-firstSymbolIndex:]
	b.edges.putChild(b.nodes, node)
	return parent
}

func (b *Builder) addNode(node treeNode) Node {
	if len(b.nodes) == cap(b.nodes) {
		b.nodes = slices.Grow(b.nodes, len(b.nodes)+64)
	}
	b.nodes = append(b.nodes, node)
	return Node(len(b.nodes) - 1)
}

// copySymbols returns a copy of symbols, because trace readers reuse their buffers.
func (b *Builder) copySymbols[S int64 | uint64](symbols []S) []uint64 {
	var destination []uint64
	if symbolCount := len(symbols); symbolCount > symbolsPerSlab/8 {
		destination = make([]uint64, symbolCount)
	} else {
		if symbolCount > len(b.slab) {
			b.slab = make([]uint64, symbolsPerSlab)
		}
		destination, b.slab = b.slab[:symbolCount], b.slab[symbolCount:]
	}
	for i, symbol := range symbols {
		destination[i] = uint64(symbol)
	}
	return destination
}

// countCommonPrefix returns the length of the longest common prefix of nodeSymbols and symbols.
func countCommonPrefix[S int64 | uint64](nodeSymbols []uint64, symbols []S) int {
	minLength := min(len(nodeSymbols), len(symbols))
	nodeSymbols, symbols = nodeSymbols[:minLength], symbols[:minLength]
	for i := range nodeSymbols {
		if nodeSymbols[i] != uint64(symbols[i]) {
			return i
		}
	}
	return minLength
}
