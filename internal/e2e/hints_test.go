package e2e

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// applyHint implements "apply-hint PROBLEM 'FIX | FIX...' ARG...". kvlens ARG... must print a message that contains
// PROBLEM and the first flag of each FIX. With that FIX applied, kvlens must succeed and not print PROBLEM.
// applySuggestion describes the syntax of FIX.
func applyHint(ts *testscript.TestScript, _ bool, args []string) {
	problem, fixes, commandArgs := args[0], strings.Split(args[1], " | "), args[2:]
	findProblem := func(args []string) (message string, err error) {
		err = ts.Exec("kvlens", args...)
		// Join the lines that a table has wrapped.
		output := regexp.MustCompile(`\n +`).ReplaceAllString(ts.ReadFile("stderr")+ts.ReadFile("stdout"), " ")
		return regexp.MustCompile(`.*` + regexp.QuoteMeta(problem) + `.*`).FindString(output), err
	}
	message, _ := findProblem(commandArgs) // the problem may be an error or a warning
	for _, fix := range fixes {
		if !slices.Contains(extractFlagNames(message), extractFlagNames(fix)[0]) {
			ts.Fatalf("no message that contains %q suggests %s: %q", problem, fix, message)
		}
		remainingMessage, err := findProblem(applySuggestion(commandArgs, fix))
		if err != nil || remainingMessage != "" {
			ts.Fatalf("%s does not resolve the problem: %v: %s", fix, err, remainingMessage)
		}
	}
}

// applySuggestion returns a copy of args with suggestion applied. suggestion is "--flag value...", which is appended,
// "remove --flag", which deletes that flag and its value, or "--flag value... in place of --other", which appends
// --flag and deletes --other.
func applySuggestion(args []string, suggestion string) []string {
	addedArgs, removedFlag, _ := strings.Cut(suggestion, " in place of ")
	if flagName, ok := strings.CutPrefix(suggestion, "remove "); ok {
		addedArgs, removedFlag = "", flagName
	}
	args = slices.Clone(args)
	if removedFlag != "" {
		startIndex := slices.Index(args, removedFlag)
		endIndex := startIndex + 1
		if endIndex < len(args) && !strings.HasPrefix(args[endIndex], "--") {
			endIndex++
		}
		args = slices.Delete(args, startIndex, endIndex)
	}
	return append(args, strings.Fields(addedArgs)...)
}

// extractFlagNames returns the names of the flags in message, in order and without their leading dashes.
func extractFlagNames(message string) (names []string) {
	for _, match := range regexp.MustCompile(`--([a-z][a-z.-]*[a-z])`).FindAllStringSubmatch(message, -1) {
		names = append(names, match[1])
	}
	return names
}

// TestEverySuggestedFlagIsApplied fails if a message in the source suggests a flag that hints.txtar never applies.
func TestEverySuggestedFlagIsApplied(t *testing.T) {
	const (
		hintVerbs = "add|decrease|give|increase|lower|pass|raise|reduce|remove|set|shorten|specify|try|use"
		// A count below minHintCount means that the messages use a verb that is missing from hintVerbs.
		minHintCount = 45
	)
	var appliedFlags []string
	casePattern := regexp.MustCompile(`(?m)^apply-hint '[^']*' ('[^']*'|\S+)`)
	for _, match := range casePattern.FindAllSubmatch(readFile(t, "testdata/script/hints.txtar"), -1) {
		appliedFlags = append(appliedFlags, extractFlagNames(string(match[1]))...)
	}
	concatenationPattern := regexp.MustCompile(`"\s*\+\s*"`)
	hintPattern := regexp.MustCompile(`(?i)"[^"\n]*?\b(?:` + hintVerbs + `) (--[a-z.-]+)`)
	hintCount := 0
	requireNoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source := concatenationPattern.ReplaceAll(readFile(t, path), nil)
		for _, match := range hintPattern.FindAllSubmatch(source, -1) {
			hintCount++
			if flagName := extractFlagNames(string(match[1]))[0]; !slices.Contains(appliedFlags, flagName) {
				t.Errorf("%s suggests --%s, which no case of hints.txtar applies", path, flagName)
			}
		}
		return nil
	}))
	t.Logf("found %d hints", hintCount)
	if hintCount < minHintCount {
		t.Errorf("expected at least %d hints; add the verbs of the other hints to hintVerbs", minHintCount)
	}
}
