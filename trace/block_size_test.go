package trace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

// formatIDRows returns a Mooncake row for each pair of a prompt length and a number of hash ids.
func formatIDRows(shapes ...[2]int) (text string) {
	for _, shape := range shapes {
		ids := strings.TrimSuffix(strings.Repeat("7,", shape[1]), ",")
		text += fmt.Sprintf(`{"timestamp":0,"input_length":%d,"output_length":1,"hash_ids":[%s]}`+"\n", shape[0], ids)
	}
	return text
}

func TestBlockSizeIsInferredFromEveryRow(t *testing.T) {
	const code = "trace_block_size_inferred"
	for _, testCase := range []struct {
		shapes   [][2]int
		expected int
	}{
		{[][2]int{{1024, 64}, {100, 7}}, 16},
		{[][2]int{{10, 1}, {60, 1}, {130, 3}}, 64},
		{[][2]int{{130, 3}, {60, 1}, {10, 1}}, 64},
		{[][2]int{{10, 1}, {20, 1}}, 512},
		{[][2]int{{100, 2}, {600, 2}, {700, 2}}, 512},
	} {
		text := formatIDRows(testCase.shapes...)
		got := mustLoad(t, text, trace.Options{})
		explicitSummary := mustLoad(t, text, trace.Options{TraceBlockSize: testCase.expected})
		if got.TraceBlockSize != testCase.expected || got.TraceBlockSizeInferred != (testCase.expected != 512) ||
			got.Digest != explicitSummary.Digest || containsWarning(explicitSummary, code) ||
			containsWarning(got, code) != got.TraceBlockSizeInferred {
			t.Errorf("%v: got %+v, expected %+v", testCase.shapes, got, explicitSummary)
		}
	}
}

func TestSuggestedBlockSizeFitsTheOtherRows(t *testing.T) {
	for _, testCase := range []struct {
		shapes          [][2]int
		blockSizeOption int
		expected        string
	}{
		{[][2]int{{1000, 10}, {2000, 20}}, 0, "line 1: hash_ids: has too many ids at 512 tokens per id, " +
			"as in 2 of 2 requests, and no power of two fits every request; a --trace-block-size from 100 to 105 "},
		{[][2]int{{2400, 100}}, 0, "; --trace-block-size 24 would fit"},
		{[][2]int{{1000, 15}}, 64, "a --trace-block-size from 67 to 71 would fit the lines already read; " +
			"otherwise add"},
		{[][2]int{{160, 10}, {320, 20}, {320, 18}}, 0, "(16 fits 2 of the requests with too many ids), " +
			"and --allow-missing-ids"},
		{[][2]int{{1280, 10}, {1280, 7}}, 128, "but there are 7; add the missing ids, or specify --allow-missing-ids"},
		{[][2]int{{100, 1}, {1280, 5}}, 128, "--trace-block-size 256 would fit"},
	} {
		_, err := loadTrace(formatIDRows(testCase.shapes...), trace.Options{TraceBlockSize: testCase.blockSizeOption})
		if err == nil || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%v: got %v, expected %s", testCase.shapes, err, testCase.expected)
		}
	}
}

func TestAdditionsExtendTheirSessionsHistory(t *testing.T) {
	rows := []string{
		`{"id":"a1","session_id":"a","timestamp":0,"input_length":6,"output_length":3,"hash_ids":[1,2]}`,
		`{"id":"a2","session_id":"a","timestamp":10,"input_length":4,"output_length":1,"hash_ids":[3]}`,
		`{"id":"b1","session_id":"b","timestamp":20,"input_length":6,"output_length":1,"hash_ids":[1,2]}`,
		`{"id":"b2","session_id":"b","timestamp":30,"input_length":1,"output_length":1,"hash_ids":[3]}`,
	}
	const expected = `{"timestamp":0,"input_length":6,"output_length":3,"hash_ids":[0,1]}
{"timestamp":10,"input_length":13,"output_length":1,"hash_ids":[0,2,3,4]}
{"timestamp":20,"input_length":6,"output_length":1,"hash_ids":[0,5]}
{"timestamp":30,"input_length":8,"output_length":1,"hash_ids":[0,6]}
`
	for _, text := range []string{strings.Join(rows, "\n"), rows[3] + rows[1] + rows[2] + rows[0]} {
		got, _, err := convertTrace(text, trace.Options{Additions: true}, trace.Target{Format: "mooncake"})
		if err != nil || got != expected {
			t.Errorf("got %v and\n%s", err, got)
		}
	}
}
