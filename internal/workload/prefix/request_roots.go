package prefix

import "slices"

// FindRequestRoots returns the root of each request's [Scope], or nil if all requests have the same scope.
// Requests with different roots share no token.
func (x *Index) FindRequestRoots() []Node {
	tree := &x.tree
	if len(tree.roots) < 2 {
		return nil
	}
	// Memoizing each node's root keeps the cost linear in long chains.
	nodeRoots := slices.Repeat([]Node{noNode}, len(tree.nodes))
	for _, root := range tree.roots {
		nodeRoots[root] = root
	}
	requestRoots := make([]Node, len(tree.requestEnds))
	for requestIndex, end := range tree.requestEnds {
		ancestor := end.node
		for nodeRoots[ancestor] == noNode {
			ancestor = tree.nodes[ancestor].parent
		}
		for node := end.node; node != ancestor; node = tree.nodes[node].parent {
			nodeRoots[node] = nodeRoots[ancestor]
		}
		requestRoots[requestIndex] = nodeRoots[ancestor]
	}
	return requestRoots
}
