package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

type tokenizedRequest struct {
	ID       string  `json:"id"`
	TokenIDs []int64 `json:"prompt_token_ids"`
}

// TestTextConformance converts the cases of each model family as one batch file with mixed endpoints, and compares the
// token ids with vLLM's.
func TestTextConformance(t *testing.T) {
	casesDirectory := testenv.RequirePublicData(t, "conformance/text")
	tokenizersDirectory := testenv.RequirePublicData(t, "tokenizers")
	for _, modelFamily := range []string{"qwen3", "deepseek-v3", "gpt-oss", "phi-3"} {
		t.Run(modelFamily, func(t *testing.T) {
			t.Parallel()
			var batch []byte
			expectedTokenIDs, actualTokenIDs := map[string][]int64{}, map[string][]int64{}
			for line := range bytes.Lines(readFile(t, filepath.Join(casesDirectory, modelFamily+".jsonl"))) {
				testCase := decodeJSON[struct {
					tokenizedRequest
					Name, Endpoint string
					Request        json.RawMessage
				}](t, line)
				batch = fmt.Appendf(batch, `{"custom_id":%q,"url":%q,"body":%s}`+"\n",
					testCase.Name, testCase.Endpoint, testCase.Request)
				if testCase.TokenIDs != nil {
					expectedTokenIDs[testCase.Name] = testCase.TokenIDs
				}
			}
			args := []string{
				testenv.WriteTempFile(t, batch), "--tokenizer", filepath.Join(tokenizersDirectory, modelFamily),
				"--now", "2026-03-05T09:07:02",
			}
			nativeTrace := runKvlens(t, append([]string{"trace", "convert"}, args...)...)
			for line := range bytes.Lines(nativeTrace) {
				request := decodeJSON[tokenizedRequest](t, line)
				actualTokenIDs[request.ID] = request.TokenIDs
			}
			if !maps.EqualFunc(actualTokenIDs, expectedTokenIDs, slices.Equal) {
				t.Errorf("the token ids of the %d converted requests differ from vLLM's token ids for %d requests",
					len(actualTokenIDs), len(expectedTokenIDs))
			}
			textHashes := runKvlens(t, append([]string{"hash"}, args...)...)
			if !bytes.Equal(textHashes, runKvlens(t, "hash", testenv.WriteTempFile(t, nativeTrace))) {
				t.Error("the block hashes of the text differ from the block hashes of its token ids")
			}
		})
	}
}

func TestPublicTextTracesKeepMetricsAfterConversion(t *testing.T) {
	tracesDirectory := testenv.RequirePublicData(t, "traces")
	tokenizerPath := testenv.RequirePublicData(t, "tokenizers/phi-3")
	for _, name := range []string{"openai-chat-airline.jsonl.gz", "agent-text", "sharegpt-shape.json.gz"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{filepath.Join(tracesDirectory, name), "--tokenizer", tokenizerPath}
			convertAndAnalyze := func(flags ...string) analyze.Report {
				convertedTrace := runKvlens(t, slices.Concat([]string{"trace", "convert"}, args, flags)...)
				return runForReport[analyze.Report](t, "analyze", testenv.WriteTempFile(t, convertedTrace))
			}
			expected := runForReport[analyze.Report](t, append([]string{"analyze"}, args...)...)
			actual := convertAndAnalyze()
			if *expected.Blocks.ReusableBlocks == 0 || actual.Input.Digest != expected.Input.Digest ||
				!reflect.DeepEqual(actual.Misses, expected.Misses) {
				t.Errorf("native trace: got %+v, expected %+v", actual, expected)
			}
			actual = convertAndAnalyze("--anonymize")
			if !reflect.DeepEqual(actual.Blocks, expected.Blocks) || !reflect.DeepEqual(actual.Curve, expected.Curve) {
				t.Errorf("anonymized trace: got %+v, expected %+v", actual, expected)
			}
		})
	}
}
