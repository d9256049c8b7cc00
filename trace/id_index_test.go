package trace

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestIDIndexMatchesMap(t *testing.T) {
	idGenerator := rapid.SampledFrom([]string{
		"", "0", "1", "2", "3", "00", "01", "+1", "-0", "1a", "a", "4294967297", "18446744073709551617",
	})
	rapid.Check(t, func(t *rapid.T) {
		var index idIndex
		referenceMap := map[string]int32{}
		for range 12 {
			id := rapid.OneOf(idGenerator, rapid.Just(strconv.Itoa(len(referenceMap)))).Draw(t, "id")
			expected, isKnown := referenceMap[id]
			if got, ok := index.findIndex(id); got != expected || ok != isKnown {
				t.Fatalf("%q: got %d and %v, expected %d and %v", id, got, ok, expected, isKnown)
			}
			if !isKnown {
				index.addID(id, int32(len(referenceMap)))
				referenceMap[id] = int32(len(referenceMap))
			}
		}
	})
}
