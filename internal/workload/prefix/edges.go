package prefix

import "math/bits"

// An edgeTable is a hash table from a parent node and a first symbol to the child node. Lookups compare the key stored
// in the child node, so hash collisions cannot change a result, and an edge is much smaller than a map entry.
type edgeTable struct {
	slots     []edge // open addressing; the length is a power of two
	edgeCount int
}

type edge struct {
	// hash is never 0 in an occupied slot. The stored hash lets probing and resizing avoid reading the child, which in
	// a large tree is a CPU cache miss.
	hash  uint32
	child Node
}

// findSlot returns the slot of the edge with the key (parent, unit, symbol), or the empty slot for that key, and the
// hash of the key.
func (t *edgeTable) findSlot(nodes []treeNode, parent Node, unit int32, symbol uint64) (*edge, uint32) {
	hash := uint32(mixBits(mixBits(symbol)+uint64(parent))) | 1<<31
	for i := hash; ; i++ {
		slot := t.slotAt(i)
		if slot.hash == 0 {
			return slot, hash
		}
		if slot.hash == hash {
			child := &nodes[slot.child]
			if child.parent == parent && child.unit == unit && child.symbols[0] == symbol {
				return slot, hash
			}
		}
	}
}

// mixBits returns a hash of value in which every input bit affects all output bits.
func mixBits(value uint64) uint64 {
	highBits, lowBits := bits.Mul64(value, 0x9e3779b97f4a7c15)
	return highBits ^ lowBits
}

// slotAt returns the slot at index, modulo the table size.
func (t *edgeTable) slotAt(index uint32) *edge { return &t.slots[index&uint32(len(t.slots)-1)] }

// findChild returns the child of parent that has unit and starts with symbol, or noNode.
func (t *edgeTable) findChild(nodes []treeNode, parent Node, unit int32, symbol uint64) Node {
	if t.edgeCount > 0 {
		if slot, _ := t.findSlot(nodes, parent, unit, symbol); slot.hash != 0 {
			return slot.child
		}
	}
	return noNode
}

// putChild inserts the edge to child, and replaces an existing edge with the same key.
func (t *edgeTable) putChild(nodes []treeNode, child Node) {
	if 2*t.edgeCount >= len(t.slots) {
		t.growSlots()
	}
	node := &nodes[child]
	slot, hash := t.findSlot(nodes, node.parent, node.unit, node.symbols[0])
	if slot.hash == 0 {
		t.edgeCount++
	}
	*slot = edge{hash, child}
}

func (t *edgeTable) growSlots() {
	oldSlots := t.slots
	t.slots = make([]edge, max(2*len(oldSlots), 16))
	// clear writes each new memory page first, because a read followed by a write would cause two page faults.
	clear(t.slots)
	for _, slot := range oldSlots {
		if slot.hash == 0 {
			continue
		}
		i := slot.hash
		for t.slotAt(i).hash != 0 {
			i++
		}
		*t.slotAt(i) = slot
	}
}
