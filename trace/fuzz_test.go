package trace_test

import (
	"errors"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

// FuzzVLLMLog keeps the structure of a log line fixed, so that the fuzzer mutates only the time and the Python values.
func FuzzVLLMLog(f *testing.F) {
	f.Add(noonTime, `'It\'s \x00\u00e9\U0001f600\n'`, "[1, 2]")
	f.Add("2026-03-05 09:07:02,123", `"a, prompt_token_ids: [3]"`, "None")
	f.Add("12-31 23:59:59", "None", "[7]")
	f.Fuzz(func(t *testing.T, timeText, prompt, ids string) {
		text := formatVLLMLine(noonTime, "'first'", "[5, 6, 7]") + formatVLLMLine(timeText, prompt, ids)
		expected, err := loadTrace(text, trace.Options{})
		if _, hasPosition := errors.AsType[*trace.Error](err); err != nil && !hasPosition {
			t.Fatalf("the error has no position: %v", err)
		}
		if err == nil && mustLoad(t, mustConvert(t, text, trace.Options{}), trace.Options{}).Digest != expected.Digest {
			t.Fatal("the digest changed in conversion")
		}
	})
}

// FuzzLoadText is FuzzLoad with a tokenizer, which selects different code for the text formats.
func FuzzLoadText(f *testing.F) {
	for _, formatSample := range loadSamples(f) {
		f.Add(formatSample.input)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tokenizer, err := trace.OpenTokenizer("../testdata/tiny-model", trace.TokenizerOptions{})
		if err != nil {
			t.Fatal(err)
		}
		options := trace.Options{Tokenizer: tokenizer}
		expected, err := loadTrace(text, options)
		if _, hasPosition := errors.AsType[*trace.Error](err); err != nil && !hasPosition {
			t.Fatalf("the error has no position: %v", err)
		}
		if err != nil {
			return
		}
		got := mustLoad(t, mustConvert(t, text, options), trace.Options{})
		if got.Requests != expected.Requests || got.PromptTokens != expected.PromptTokens {
			t.Fatalf("got %+v after conversion, expected %+v", got, expected)
		}
	})
}
