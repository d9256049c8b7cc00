//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A commandCase is a kvlens command that runs in the directory that createSampleDirectory returns.
type commandCase struct {
	// argsTemplate contains the placeholder IN for the input path.
	argsTemplate string
	// inputName is the name of a valid input file.
	inputName string
	// outputFlags lists the flags that write a file.
	outputFlags []string
}

var gridOutputFlags = []string{"-o", "--requests-out", "--steps-out"}

// commandCases contains every command that writes a file.
var commandCases = []commandCase{
	{"simulate IN --step-base 6ms", "trace.jsonl", []string{"-o", "--requests-out", "--steps-out", "--perfetto-out"}},
	{"analyze IN", "trace.jsonl", []string{"-o", "--requests-out"}},
	{"compare IN --step-base 6ms", "trace.jsonl", gridOutputFlags},
	{"sweep IN --step-base 6ms --vary rate-scale=1,2", "trace.jsonl", gridOutputFlags},
	{"calibrate --check IN --gpu h100", "made-up-bench.json", []string{"-o"}},
	{"catalog --gpu IN", "gpu.yaml", []string{"-o"}},
	{"diff report.json IN", "report.json", []string{"-o"}},
	{"render IN", "report.json", []string{"-o"}},
	{"identify IN", "events.jsonl", []string{"-o"}},
	{"hash IN --hash-seed 0 --block-size 2", "prompts.jsonl", []string{"-o"}},
	{"trace convert IN", "trace.jsonl", []string{"-o"}},
	{"trace generate --config IN", "generate.yaml", []string{"-o"}},
}

// formatCommand returns the shell command that reads inputPath.
func (c commandCase) formatCommand(inputPath string) string {
	return "kvlens " + strings.Replace(c.argsTemplate, "IN", inputPath, 1)
}

// formatOverwriteFlags returns the arguments that direct outputFlags to the existing files old0, old1 and so on.
func formatOverwriteFlags(outputFlags []string) (args string) {
	for i, flagName := range outputFlags {
		args += fmt.Sprintf(" %s old%d", flagName, i)
	}
	return args
}

// createSampleDirectory returns a temporary directory that contains the inputs of commandCases, and the files old0 to
// old3, which outputs may overwrite.
func createSampleDirectory(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	copyTestData(t, directory,
		"v1/trace.jsonl", "v1/report.json", "made-up-bench.json", "events.jsonl", "prompts.jsonl")
	writeFile(t, filepath.Join(directory, "gpu.yaml"), "like: a100\n")
	for _, name := range []string{"generate.yaml", "old0", "old1", "old2", "old3"} {
		writeFile(t, filepath.Join(directory, name), "sessions: 3\n")
	}
	return directory
}

// copyTestData copies the files at paths, which are relative to testdata, into directory.
func copyTestData(t *testing.T, directory string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		writeFile(t, filepath.Join(directory, filepath.Base(path)), readFile(t, filepath.Join("testdata", path)))
	}
}

// readRegularFiles returns the content of each regular file in directory by name, hidden files included.
func readRegularFiles(t *testing.T, directory string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(directory)
	requireNoError(t, err)
	contentByName := map[string]string{}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			contentByName[entry.Name()] = string(readFile(t, filepath.Join(directory, entry.Name())))
		}
	}
	return contentByName
}

// newShellCommand returns a command that runs script in directory, and the buffer that receives its standard error.
func newShellCommand(directory, script string) (*exec.Cmd, *bytes.Buffer) {
	command, stderr := newCommand("sh", "-c", script), new(bytes.Buffer)
	command.Dir, command.Stderr = directory, stderr
	return command, stderr
}

// runScript runs the shell script in directory, and returns its standard output. Every command must succeed.
func runScript(t *testing.T, directory, script string) string {
	t.Helper()
	command, stderr := newShellCommand(directory, "set -e; "+script)
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, stderr)
	}
	return string(stdout)
}

// expectScriptError runs the shell script in directory, with the checks of expectCommandError.
func expectScriptError(t *testing.T, directory, script, expectedMessage string) {
	t.Helper()
	command, stderr := newShellCommand(directory, script)
	expectCommandError(t, command, stderr, expectedMessage)
}

// expectCommandError runs a command from newShellCommand. The command must exit with code 2, write expectedMessage and
// no stack trace to stderr, and leave the files in its directory unchanged.
func expectCommandError(t *testing.T, command *exec.Cmd, stderr *bytes.Buffer, expectedMessage string) {
	t.Helper()
	script, originalFiles := command.Args[2], readRegularFiles(t, command.Dir)
	err := command.Run()
	if command.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), expectedMessage) ||
		strings.Contains(stderr.String(), "goroutine ") {
		t.Errorf("%s: got %v and %.300q, expected exit status 2 and %q", script, err, stderr, expectedMessage)
	}
	if !maps.Equal(readRegularFiles(t, command.Dir), originalFiles) {
		t.Fatalf("%s modified the files in its directory", script)
	}
}

// openBrokenPipe returns the write end of a pipe whose read end is closed.
func openBrokenPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	requireNoError(t, reader.Close())
	t.Cleanup(func() { requireNoError(t, writer.Close()) })
	return writer
}
