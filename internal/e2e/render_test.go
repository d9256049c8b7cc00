package e2e

import (
	"bytes"
	"encoding/csv"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/reportcases"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/render"
)

func TestStoredAndFreshReportsRenderIdenticallyAndEscapeUserText(t *testing.T) {
	// Only a fresh report has the lists of settings, and the original arguments in its suggested commands.
	settingsPattern := regexp.MustCompile(`(?s)(Settings  |Assumed ).*`)
	argumentsPattern := regexp.MustCompile(`(kvlens compare) testdata.*? (--vary)`)
	for name, args := range reportcases.ListCommands(t, runKvlens) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reportPath := testenv.WriteTempFile(t, runKvlens(t, append(args, "--format=json")...))
			for _, format := range render.Formats() {
				freshOutput := runKvlens(t, append(args, "--format", string(format))...)
				freshOutput = argumentsPattern.ReplaceAll(freshOutput, []byte("$1 TRACE --config REPORT.json $2"))
				storedOutput := runKvlens(t, "render", reportPath, "--format", string(format))
				if !bytes.Equal(storedOutput, settingsPattern.ReplaceAll(freshOutput, nil)) {
					t.Errorf("%s of the stored report: got\n%s\nexpected\n%s", format, storedOutput, freshOutput)
				}
				expectEscapedText(t, format, freshOutput)
			}
			diffOutput := runKvlens(t, "diff", reportPath, reportPath)
			if !bytes.Contains(diffOutput, []byte("passed: no metric differs")) {
				t.Errorf("the report differs from itself:\n%s", diffOutput)
			}
		})
	}
}

var unescapedMarkdownPattern = regexp.MustCompile(`[^\\](\*@|\|</)|<img|</script|@all`)

// expectEscapedText checks that output contains no unescaped part of reportcases.InjectionText.
func expectEscapedText(t *testing.T, format render.Format, output []byte) {
	t.Helper()
	switch {
	case bytes.Contains(output, []byte("\x1b")):
		t.Errorf("the %s output contains a terminal escape sequence", format)
	case format == render.Markdown && unescapedMarkdownPattern.Match(output),
		format == render.HTML && bytes.Contains(output, []byte("<img")):
		t.Errorf("the %s output contains unescaped markup:\n%s", format, output)
	case format == render.CSV:
		expectEscapedCSV(t, output)
	}
}

// expectEscapedCSV checks that no cell of output is a formula or contains an escape sequence, and returns the records.
func expectEscapedCSV(t *testing.T, output []byte) [][]string {
	t.Helper()
	records, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err != nil || len(records) < 2 {
		t.Fatalf("got %d CSV records and error %v, expected at least 2 records", len(records), err)
	}
	for _, cell := range slices.Concat(records...) {
		if strings.IndexAny(cell, "=+@") == 0 || strings.Contains(cell, "\x1b") {
			t.Errorf("the cell %q is not escaped", cell)
		}
	}
	return records
}

func TestCSVRowsEscapeUserText(t *testing.T) {
	tracePath := reportcases.WriteInjectionTrace(t)
	requestsPath, stepsPath := filepath.Join(t.TempDir(), "requests.csv"), filepath.Join(t.TempDir(), "steps.csv.gz")
	runKvlens(t, "simulate", tracePath, "--requests-out", requestsPath, "--steps-out", stepsPath)
	expectEscapedCSV(t, readFile(t, stepsPath))
	expectedID := "'" + strings.ReplaceAll(reportcases.InjectionText, "\x1b", `\x1b`) + "first"
	if id := expectEscapedCSV(t, readFile(t, requestsPath))[1][0]; id != expectedID {
		t.Errorf("got the id %q, expected %q", id, expectedID)
	}
	runKvlens(t, "analyze", tracePath, "--requests-out", requestsPath)
	expectEscapedCSV(t, readFile(t, requestsPath))
}

func TestHTMLSizeDoesNotGrowWithTraceSize(t *testing.T) {
	for _, command := range []string{"simulate", "compare", "analyze"} {
		measurePageBytes := func(sessionCount string) int {
			traceContent := runKvlens(t, "trace", "generate", "--seed=1", "--sessions", sessionCount)
			return len(runKvlens(t, command, testenv.WriteTempFile(t, traceContent), "--format=html"))
		}
		smallPageBytes, largePageBytes := measurePageBytes("30"), measurePageBytes("600")
		if maxBytes := min(smallPageBytes*3/2, 80_000); largePageBytes > maxBytes {
			t.Errorf("%s: got %d bytes for 30 sessions and %d bytes for 600 sessions, expected at most %d",
				command, smallPageBytes, largePageBytes, maxBytes)
		}
	}
}
