package sweep

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A NamedReport is the stored report of one replay.
type NamedReport struct {
	Path   string
	Report *report.Simulation
}

// CompareReports returns a comparison of the stored reports in replays. Each run is named after its file.
func CompareReports(replays []NamedReport) *Report {
	var configs []*document.Node
	countByName, hasSameInput := map[string]int{}, true
	for _, replay := range replays {
		configs = append(configs, document.FromValue(replay.Report.Config))
		hasSameInput = hasSameInput && replay.Report.Input.Digest == replays[0].Report.Input.Digest
		countByName[extractRunName(replay.Path)]++
		replay.Report.Requests.Truncated = CountTruncated(replay.Report)
	}
	flags := findDifferingFlags(configs...)
	var comparison Comparison
	for i, replay := range replays {
		run := Run{Name: extractRunName(replay.Path), SLO: []Check{}, Report: replay.Report}
		if countByName[run.Name] > 1 {
			run.Name = replay.Path
		}
		for _, flag := range flags {
			value := reportconfig.RedactPrompts(flag, configs[i].Field(flag))
			run.Vary = append(run.Vary, reportconfig.Choice{FlagName: flag, Value: document.FromValue(value.JSON())})
		}
		comparison.AddRun(run, nil)
	}
	gridReport := &Report{
		Kind: Compare, Config: json.RawMessage("{}"), PointCount: len(replays),
		Runs: comparison.runs, Settings: comparison.BuildSettings(),
	}
	gridReport.SetDerivedFields()
	if !hasSameInput {
		gridReport.Warnings = append(
			gridReport.Warnings,
			trace.Warning{
				Code:    "inputs_differ",
				Message: "the reports have different input requests, so they differ in more than their settings",
			},
		)
	}
	return gridReport
}

func extractRunName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".json")
	return name
}
