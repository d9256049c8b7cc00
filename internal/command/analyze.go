package command

import (
	"context"
	"slices"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/render"
)

// An AnalyzeJob contains the arguments of the analyze command.
type AnalyzeJob struct {
	TracePaths []string
	Options    config.Analysis
	Layers     config.Layers
	Report     ReportOutput
	// RequestsPath is the value of --requests-out.
	RequestsPath string
}

// Run analyzes the trace and writes all outputs.
func (j AnalyzeJob) Run(ctx context.Context, env Env) error {
	options, err := j.Options.Resolve(j.Layers)
	if err != nil {
		return err
	}
	j.Report.loggedSources = j.Layers.Sources
	readerOptions := options.ReaderOptions()
	env.Files.ProtectInputs(slices.Concat(j.TracePaths, options.Hardware.Files, readerOptions.Text.ListFiles())...)
	j.Report.hasPrompts, j.Report.configHasPrompts = options.ShowText, readerOptions.Text.HasPrompts()
	files, err := j.Report.createFiles(env.Files)
	if err != nil {
		return err
	}
	rowFile, rowFormat, err := createRowFile(env.Files, "--requests-out", j.RequestsPath)
	if err != nil {
		return err
	}
	loadedTrace, err := env.loadTrace(ctx, j.TracePaths, readerOptions, chat.ForAnalysis)
	if err != nil {
		return err
	}
	result, err := analyze.Run(ctx, loadedTrace, options.Analyze)
	if err != nil {
		return err
	}
	env.Progress.Close()
	result.Report.Config = config.EncodeFlags(options.ListReportedFlags(loadedTrace.Summary(), result.Options))
	settingWarnings := options.ListWarnings(j.Layers, loadedTrace.Summary(), result.Report.Config)
	result.Report.Warnings = slices.Insert(result.Report.Warnings, 0, settingWarnings...)
	if hardware := &options.Hardware; hardware.Model.Name != "" {
		result.Report.AddCapacityBytes(&hardware.Setup)
	}

	// Report files are often published, so without --show-text only a table on a terminal contains prompt text.
	view := render.Analysis{Report: result.Report}
	if !options.ShowText {
		view.Report = view.CloneWithoutText()
	}
	if err := files.writeReport(view); err != nil {
		return err
	}
	if rowFile != nil {
		if err := render.WriteAnalysisRows(rowFile, rowFormat, result); err != nil {
			return err
		}
	}
	if env.IsStdoutTerminal && j.Report.Format == render.Table {
		view.Report = result.Report
	}
	return j.Report.printAndCommit(env, view, j.RequestsPath)
}
