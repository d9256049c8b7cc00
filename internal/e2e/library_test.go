package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// TestLibraryReportMatchesCommandReport builds a report through the Go API, and passes it to diff and render.
func TestLibraryReportMatchesCommandReport(t *testing.T) {
	reader, err := trace.Open([]string{sampleTracePath}, trace.Options{})
	requireNoError(t, err)
	loadedTrace, err := trace.Load(t.Context(), reader)
	requireNoError(t, err)
	config, err := simulate.ConfigFor("llama-3.1-70b", "h100", 4)
	requireNoError(t, err)
	config.MaxModelLen, config.Tiers = 30_000, []simulate.Tier{config.MooncakeStore(100_000)}
	result, err := simulate.Run(t.Context(), loadedTrace, config)
	requireNoError(t, err)
	var reportJSON bytes.Buffer
	requireNoError(t, report.NewSimulation(loadedTrace.Summary(), result).WriteJSON(&reportJSON))
	requireNoError(t, validateIfReport(reportJSON.Bytes()))

	libraryReportPath := filepath.Join(t.TempDir(), "library.json")
	commandReportPath := filepath.Join(t.TempDir(), "command.json")
	writeFile(t, libraryReportPath, reportJSON.Bytes())
	runOnSampleTrace(t, "simulate", "--model llama-3.1-70b --gpu h100 --tensor-parallel-size 4 "+
		"--max-model-len 30000 --external-blocks 100000", "-o", commandReportPath)
	runKvlens(t, "diff", libraryReportPath, commandReportPath) // fails if any metric differs

	// The library's report has no config, so the table must not show default values for its settings.
	table := string(runKvlens(t, "render", libraryReportPath))
	for _, expected := range []string{"reaches --max-model-len\n", " GPU blocks, mooncake tier of "} {
		if !strings.Contains(table, expected) {
			t.Errorf("the table does not contain %q:\n%s", expected, table)
		}
	}
}
