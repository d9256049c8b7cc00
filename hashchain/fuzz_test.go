package hashchain_test

import (
	"strings"
	"testing"

	"github.com/kvlens/kvlens/hashchain"
)

// FuzzHashText checks that String returns the lowercase form of any text that UnmarshalText accepts.
func FuzzHashText(f *testing.F) {
	for _, seed := range []string{
		strings.Repeat("aB", 32), strings.Repeat("09", 16), "", "0", strings.Repeat("f", 66),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var hash hashchain.Hash
		if hash.UnmarshalText([]byte(text)) == nil && hash.String() != strings.ToLower(text) {
			t.Fatalf("got %s, expected %s", hash, strings.ToLower(text))
		}
	})
}
