package analyze_test

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/trace"
)

// identifyingTextPattern matches the token ids, salts, adapters, request ids and session ids of drawRequests.
var identifyingTextPattern = regexp.MustCompile(`token_ids|salt|sql|"(r\d+|[abc])["#]`)

func TestConversionPreservesMetrics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, blockSize := encodeTrace(drawRequests(t)), drawBlockSize(t)
		readerOptions := trace.Options{
			Limit:  rapid.IntRange(0, 16).Draw(t, "limit"),
			Copies: rapid.IntRange(1, 3).Draw(t, "copy count"),
		}
		convertTrace := func(target trace.Target) string {
			var output strings.Builder
			reader := trace.NewReader(strings.NewReader(text), "trace", readerOptions)
			if _, err := trace.Convert(t.Context(), reader, &output, target); err != nil {
				t.Fatal(err)
			}
			return output.String()
		}
		options := analyze.Options{BlockSize: blockSize, IncludeStudies: true}
		expected := analyzeTrace(t, loadTrace(t, text, readerOptions), options).Report
		expected.Warnings = slices.DeleteFunc(expected.Warnings, func(warning trace.Warning) bool {
			return warning.Code == "copies_of_inferred_sessions"
		})
		actual := analyzeText(t, convertTrace(trace.Target{}), options).Report
		if !reflect.DeepEqual(actual, expected) {
			t.Fatalf("native format: got %+v, expected %+v", actual, expected)
		}

		anonymizedText := convertTrace(trace.Target{Anonymize: true, BlockSize: blockSize})
		actual = analyzeText(t, anonymizedText, options).Report
		if !reflect.DeepEqual(actual.Blocks, expected.Blocks) || !reflect.DeepEqual(actual.Curve, expected.Curve) {
			t.Fatalf("anonymized: got %+v and %+v, expected %+v and %+v",
				actual.Blocks, actual.Curve, expected.Blocks, expected.Curve)
		}
		if match := identifyingTextPattern.FindString(anonymizedText); match != "" {
			t.Fatalf("the anonymized trace contains %s", match)
		}

		if expected.Input.Unit == "bytes" { // the Mooncake format converts bytes to a smaller number of tokens
			return
		}
		// The Mooncake format also assigns ids to private tokens, so it preserves the hits but may add blocks.
		mooncakeText := convertTrace(trace.Target{Format: "mooncake", BlockSize: blockSize})
		actual = analyzeTrace(t, loadTrace(t, mooncakeText, trace.Options{TraceBlockSize: blockSize}), options).Report
		if actual.Input.Format != "mooncake" || actual.Input.PromptTokens != expected.Input.PromptTokens ||
			*actual.Blocks.ReusableBlocks != *expected.Blocks.ReusableBlocks {
			t.Fatalf("Mooncake format: got %+v with %d reusable blocks, expected %+v with %d",
				actual.Input, *actual.Blocks.ReusableBlocks, expected.Input, *expected.Blocks.ReusableBlocks)
		}
	})
}
