package trace

import "github.com/kvlens/kvlens/internal/workload/prefix"

// A prefixNumberer assigns consecutive numbers, from 0, to prefixes in the order of their first lookup.
type prefixNumberer struct {
	numberByBlock map[blockKey]uint64
	nextNumber    uint64
}

type blockKey struct {
	chain prefix.Chain
	depth int32
}

// assignNumber returns the number of the prefix of path that ends with the block at depth.
func (n *prefixNumberer) assignNumber(path prefix.Path, depth int) uint64 {
	key := blockKey{path.ChainAt(depth), int32(depth)}
	prefixNumber, ok := n.numberByBlock[key]
	if ok {
		return prefixNumber
	}
	if n.numberByBlock == nil {
		n.numberByBlock = map[blockKey]uint64{}
	}
	if depth < path.NumSharedBlocks() {
		n.numberByBlock[key] = n.nextNumber
	}
	n.nextNumber++
	return n.nextNumber - 1
}
