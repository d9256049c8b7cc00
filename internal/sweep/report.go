// Package sweep runs a comparison or a sweep. It expands a grid of settings, replays or searches each point, and builds
// the JSON report with its SLO results and baseline deltas. It also merges shards.
package sweep

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// The kinds of report.
const (
	Compare = "compare"
	Sweep   = "sweep"
)

// A Report contains the runs of a grid.
type Report struct {
	Schema string `json:"schema"`
	Kind   string `json:"kind"`
	// Input is the input summary of the first run that has a report.
	Input *report.Input `json:"input"`
	// Config contains the explicitly set flags, and reproduces the runs.
	Config json.RawMessage `json:"config"`
	// PointCount is the number of runs in all shards.
	PointCount int    `json:"points"`
	Shard      *Shard `json:"shard"`
	// DifferingSettings are the flags that no axis varies, and whose values differ between the runs' configs.
	DifferingSettings []string `json:"differing_settings"`
	// Settings is nil in a sweep. Settings[0] is the baseline.
	Settings []Setting       `json:"settings"`
	Runs     []Run           `json:"runs"`
	Warnings []trace.Warning `json:"warnings"`
}

// A Run is the result of one point of the grid. If Search is not nil, the Run is the replay at the best value.
type Run struct {
	Name string               `json:"name"`
	Vary reportconfig.Choices `json:"vary"`
	// MeetsSLO is nil if there is no objective.
	MeetsSLO *bool   `json:"meets_slo"`
	SLO      []Check `json:"slo"`
	Search   *Search `json:"search"`
	// Error is the reason why Report is nil, or why the SLO cannot be evaluated.
	Error  *string            `json:"error"`
	Report *report.Simulation `json:"report"`
}

// SatisfiesSLO reports whether r.MeetsSLO is non-nil and true.
func (r *Run) SatisfiesSLO() bool { return r.MeetsSLO != nil && *r.MeetsSLO }

// IsSLOUnmet reports whether the grid has an SLO that no run meets. It returns false for a shard.
func (r *Report) IsSLOUnmet() bool {
	return r.Shard == nil && len(r.Runs) > 0 && r.Runs[0].MeetsSLO != nil &&
		!slices.ContainsFunc(r.Runs, func(run Run) bool { return run.SatisfiesSLO() })
}

// HaveAllRunsFailed reports whether every run of the grid has an error. It returns false for a shard.
func (r *Report) HaveAllRunsFailed() bool {
	hasSucceeded := func(run Run) bool { return run.Error == nil }
	return r.Shard == nil && len(r.Runs) > 0 && !slices.ContainsFunc(r.Runs, hasSucceeded)
}

// SetDerivedFields sets the fields of r that are derived from r.Runs.
func (r *Report) SetDerivedFields() {
	r.Schema, r.Input, r.Warnings = report.Schema, nil, []trace.Warning{}
	if i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.Report != nil }); i >= 0 {
		r.Input = &r.Runs[i].Report.Input
	}
	if r.Runs == nil {
		r.Runs = []Run{}
	}
	r.DifferingSettings = r.listDifferingFlags()
	r.addDifferentRequestsWarning()
	if r.IsSLOUnmet() {
		message := "no run meets the objective" + r.describeClosestRun()
		r.Warnings = append(r.Warnings, trace.Warning{Code: "slo_not_met", Message: message})
	}
	r.addRunWarnings()
}

// addRunWarnings adds the warnings of the runs to r, with one entry for each kind of warning.
func (r *Report) addRunWarnings() {
	type warningGroup struct {
		trace.Warning
		firstRunName         string
		runCount             int
		hasDifferentMessages bool
	}
	var groups []warningGroup
	for i := range r.Runs {
		for _, warning := range r.Runs[i].listWarnings() {
			index := slices.IndexFunc(groups, func(group warningGroup) bool {
				return group.Code == warning.Code &&
					(group.Message == warning.Message || !config.IsSettingWarning(warning.Code))
			})
			if index < 0 {
				index, groups = len(groups), append(groups, warningGroup{
					Warning: warning, firstRunName: r.Runs[i].Name,
				})
			}
			group := &groups[index]
			group.runCount++
			group.hasDifferentMessages = group.hasDifferentMessages || warning.Message != group.Message
		}
	}
	for _, group := range groups {
		switch {
		case group.runCount >= len(r.Runs) && !group.hasDifferentMessages:
		case group.runCount == 1:
			group.Message = "in " + group.firstRunName + ": " + group.Message
		default:
			group.Message = fmt.Sprintf("in %s of %s, such as %s: %s", humanize.FormatInt(group.runCount),
				humanize.FormatCount(len(r.Runs), "run"), group.firstRunName, group.Message)
		}
		r.Warnings = append(r.Warnings, group.Warning)
	}
}

func (r *Run) listWarnings() (warnings []trace.Warning) {
	if r.Error != nil {
		warnings = append(warnings, trace.Warning{Code: "run_failed", Message: *r.Error})
	}
	if search := r.Search; search != nil && search.InconclusiveReason != "" && r.Error == nil {
		warnings = append(warnings, trace.Warning{Code: "search_inconclusive", Message: search.InconclusiveReason})
	}
	if search := r.Search; search != nil && search.IsAtRangeEnd() && !search.IsAtFlagLimit {
		warnings = append(warnings, trace.Warning{Code: "search_at_end", Message: fmt.Sprintf(
			"the objective is met at the end of the range of --%s; widen the range to find the limit", search.Goal)})
	}
	if search := r.Search; search != nil && search.countNonMonotonicProbes() > 0 {
		warnings = append(warnings, trace.Warning{
			Code: "search_not_monotonic",
			Message: fmt.Sprintf(
				"the objective is missed at %s of %s within the limit that was found, "+
					"so the result is not monotonic; the HTML page plots those values",
				humanize.FormatCount(search.countNonMonotonicProbes(), "value"), search.Flag),
		})
	}
	if r.Report != nil {
		warnings = append(warnings, r.Report.Warnings...)
	}
	return warnings
}

// ListVariedFlags returns the names of the varied flags, in order of first occurrence in r.Runs.
func (r *Report) ListVariedFlags() (flagNames []string) {
	for _, run := range r.Runs {
		for _, choice := range run.Vary {
			if !slices.Contains(flagNames, choice.FlagName) {
				flagNames = append(flagNames, choice.FlagName)
			}
		}
	}
	return flagNames
}
