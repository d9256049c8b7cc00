package trace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

func TestCopiesShareOnlyCrossSessionPrefixes(t *testing.T) {
	// Two sessions share the first hash id. The sub-agent's second id is shared only within its session tree.
	const input = `{"id":"a#","session_id":"a","timestamp":0,"input_length":4,` +
		`"output_length":1,"trace_block_size":2,"hash_ids":[9,8]}` + "\n" +
		`{"id":"sub","session_id":"s","after":["a#"],"delay":5,"input_length":4,` +
		`"output_length":1,"hash_ids":[9,8]}` + "\n" +
		`{"id":"b","session_id":"b","timestamp":100,"input_length":4,"output_length":1,"hash_ids":[9,7]}` + "\n" +
		`{"id":"c","timestamp":200,"prompt_token_ids":[300,1],"output_length":1}` + "\n"
	got := mustConvert(t, input, trace.Options{Copies: 2})
	const expected = `{"id":"a###1","session_id":"a##1","timestamp":147.5,` +
		`"output_length":1,"input_length":4,"trace_block_size":2,"hash_ids":[1,7]}` + "\n" +
		`{"id":"sub##1","session_id":"s##1","after":["a###1"],"delay":5,` +
		`"output_length":1,"input_length":4,"trace_block_size":2,"hash_ids":[1,7]}` + "\n" +
		`{"id":"b##1","session_id":"b##1","timestamp":250,` +
		`"output_length":1,"input_length":4,"trace_block_size":2,"hash_ids":[1,8]}` + "\n" +
		`{"id":"c##1","timestamp":50,"output_length":1,"prompt_token_ids":[812,1]}` + "\n"
	if !strings.HasSuffix(got, expected) || strings.Count(got, "\n") != 8 {
		t.Errorf("got\n%s", got)
	}
	_, err := loadTrace(validTrace, trace.Options{Copies: 20_000_000})
	if err == nil || !strings.Contains(err.Error(), "exceeds the limit of 20,000,000") {
		t.Errorf("got %v", err)
	}
}

func TestCopiesOfSessionsThatStartTogetherAreShifted(t *testing.T) {
	const turnFormat = `{"session_id":"%s","timestamp":%d,"input_length":1,"output_length":1}`
	got := mustConvert(t, fmt.Sprintf(strings.Repeat(turnFormat, 4), "a", 0, "a", 8000, "b", 0, "b", 8000),
		trace.Options{Copies: 2})
	if !strings.Contains(got, `"id":"0#1","session_id":"a#1","timestamp":2000,`) {
		t.Errorf("got\n%s", got)
	}
}

func TestLimitedConversionHasNoDanglingDependencies(t *testing.T) {
	got := mustConvert(t,
		formatRequest("a", `"timestamp":5`)+formatRequest("b", `"after":["c"]`)+formatRequest("c", `"timestamp":6`),
		trace.Options{Limit: 2})
	if !strings.Contains(got, `{"id":"b","timestamp":5,"output_length"`) {
		t.Errorf("got\n%s", got)
	}
}

func TestMooncakeConversionChainsHashIDsAndListsLosses(t *testing.T) {
	got, warnings, err := convertTrace(`
		{"id":"late","session_id":"s","timestamp":1030.5,"prompt_token_ids":[1,2,3,4,5],"output_length":0}
		{"id":"early","timestamp":1000,"prompt_token_ids":[1,2,3],"output_length":4,"priority":1}
		{"id":"salted","timestamp":1040,"prompt_token_ids":[1,2,3],"output_length":4,"cache_salt":"x"}
		{"id":"same","timestamp":1050,"prompt_token_ids":[1,2,3],"output_length":4}
		{"id":"empty","timestamp":1060,"prompt_token_ids":[],"output_length":4}`,
		trace.Options{}, trace.Target{Format: "mooncake", BlockSize: 2})
	const expected = `{"timestamp":0,"input_length":3,"output_length":4,"hash_ids":[0,1]}
{"timestamp":30.5,"input_length":5,"output_length":1,"hash_ids":[0,2,3]}
{"timestamp":40,"input_length":3,"output_length":4,"hash_ids":[4,5]}
{"timestamp":50,"input_length":3,"output_length":4,"hash_ids":[0,1]}
`
	if err != nil || got != expected {
		t.Fatalf("got %v and\n%s", err, got)
	}
	for _, loss := range []string{
		"sessions", "priorities", "inside a block of 2", "1 request with an empty prompt", "1 output length of 0",
		"with a block size of 2",
	} {
		if !strings.Contains(fmt.Sprint(warnings), loss) {
			t.Errorf("got %v, expected a warning with %q", warnings, loss)
		}
	}
}
