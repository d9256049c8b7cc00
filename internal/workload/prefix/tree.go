package prefix

import "slices"

// A radixTree is the part of a Builder that an Index retains, to explain the cache misses of a trace.
type radixTree struct {
	nodes       []treeNode
	roots       map[Scope]Node
	requestEnds []Position // normalized, as by truncatePrefix
}

// collectRootPath returns the nodes from the root to endNode. The result reuses the memory of buffer.
func collectRootPath(buffer []Node, nodes []treeNode, endNode Node) []Node {
	path := buffer[:0]
	for node := endNode; node != noNode; node = nodes[node].parent {
		path = append(path, node)
	}
	slices.Reverse(path)
	return path
}

// ReadTokens returns the tokens [startDepth, endDepth) of the request at requestIndex. The result stops at the first
// hash id and at the end of the request's known tokens.
func (x *Index) ReadTokens(requestIndex, startDepth, endDepth int) (tokens []int64) {
	end := x.tree.requestEnds[requestIndex]
	for _, nodeIndex := range collectRootPath(nil, x.tree.nodes, end.node) {
		node := &x.tree.nodes[nodeIndex]
		if node.unit != literalUnit {
			break
		}
		readEndDepth := min(endDepth, int(node.endDepth), int(end.depth))
		for depth := max(startDepth, int(node.startDepth)); depth < readEndDepth; depth++ {
			tokens = append(tokens, int64(node.symbols[depth-int(node.startDepth)]))
		}
	}
	return tokens
}

// BuildUnsaltedIndex returns the index of the same requests without their cache salts and adapters.
// It returns nil if removing the salts and adapters merges no scopes.
func (x *Index) BuildUnsaltedIndex() *Index {
	removeSalt := func(scope Scope) Scope { return Scope{HasEmbeddings: scope.HasEmbeddings, IsBytes: scope.IsBytes} }
	unsaltedScopes := map[Scope]bool{}
	for scope := range x.tree.roots {
		unsaltedScopes[removeSalt(scope)] = true
	}
	if len(unsaltedScopes) == len(x.tree.roots) {
		return nil
	}
	builder := x.tree.copyRequests(removeSalt, func(int) int { return 0 })
	builder.media = x.media
	return builder.BuildIndex()
}

// BuildSuffixIndex returns the index of each request's tokens from findStartDepth(requestIndex) on, without media. A
// start depth must not be inside a hash id.
func (x *Index) BuildSuffixIndex(findStartDepth func(requestIndex int) int) *Index {
	return x.tree.copyRequests(func(scope Scope) Scope { return scope }, findStartDepth).BuildIndex()
}

// BuildRebasedIndex returns the index in which the first depth tokens of each request are replaced by the tokens of the
// request at baseIndex. findBase returns baseIndex and depth. order must list every request index after its baseIndex.
// depth may be 0, and must not be inside a hash id.
func (x *Index) BuildRebasedIndex(order []int32, findBase func(requestIndex int32) (baseIndex, depth int32)) *Index {
	tree, builder := &x.tree, &Builder{requestEnds: make([]Position, len(order)), media: x.media}
	scopesByRoot := tree.mapRootsToScopes()
	var path []Node
	ranks := make([]int32, len(order))
	for rank, requestIndex := range order {
		ranks[requestIndex] = int32(rank)
		end := tree.requestEnds[requestIndex]
		path = collectRootPath(path, tree.nodes, end.node)
		prefix := builder.InternRoot(scopesByRoot[path[0]])
		baseIndex, depth := findBase(requestIndex)
		if depth > 0 {
			prefix = builder.truncatePrefix(builder.requestEnds[baseIndex], depth)
		}
		builder.requestEnds[requestIndex] = tree.copyTokens(builder, prefix, path, depth, end.depth)
	}
	return builder.BuildRankedIndex(func(requestIndex int) int32 { return ranks[requestIndex] })
}

func (t *radixTree) mapRootsToScopes() map[Node]Scope {
	scopesByRoot := make(map[Node]Scope, len(t.roots))
	for scope, root := range t.roots {
		scopesByRoot[root] = scope
	}
	return scopesByRoot
}

// copyTokens extends prefix, a position in builder, by the tokens at depths [startDepth, endDepth) of path, a root path
// in t.
func (t *radixTree) copyTokens(builder *Builder, prefix Position, path []Node, startDepth, endDepth int32) Position {
	depthOffset := prefix.depth - startDepth
	for _, nodeIndex := range path[1:] {
		node := &t.nodes[nodeIndex]
		if copyEndDepth := min(node.endDepth, endDepth); copyEndDepth > startDepth {
			tokensPerSymbol := max(node.unit, 1)
			symbols := node.symbols[max(startDepth, node.startDepth)/tokensPerSymbol-node.startDepth/tokensPerSymbol:]
			prefix = builder.extendSymbols(prefix, symbols, node.unit, copyEndDepth+depthOffset)
		}
	}
	return prefix
}

// copyRequests returns a Builder with each request's tokens from findStartDepth(requestIndex) on, under the scope that
// mapScope returns.
func (t *radixTree) copyRequests(mapScope func(Scope) Scope, findStartDepth func(requestIndex int) int) *Builder {
	builder, scopesByRoot := new(Builder), t.mapRootsToScopes()
	var path []Node
	for requestIndex, end := range t.requestEnds {
		path = collectRootPath(path, t.nodes, end.node)
		root := builder.InternRoot(mapScope(scopesByRoot[path[0]]))
		builder.AddRequest(t.copyTokens(builder, root, path, int32(findStartDepth(requestIndex)), end.depth))
	}
	return builder
}
