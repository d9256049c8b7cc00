package tokenizer

import (
	"testing"

	"pgregory.net/rapid"
)

func TestNormalizationQuickCheckPreservesResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawText(t, "a", "e", " ", "é", "\u0301", "\u0323",
			"\u1112", "\u1161", "\u11ab", "ﬁ", "Å", "\u1DF6", "\U00011935", "\U00011930")
		for _, form := range []normalizationForm{nfc, nfkc} {
			if actual, expected := form.normalizeText(text), form.normalizeWithoutQuickCheck(text); actual != expected {
				t.Fatalf("%+q: got %+q, expected %+q", text, actual, expected)
			}
		}
	})
}
