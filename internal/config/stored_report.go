package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A storedReport contains the derived flags and the setting warnings of a report that is used as a config file.
type storedReport struct {
	configJSON json.RawMessage
	// derivedFlagNames are the flags whose values are derived from other settings. measuredFlagNames are the flags that
	// set a measured block pool.
	derivedFlagNames, measuredFlagNames []string
	// hasDerivedBlockSize reports that an analysis used the block size of its trace.
	hasDerivedBlockSize bool
	// warningsByRun has the setting warnings by run name. The key is "" for a report without runs.
	warningsByRun map[string][]trace.Warning
}

// A reportSummary has the fields of a stored report, of any kind, that a storedReport is built from.
type reportSummary struct {
	Kind     string          `json:"kind"`
	Config   json.RawMessage `json:"config"`
	Input    report.Input    `json:"input"`
	Warnings []trace.Warning `json:"warnings"`
	Runs     []struct {
		Name   string `json:"name"`
		Report *struct {
			Warnings []trace.Warning `json:"warnings"`
		} `json:"report"`
	} `json:"runs"`
}

// readStoredReport returns entries with auto for each derived size, and with --kv-cache-size-tokens for a measured
// block pool. reportJSON is nil unless the file is a report. The first result is nil if the file is neither a report
// nor a report's config object.
func readStoredReport(reportJSON []byte, entries []*document.Node) (*storedReport, []*document.Node) {
	var summary reportSummary
	_ = json.Unmarshal(reportJSON, &summary) // a missing or mistyped field keeps its zero value
	reportInfo := &storedReport{configJSON: summary.Config, warningsByRun: summary.groupSettingWarnings()}
	switch {
	case summary.Kind == "simulate":
		entries = reportInfo.dropDerivedBlockCounts(entries)
		reportInfo.replaceDerivedValues(entries, summary.isLengthLimitReached())
	case summary.Kind == "analyze":
		fields := document.NewObject(entries).Fields()
		reportInfo.hasDerivedBlockSize = fields.ReadString("block_size") == summary.deriveBlockSize(fields)
	case reportJSON != nil:
	case isReplayConfig(entries):
		entries = reportInfo.dropDerivedBlockCounts(entries)
		reportInfo.replaceDerivedValues(entries, true)
	default:
		return nil, entries
	}
	// The reader must infer a trace's block size again, to repeat its warning. The config of a grid has only
	// explicitly set flags.
	if len(summary.Runs) == 0 && summary.hasWarning("trace_block_size_inferred") {
		entries = slices.DeleteFunc(entries, func(entry *document.Node) bool {
			return NormalizeName(entry.Name) == traceBlockSizeFlagName
		})
	}
	return reportInfo, entries
}

// isReplayConfig reports whether entries have the rarely set flags that the config of every replay has.
func isReplayConfig(entries []*document.Node) bool {
	return !slices.ContainsFunc(engineFlags.listNames(identifiesReplayConfig), func(flagName string) bool {
		return !slices.ContainsFunc(entries, func(entry *document.Node) bool {
			return BaseName(entry.Name) == flagName
		})
	})
}

// deriveBlockSize returns the default block size of a stored analysis with configFields.
func (s *reportSummary) deriveBlockSize(configFields *document.Fields) string {
	switch {
	case s.Input.Unit == "bytes":
		return strconv.Itoa(workload.TextBlockSize)
	case s.Input.Tokenized():
		return strconv.Itoa(simulate.DefaultConfig().BlockSize)
	default:
		return configFields.ReadString("trace_block_size")
	}
}

// isLengthLimitReached reports whether --max-model-len rejected or truncated a request of a stored replay.
func (s *reportSummary) isLengthLimitReached() bool {
	return s.hasWarning("rejected_too_long") || s.hasWarning("output_truncated")
}

func (s *reportSummary) hasWarning(code string) bool {
	return slices.ContainsFunc(s.Warnings, func(warning trace.Warning) bool { return warning.Code == code })
}

// groupSettingWarnings returns the value of storedReport.warningsByRun.
func (s *reportSummary) groupSettingWarnings() map[string][]trace.Warning {
	warningsByRun := map[string][]trace.Warning{}
	for _, run := range s.Runs {
		if run.Report != nil {
			warningsByRun[run.Name] = run.Report.Warnings
		}
	}
	if len(warningsByRun) == 0 {
		warningsByRun[""] = slices.Clone(s.Warnings)
	}
	for runName, warnings := range warningsByRun {
		warningsByRun[runName] = slices.DeleteFunc(warnings, func(warning trace.Warning) bool {
			return !IsSettingWarning(warning.Code)
		})
	}
	return warningsByRun
}

// listWarnings returns the warnings of the stored run with runName, or the warnings of all runs if there is no such
// run. r may be nil.
func (r *storedReport) listWarnings(runName string) []trace.Warning {
	if r == nil {
		return nil
	}
	if warnings, ok := r.warningsByRun[runName]; ok {
		return warnings
	}
	return sortWarnings(slices.Concat(slices.Collect(maps.Values(r.warningsByRun))...))
}
