// Package replay runs one replay of a loaded trace with unresolved settings, and builds its complete report.
package replay

import (
	"context"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/explain"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// Hooks are the callbacks of [simulate.Config] that observe a replay. Each may be nil.
type Hooks struct {
	OnStep     func(*simulate.Step) error
	OnProgress func(endedCount, totalCount int64)
}

// An Output is the outcome of one replay.
type Output struct {
	Result *simulate.Result
	Report *report.Simulation
	// Resolved contains the settings that were resolved for the trace.
	Resolved *config.Resolved

	reportedFlags []flagvalue.Flag
}

// Run replays loadedTrace with settings, and returns the complete report. Run opens no file and modifies neither
// loadedTrace nor settings, so concurrent calls may share both.
func Run(ctx context.Context, loadedTrace *trace.Trace, settings *config.Settings, hooks Hooks) (Output, error) {
	output, err := RunInGrid(ctx, loadedTrace, settings, hooks)
	if err != nil {
		return output, err
	}
	AddSettingWarnings(output.Report, settings, config.WarningScope{
		Layers: settings.Layers, IneffectiveFlags: settings.ListIneffectiveFlags(),
		ConfigJSON: output.Report.Config,
	})
	return output, nil
}

// RunInGrid is like [Run], except that the report has no setting warnings. Setting warnings depend on all runs of a
// grid, so the caller passes each report to [AddSettingWarnings] after the last run.
func RunInGrid(ctx context.Context, loadedTrace *trace.Trace, settings *config.Settings, hooks Hooks) (Output, error) {
	requests, input := workload.Unwrap(loadedTrace), loadedTrace.Summary()
	resolution, err := settings.Resolve(config.TraceStats{
		MaxRequestTokens: requests.MaxRequestTokens(), RecordedReplicaCount: new(len(requests.ReplicaNames)),
	})
	if err != nil {
		return Output{}, err
	}
	resolution.Config.OnStep, resolution.Config.OnProgress = hooks.OnStep, hooks.OnProgress
	result, err := simulate.Run(ctx, loadedTrace, resolution.Config)
	if err != nil {
		return Output{}, err
	}
	reportedFlags := resolution.ListReportedFlags(input, &result.Config)
	simulation := report.NewSimulation(input, result)
	simulation.Config = config.EncodeFlags(reportedFlags)
	if message := resolution.DescribeIneffectiveTierTimes(); message != "" {
		simulation.Warnings = append(simulation.Warnings, trace.Warning{Code: "tier_times_no_effect", Message: message})
	}
	explain.Replay{Workload: requests, Settings: &resolution, Result: result, Report: simulation}.CompleteReport()
	return Output{Result: result, Report: simulation, Resolved: &resolution, reportedFlags: reportedFlags}, nil
}

// AddSettingWarnings inserts the warnings about settings before the other warnings of simulation.
func AddSettingWarnings(simulation *report.Simulation, settings *config.Settings, scope config.WarningScope) {
	simulation.Warnings = slices.Insert(simulation.Warnings, 0, settings.ListReplayWarnings(simulation, scope)...)
}

// ListAssumptions returns --FLAG=VALUE for each default that is an assumption about the user's deployment.
func (o Output) ListAssumptions() []string {
	return o.Resolved.ListAssumptions(o.reportedFlags, &o.Result.Config)
}
