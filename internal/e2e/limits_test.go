//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// overflowingInteger is 2^64 + 1, which wraps around to 1 in a 64-bit integer.
const overflowingInteger = "18446744073709551617"

// A repeatingReader returns content in an infinite loop.
type repeatingReader struct {
	content []byte
	offset  int
}

func (r *repeatingReader) Read(buffer []byte) (int, error) {
	byteCount := copy(buffer, r.content[r.offset:])
	r.offset = (r.offset + byteCount) % len(r.content)
	return byteCount, nil
}

func TestInfiniteCompressedInputIsRejected(t *testing.T) {
	content := bytes.Repeat([]byte(" "), 4<<20)
	var gzipBuffer bytes.Buffer
	gzipWriter := gzip.NewWriter(&gzipBuffer)
	_, err := gzipWriter.Write(content)
	requireNoError(t, err)
	requireNoError(t, gzipWriter.Close())
	zstdEncoder, err := zstd.NewWriter(nil)
	requireNoError(t, err)
	directory, frames := createSampleDirectory(t), [][]byte{gzipBuffer.Bytes(), zstdEncoder.EncodeAll(content, nil)}
	for i, args := range []string{
		"simulate -", "render -", "hash --hash-seed 0", "catalog --gpu /dev/stdin",
		"simulate trace.jsonl --config /dev/stdin", "simulate trace.jsonl --metrics /dev/stdin,old1",
		"analyze trace.jsonl --chat-template /dev/stdin",
	} {
		command, stderr := newShellCommand(directory, "exec kvlens "+args+" -o old0")
		command.Stdin = &repeatingReader{content: frames[i%2]}
		expectCommandError(t, command, stderr, "the limit")
	}
}

func TestDeepNestingIsRejected(t *testing.T) {
	directory := createSampleDirectory(t)
	inputPath := filepath.Join(directory, "deep")
	nestArrays := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	writeFile(t, inputPath, `{"prompt_token_ids":[1],"other":`+nestArrays(limits.MaxRecordDepth+1)+"}\n")
	for _, testCase := range commandCases {
		script := testCase.formatCommand("./deep") + formatOverwriteFlags(testCase.outputFlags)
		expectScriptError(t, directory, script, "nesting depth exceeds the limit")
	}
	writeFile(t, inputPath, `{"other":`+nestArrays(limits.MaxReportDepth)+"}")
	expectScriptError(t, directory, "kvlens render deep", "nesting depth exceeds the limit of 256")
	writeFile(t, inputPath, strings.Repeat("- ", 100_000)+"1")
	expectScriptError(t, directory, "kvlens catalog --config deep", "nesting depth exceeds the limit of 128")
	writeFile(t, inputPath, strings.Repeat("{% if a %}", 10_000))
	expectScriptError(t, directory, "kvlens analyze trace.jsonl --chat-template deep", "nesting deeper than 200")
}

// TestEveryNumericFlagRejectsOverflow finds the numeric flags by their value placeholders in the help.
func TestEveryNumericFlagRejectsOverflow(t *testing.T) {
	const overflowingDuration = overflowingInteger + "ns"
	valuesByPlaceholder := map[string][]string{
		"N":         {overflowingInteger},
		"N,...":     {overflowingInteger},
		"X":         {"NaN", "1e999"},
		"TIME":      {overflowingDuration},
		"TIME,...":  {overflowingDuration},
		"TIME|P%":   {overflowingDuration, "NaN%"},
		"RATE":      {overflowingInteger + "B/s"},
		"KIND:SIZE": {"cpu:" + overflowingInteger + "B"},
		"N@TIME":    {overflowingInteger + "@1s", "0@" + overflowingDuration},
		"I/N":       {"1/" + overflowingInteger},
	}
	flagPattern := regexp.MustCompile(`(?m)^ +(--[\w-]+) (\S+)`)
	directory, testedFlags := createSampleDirectory(t), map[string]bool{}
	for _, testCase := range commandCases {
		script := testCase.formatCommand(testCase.inputName)
		for _, match := range flagPattern.FindAllStringSubmatch(runScript(t, directory, script+" --help-all"), -1) {
			flagName, placeholder := match[1], match[2]
			if testedFlags[flagName] {
				continue
			}
			for _, value := range valuesByPlaceholder[placeholder] {
				testedFlags[flagName] = true
				expectScriptError(t, directory, script+" "+flagName+" "+value, flagName)
			}
		}
	}
	if len(testedFlags) < 50 {
		t.Errorf("got %d numeric flags from the help, expected at least 50", len(testedFlags))
	}
}

func TestNumericFieldsRejectOverflow(t *testing.T) {
	directory := createSampleDirectory(t)
	for _, testCase := range []struct{ args, fieldName, inputTemplate string }{
		{"simulate", "timestamp", `{"timestamp":BIG,"input_length":1,"output_length":1,"hash_ids":[1]}`},
		{"simulate", "input_length", `{"timestamp":0,"input_length":BIG,"output_length":1,"hash_ids":[1]}`},
		{"analyze", "output_length", `{"timestamp":0,"input_length":1,"output_length":BIG,"hash_ids":[1]}`},
		{"trace convert", "hash_ids", `{"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[BIG]}`},
		{"simulate", "ContextTokens", "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-02-13 18:15:46,BIG,1\n"},
		{"hash --hash-seed 0", "prompt_token_ids", `{"prompt_token_ids":[BIG]}`},
		{"identify", "block_hashes", `{"prompt_token_ids":[1],"block_hashes":[BIG]}`},
		{"catalog --gpu", "memory_gib", "like: a100\nmemory_gib: BIG"},
		{"simulate trace.jsonl --config", "block-size", "block-size: BIG"},
	} {
		for _, value := range []string{overflowingInteger, "1e999"} {
			writeFile(t, filepath.Join(directory, "big"), strings.Replace(testCase.inputTemplate, "BIG", value, 1))
			expectScriptError(t, directory, "kvlens "+testCase.args+" ./big -o old0", testCase.fieldName)
		}
	}
}
