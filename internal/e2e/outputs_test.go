//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestDescriptorPathWritesToOpenDescriptor(t *testing.T) {
	directory := createSampleDirectory(t)
	requireNoError(t, os.Symlink("/dev/fd/3", filepath.Join(directory, "link")))
	expected := "first\n" + runScript(t, directory, "kvlens trace convert trace.jsonl") + "last\n"
	descriptors := map[string]string{"/dev/stdout": "1", "/dev/stderr": "2", "/dev/fd/3": "3", "link": "3"}
	for name, descriptor := range descriptors {
		script := "{ echo first >&N; kvlens trace convert trace.jsonl -o " + name + "; echo last >&N; } N>log; cat log"
		if actual := runScript(t, directory, strings.ReplaceAll(script, "N", descriptor)); actual != expected {
			t.Errorf("-o %s: got %.200q, expected %.200q", name, actual, expected)
		}
	}
	for args, expectedMessage := range map[string]string{
		"trace convert trace.jsonl -o /dev/fd/3 3>>trace.jsonl":          "also an input",
		"simulate trace.jsonl -o old0 --requests-out /dev/fd/3 3>>old0":  "two outputs have this destination",
		"simulate trace.jsonl -o /dev/fd/3 --requests-out old0 3>>old0":  "two outputs have this destination",
		"simulate trace.jsonl -o new.json --requests-out /dev/fd/3 3>&-": "descriptor 3 is not open",
	} {
		expectScriptError(t, directory, "kvlens "+args, expectedMessage)
	}
	log := runScript(t, directory, "echo first >log; kvlens simulate trace.jsonl -o log 2>>log || cat log")
	if !strings.HasPrefix(log, "first\nkvlens: cannot write log: standard error is also redirected to this file") {
		t.Errorf("got %.200q in the file of standard error, expected its first line and the error", log)
	}
}

func TestBrokenPipeStopsOnlyItsOutput(t *testing.T) {
	directory := createSampleDirectory(t)
	copyTestData(t, directory, "agents.jsonl") // the rows exceed the buffer, so a write fails during the run
	writer := openBrokenPipe(t)
	const unmetSLOArgs = " agents.jsonl --vary gpu=h100,h200 --slo 'ttft_ms.p99<1' "
	for _, testCase := range []struct {
		args, expectedOutput string
		expectedExitCode     int
	}{
		{"sweep" + unmetSLOArgs + "--requests-out - >&3", "", 1},
		{"compare" + unmetSLOArgs + "--steps-out /dev/fd/3", "h200", 1},
		{"simulate agents.jsonl --limit 50 --steps-out /dev/fd/3", "finished", 0},
		{"simulate agents.jsonl --limit 50 --steps-out /dev/fd/3 --requests-out -", `"ttft_us"`, 0},
		{"analyze agents.jsonl --requests-out /dev/fd/3", "requests", 0},
		{"trace generate --sessions 1000000 -o /dev/fd/3", "", 0},
	} {
		command, stderr := newShellCommand(directory, "exec kvlens "+testCase.args)
		command.ExtraFiles = []*os.File{writer}
		stdout, _ := command.Output()
		if command.ProcessState.ExitCode() != testCase.expectedExitCode ||
			!strings.Contains(string(stdout), testCase.expectedOutput) {
			t.Errorf("%s: got %v, %.100q and %q, expected exit status %d and %q",
				testCase.args, command.ProcessState, stdout, stderr, testCase.expectedExitCode, testCase.expectedOutput)
		}
	}
}

func TestOutputDoesNotOverwriteTraceOrBenchmark(t *testing.T) {
	directory := createSampleDirectory(t)
	copyTestData(t, directory, "gateway.jsonl")
	runScript(t, directory, "gzip <gateway.jsonl >log; cp made-up-bench.json bench; "+
		`printf 'Title\nTIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-20 10:00:00,5,6\n' >table; `+
		`{ echo 'truncated"}'; echo '{"other":1}'; cat gateway.jsonl; } >damaged`)
	for _, testCase := range commandCases {
		for _, flagName := range testCase.outputFlags {
			script := testCase.formatCommand(testCase.inputName) + " " + flagName
			expectScriptError(t, directory, script+" log", "it is a trace")
			expectScriptError(t, directory, script+" bench", "it is a benchmark result")
		}
	}
	for _, script := range []string{
		"kvlens trace generate -o table",
		"kvlens trace generate -o damaged",
		"kvlens trace convert gateway.jsonl --to mooncake -o trace.jsonl",
		"cat trace.jsonl | kvlens simulate - --requests-out trace.jsonl",
	} {
		expectScriptError(t, directory, script, "it is a trace")
	}
}

func TestShellPatternAfterOutputFlagOverwritesNothing(t *testing.T) {
	directory := createSampleDirectory(t)
	runScript(t, directory, `for n in 9 10; do
		kvlens trace generate --sessions $n -o day$n.jsonl; cp report.json run$n.json
	done`)
	for _, args := range []string{"trace convert -o day*", "simulate --requests-out day*", "render -o run*"} {
		expectScriptError(t, directory, "kvlens "+args, "first match of a shell pattern")
	}
	runScript(t, directory, "kvlens trace convert day9.jsonl -o day10.jsonl")
}

func TestRerunReplacesItsEarlierOutputs(t *testing.T) {
	directory := createSampleDirectory(t)
	scripts := []string{
		"kvlens trace convert trace.jsonl --to mooncake -o out", "kvlens trace convert trace.jsonl --anonymize -o out",
	}
	for _, testCase := range commandCases {
		for _, flagName := range testCase.outputFlags {
			script := testCase.formatCommand(testCase.inputName) + " " + flagName
			scripts = append(scripts, script+" out.json")
			writesOnlyJSON := strings.HasPrefix(script, "kvlens trace") || strings.HasPrefix(script, "kvlens hash")
			if !writesOnlyJSON && flagName != "--perfetto-out" {
				scripts = append(scripts, script+" out.csv")
			}
		}
	}
	for _, script := range scripts {
		runScript(t, directory, "rm -f out*; "+script+"; "+script)
	}
}

func TestOutputWithPromptsInheritsInputPermissions(t *testing.T) {
	directory := t.TempDir()
	copyTestData(t, directory, "chat.jsonl", "gateway.jsonl")
	t.Setenv("MODEL", filepath.Join(testenv.FindModuleRoot(t), "testdata", "tiny-model"))
	runScript(t, directory, `umask 022; chmod 640 chat.jsonl; chmod 600 gateway.jsonl
		kvlens trace convert chat.jsonl -o tokens.jsonl
		kvlens trace convert - -o redirected.jsonl <gateway.jsonl
		kvlens trace convert gateway.jsonl --anonymize -o anonymous.jsonl
		kvlens analyze gateway.jsonl --show-text -o quoted.json --requests-out rows.csv
		kvlens render quoted.json -o quoted.html
		kvlens analyze gateway.jsonl -o unquoted.html
		echo 'Be brief. {{ messages }}' >template; chmod 600 template
		kvlens simulate chat.jsonl --tokenizer "$MODEL" --chat-template template -o template.json -o digest.html
		kvlens render template.json -o copy.json
		kvlens simulate chat.jsonl --tokenizer "$MODEL" -o default.json
		cp default.json private.json; chmod 600 private.json; kvlens render private.json -o default-copy.json
		umask 077; kvlens trace convert chat.jsonl -o masked.jsonl`)
	for name, expected := range map[string]fs.FileMode{
		"tokens.jsonl": 0o640, "redirected.jsonl": 0o600, "anonymous.jsonl": 0o644, "quoted.json": 0o600,
		"rows.csv": 0o644, "quoted.html": 0o600, "unquoted.html": 0o644, "masked.jsonl": 0o600,
		"template.json": 0o600, "copy.json": 0o600, "digest.html": 0o644, "default.json": 0o644,
		"default-copy.json": 0o644,
	} {
		info, err := os.Stat(filepath.Join(directory, name))
		requireNoError(t, err)
		if info.Mode() != expected {
			t.Errorf("%s has mode %v, expected %v", name, info.Mode(), expected)
		}
	}
}
