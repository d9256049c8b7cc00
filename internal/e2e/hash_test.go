package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func unsetHashSeed(t *testing.T) {
	t.Helper()
	t.Setenv(hashchain.SeedVariable, "") // restores the original value after the test
	requireNoError(t, os.Unsetenv(hashchain.SeedVariable))
}

func TestHashMatchesConformanceVectors(t *testing.T) {
	unsetHashSeed(t)
	for _, vector := range testenv.LoadHashVectors(t) {
		t.Run(vector.Name, func(t *testing.T) {
			t.Parallel()
			args := []string{
				"hash", testenv.WriteTempFile(t, vector.Request), "--event-hashes", "--engine", vector.Profile,
				"--prefix-caching-hash-algo", vector.Algorithm, "--block-size", strconv.Itoa(vector.BlockSize),
				"--lookahead", strconv.Itoa(vector.Lookahead), "--bigram=" + strconv.FormatBool(vector.Bigram),
			}
			if vector.Seed != nil {
				args = append(args, "--hash-seed", *vector.Seed)
			}
			output := decodeJSON[testenv.HashVector](t, runKvlens(t, args...))
			actual := fmt.Sprint(output.BlockHashes, output.EventHashes)
			if expected := fmt.Sprint(vector.BlockHashes, vector.EventHashes); actual != expected {
				t.Errorf("got %s\nexpected %s", actual, expected)
			}
		})
	}
}

func TestHashPreservesLineOrderOnAnyCoreCount(t *testing.T) {
	unsetHashSeed(t)
	input := runKvlens(t, "trace", "generate", "--seed=1", "--sessions=6", "--literal-tokens", "--max-context=20k")
	if len(input) < 2<<20 {
		t.Fatalf("got %d bytes of input, expected at least 2 MiB to fill several batches", len(input))
	}
	rootHash, _ := hashchain.UnseededRoot(hashchain.VLLM031, hashchain.SHA256)
	hasher, err := hashchain.New(hashchain.Config{BlockSize: 16, Root: rootHash})
	requireNoError(t, err)
	type outputLine struct {
		ID          string           `json:"id"`
		BlockHashes []hashchain.Hash `json:"block_hashes"`
	}
	var expected []byte
	for line := range bytes.Lines(input) {
		request := decodeJSON[tokenizedRequest](t, line)
		blockHashes, err := hasher.Chain(request.TokenIDs, nil)
		requireNoError(t, err)
		expected = append(append(expected, encodeJSON(t, outputLine{request.ID, blockHashes})...), '\n')
	}
	inputPath := testenv.WriteTempFile(t, input)
	for _, coreCount := range []string{"1", "2", "16"} {
		t.Setenv("GOMAXPROCS", coreCount)
		if !bytes.Equal(runKvlens(t, "hash", inputPath), expected) {
			t.Errorf("the output on %s cores differs from sequential hashing", coreCount)
		}
	}
}

func TestHashFlushesEachLineBeforeReadingNext(t *testing.T) {
	command := newCommand("kvlens", "hash", "--hash-seed", "0")
	stdin, err := command.StdinPipe()
	requireNoError(t, err)
	stdout, err := command.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, command.Start())
	// The timeout fails the test if kvlens blocks on further input instead of flushing its output.
	defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
	reader := bufio.NewReader(stdout)
	// Each write completes one record, and the third write also starts the next record.
	for i, chunk := range []struct {
		prefix, suffix string
		tokenCount     int
	}{{"{ ", "}\n", 1}, {"{", "}\r\n\n", 100_000}, {"{", "}, \n{", 16}, {"", "}\n", 3}} {
		tokenField := `"prompt_token_ids":[` + strings.Repeat("7,", chunk.tokenCount-1) + "7]"
		_, _ = io.WriteString(stdin, chunk.prefix+tokenField+chunk.suffix) // a failed write fails the read below
		line, err := reader.ReadString('\n')
		blockCount := chunk.tokenCount / 16
		if err != nil || !strings.HasPrefix(line, fmt.Sprintf(`{"id":"%d"`, i)) ||
			strings.Count(line, `"`) != 6+2*blockCount {
			t.Fatalf("line %d: got %.80q and error %v, expected %d block hashes", i, line, err, blockCount)
		}
	}
	requireNoError(t, stdin.Close())
	requireNoError(t, command.Wait())
}
