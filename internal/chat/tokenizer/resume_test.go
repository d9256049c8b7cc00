package tokenizer

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestResumedEncodingMatchesReferenceEncoder(t *testing.T) {
	const overlappingTokens = `,"added_tokens":[{"content":"<s>","rstrip":true},{"content":"<s>>"},` +
		`{"content":"<s>a<s>b"},{"content":" b","lstrip":true}]`
	tokenizer := mustParse(t, buildTokenizerJSON(metaspaceNormalizer+overlappingTokens, ""))
	rapid.Check(t, func(t *rapid.T) {
		encoder, text := tokenizer.NewEncoder(), ""
		for range 6 {
			text = text[:len(text)-rapid.IntRange(0, len(text)).Draw(t, "dropped bytes")]
			text += drawText(t, "<s>", "a", "b", " ", ">")
			actual, err := encoder.AppendTokenIDs(nil, text)
			expected, _ := tokenizer.NewReferenceEncoder().AppendTokenIDs(nil, text)
			if err != nil || !slices.Equal(actual, expected) {
				t.Fatalf("%q: got %v and error %v, expected %v", text, actual, err, expected)
			}
		}
	})
}
