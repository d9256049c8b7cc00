//go:build unix

package main

import (
	"fmt"
	"io"
)

const (
	blisTraceHeader = "trace_version: 2\ntime_unit: microseconds\nmode: generated\nwarm_up_requests: 0\n"
	blisCSVHeader   = "request_id,client_id,tenant_id,slo_class,session_id,round_index,prefix_group,prefix_length," +
		"streaming,input_tokens,output_tokens,text_tokens,image_tokens,audio_tokens,video_tokens,reason_ratio,model," +
		"deadline_us,server_input_tokens,arrival_time_us,send_time_us,first_chunk_time_us,last_chunk_time_us," +
		"num_chunks,status,error_message,finish_reason\n"
	blisRowFormat = "%d,,,,,0,%s,%d,false,%d,%d,0,0,0,0,0,,0,0,%d,0,0,0,0,ok,,\n"
)

// writeBLISCSV writes records in the trace format of BLIS. The input length of a row excludes the prefix of its group,
// because BLIS prepends that prefix.
func writeBLISCSV(writer io.Writer, records []mooncakeRecord) error {
	if _, err := io.WriteString(writer, blisCSVHeader); err != nil {
		return err
	}
	for i, group := range assignPrefixGroups(records) {
		record, groupName, prefixTokens := &records[i], "", group.depth*defaultBlockSize
		if prefixTokens > 0 {
			groupName = fmt.Sprint("g", group.hashID)
		}
		_, err := fmt.Fprintf(writer, blisRowFormat, i, groupName, prefixTokens,
			record.InputTokens-prefixTokens, record.OutputTokens, 1000*record.TimestampMillis)
		if err != nil {
			return err
		}
	}
	return nil
}

// A prefixNode is a node of the trie of the prompts' complete blocks. Its depth is the prefix length in blocks.
type prefixNode struct {
	hashID, depth int
	parent        *prefixNode
	// requestCount is the number of requests that have this prefix. terminalCount is the number of requests whose
	// longest prefix shared with another request ends at this node.
	requestCount, terminalCount int
	// sharedChildren are the children whose requestCount is at least 2.
	sharedChildren []*prefixNode
	// maxReuseByGroupDepth memoizes computeMaxReuse.
	maxReuseByGroupDepth map[int]int
	// group is the deepest node that is a prefix group on the path from the root to this node, or the root if the path
	// has no prefix group.
	group *prefixNode
}

// assignPrefixGroups returns the prefix group of each record, chosen to maximize the number of reused blocks. BLIS
// cannot represent a prefix tree: a request has one group, a group has one length, and groups share no tokens.
func assignPrefixGroups(records []mooncakeRecord) []*prefixNode {
	type edge struct {
		parent *prefixNode
		hashID int
	}
	root, childrenByEdge, terminals := &prefixNode{}, map[edge]*prefixNode{}, make([]*prefixNode, len(records))
	for i, record := range records {
		node := root
		for _, hashID := range record.HashIDs[:record.InputTokens/defaultBlockSize] {
			child := childrenByEdge[edge{node, hashID}]
			if child == nil {
				child = &prefixNode{hashID: hashID, depth: node.depth + 1, parent: node}
				childrenByEdge[edge{node, hashID}] = child
			}
			child.requestCount++
			if child.requestCount == 2 {
				node.sharedChildren = append(node.sharedChildren, child)
			}
			node = child
		}
		terminals[i] = node
	}
	for i := range terminals {
		for terminals[i] != root && terminals[i].requestCount < 2 {
			terminals[i] = terminals[i].parent
		}
		terminals[i].terminalCount++
	}
	root.assignGroups(root)
	groups := make([]*prefixNode, len(records))
	for i, terminal := range terminals {
		groups[i] = terminal.group
	}
	return groups
}

// computeInheritedReuse returns the maximum number of blocks that the requests in the subtree of n reuse, if n belongs
// to a group of depth groupDepth.
func (n *prefixNode) computeInheritedReuse(groupDepth int) int {
	reusedBlocks := n.terminalCount * groupDepth
	for _, child := range n.sharedChildren {
		reusedBlocks += child.computeMaxReuse(groupDepth)
	}
	return reusedBlocks
}

// computeGroupReuse returns the maximum number of blocks that the requests in the subtree of n reuse, if n starts a
// group. The first request of a group reuses no block.
func (n *prefixNode) computeGroupReuse() int { return n.computeInheritedReuse(n.depth) - n.depth }

// shouldStartGroup reports whether a group at n gives more reuse than the enclosing group of depth groupDepth. The
// result is always false for a node with one shared child and no terminal request.
func (n *prefixNode) shouldStartGroup(groupDepth int) bool {
	isChainNode := len(n.sharedChildren) == 1 && n.terminalCount == 0
	return !isChainNode && n.computeGroupReuse() > n.computeInheritedReuse(groupDepth)
}

// computeMaxReuse returns the maximum number of blocks that the requests in the subtree of n reuse, if the enclosing
// group has depth groupDepth.
func (n *prefixNode) computeMaxReuse(groupDepth int) int {
	if reusedBlocks, ok := n.maxReuseByGroupDepth[groupDepth]; ok {
		return reusedBlocks
	}
	reusedBlocks := n.computeInheritedReuse(groupDepth)
	if n.shouldStartGroup(groupDepth) {
		reusedBlocks = n.computeGroupReuse()
	}
	if n.maxReuseByGroupDepth == nil {
		n.maxReuseByGroupDepth = map[int]int{}
	}
	n.maxReuseByGroupDepth[groupDepth] = reusedBlocks
	return reusedBlocks
}

// assignGroups sets the group of n and of its shared descendants.
func (n *prefixNode) assignGroups(enclosingGroup *prefixNode) {
	n.group = enclosingGroup
	if n.shouldStartGroup(enclosingGroup.depth) {
		n.group = n
	}
	for _, child := range n.sharedChildren {
		child.assignGroups(n.group)
	}
}
