package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kvlens/kvlens/internal/sweep"
)

// A comparisonRunner runs kvlens compare and caches the results.
type comparisonRunner struct {
	binaryPath, traceDirectory string
	// resultCache is keyed by the flags of the command.
	resultCache map[string][]sweep.Setting
	// err is the first error. runComparison runs no command while err is set.
	err error
}

// runComparison runs kvlens compare on workload at load with extraFlags, and returns the results of each setting.
// If the command fails or a request does not finish, it sets r.err and returns nil.
func (r *comparisonRunner) runComparison(workload *workloadSpec, load, extraFlags string) []sweep.Setting {
	flags := strings.Join([]string{workload.flags, workload.loadFlag, load, extraFlags, "--format json"}, " ")
	if settings, ok := r.resultCache[flags]; ok || r.err != nil {
		return settings
	}
	tracePath := filepath.Join(r.traceDirectory, workload.traceFile)
	command := exec.Command(r.binaryPath, append([]string{"compare", tracePath}, strings.Fields(flags)...)...)
	var stderr strings.Builder
	command.Stderr = &stderr
	var report sweep.Report
	stdout, err := command.Output()
	if err == nil {
		err = json.Unmarshal(stdout, &report)
	}
	for _, run := range report.Runs {
		if run.Report == nil || sweep.CountUnfinished(run.Report) > 0 {
			err = fmt.Errorf("run %s has unfinished requests", run.Name)
		}
	}
	if err != nil {
		r.err = fmt.Errorf("%v: %w: %sset the trace directory with make study TRACES=DIR", command, err, &stderr)
		return nil
	}
	r.resultCache[flags] = report.Settings
	return report.Settings
}
