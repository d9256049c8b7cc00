package prefix

import "slices"

// A Store contains lists of integers, in memory proportional to the number of distinct prefixes. The zero value is
// ready to use.
type Store struct {
	tree        Builder
	prefixCount uint64
	pathBuffer  []Node

	firstPrefixIDs []uint64 // for each node, the prefix id of the first symbol, or 0 if unassigned
	maxPrefixID    uint64
}

// PutList stores list under scope and returns the node at which list ends. PutList must not be called after prefix ids
// have been assigned.
func (s *Store) PutList[S int64 | uint64](scope Scope, list []S) Node {
	oldNodeCount := len(s.tree.nodes)
	if len(list) == 0 && oldNodeCount > 0 {
		return 0 // any root represents the empty list, so the lookup of scope is unnecessary
	}
	end := s.tree.extendSymbols(s.tree.InternRoot(scope), list, literalUnit, int32(len(list)))
	if int(end.node) >= oldNodeCount {
		s.prefixCount += uint64(len(s.tree.nodes[end.node].symbols))
	}
	return s.tree.ensureNodeBoundary(end)
}

// AppendList appends the stored list that ends at endNode to list, and returns the extended slice.
func (s *Store) AppendList[S int64 | uint64](endNode Node, list []S) []S {
	list = slices.Grow(list, int(s.tree.nodes[endNode].endDepth))
	s.pathBuffer = collectRootPath(s.pathBuffer, s.tree.nodes, endNode)
	for _, node := range s.pathBuffer {
		for _, symbol := range s.tree.nodes[node].symbols {
			list = append(list, S(symbol))
		}
	}
	return list
}

// NumPrefixes returns the number of distinct non-empty prefixes of the stored lists.
func (s *Store) NumPrefixes() uint64 { return s.prefixCount }

// AppendPrefixIDs appends one id to ids for each element of the stored list that ends at endNode. The id identifies
// the scope and the prefix up to that element. Ids are assigned consecutively from 1, in the order of first use.
func (s *Store) AppendPrefixIDs(endNode Node, ids []uint64) []uint64 {
	if s.firstPrefixIDs == nil {
		s.firstPrefixIDs = make([]uint64, len(s.tree.nodes))
	}
	ids = slices.Grow(ids, int(s.tree.nodes[endNode].endDepth))
	s.pathBuffer = collectRootPath(s.pathBuffer, s.tree.nodes, endNode)
	for _, node := range s.pathBuffer {
		symbolCount := len(s.tree.nodes[node].symbols)
		if s.firstPrefixIDs[node] == 0 {
			s.firstPrefixIDs[node] = s.maxPrefixID + 1
			s.maxPrefixID += uint64(symbolCount)
		}
		firstID, nodeIDs := s.firstPrefixIDs[node], ids[len(ids):len(ids)+symbolCount]
		for i := range nodeIDs {
			nodeIDs[i] = firstID + uint64(i)
		}
		ids = ids[:len(ids)+symbolCount]
	}
	return ids
}
