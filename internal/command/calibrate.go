package command

import (
	"context"
	"errors"
	"slices"

	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/render"
)

// A CalibrateJob contains the arguments of the calibrate command.
type CalibrateJob struct {
	// TrainingPaths are the positional arguments, and ValidationPaths are the values of --check.
	TrainingPaths, ValidationPaths []string
	Options                        config.Engine
	Layers                         config.Layers
	Report                         ReportOutput
}

// Run fits and validates the parameters, and writes all outputs.
func (j CalibrateJob) Run(ctx context.Context, env Env) error {
	if len(j.TrainingPaths)+len(j.ValidationPaths) == 0 {
		return errors.New("missing RUN argument; specify a measured run to fit on, " +
			"or validate the default parameters with --check RUN; to measure your server, run: " +
			measurement.BenchmarkCommand)
	}
	trainingRuns, err := j.readRuns(ctx, env, j.TrainingPaths)
	if err != nil {
		return err
	}
	validationRuns, err := j.readRuns(ctx, env, j.ValidationPaths)
	if err != nil {
		return err
	}
	env.Files.ProtectInputs(j.Options.Hardware.Files...)
	j.Report.canReplaceReport = func(string) bool { return true }
	files, err := j.Report.createFiles(env.Files)
	if err != nil {
		return err
	}
	report, err := calibrate.Job{
		InitialParameters: costmodel.DefaultParameters(),
		TrainingRuns:      trainingRuns,
		ValidationRuns:    validationRuns,
		OnProgress:        env.Progress.TrackTask("fitting"),
	}.Run(ctx)
	if err != nil {
		return err
	}
	env.Progress.Close()
	// The defaults differ between runs, so only the explicitly set flags apply to all runs.
	report.Config = config.EncodeFlags(j.Layers.Provenance.SelectSetFlags(j.Options.ServerFlags()))
	settingWarnings := j.Layers.ListWarnings()
	report.Warnings = slices.Insert(report.Warnings, 0, settingWarnings...)
	if i := slices.IndexFunc(settingWarnings, config.AffectsFit); i >= 0 {
		report.StoreWarningCode(settingWarnings[i].Code)
	}
	j.Report.loggedSources = j.Layers.Sources
	return j.Report.writeAndCommit(env, files, render.Calibration{Report: report})
}

// readRuns reads the measured runs at paths. It returns an error if two paths refer to the same requests file.
func (j CalibrateJob) readRuns(ctx context.Context, env Env, paths []string) (runs []*measurement.Run, err error) {
	var requestPaths []string
	for _, path := range paths {
		pathRuns, err := measurement.ReadRuns(ctx, path, j.Options, j.Layers.Provenance)
		if err != nil {
			return nil, err
		}
		for i, run := range pathRuns {
			// One benchmark result file can contain several runs.
			if i == 0 || !slices.Equal(run.Files, pathRuns[i-1].Files) {
				requestPaths = append(requestPaths, run.Files[len(run.Files)-1])
			}
			env.Files.ProtectInputs(slices.Concat(run.Files, run.Server.Hardware.Files)...)
		}
		runs = append(runs, pathRuns...)
	}
	if len(requestPaths) < 2 {
		return runs, nil
	}
	return runs, infile.CheckDistinctFiles(requestPaths)
}
