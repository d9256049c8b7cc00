package tokenizer

import (
	"math/bits"
	"math/rand/v2"
)

// maxShortPieceBytes is the maximum length of a piece in a pieceTable. Nearly all pieces are within this length.
const maxShortPieceBytes = 16

// minPieceSlots and maxPieceSlots bound the size of a pieceTable, which doubles as it fills. A full table of
// maxPieceSlots slots is cleared.
const minPieceSlots, maxPieceSlots = 1 << 8, 1 << 19

// A pieceTable is an open-addressing hash table that caches the token ids of short pieces. A map with string keys would
// dereference two pointers per lookup, and the resulting CPU cache misses would take half of the encoding time.
type pieceTable struct {
	slots      []pieceSlot
	entryCount int
	// overflowIDs contains the ids of pieces that have too many tokens to store in a slot.
	overflowIDs []int32
	// seed randomizes the hash, so that a crafted text cannot force collisions. Token ids are independent of seed.
	seed uint64
}

// A pieceKey contains the first and last bytes of a short piece, which may overlap. The key and the piece's length
// together identify the piece.
type pieceKey struct{ headBytes, tailBytes uint64 }

// A pieceSlot is one entry of a pieceTable. Its size is half a cache line.
type pieceSlot struct {
	key pieceKey
	// ids contains the token ids of the piece if idCount is at most 3. Otherwise ids[0] is the start index in
	// overflowIDs.
	ids                 [3]int32
	pieceBytes, idCount uint8 // pieceBytes is 0 in an empty slot
}

func newPieceTable() *pieceTable {
	return &pieceTable{slots: make([]pieceSlot, minPieceSlots), seed: rand.Uint64()}
}

// newPieceKey returns the key of piece, which must have 1 to maxShortPieceBytes bytes.
func newPieceKey(piece string) pieceKey {
	switch pieceBytes := len(piece); {
	case pieceBytes < 4:
		return pieceKey{uint64(piece[0]) | uint64(piece[pieceBytes/2])<<8, uint64(piece[pieceBytes-1])}
	case pieceBytes <= 8:
		return pieceKey{loadFourBytes(piece), loadFourBytes(piece[pieceBytes-4:])}
	default:
		return pieceKey{
			loadFourBytes(piece) | loadFourBytes(piece[4:])<<32,
			loadFourBytes(piece[pieceBytes-8:]) | loadFourBytes(piece[pieceBytes-4:])<<32,
		}
	}
}

func loadFourBytes(text string) uint64 {
	_ = text[3]
	return uint64(uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24)
}

// hashUint64Pair returns a hash of firstWord and secondWord, randomized by seed.
func hashUint64Pair(firstWord, secondWord, seed uint64) uint64 {
	highBits, lowBits := bits.Mul64(firstWord^seed, secondWord^0x9E3779B97F4A7C15)
	return highBits ^ lowBits
}

// findSlot returns the slot of the piece that key and pieceBytes identify, or the empty slot in which to insert that
// piece.
func (t *pieceTable) findSlot(key pieceKey, pieceBytes uint8) *pieceSlot {
	for probeIndex := hashUint64Pair(key.headBytes, key.tailBytes, t.seed); ; probeIndex++ {
		slot := &t.slots[probeIndex&uint64(len(t.slots)-1)]
		if slot.key == key && slot.pieceBytes == pieceBytes || slot.pieceBytes == 0 {
			return slot
		}
	}
}

// appendIDs appends the token ids of an occupied slot to ids.
func (t *pieceTable) appendIDs(ids []int32, slot *pieceSlot) []int32 {
	if int(slot.idCount) > len(slot.ids) {
		return append(ids, t.overflowIDs[slot.ids[0]:][:slot.idCount]...)
	}
	// Appending all three ids and truncating is faster than branching on idCount.
	return append(ids, slot.ids[0], slot.ids[1], slot.ids[2])[:len(ids)+int(slot.idCount)]
}

// insertPiece stores ids for piece, which must not be in the table.
func (t *pieceTable) insertPiece(piece string, ids []int32) {
	t.entryCount++
	if t.entryCount > len(t.slots)/8*5 {
		t.growOrClear()
	}
	slot := pieceSlot{key: newPieceKey(piece), pieceBytes: uint8(len(piece)), idCount: uint8(len(ids))}
	copy(slot.ids[:], ids)
	if len(ids) > len(slot.ids) {
		slot.ids[0], t.overflowIDs = int32(len(t.overflowIDs)), append(t.overflowIDs, ids...)
	}
	*t.findSlot(slot.key, slot.pieceBytes) = slot
}

func (t *pieceTable) growOrClear() {
	oldSlots := t.slots
	if len(oldSlots) == maxPieceSlots {
		clear(oldSlots)
		t.entryCount, t.overflowIDs = 1, t.overflowIDs[:0]
		return
	}
	t.slots = make([]pieceSlot, 2*len(oldSlots))
	for _, slot := range oldSlots {
		if slot.pieceBytes != 0 {
			*t.findSlot(slot.key, slot.pieceBytes) = slot
		}
	}
}
