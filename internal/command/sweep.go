package command

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A GridJob contains the arguments of the sweep or the compare command, which differ only in Kind.
type GridJob struct {
	sweep.Job
	TracePaths []string
	Report     ReportOutput
	Rows       RowOutput
}

// Run replays every point of the grid and writes all outputs. If no run meets the --slo objective, Run then returns
// ErrCheckFailed.
func (j GridJob) Run(ctx context.Context, env Env) error {
	plan, err := sweep.NewPlan(j.Job)
	if err != nil {
		return err
	}
	variantSources := plan.Grid.ListServerSources()
	j.Report.loggedSources = slices.Concat(plan.Base.Sources, variantSources)
	var runChoices []reportconfig.Choices
	var topology render.Topology
	env.Files.ProtectInputs(slices.Concat(j.TracePaths, plan.Grid.ListFiles())...)
	for i := range plan.Endpoints {
		point := &plan.Endpoints[i]
		env.Files.ProtectInputs(point.Options.ListFiles()...)
		j.Report.configHasPrompts = j.Report.configHasPrompts || point.Options.Reader.Text.HasPrompts()
		runChoices = append(runChoices, point.Vary)
		if j.Rows != (RowOutput{}) {
			resolution, _ := point.Resolve(config.TraceStats{}) // a run with invalid settings has no rows
			topology.AddCluster(resolution.Config.Cluster)
		}
	}
	if len(plan.Grid.SLO) > 0 {
		env.Files.IgnoreClosedPipes()
	}
	files, err := j.Report.createFiles(env.Files)
	if err != nil {
		return err
	}
	labels := render.NewRunLabels(runChoices)
	writers, err := j.Rows.createWriters(env.Files, labels, topology)
	if err != nil {
		return err
	}
	if j.Report.hasJSONOutput(files) {
		if err := sweep.CheckReportSize(j.Kind, &plan.Grid, plan.Endpoints); err != nil {
			return err
		}
	}
	gridIO := env.newGridIO(writers, labels)
	gridIO.HasMultipleReaders = plan.HasMultipleReaders()
	gridIO.LoadTrace, err = env.newTraceLoader(j.TracePaths, gridIO.HasMultipleReaders)
	if err != nil {
		return err
	}
	gridReport, err := plan.Execute(ctx, gridIO)
	if err != nil {
		return err
	}
	env.Progress.Close()
	if err := writers.close(); err != nil {
		return err
	}
	view := render.Grid{Report: gridReport, Origins: plan.ListOrigins()}
	err = j.Report.writeAndCommit(env, files, view, j.Rows.RequestsPath, j.Rows.StepsPath)
	if err == nil {
		for _, message := range plan.Base.ListVariantMessages(variantSources) {
			env.PrintWarning(message)
		}
	}
	return resolveCheckError(gridReport.IsSLOUnmet(), err)
}

// newGridIO returns the progress and row callbacks of a grid. The caller must set the trace loader.
func (env Env) newGridIO(writers rowWriters, labels render.RunLabels) sweep.IO {
	gridIO := sweep.IO{
		StartProgress: func() func(doneCount, totalCount int64) { return env.Progress.TrackTask("replaying") },
	}
	if writers.requests != nil {
		gridIO.WriteRequests = func(run *sweep.Run, result *simulate.Result) error {
			return writers.writeRequests(labels.BuildCells(run), result)
		}
	}
	if writers.steps != nil {
		gridIO.NewStepWriter = func(run *sweep.Run) func(*simulate.Step) error {
			return writers.steps.BeginRun(labels.BuildCells(run))
		}
	}
	return gridIO
}

// newTraceLoader returns the loader of the trace at paths. If hasMultipleReaders is true, the loader can be called more
// than once.
func (env Env) newTraceLoader(paths []string, hasMultipleReaders bool) (sweep.TraceLoader, error) {
	if !hasMultipleReaders {
		return func(ctx context.Context, options config.ReaderOptions, _ bool) (*trace.Trace, error) {
			return env.loadTrace(ctx, paths, options, chat.ForReplay)
		}, nil
	}
	pipeContent, err := bufferPipe(paths)
	return func(ctx context.Context, readerOptions config.ReaderOptions, isFirst bool) (*trace.Trace, error) {
		options, err := readerOptions.BuildTraceOptions(chat.ForReplay)
		if err != nil {
			return nil, err
		}
		if isFirst { // the other readers would repeat these warnings, in an arbitrary order
			env.setRecordErrorHandlers(&options)
		}
		if pipeContent != nil {
			inputName := infile.FormatInputName(paths[0])
			return trace.Load(ctx, trace.NewReader(bytes.NewReader(pipeContent), inputName, options))
		}
		reader, err := trace.Open(paths, options)
		if err != nil {
			return nil, err
		}
		return trace.Load(ctx, reader)
	}, err
}

// bufferPipe returns the content of a trace that is a pipe, or nil if none of paths is a pipe.
func bufferPipe(paths []string) ([]byte, error) {
	const hint = "varying a trace reader flag requires reading the trace more than once, so save it to a file"
	switch {
	case !slices.ContainsFunc(paths, infile.IsStream):
		return nil, nil
	case len(paths) > 1:
		return nil, fmt.Errorf("one of the %d traces is a pipe; %s", len(paths), hint)
	}
	content, err := infile.ReadRawBytes(paths[0], limits.MaxPipeBytes)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, hint)
	}
	return content, nil
}
