package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/render/reportfile"
	"github.com/kvlens/kvlens/internal/sweep"
)

// RunRender writes the stored reports at paths in the formats of output. It merges the shards of a sweep, and then
// returns ErrCheckFailed if the sweep has an objective that no run meets.
func RunRender(env Env, paths []string, output ReportOutput) error {
	reports, err := env.readReports(paths)
	if err != nil {
		return err
	}
	output.hasPrompts = slices.ContainsFunc(reports, (*reportfile.Report).HasPromptExcerpts)
	output.configHasPrompts = slices.ContainsFunc(reports, (*reportfile.Report).ConfigHasPrompts)
	firstReport := reports[0]
	outputKind := firstReport.Kind
	if firstReport.Simulation != nil && len(reports) > 1 {
		outputKind = sweep.Compare
	}
	output.canReplaceReport = func(kind string) bool { return kind == outputKind }
	files, err := output.createFiles(env.Files)
	if err != nil {
		return err
	}
	for _, report := range reports {
		if report.Kind != firstReport.Kind {
			return fmt.Errorf("the reports have different kinds: %s has kind %s, and %s has kind %s; "+
				"render them separately", firstReport.Name, firstReport.Kind, report.Name, report.Kind)
		}
		if err := report.CheckRequiredFields(); err != nil {
			return err
		}
	}
	var view render.View = render.ReportList(reports)
	switch {
	case firstReport.Kind == sweep.Sweep && (len(reports) > 1 || firstReport.Grid.Shard != nil):
		var shards []sweep.ShardReport
		for _, report := range reports {
			shards = append(shards, sweep.ShardReport{Name: report.Name, Report: report.Grid})
		}
		mergedReport, err := sweep.MergeShards(shards)
		if err != nil {
			return err
		}
		view = render.Grid{Report: mergedReport}
		return resolveCheckError(mergedReport.IsSLOUnmet(), output.writeAndCommit(env, files, view))
	case len(reports) == 1:
		view = render.NewStoredView(firstReport)
	case firstReport.Simulation != nil:
		var replays []sweep.NamedReport
		for _, report := range reports {
			replays = append(replays, sweep.NamedReport{Path: report.Name, Report: report.Simulation})
		}
		view = render.Grid{Report: sweep.CompareReports(replays)}
	}
	return output.writeAndCommit(env, files, view)
}

// readReports reads the stored reports at paths, and protects those files from being overwritten.
func (env Env) readReports(paths []string) (reports []*reportfile.Report, err error) {
	if i := slices.Index(paths, outfile.StdoutPath); i >= 0 && slices.Contains(paths[i+1:], outfile.StdoutPath) {
		return nil, errors.New("only one report can be read from standard input; specify the others as files")
	}
	env.Files.ProtectInputs(paths...)
	for _, path := range paths {
		report, err := reportfile.Read(path)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}
