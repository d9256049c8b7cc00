package sweep

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// burstDurationRatio is the ratio of a replay's duration to its session arrival window above which the sessions count
// as one burst.
const burstDurationRatio = 10

// IsAtRangeEnd reports whether the SLO is met at the strictest bound of the range: the upper bound for --maximize, and
// the lower bound for --minimize.
func (s *Search) IsAtRangeEnd() bool { return s.BestValue != nil && s.NearestFailingValue == nil }

// haveEqualResults reports whether two or more of the runs have reports, all with the same latencies and hits.
func haveEqualResults(runs []*Run) bool {
	runs = slices.DeleteFunc(runs, func(r *Run) bool { return r.Report == nil })
	selectResults := func(r *report.Simulation) report.Simulation {
		return report.Simulation{TTFT: r.TTFT, E2E: r.E2E, Cache: r.Cache, Throughput: r.Throughput}
	}
	return len(runs) > 1 && !slices.ContainsFunc(runs, func(r *Run) bool {
		return !reflect.DeepEqual(selectResults(r.Report), selectResults(runs[0].Report))
	})
}

// ValidateRangeEnd checks r, for which Search.IsAtRangeEnd must be true. If Search.Flag has no effect or does not
// increase the load, Search.BestValue is not a limit of the deployment, so ValidateRangeEnd clears Search.BestValue and
// sets Search.InconclusiveReason. It also sets r.Error if no value in the range could have been a limit.
func (r *Run) ValidateRangeEnd(load workload.LoadProfile, ineffectiveFlags []config.IneffectiveFlag) {
	cause := r.findInvalidFlagCause(load, ineffectiveFlags)
	isError := cause != ""
	if !isError {
		cause = r.findSaturationCause(load)
	}
	if cause != "" {
		r.setInconclusive(cause, isError)
	}
}

// setInconclusive clears r.Search.BestValue and records cause in r.Search.InconclusiveReason. If isError is true, it
// also sets r.Error.
func (r *Run) setInconclusive(cause string, isError bool) {
	search := r.Search
	search.BestValue, search.IsAtFlagLimit = nil, false
	search.InconclusiveReason = fmt.Sprintf("--%s %s found no limit: %s", search.Goal, search.Flag, cause)
	if isError {
		r.Error = &search.InconclusiveReason
	}
}

// findInvalidFlagCause returns the reason why varying r.Search.Flag cannot find a capacity limit of the deployment,
// based on load and ineffectiveFlags, or "".
func (r *Run) findInvalidFlagCause(load workload.LoadProfile, ineffectiveFlags []config.IneffectiveFlag) string {
	search := r.Search
	maximizesRateScale := search.Goal == Maximize && search.Flag == "rate-scale"
	if maximizesRateScale && 2*load.DependentCount > load.RequestCount {
		return fmt.Sprintf("%s of %s wait for an earlier request, so --rate-scale has little effect on the load; "+
			"search copies or session-rate instead, as in --maximize copies=1..16",
			humanize.FormatInt(load.DependentCount), humanize.FormatCount(load.RequestCount, "request"))
	}
	if !search.hasEqualResults {
		return ""
	}
	const cause = "every probed value gives the same latencies and hits"
	isSearchedFlag := func(entry config.IneffectiveFlag) bool { return entry.FlagName == search.Flag }
	if i := slices.IndexFunc(ineffectiveFlags, isSearchedFlag); i >= 0 {
		return cause + ": " + ineffectiveFlags[i].String()
	}
	if warning := r.findNoEffectWarning(); warning != nil && warning.Code != "tier_unused" {
		return cause + ": " + warning.Message
	}
	switch {
	case maximizesRateScale:
		return cause + "; search copies or session-rate instead, as in --maximize copies=1..16"
	case search.Goal == Maximize && !slices.Contains([]string{"concurrency", "session-rate", "limit"}, search.Flag):
		return cause + "; search another flag"
	}
	// If a capacity, such as the block pool size, is never reached, the limit is below the range.
	return ""
}

// findSaturationCause returns the reason why a value of r.Search.Flag beyond the range would produce identical results,
// or "".
func (r *Run) findSaturationCause(load workload.LoadProfile) string {
	const hint = "; add --copies, or search it, as in --maximize copies=1..16"
	search, sessionsText := r.Search, humanize.FormatCount(load.SessionCount, "session")
	switch {
	case search.hasEqualResults && r.findNoEffectWarning() != nil:
		return "every probed value gives the same latencies and hits: " + r.findNoEffectWarning().Message
	case search.Goal != Maximize:
	case search.Flag == "concurrency" && *search.BestValue > float64(load.SessionCount):
		return "the objective is met with the trace's " + sessionsText + " all in flight" + hint
	case search.Flag == "session-rate" &&
		burstDurationRatio*float64(load.SessionCount) / *search.BestValue < r.Report.Engine.ElapsedSeconds:
		return "the objective is met with the trace's " + sessionsText + " started in one burst" + hint
	case search.Flag == "limit" && *search.BestValue > float64(load.RequestCount):
		return "the objective is met with the complete trace" + hint
	}
	return ""
}

// findNoEffectWarning returns the warning in r.Report that r.Search.Flag has no effect, or nil.
func (r *Run) findNoEffectWarning() *trace.Warning {
	hasSearchedPrefix := func(prefixes ...string) bool {
		flagName := config.BaseName(r.Search.Flag)
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(flagName, prefix) })
	}
	for i, warning := range r.Report.Warnings {
		if isNoEffectWarning(warning, hasSearchedPrefix) {
			return &r.Report.Warnings[i]
		}
	}
	return nil
}
