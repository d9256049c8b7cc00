package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// TestScripts runs the scenarios in testdata/script. KVLENS_UPDATE=1 rewrites their expected outputs.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", "script"),
		UpdateScripts: os.Getenv("KVLENS_UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", filepath.Join(testenv.FindModuleRoot(t), "testdata"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"apply-hint":      applyHint,
			"copy-prefix":     copyPrefix,
			"expect-error":    expectError,
			"expect-failure":  expectFailure,
			"expect-files":    expectFiles,
			"replace-text":    replaceText,
			"validate-report": validateReportFiles,
		},
	})
}

// expectError implements "expect-error TEXT ARG...". kvlens ARG... must exit with code 2, write an error message that
// contains TEXT to standard error, and write nothing to standard output.
func expectError(ts *testscript.TestScript, _ bool, args []string) {
	expectExitCode(ts, 2, args[1:])
	if stderr := ts.ReadFile("stderr"); !strings.HasPrefix(stderr, "kvlens: ") || !strings.Contains(stderr, args[0]) {
		ts.Fatalf("standard error does not contain %q", args[0])
	}
	if ts.ReadFile("stdout") != "" {
		ts.Fatalf("standard output is not empty")
	}
}

// expectFailure implements "expect-failure ARG...". kvlens ARG... must exit with code 1, which reports a failed gate,
// a missed objective or a hash mismatch.
func expectFailure(ts *testscript.TestScript, _ bool, args []string) { expectExitCode(ts, 1, args) }

func expectExitCode(ts *testscript.TestScript, exitCode int, args []string) {
	expected := "exit status " + strconv.Itoa(exitCode)
	if err := ts.Exec("kvlens", args...); err == nil || err.Error() != expected {
		ts.Fatalf("got %v, expected %s", err, expected)
	}
}

// validateReportFiles implements "validate-report FILE...", which validates each FILE against the strict schema.
func validateReportFiles(ts *testscript.TestScript, _ bool, args []string) {
	compiledSchema, err := loadStrictSchema()
	ts.Check(err)
	for _, path := range args {
		ts.Check(validateJSON(compiledSchema, []byte(ts.ReadFile(path))))
	}
}

// replaceText implements "replace-text OLD NEW SOURCE DESTINATION", which copies SOURCE to DESTINATION with the first
// occurrence of OLD replaced by NEW.
func replaceText(ts *testscript.TestScript, _ bool, args []string) {
	prefix, suffix, ok := strings.Cut(ts.ReadFile(args[2]), args[0])
	if !ok {
		ts.Fatalf("%s does not contain %q", args[2], args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[3]), []byte(prefix+args[1]+suffix), 0o600))
}

// copyPrefix implements "copy-prefix N SOURCE DESTINATION", which copies the first N bytes of SOURCE to DESTINATION.
func copyPrefix(ts *testscript.TestScript, _ bool, args []string) {
	byteCount, err := strconv.Atoi(args[0])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(ts.ReadFile(args[1])[:byteCount]), 0o600))
}

// expectFiles implements "expect-files DIRECTORY NAME...". The entries of DIRECTORY, hidden files included, must be
// exactly NAME....
func expectFiles(ts *testscript.TestScript, _ bool, args []string) {
	entries, err := os.ReadDir(ts.MkAbs(args[0]))
	ts.Check(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if actual, expected := strings.Join(names, " "), strings.Join(args[1:], " "); actual != expected {
		ts.Fatalf("directory %s contains [%s], expected [%s]", args[0], actual, expected)
	}
}
