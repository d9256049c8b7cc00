package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// pathArgument is the placeholder for the file under test in a command's arguments.
const pathArgument = "PATH"

// expectRoundTrip runs kvlens with writerArgs to write a file with every compression, and adds a UTF-16 copy. Each
// command in readerCommands must produce the same output for every written file, by path and on standard input.
func expectRoundTrip(t *testing.T, extension string, writerArgs []string, readerCommands ...[]string) {
	t.Helper()
	basePath := filepath.Join(t.TempDir(), "written"+extension)
	paths := []string{basePath, basePath + ".gz", basePath + ".zst"}
	for _, path := range paths {
		runKvlens(t, append(slices.Clone(writerArgs), "-o", path)...)
	}
	utf16Content, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(readFile(t, basePath))
	requireNoError(t, err)
	paths = append(paths, testenv.WriteTempFile(t, utf16Content))
	for _, readerArgs := range readerCommands {
		expected := runWithInput(t, readerArgs, basePath, false)
		for i, path := range paths {
			for _, usesStdin := range []bool{true, false} {
				if (i > 0 || usesStdin) && !bytes.Equal(runWithInput(t, readerArgs, path, usesStdin), expected) {
					t.Errorf("%v produces a different output for %s (standard input: %v)", readerArgs, path, usesStdin)
				}
			}
		}
	}
}

// runWithInput runs kvlens with path in place of pathArgument, and returns its standard output.
func runWithInput(t *testing.T, args []string, path string, usesStdin bool) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	requireNoError(t, err)
	args = slices.Clone(args)
	if usesStdin {
		path = "-"
	}
	args[slices.Index(args, pathArgument)] = path
	var stderr bytes.Buffer
	command := newCommand("kvlens", args...)
	command.Stdin, command.Stderr = bytes.NewReader(content), &stderr
	stdout, err := command.Output()
	if err != nil || len(stdout) == 0 {
		t.Fatalf("%v: %v: %s", args, err, &stderr)
	}
	return stdout
}

func TestEveryOutputFileIsReadableAsInput(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sampleValue := func(values ...string) string { return values[random.IntN(len(values))] }
	newGenerateArgs := func() []string {
		seed := strconv.Itoa(random.IntN(1000))
		return []string{"trace", "generate", "--sessions=2", "--turns=2", "--long-share=0", "--seed", seed}
	}
	tracePath := testenv.WriteTempFile(t, runKvlens(t, newGenerateArgs()...))
	newReplayArgs := func(command string, flags ...string) []string {
		args := []string{
			command, tracePath, "--gpu", sampleValue("h100", "h200"), "--block-size", sampleValue("16", "64"),
		}
		return append(args, flags...)
	}
	const storedReportPath, jsonFlag = "testdata/v1/report.json", "--format=json"
	for _, args := range [][]string{
		newReplayArgs("simulate", "--tier", sampleValue("cpu:9GiB", "none")),
		newReplayArgs("simulate", "--replicas=2", "--explain"),
		newReplayArgs("compare"), newReplayArgs("sweep", "--vary=rate-scale=1,"+sampleValue("2", "3")),
		{"analyze", tracePath, "--full=" + sampleValue("true", "false")},
		{"calibrate", "testdata/made-up-bench.json", "--gpu=h100"},
		{"identify", "testdata/events.jsonl"}, {"catalog"}, {"diff", storedReportPath, storedReportPath},
	} {
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			reportPath := testenv.WriteTempFile(t, runKvlens(t, append(slices.Clone(args), "--format=json")...))
			readerCommands := [][]string{
				{"render", pathArgument, jsonFlag}, {"diff", reportPath, pathArgument, jsonFlag},
			}
			switch {
			case args[0] == "calibrate":
				readerCommands = append(readerCommands,
					[]string{"simulate", tracePath, "--calibration", pathArgument, jsonFlag})
				args = []string{"render", reportPath} // avoids three more fits
			case slices.Contains(args, tracePath):
				readerCommands = append(readerCommands,
					[]string{args[0], tracePath, "--config", pathArgument, jsonFlag})
			}
			expectRoundTrip(t, ".json", args, readerCommands...)
		})
	}
	for _, args := range [][]string{
		newGenerateArgs(), {"trace", "convert", "testdata/gateway.jsonl"},
		{"trace", "convert", tracePath, "--anonymize"}, {"trace", "convert", tracePath, "--to=mooncake"},
	} {
		t.Run(args[1], func(t *testing.T) {
			t.Parallel()
			expectRoundTrip(t, ".jsonl", args, []string{"trace", "convert", pathArgument},
				[]string{"simulate", pathArgument, "--format=json"}, []string{"analyze", pathArgument, "--format=json"})
		})
	}
}

func TestReportAboveConfigSizeLimitIsAcceptedAsConfig(t *testing.T) {
	expected := runKvlens(t, "simulate", storedTracePath, "--block-size=8", "--format=json")
	padding := strings.Repeat("1234567,", 2<<20) // exceeds the size and value count limits of a config file
	largeReportPath := testenv.WriteTempFile(t, fmt.Appendf(nil, `{"padding":[%s0],%s`, padding, expected[1:]))
	actual := runKvlens(t, "simulate", storedTracePath, "--config", largeReportPath, "--format=json")
	if !bytes.Equal(actual, expected) {
		t.Errorf("got\n%s\nexpected\n%s", actual, expected)
	}
}
