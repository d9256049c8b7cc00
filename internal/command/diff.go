package command

import (
	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/rule"
)

// RunDiff compares the old and the new report at paths, or evaluates rules on the new report if there is only one
// path. If the gate fails, RunDiff writes its report and then returns ErrCheckFailed.
func RunDiff(env Env, paths []string, rules rule.List, output ReportOutput) error {
	storedReports, err := env.readReports(paths)
	if err != nil {
		return err
	}
	output.canReplaceReport = func(kind string) bool { return kind == diff.Kind }
	files, err := output.createFiles(env.Files)
	if err != nil {
		return err
	}
	inputs := []*diff.Input{nil}
	for _, storedReport := range storedReports {
		inputs = append(inputs, &diff.Input{Name: storedReport.Name, Tree: storedReport.Tree})
	}
	report, err := diff.CompareReports(inputs[len(inputs)-2], inputs[len(inputs)-1], rules)
	if err != nil {
		return err
	}
	return resolveCheckError(report.GateFailed, output.writeAndCommit(env, files, render.Diff{Report: report}))
}
