package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/render/perfetto"
	"github.com/kvlens/kvlens/internal/replay"
	"github.com/kvlens/kvlens/simulate"
)

// A SimulateJob contains the arguments of the simulate command.
type SimulateJob struct {
	TracePaths []string
	Settings   config.Settings
	// Args are the command-line arguments for the commands that the report suggests, or nil to suggest no command.
	Args config.Args

	Report ReportOutput
	Rows   RowOutput
	// PerfettoPath is the value of --perfetto-out.
	PerfettoPath string
}

// Run replays the trace and writes all outputs.
func (j SimulateJob) Run(ctx context.Context, env Env) error {
	settings := j.Settings.WithConvertedBlockPool().WithRequiredTemplate()
	j.Report.loggedSources = settings.Sources
	resolution, err := settings.Resolve(config.TraceStats{})
	if err != nil {
		return err
	}
	var topology render.Topology
	topology.AddCluster(resolution.Config.Cluster)
	// The outputs are created first, so that an invalid path fails before the replay runs.
	env.Files.ProtectInputs(slices.Concat(j.TracePaths, settings.Options.ListFiles())...)
	j.Report.configHasPrompts = settings.Options.ReaderOptions().Text.HasPrompts()
	files, err := j.Report.createFiles(env.Files)
	if err != nil {
		return err
	}
	writers, err := j.Rows.createWriters(env.Files, nil, topology)
	if err != nil {
		return err
	}
	timeline, err := j.createTimeline(env.Files, topology.HasCluster)
	if err != nil {
		return err
	}

	loadedTrace, err := env.loadTrace(ctx, j.TracePaths, settings.Options.ReaderOptions(), chat.ForReplay)
	if err != nil {
		return err
	}
	hooks := replay.Hooks{OnProgress: env.Progress.TrackTask("replaying"), OnStep: newStepCallback(writers, timeline)}
	output, err := replay.Run(ctx, loadedTrace, &settings, hooks)
	if err != nil {
		return err
	}
	env.Progress.Close()

	err = cmp.Or(writers.writeRequests(nil, output.Result), writers.close())
	if err == nil && timeline != nil {
		err = timeline.Close(output.Result.Requests)
	}
	if err != nil {
		return err
	}
	view := render.Simulation{
		Report:       output.Report,
		AssumedFlags: output.ListAssumptions(),
		Origins:      settings.ListOrigins(),
	}
	if j.Args != nil {
		view.FormatArgs = j.Args.FormatWithFlags
	}
	// Report files must not contain file names, so they omit the arguments and the origins.
	if err := files.writeReport(render.Simulation{Report: view.Report, AssumedFlags: view.AssumedFlags}); err != nil {
		return err
	}
	return j.Report.printAndCommit(env, view, j.Rows.RequestsPath, j.Rows.StepsPath, j.PerfettoPath)
}

// createTimeline creates the output of --perfetto-out, or returns nil if j.PerfettoPath is empty.
func (j SimulateJob) createTimeline(fileSet *outfile.Set, isCluster bool) (*perfetto.Writer, error) {
	path := j.PerfettoPath
	switch extension := outfile.UncompressedExtension(path); {
	case path == "":
		return nil, nil
	case path == outfile.StdoutPath && (j.Rows.RequestsPath == path || j.Rows.StepsPath == path):
		return nil, errors.New("--perfetto-out cannot share standard output with --requests-out or --steps-out; " +
			"specify a file for one of them")
	case extension != "" && extension != ".json":
		return nil, fmt.Errorf("--perfetto-out %s: unsupported extension %s; "+
			"the timeline is JSON, so use .json or .json.gz", path, extension)
	}
	file, err := createOutput(fileSet, path, outputContent{})
	if err != nil {
		return nil, err
	}
	return perfetto.NewWriter(file, isCluster), nil
}

// newStepCallback returns a function that writes each step to the step rows and to timeline. It returns nil if both
// outputs are disabled, because a replay without a step callback is much faster.
func newStepCallback(writers rowWriters, timeline *perfetto.Writer) func(*simulate.Step) error {
	switch {
	case writers.steps == nil && timeline == nil:
		return nil
	case writers.steps == nil:
		return timeline.WriteStep
	case timeline == nil:
		return writers.steps.BeginRun(nil)
	}
	writeRow := writers.steps.BeginRun(nil)
	return func(step *simulate.Step) error { return cmp.Or(writeRow(step), timeline.WriteStep(step)) }
}
