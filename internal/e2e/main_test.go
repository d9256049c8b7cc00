package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvlens/kvlens/cmd"
	"github.com/kvlens/kvlens/report"
)

const sampleTracePath = "testdata/agents.jsonl"

// TestMain adds kvlens to the PATH, so that tests can run it as a process.
func TestMain(m *testing.M) {
	testscript.Main(moduleRootRunner{m}, map[string]func(){"kvlens": func() { os.Exit(cmd.Main()) }})
}

// A moduleRootRunner runs the tests in the module's root directory, to which their paths are relative.
type moduleRootRunner struct{ tests *testing.M }

func (r moduleRootRunner) Run() int {
	if err := os.Chdir(filepath.Join("..", "..")); err != nil {
		panic(err)
	}
	return r.tests.Run()
}

// newCommand returns a command whose processes skip the race detector's delay of 1 s at exit.
func newCommand(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return command
}

// runKvlens runs kvlens with args and returns its standard output. The command must succeed, and a JSON report must
// match the strict schema.
func runKvlens(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := newCommand("kvlens", args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v: %s", command, err, &stderr)
	}
	// render outputs a stored report unchanged, without the fields that later versions added.
	if args[0] != "render" {
		if err := validateIfReport(stdout); err != nil {
			t.Fatalf("%v: %v", command, err)
		}
	}
	return stdout
}

// runOnSampleTrace runs a kvlens command on the sample trace. flags is split at white space, and extraArgs is not.
func runOnSampleTrace(t *testing.T, command, flags string, extraArgs ...string) []byte {
	t.Helper()
	return runKvlens(t, slices.Concat([]string{command, sampleTracePath}, strings.Fields(flags), extraArgs)...)
}

// runForReport runs kvlens with args and --format=json, and returns the decoded report.
func runForReport[T any](t *testing.T, args ...string) T {
	t.Helper()
	return decodeJSON[T](t, runKvlens(t, slices.Concat(args, []string{"--format=json"})...))
}

// runSimulation runs kvlens simulate with args, and returns the decoded report.
func runSimulation(t *testing.T, args ...string) *report.Simulation {
	t.Helper()
	return runForReport[*report.Simulation](t, append([]string{"simulate"}, args...)...)
}
