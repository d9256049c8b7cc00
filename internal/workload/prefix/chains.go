package prefix

import (
	"math"
	"slices"
)

// BuildIndex converts the tree into an [Index]. The Builder must not be used afterwards.
//
// The chains are a heavy path decomposition: each chain continues into the child with the most requests. A request that
// branches off a chain therefore enters a subtree with at most half of the requests, and the request's path has O(log
// requests) spans for any session length.
func (b *Builder) BuildIndex() *Index {
	return b.BuildRankedIndex(func(requestIndex int) int32 { return int32(requestIndex) })
}

// BuildRankedIndex builds the [Index] with a tie-breaking rank for each request. Among children with equal request
// counts, a chain continues into the child with the lowest rank, so the chains do not depend on insertion order.
func (b *Builder) BuildRankedIndex(lookupRank func(requestIndex int) int32) *Index {
	for i, end := range b.requestEnds {
		b.requestEnds[i] = b.truncatePrefix(end, end.depth)
	}
	usage := b.computeNodeUsage(lookupRank)
	index := &Index{
		tree:       radixTree{b.nodes, b.roots, b.requestEnds},
		sharedEnds: make([]chainPosition, len(b.requestEnds)),
		media:      b.media,
	}
	nodeChains, chainHeads := b.assignChains(usage)
	index.branchPoints = make([]chainPosition, len(chainHeads))
	for i, head := range chainHeads {
		index.branchPoints[i] = chainPosition{nodeChains[b.nodes[head].parent], b.nodes[head].startDepth}
	}
	for i, end := range b.requestEnds {
		node := end.node
		for nodeChains[node] == noChain && b.nodes[node].parent != noNode {
			node = b.nodes[node].parent
		}
		index.sharedEnds[i] = chainPosition{nodeChains[node], min(end.depth, usage[node].secondMaxDepth)}
	}
	*b = Builder{}
	return index
}

// A nodeUsage summarizes the requests that enter a node: the request count, the two largest depths reached in the node,
// and the minimum rank.
type nodeUsage struct{ requestCount, maxDepth, secondMaxDepth, minRank int32 }

func (u *nodeUsage) addRequests(requestCount, depth, minRank int32) {
	u.requestCount, u.minRank = u.requestCount+requestCount, min(u.minRank, minRank)
	for range min(requestCount, 2) {
		u.maxDepth, u.secondMaxDepth = max(u.maxDepth, depth), max(u.secondMaxDepth, min(u.maxDepth, depth))
	}
}

func (u *nodeUsage) isHeavierThan(otherUsage *nodeUsage) bool {
	return u.requestCount > otherUsage.requestCount ||
		u.requestCount == otherUsage.requestCount && u.minRank < otherUsage.minRank
}

func (b *Builder) computeNodeUsage(lookupRank func(requestIndex int) int32) []nodeUsage {
	usage := slices.Repeat([]nodeUsage{{minRank: math.MaxInt32}}, len(b.nodes))
	for requestIndex, end := range b.requestEnds {
		usage[end.node].addRequests(1, end.depth, lookupRank(requestIndex))
	}
	pendingChildCounts := make([]int32, len(b.nodes))
	for i := range b.nodes {
		if parent := b.nodes[i].parent; parent != noNode {
			pendingChildCounts[parent]++
		}
	}
	// A node's usage is added to the parent's usage once the node's entry in pendingChildCounts is 0.
	for i := range b.nodes {
		node := Node(i)
		for pendingChildCounts[node] == 0 && b.nodes[node].parent != noNode {
			parent := b.nodes[node].parent
			usage[parent].addRequests(usage[node].requestCount, b.nodes[node].startDepth, usage[node].minRank)
			pendingChildCounts[node]-- // a negative count marks the node as processed
			pendingChildCounts[parent]--
			node = parent
		}
	}
	return usage
}

// assignChains returns the chain of each node, which is noChain if the node is not shared, and the first node of each
// chain.
func (b *Builder) assignChains(usage []nodeUsage) (nodeChains []Chain, chainHeads []Node) {
	isShared := func(node Node) bool { return usage[node].requestCount > 1 && b.nodes[node].parent != noNode }
	heavyChildren := slices.Repeat([]Node{noNode}, len(b.nodes))
	for i := range b.nodes {
		if node, parent := Node(i), b.nodes[i].parent; isShared(node) {
			if sibling := heavyChildren[parent]; sibling == noNode || usage[node].isHeavierThan(&usage[sibling]) {
				heavyChildren[parent] = node
			}
		}
	}
	nodeChains = slices.Repeat([]Chain{noChain}, len(b.nodes))
	for i := range b.nodes {
		head, parent := Node(i), b.nodes[i].parent
		if isShared(head) && (!isShared(parent) || heavyChildren[parent] != head) {
			for node := head; node != noNode; node = heavyChildren[node] {
				nodeChains[node] = Chain(len(chainHeads))
			}
			chainHeads = append(chainHeads, head)
		}
	}
	return nodeChains, chainHeads
}
