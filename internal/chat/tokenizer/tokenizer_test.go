package tokenizer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 1000) }

// buildTokenizerJSON returns a tokenizer.json with a small character-level vocabulary. extraFields and
// extraModelFields are appended to the top-level and model objects, so they override the default fields.
func buildTokenizerJSON(extraFields, extraModelFields string) string {
	return `{"added_tokens":[{"content":"<s>","rstrip":true},{"content":"<s>>"}],"model":{"type":"BPE","unk_token":"?",
		"vocab":{"?":0,"▁":1,"a":2,"b":3,"aa":4,"ab":5,"▁a":6,"b▁":7,"▁▁":8,"<0xC3>":9,"<0xA9>":10,"aab":11},
		"merges":["a a",["a","b"],"▁ a","b ▁","▁ ▁","a ab"]` + extraModelFields + `}` + extraFields + `}`
}

const metaspaceNormalizer = `,"normalizer":{"type":"Replace","pattern":{"String":" "},"content":"▁"}`

const prependFirstPreTokenizer = `,"pre_tokenizer":{"type":"Metaspace","replacement":"▁",` +
	`"prepend_scheme":"first","split":false}`

func mustParse(tb testing.TB, tokenizerJSON string) *Tokenizer {
	tb.Helper()
	tokenizer, err := Parse([]byte(tokenizerJSON), Settings{})
	if err != nil {
		tb.Fatal(err)
	}
	return tokenizer
}

func readTinyModelJSON(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("../../../testdata/tiny-model/tokenizer.json")
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func TestEncodeAppliesBPEAndPipelineRules(t *testing.T) {
	for _, test := range []struct {
		name, extraFields, extraModelFields, text string
		expected                                  []int64
	}{
		{"lowest rank merges first, then leftmost", "", "", "aaab", []int64{4, 5}},
		{"vocabulary token that no merge produces", "", "", "aab", []int64{4, 3}},
		{"ignore_merges with a piece in the vocabulary", "", `,"ignore_merges":true`, "aab", []int64{11}},
		{"unknown characters", "", "", "éxa", []int64{0, 0, 2}},
		{"fused unknown tokens", "", `,"fuse_unk":true`, "éxa", []int64{0, 2}},
		{"byte fallback", "", `,"byte_fallback":true`, "éa", []int64{9, 10, 2}},
		{"longest added token, with rstrip", metaspaceNormalizer, "", "<s>> b<s>  a", []int64{13, 1, 3, 12, 2}},
		{"prefix on the first segment only", prependFirstPreTokenizer, "", "a<s>a", []int64{6, 12, 2}},
		{"prefix on every segment", `,"normalizer":{"type":"Prepend","prepend":"▁"}`, "", "a<s>a", []int64{6, 12, 6}},
		{
			"no merge across a piece boundary",
			`,"pre_tokenizer":{"type":"Split","pattern":{"Regex":"a(?=b)"},"behavior":"MergedWithPrevious"}`,
			"", "aabab", []int64{4, 3, 2, 3},
		},
	} {
		tokenizer := mustParse(t, buildTokenizerJSON(test.extraFields, test.extraModelFields))
		actual, err := tokenizer.NewEncoder().AppendTokenIDs(nil, test.text)
		if err != nil || !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %v and error %v, expected %v", test.name, actual, err, test.expected)
		}
	}
}

func TestErrorNamesUnsupportedFeature(t *testing.T) {
	buildSplitJSON := func(pattern string) string {
		const format = `,"pre_tokenizer":{"type":"Split","pattern":{"Regex":%q},"behavior":"Isolated"}`
		return buildTokenizerJSON(fmt.Sprintf(format, pattern), "")
	}
	for _, test := range []struct{ tokenizerJSON, expected string }{
		{`{"model":{"type":"Unigram","vocab":[["a",0.0]]}}`, `model "Unigram"`},
		{`{"model":{"type":"WordPiece","vocab":{"a":0}}}`, `model "WordPiece"`},
		{buildTokenizerJSON("", `,"dropout":0.1`), "dropout"},
		{buildTokenizerJSON("", `,"end_of_word_suffix":"</w>"`), "end_of_word_suffix"},
		{buildTokenizerJSON(`,"normalizer":{"type":"Lowercase"}`, ""), `normalizer "Lowercase"`},
		{buildTokenizerJSON(`,"pre_tokenizer":{"type":"Whitespace"}`, ""), `pre-tokenizer "Whitespace"`},
		{buildTokenizerJSON(`,"post_processor":{"type":"BertProcessing"}`, ""), `post-processor "BertProcessing"`},
		{buildTokenizerJSON(`,"added_tokens":[{"content":"x","single_word":true}]`, ""), "single_word"},
		{buildTokenizerJSON("", `,"merges":["a c"]`), "missing from the vocab"},
		{buildSplitJSON(`(?<=a)b`), "split pattern"},
		{buildSplitJSON(`\p{Han}`), "general category"},
		{buildSplitJSON(`a*`), "can match the empty string"},
		{`{"model":`, "invalid tokenizer.json"},
		{`{}`, "invalid tokenizer.json"},
	} {
		_, err := Parse([]byte(test.tokenizerJSON), Settings{})
		if err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s: got %v, expected %s", test.tokenizerJSON, err, test.expected)
		}
	}
	_, err := Parse([]byte(buildTokenizerJSON("", "")), Settings{ClassName: "CodeLlamaTokenizerFast"})
	if err == nil || !strings.Contains(err.Error(), `tokenizer_class "CodeLlamaTokenizer"`) {
		t.Errorf("unsupported tokenizer class: got %v, expected an error that names the class", err)
	}
	for pattern, text := range map[string]string{
		strings.Repeat("é*", 12) + "b": strings.Repeat("é", 100),
		"a*b":                          strings.Repeat("a", 100_000),
	} {
		_, err := mustParse(t, buildSplitJSON(pattern)).NewEncoder().AppendTokenIDs(nil, text)
		if !errors.Is(err, errMatchBudgetExceeded) {
			t.Errorf("superlinear pattern %s: got %v, expected errMatchBudgetExceeded", pattern, err)
		}
	}
}

func drawText(t *rapid.T, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "text"), "")
}

// TestCachingEncoderMatchesReferenceEncoder encodes a growing text, so that each call can hit the cache entries of
// the earlier calls.
func TestCachingEncoderMatchesReferenceEncoder(t *testing.T) {
	tokenizers := []*Tokenizer{
		mustParse(t, readTinyModelJSON(t)),
		mustParse(t, buildTokenizerJSON(metaspaceNormalizer, `,"byte_fallback":true`)),
		mustParse(t, buildTokenizerJSON(prependFirstPreTokenizer, `,"fuse_unk":true`)),
	}
	rapid.Check(t, func(t *rapid.T) {
		tokenizer := rapid.SampledFrom(tokenizers).Draw(t, "tokenizer")
		cachingEncoder, text := tokenizer.NewEncoder(), ""
		for range 6 {
			text += drawText(t,
				"a", "b", " ", "\n", "é", "e", "\u0301", "the", "12", "<s>", ">", "<|turn|>", "<|", "turn|>")
			for _, encode := range []func(*Encoder, []int64, string) ([]int64, error){
				(*Encoder).AppendTokenIDs, (*Encoder).AppendOrdinaryTokenIDs,
			} {
				actual, err := encode(cachingEncoder, nil, text)
				expected, _ := encode(tokenizer.NewReferenceEncoder(), nil, text)
				if err != nil || !slices.Equal(actual, expected) {
					t.Fatalf("%q: got %v and error %v, expected %v", text, actual, err, expected)
				}
			}
		}
	})
}

func TestDecodingInvertsEncoding(t *testing.T) {
	tokenizer := mustParse(t, readTinyModelJSON(t))
	rapid.Check(t, func(t *rapid.T) {
		text := nfc.normalizeText(rapid.String().Draw(t, "text") + "<|done|>")
		ids, _ := tokenizer.NewEncoder().AppendTokenIDs(nil, text)
		var actual []byte
		for _, id := range ids {
			actual = tokenizer.AppendTokenText(actual, id)
		}
		if string(actual) != text {
			t.Fatalf("got %q, expected %q", actual, text)
		}
	})
}

func TestTokensAdjacentToDroppedCharacterMerge(t *testing.T) {
	jsonWithoutUnknownToken := strings.Replace(buildTokenizerJSON(metaspaceNormalizer, ""), `"unk_token":"?",`, "", 1)
	actual, err := mustParse(t, jsonWithoutUnknownToken).NewEncoder().AppendTokenIDs(nil, "bx ")
	if err != nil || !slices.Equal(actual, []int64{7}) {
		t.Errorf("got %v and error %v, expected [7], the merge of b and a space", actual, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(buildTokenizerJSON(metaspaceNormalizer, `,"byte_fallback":true`), "a é<s> b")
	const sequencePreTokenizer = `,"pre_tokenizer":{"type":"Sequence",` +
		`"pretokenizers":[{"type":"Metaspace","replacement":"▁"},{"type":"Digits"}]}`
	f.Add(buildTokenizerJSON(sequencePreTokenizer, ""), "a 12")
	f.Fuzz(func(t *testing.T, tokenizerJSON, text string) {
		tokenizer, err := Parse([]byte(tokenizerJSON), Settings{})
		if err != nil || !utf8.ValidString(text) {
			return
		}
		actual, _ := tokenizer.NewEncoder().AppendTokenIDs(nil, text)
		expected, err := tokenizer.NewReferenceEncoder().AppendTokenIDs(nil, text)
		if err == nil && !slices.Equal(actual, expected) {
			t.Fatalf("got %v, expected %v", actual, expected)
		}
	})
}
