package sweep

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/replay"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// IO connects a running grid to its trace and its outputs. Only LoadTrace is required.
type IO struct {
	LoadTrace TraceLoader
	// HasMultipleReaders is true if the points read the trace with different options.
	HasMultipleReaders bool
	// WriteRequests receives the requests of each run that has a report, in the order of the runs.
	WriteRequests func(*Run, *simulate.Result) error
	// NewStepWriter returns the function that receives the steps of a run. NewStepWriter is called in the order of the
	// runs.
	NewStepWriter func(*Run) func(*simulate.Step) error
	// StartProgress returns the function that is notified after each point, or nil.
	StartProgress func() func(doneCount, totalCount int64)
}

// A runner replays the points of a Plan.
type runner struct {
	*Plan
	io     IO
	traces *traceCache
}

// A pointResult is the outcome of one point.
type pointResult struct {
	Run
	point *config.Settings
	// simulation is nil if the point is infeasible, or if runner.needsRequests is false.
	simulation *simulate.Result
	// err is the error that Run.Error describes. Unlike Run.Error, err includes file names.
	err error
}

// Execute replays the points of the plan's shard, and returns the complete report.
func (p *Plan) Execute(ctx context.Context, gridIO IO) (*Report, error) {
	return (&runner{Plan: p, io: gridIO, traces: newTraceCache(gridIO.LoadTrace)}).buildReport(ctx)
}

func (r *runner) buildReport(ctx context.Context) (*Report, error) {
	if r.hardwareDependsOnTrace {
		if err := r.shareHardwareForTrace(ctx); err != nil {
			return nil, err
		}
	}
	gridReport := &Report{Kind: r.Kind, PointCount: len(r.points)}
	if r.Shard.Count > 1 {
		gridReport.Shard = &r.Shard
	}
	var shardPoints []*config.Settings
	for i := range r.points {
		if r.Shard.ContainsPoint(i) {
			shardPoints = append(shardPoints, &r.points[i])
		}
	}
	if err := r.runPoints(ctx, shardPoints, gridReport); err != nil {
		return nil, err
	}
	gridReport.Config = r.encodeConfig(gridReport.Runs)
	r.addSettingWarnings(gridReport, shardPoints)
	gridReport.SetDerivedFields()
	return gridReport, nil
}

// shareHardwareForTrace repeats config.ShareHardware with the length of the trace's longest request. Every shard uses
// the reader options of r.points[0], so that all shards select the same GPUs.
func (r *runner) shareHardwareForTrace(ctx context.Context) error {
	loadedTrace, err := r.traces.openTrace(ctx, &r.points[0])
	if err != nil {
		return nil //nolint:nilerr // the cache keeps the error for the runs that read the trace with these options
	}
	requests := workload.Unwrap(loadedTrace)
	_, err = config.ShareHardware(r.points, r.Grid.isVaried, requests.MaxRequestTokens())
	return err
}

func (r *runner) needsRequests() bool { return r.Kind == Compare || r.io.WriteRequests != nil }

// runPoints appends the run of each of points to gridReport.
func (r *runner) runPoints(ctx context.Context, points []*config.Settings, gridReport *Report) error {
	// If Search.Flag is a reader flag, the traces that later points need are unknown, so all traces stay cached.
	releasesTraces := !config.IsReaderFlag(r.Grid.Search.Flag)
	if releasesTraces {
		for _, point := range points {
			r.traces.addReference(point)
		}
	}
	lookahead := len(points)
	if r.needsRequests() {
		lookahead = 2 // each unconsumed pointResult retains its requests in memory
	}
	var onProgress func(doneCount, totalCount int64)
	if r.io.StartProgress != nil {
		onProgress = r.io.StartProgress()
	}

	var comparison Comparison
	var firstErr error
	compute := func(ctx context.Context, index int) (pointResult, error) { return r.runOrSearch(ctx, points[index]) }
	err := mapInOrder(ctx, len(points), lookahead, compute, func(result pointResult) error {
		if err := r.writeRows(ctx, &result); err != nil {
			return err
		}
		gridReport.Runs = append(gridReport.Runs, result.Run)
		if releasesTraces {
			r.traces.releaseReference(result.point)
		}
		if r.Kind == Compare {
			comparison.AddRun(result.Run, result.listRequests())
		}
		if firstErr == nil && result.err != nil {
			firstErr = fmt.Errorf("in %s: %w", result.Name, result.err)
		}
		if onProgress != nil {
			onProgress(int64(len(gridReport.Runs)), int64(len(points)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if gridReport.HaveAllRunsFailed() {
		return fmt.Errorf("every run failed; %w", firstErr)
	}
	if r.Kind == Compare {
		gridReport.Settings = comparison.BuildSettings()
	}
	return nil
}

func (p *pointResult) listRequests() []simulate.Request {
	if p.simulation == nil {
		return nil
	}
	return p.simulation.Requests
}

// runOrSearch replays point or, if r.Grid.Search is set, searches that range with the other settings of point.
func (r *runner) runOrSearch(ctx context.Context, point *config.Settings) (pointResult, error) {
	if !r.Grid.hasSearch() {
		return r.runPoint(ctx, point, r.needsRequests())
	}
	search := &r.Grid.Search
	runProbe := func(value float64, keepsRequests bool) (pointResult, error) {
		probe, err := search.applyValue(*point, value)
		if err != nil {
			return pointResult{}, err
		}
		return r.runPoint(ctx, &probe, keepsRequests)
	}
	resultByValue := map[float64]pointResult{}
	run, bestValue, err := Bisect(search, Evaluator{
		Run: func(value float64) (run Run, err error) {
			resultByValue[value], err = runProbe(value, false)
			return resultByValue[value].Run, err
		},
		IsFeasible: func(value float64) bool {
			probe, err := search.applyValue(*point, value)
			return err == nil && validatePoint(&probe) == nil
		},
	})
	result := resultByValue[bestValue]
	if err == nil && r.needsRequests() {
		result, err = runProbe(bestValue, true)
	}
	result.Run = run
	if err == nil && run.Search.IsAtRangeEnd() {
		err = r.validateRangeEnd(ctx, point, &result)
	}
	if result.err == nil && result.Error != nil {
		result.err = errors.New(*result.Error)
	}
	return result, err
}

// validateRangeEnd applies [Run.ValidateRangeEnd] to the result of the search from point.
func (r *runner) validateRangeEnd(ctx context.Context, point *config.Settings, result *pointResult) error {
	endpoints, err := r.Grid.Search.listEndpoints(*point)
	if err != nil {
		return err
	}
	loadedTrace, err := r.traces.openTrace(ctx, result.point)
	if err != nil {
		return err
	}
	requests := workload.Unwrap(loadedTrace)
	result.ValidateRangeEnd(requests.ComputeLoadProfile(), config.ListGridIneffectiveFlags(endpoints))
	return nil
}

// runPoint replays point. It returns only fatal errors, and stores an error that is specific to point in the result.
func (r *runner) runPoint(ctx context.Context, point *config.Settings, keepsRequests bool) (pointResult, error) {
	result := pointResult{Name: point.Vary.FormatRunName(), Vary: point.Vary, point: point, err: validatePoint(point)}
	if result.err == nil {
		loadedTrace, err := r.traces.openTrace(ctx, point)
		result.err = err
		switch {
		case err == nil:
			var output replay.Output
			output, result.err = replay.RunInGrid(ctx, loadedTrace, point, replay.Hooks{})
			if keepsRequests {
				result.simulation = output.Result
			}
			result.Report = output.Report
		case !r.io.HasMultipleReaders, errors.As(err, new(syscall.Errno)): // the error is not specific to this point
			return result, err
		}
	}
	if result.err != nil {
		result.Error = new(formatWithoutPath(result.err))
	}
	if err := errors.Join(ctx.Err(), result.EvaluateSLO(r.Grid.SLO)); err != nil {
		return result, err
	}
	if result.err == nil && result.Error != nil {
		result.err = errors.New(*result.Error)
	}
	return result, nil
}

// formatWithoutPath returns the message of err for a report, which must not name a file.
func formatWithoutPath(err error) string {
	if traceErr, ok := errors.AsType[*trace.Error](err); ok {
		anonymousErr := *traceErr
		anonymousErr.File = "the trace"
		return anonymousErr.Error()
	}
	return err.Error()
}

func (r *runner) writeRows(ctx context.Context, result *pointResult) error {
	if result.Report == nil {
		return nil
	}
	if r.io.WriteRequests != nil {
		if err := r.io.WriteRequests(&result.Run, result.simulation); err != nil {
			return err
		}
	}
	if r.io.NewStepWriter == nil {
		return nil
	}
	// Buffering the steps would use too much memory. Replaying result.point again takes less time than writing its
	// steps.
	loadedTrace, err := r.traces.openTrace(ctx, result.point)
	if err != nil {
		return err
	}
	_, err = replay.RunInGrid(ctx, loadedTrace, result.point, replay.Hooks{OnStep: r.io.NewStepWriter(&result.Run)})
	return err
}
