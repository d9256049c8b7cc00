package tokenizer

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestPieceTableReturnsInsertedIDs checks that pieces that differ in one byte, or only in length, have separate
// entries while the table grows and is cleared.
func TestPieceTableReturnsInsertedIDs(t *testing.T) {
	table := newPieceTable()
	makeIDs := func(piece string) (ids []int32) {
		for _, byteValue := range []byte(piece) {
			ids = append(ids, int32(byteValue))
		}
		return ids
	}
	lookupPiece := func(piece string) (ids []int32, ok bool) {
		slot := table.findSlot(newPieceKey(piece), uint8(len(piece)))
		return table.appendIDs(nil, slot), slot.pieceBytes != 0
	}
	var pieces []string
	for pieceBytes := 1; pieceBytes <= maxShortPieceBytes; pieceBytes++ {
		pieces = append(pieces, strings.Repeat("\x00", pieceBytes))
		for offset := range pieceBytes {
			pieces = append(pieces, strings.Repeat("\x00", offset)+"a"+strings.Repeat("\x00", pieceBytes-offset-1))
		}
	}
	for i := range maxPieceSlots {
		pieces = append(pieces, strconv.Itoa(i))
	}
	for _, piece := range pieces {
		if _, ok := lookupPiece(piece); ok {
			t.Fatalf("%q: got a hit before insertion, expected a miss", piece)
		}
		table.insertPiece(piece, makeIDs(piece))
	}
	evictedCount := len(pieces) - table.entryCount
	for i, piece := range pieces {
		if actual, ok := lookupPiece(piece); ok != (i >= evictedCount) || ok && !slices.Equal(actual, makeIDs(piece)) {
			t.Fatalf("%q: got (%v, %v), expected a hit with its ids unless it was evicted", piece, actual, ok)
		}
	}
	if evictedCount == 0 {
		t.Error("got no evictions, expected the table to be cleared")
	}
}
