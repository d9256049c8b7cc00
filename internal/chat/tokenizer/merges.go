package tokenizer

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

type tokenPair struct{ leftID, rightID int32 }

// A mergeRule replaces a token pair with the token id. The rule with the lowest rank is applied first.
type mergeRule struct{ rank, id int32 }

// noMerge marks a pair that has no merge rule. Its rank is higher than the rank of any rule.
var noMerge = mergeRule{math.MaxInt32, noToken}

// A mergeTable is an open-addressing hash table of merge rules. A lookup takes one memory access, where a Go map
// takes two or three.
type mergeTable struct {
	slots []mergeSlot
	seed  uint64 // randomizes the hash, as pieceTable.seed does
}

type mergeSlot struct {
	tokenPair
	mergeRule // noMerge in an empty slot
}

// newMergeTable returns an empty table with capacity for mergeCount rules.
func newMergeTable(mergeCount int) mergeTable {
	table := mergeTable{slots: make([]mergeSlot, 1<<bits.Len(uint(mergeCount+mergeCount/2))), seed: rand.Uint64()}
	for i := range table.slots {
		table.slots[i].mergeRule = noMerge
	}
	return table
}

// findSlot returns the slot that contains pair, or the empty slot in which to insert pair.
func (t *mergeTable) findSlot(pair tokenPair) *mergeSlot {
	for probeIndex := hashUint64Pair(uint64(pair.leftID)<<32|uint64(pair.rightID), 0, t.seed); ; probeIndex++ {
		if slot := &t.slots[probeIndex&uint64(len(t.slots)-1)]; slot.tokenPair == pair || slot.id == noToken {
			return slot
		}
	}
}
