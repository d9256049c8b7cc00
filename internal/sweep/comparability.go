package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// DifferentRequestsCode is the code of the warning that some runs did not finish or measure the same requests.
const DifferentRequestsCode = "different_requests"

// LowOverlapCode is the code of the warning that two runs have similar measured request counts, but a small
// intersection of measured requests.
const LowOverlapCode = "low_measured_overlap"

var truncatedCountPattern = regexp.MustCompile(`cut short the output of ([\d,]+) request`)

// CountTruncated returns requests.truncated. For a stored report that predates the field, it parses the count from the
// output_truncated warning.
func CountTruncated(r *report.Simulation) int {
	for _, warning := range r.Warnings {
		if warning.Code != "output_truncated" || r.Requests.Truncated > 0 {
			continue
		}
		if match := truncatedCountPattern.FindStringSubmatch(warning.Message); match != nil {
			truncatedCount, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
			return truncatedCount
		}
	}
	return r.Requests.Truncated
}

// CountUnfinished returns the number of requests in r that did not finish, or whose output was truncated.
func CountUnfinished(r *report.Simulation) int {
	return r.Input.Requests - r.Requests.Finished + CountTruncated(r)
}

// CountRejectedInput returns input.rejected_requests, or 0 if r was produced without a tokenizer.
func CountRejectedInput(r *report.Simulation) int {
	if r.Input.RejectedRequests == nil {
		return 0
	}
	return *r.Input.RejectedRequests
}

// haveSameUnfinished reports whether a and b have the same set of unfinished requests. If either report has no
// UnfinishedDigest, it compares only the counts.
func haveSameUnfinished(a, b *report.Simulation) bool {
	digestA, digestB := a.Requests.UnfinishedDigest, b.Requests.UnfinishedDigest
	return CountUnfinished(a) == CountUnfinished(b) && CountTruncated(a) == CountTruncated(b) &&
		CountRejectedInput(a) == CountRejectedInput(b) && (digestA == digestB || digestA == "" || digestB == "")
}

// measuredTolerancePercent is the maximum relative difference between the fractions of finished requests that two
// comparable runs measured. If --warmup is a duration, almost any change of settings slightly changes the number of
// measured requests.
const measuredTolerancePercent = 10

// HaveSimilarMeasured reports whether the ratios of measured to finished requests in a and b differ by at most
// measuredTolerancePercent.
func HaveSimilarMeasured(a, b *report.Simulation) bool {
	scaledA := int64(a.Requests.Measured) * int64(b.Requests.Finished)
	scaledB := int64(b.Requests.Measured) * int64(a.Requests.Finished)
	return scaledA == scaledB || 100*min(scaledA, scaledB) >= (100-measuredTolerancePercent)*max(scaledA, scaledB)
}

func haveSameFinished(a, b *report.Simulation) bool {
	return a.Input.Requests == b.Input.Requests && haveSameUnfinished(a, b)
}

// AreComparable reports whether a and b finished the same requests and satisfy HaveSimilarMeasured.
func AreComparable(a, b *report.Simulation) bool {
	return haveSameFinished(a, b) && HaveSimilarMeasured(a, b)
}

// DependsOnFinishedRequests reports whether fieldPath is a latency or a hit rate. The delta of such a field is invalid
// between runs that finished different requests.
func DependsOnFinishedRequests(fieldPath string) bool {
	return strings.Contains(fieldPath, "_ms.") || strings.Contains(fieldPath, "hit_rate")
}

// NewDifferentRequestsWarning returns the warning that the reports a and b, named nameA and nameB, finished or measured
// different requests.
func NewDifferentRequestsWarning(nameA string, a *report.Simulation, nameB string, b *report.Simulation) trace.Warning {
	if haveSameUnfinished(a, b) && !HaveSimilarMeasured(a, b) {
		return trace.Warning{Code: DifferentRequestsCode, Message: fmt.Sprintf(
			"the runs measured different requests, so their latencies and hit rates are not comparable: after the "+
				"warm-up, %s measured %s of %s; %s measured %s of %s; set --warmup to the same percentage in all runs",
			nameA, humanize.FormatInt(a.Requests.Measured), humanize.FormatCount(a.Requests.Finished, "request"),
			nameB, humanize.FormatInt(b.Requests.Measured), humanize.FormatCount(b.Requests.Finished, "request"))}
	}
	describeRun := func(name string, r *report.Simulation) string {
		totalText := humanize.FormatCount(r.Input.Requests+CountRejectedInput(r), "request")
		text := fmt.Sprintf("%s finished %s of %s", name, humanize.FormatInt(r.Input.Requests-CountUnfinished(r)),
			totalText)
		if truncatedCount := CountTruncated(r); truncatedCount > 0 {
			text += " and truncated " + humanize.FormatInt(truncatedCount)
		}
		return text
	}
	return trace.Warning{Code: DifferentRequestsCode, Message: fmt.Sprintf(
		"the runs finished different requests, so their latencies and hit rates are not comparable: %s; %s",
		describeRun(nameA, a), describeRun(nameB, b))}
}

// findBaselineRun returns the run among baselineIndexes that has the seed of run. If no seed matches, it returns the
// run at baselineIndexes[0].
func findBaselineRun(runs []Run, baselineIndexes []int, run *Run) *Run {
	hasSameSeed := func(i int) bool { return runs[i].Vary.Lookup(SeedFlag).Equal(run.Vary.Lookup(SeedFlag)) }
	return &runs[baselineIndexes[max(slices.IndexFunc(baselineIndexes, hasSameSeed), 0)]]
}

// findIncomparableRun returns the first run of setting for which AreComparable is false, and the matching run of
// baseline. Both results are nil if all runs are comparable.
func findIncomparableRun(runs []Run, baseline, setting *Setting) (baselineRun, run *Run) {
	for _, i := range setting.RunIndexes {
		baselineRun = findBaselineRun(runs, baseline.RunIndexes, &runs[i])
		if !AreComparable(baselineRun.Report, runs[i].Report) {
			return baselineRun, &runs[i]
		}
	}
	return nil, nil
}

// findIncomparablePair returns the first two runs that finished different requests, or nil. A sweep has no deltas, so
// for a sweep it compares only the unfinished and measured requests, and ignores the request count.
func (r *Report) findIncomparablePair() (firstRun, otherRun *Run) {
	if r.Kind == Compare {
		for i := 1; i < len(r.Settings) && otherRun == nil; i++ {
			firstRun, otherRun = findIncomparableRun(r.Runs, &r.Settings[0], &r.Settings[i])
		}
		return firstRun, otherRun
	}
	for i := range r.Runs {
		switch run := &r.Runs[i]; {
		case run.Report == nil:
		case firstRun == nil:
			firstRun = run
		case !haveSameUnfinished(firstRun.Report, run.Report), !HaveSimilarMeasured(firstRun.Report, run.Report):
			return firstRun, run
		}
	}
	return nil, nil
}

// addDifferentRequestsWarning adds a warning if the runs are not comparable. It must be called before any other warning
// is added.
func (r *Report) addDifferentRequestsWarning() {
	if firstRun, otherRun := r.findIncomparablePair(); otherRun != nil {
		warning := NewDifferentRequestsWarning(firstRun.Name, firstRun.Report, otherRun.Name, otherRun.Report)
		r.Warnings = append(r.Warnings, warning)
	} else if i := slices.IndexFunc(r.Settings, r.hasLowOverlap); i >= 0 {
		setting := r.Settings[i]
		r.Warnings = append(r.Warnings, trace.Warning{Code: LowOverlapCode, Message: fmt.Sprintf(
			"the warm-up covers different requests in each run: %s shares only %s of its %s with %s, "+
				"and the deltas include the other requests; a shorter --warmup increases the overlap",
			setting.Name, humanize.FormatInt(setting.BaselineDelta.RequestCount),
			humanize.FormatCount(r.countMeasured(setting), "measured request"), r.Settings[0].Name)})
	}
}

// hasLowOverlap reports whether the baseline's warm-up covers more than measuredTolerancePercent of the requests that
// setting measured.
func (r *Report) hasLowOverlap(setting Setting) bool {
	if setting.BaselineDelta == nil {
		return false
	}
	requestCounts := r.Runs[setting.RunIndexes[0]].Report.Requests
	return requestCounts.Measured < requestCounts.Finished &&
		100*setting.BaselineDelta.RequestCount < (100-measuredTolerancePercent)*r.countMeasured(setting)
}

func (r *Report) countMeasured(setting Setting) (measuredCount int) {
	for _, i := range setting.RunIndexes {
		measuredCount += r.Runs[i].Report.Requests.Measured
	}
	return measuredCount
}
