//go:build unix

package e2e

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFullDiskLeavesExistingFilesUnchanged(t *testing.T) {
	const stdoutMessage = "cannot write to standard output: no space left"
	directory := createSampleDirectory(t)
	_, err := os.Stat("/dev/full")
	hasFullDevice := err == nil
	for _, testCase := range commandCases {
		script, overwriteFlags := testCase.formatCommand(testCase.inputName), formatOverwriteFlags(testCase.outputFlags)
		expectScriptError(t, directory, "ulimit -f 0; "+script+overwriteFlags, "file too large; free disk space")
		if !hasFullDevice {
			continue
		}
		expectScriptError(t, directory, script+" >/dev/full", stdoutMessage)
		for i, flagName := range testCase.outputFlags {
			otherFlags := formatOverwriteFlags(slices.Delete(slices.Clone(testCase.outputFlags), i, i+1))
			expectScriptError(t, directory, script+otherFlags+" "+flagName+" /dev/full",
				"cannot write /dev/full: no space left")
		}
		if len(testCase.outputFlags) > 1 {
			expectScriptError(t, directory, script+overwriteFlags+" >/dev/full", stdoutMessage)
		}
	}
}

func TestOutputThatIsAlsoInputIsRejected(t *testing.T) {
	for _, testCase := range commandCases {
		directory := createSampleDirectory(t)
		inputPath := filepath.Join(directory, "input")
		writeFile(t, inputPath, readFile(t, filepath.Join(directory, testCase.inputName)))
		requireNoError(t, os.Symlink(inputPath, filepath.Join(directory, "symlink")))
		requireNoError(t, os.Link(inputPath, filepath.Join(directory, "hardlink")))
		for _, flagName := range testCase.outputFlags {
			for _, paths := range []struct{ inputName, outputName string }{
				{"./input", "input"}, {"./input", "symlink"}, {"./symlink", "input"}, {"./input", "hardlink"},
			} {
				script := testCase.formatCommand(paths.inputName) + " " + flagName + " " + paths.outputName
				expectScriptError(t, directory, script, "also an input")
			}
		}
		expectScriptError(t, directory, testCase.formatCommand("./input")+" >>input", "also an input")
		expectScriptError(t, directory, testCase.formatCommand("/dev/stdin")+" -o input <input", "also an input")
	}
}

func TestInputTruncatedByShellRedirectionIsDetected(t *testing.T) {
	directory := createSampleDirectory(t)
	writeFile(t, filepath.Join(directory, "empty"), "")
	for _, args := range []string{"hash empty --hash-seed 0", "trace convert trace.jsonl empty", "simulate empty"} {
		expectScriptError(t, directory, "kvlens "+args+" >empty", "also an input")
	}
	// A redirection to a new file in an input directory is allowed.
	runScript(t, directory, "mkdir traces; cp trace.jsonl traces; kvlens simulate traces >traces/report.txt")
}

func TestTwoOutputsToSameFileAreRejected(t *testing.T) {
	directory := createSampleDirectory(t)
	requireNoError(t, os.Symlink("old0", filepath.Join(directory, "link")))
	requireNoError(t, os.Symlink("new", filepath.Join(directory, "dangling")))
	for _, testCase := range commandCases {
		script := testCase.formatCommand(testCase.inputName)
		expectScriptError(t, directory, script+" -o old0 >>old0",
			"standard output is also redirected to this file")
		for _, flagName := range testCase.outputFlags[1:] {
			for _, paths := range [][2]string{
				{"old0", "./old0"}, {"old0", "link"}, {"new", "new"}, {"new", "dangling"},
			} {
				expectScriptError(t, directory, script+" -o "+paths[0]+" "+flagName+" "+paths[1],
					"two outputs have this path")
			}
		}
	}
	command, stderr := newShellCommand(directory,
		"kvlens simulate trace.jsonl --requests-out /dev/stdout --steps-out -")
	command.Stdout = new(bytes.Buffer)
	expectCommandError(t, command, stderr, "two outputs have this destination")
}

func TestBrokenPipeIsSilentAndOutputFilesAreWritten(t *testing.T) {
	directory := createSampleDirectory(t)
	scripts := []string{"kvlens --help", "kvlens simulate trace.jsonl --step-base 6ms --steps-out - -o report"}
	for _, testCase := range commandCases {
		scripts = append(scripts, testCase.formatCommand(testCase.inputName))
	}
	for _, script := range scripts {
		command, stderr := newShellCommand(directory, "exec "+script)
		command.Stdout = openBrokenPipe(t)
		if err := command.Run(); err != nil || strings.Contains(stderr.String(), "kvlens: ") {
			t.Errorf("%s: got %v and %q, expected no error", script, err, stderr)
		}
	}
	if !strings.Contains(readRegularFiles(t, directory)["report"], "finished") {
		t.Error("the report file was not written after the broken pipe")
	}
}

func TestBrokenPipePreservesGateExitCode(t *testing.T) {
	for _, args := range []string{
		"diff report.json --fail-on 'requests.finished>0'", "sweep trace.jsonl --slo 'requests.finished<1'",
	} {
		command, stderr := newShellCommand(createSampleDirectory(t), "exec kvlens "+args)
		command.Stdout = openBrokenPipe(t)
		if err := command.Run(); command.ProcessState.ExitCode() != 1 {
			t.Errorf("%s: got %v and %q, expected exit status 1", args, err, stderr)
		}
	}
}

// waitForFIFOReader opens the FIFO at path for writing as soon as the FIFO has a reader.
func waitForFIFOReader(path string) (*os.File, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		writer, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil || time.Now().After(deadline) {
			return writer, err
		}
		time.Sleep(time.Millisecond)
	}
}

func TestSignalsLeaveNoPartialFile(t *testing.T) {
	directory := createSampleDirectory(t)
	fifoPath := filepath.Join(directory, "pipe")
	requireNoError(t, syscall.Mkfifo(fifoPath, 0o600))
	originalFiles := readRegularFiles(t, directory)
	for _, testCase := range commandCases {
		script := "exec " + testCase.formatCommand("./pipe") + formatOverwriteFlags(testCase.outputFlags)
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			command, stderr := newShellCommand(directory, script)
			requireNoError(t, command.Start())
			// The signal arrives while kvlens is blocked on its input. Most commands open their outputs before reading
			// input.
			writer, openErr := waitForFIFOReader(fifoPath)
			requireNoError(t, command.Process.Signal(signal))
			err := command.Wait()
			if command.ProcessState.ExitCode() != 130 || stderr.String() != "kvlens: interrupted\n" {
				t.Fatalf("%s: got %v and %q, expected exit status 130", script, err, stderr)
			}
			requireNoError(t, openErr)
			requireNoError(t, writer.Close())
			if !maps.Equal(readRegularFiles(t, directory), originalFiles) {
				t.Fatalf("%s modified the files in its directory", script)
			}
		}
	}
}
