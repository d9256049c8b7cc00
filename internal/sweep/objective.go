package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

// A Check is the result of one --slo rule for one run.
type Check struct {
	Rule  string   `json:"rule"`
	Field string   `json:"field"`
	Limit float64  `json:"limit"`
	Value *float64 `json:"value"`
	IsMet bool     `json:"met"`
	// Headroom is the distance from Value to Limit. It is negative if Value violates the rule.
	Headroom        *float64 `json:"headroom"`
	HeadroomPercent *float64 `json:"headroom_percent"`
}

// ValidateSLOFields returns an error if a rule of slo references an unknown field. It needs no replay, so the caller
// can reject the rule before any replay starts.
func ValidateSLOFields(slo rule.List) error {
	return (&Run{Report: &report.Simulation{
		Hardware: &report.Hardware{}, Tier: &report.Tier{}, Timeline: &report.Timeline{},
		TTFTHistogram: &report.Histogram{},
		Cache:         report.Cache{Losses: &report.Losses{}}, Observed: &report.Observed{},
		Cluster: &report.Cluster{
			Transfer: &report.Transfer{}, FillGate: &report.FillGate{}, Pools: []report.ReplicaPool{},
		},
	}}).EvaluateSLO(slo)
}

// EvaluateSLO sets r.SLO and r.MeetsSLO from slo, which may be empty. It returns an error if a rule references an
// unknown or non-numeric field.
func (r *Run) EvaluateSLO(slo rule.List) error {
	r.SLO = []Check{}
	if len(slo) == 0 {
		return nil
	}
	r.MeetsSLO = new(false)
	if r.Report == nil {
		return nil
	}
	tree, isAllFinished := document.FromValue(r.Report), CountUnfinished(r.Report) == 0
	*r.MeetsSLO = isAllFinished
	for _, sloRule := range slo {
		check := Check{
			Rule:  sloRule.String(),
			Field: sloRule.Field.String(),
			Limit: *rule.ToNullableFloat(sloRule.Limit()),
		}
		switch value, err := sloRule.Field.FindNumber(tree); {
		case err == nil:
			headroom := sloRule.ComputeHeadroom(value)
			check.Value, check.IsMet = rule.ToNullableFloat(value), sloRule.IsTrueFor(value)
			check.Headroom = rule.ToNullableFloat(headroom)
			check.HeadroomPercent = rule.ToNullableFloat(rule.ComputePercent(headroom, sloRule.Limit()))
		case !errors.Is(err, rule.ErrNull):
			return fmt.Errorf("--slo %s: %w", sloRule, err)
		case isAllFinished: // with unfinished requests, a null metric is an ordinary SLO violation
			r.Error = new(fmt.Sprintf("--slo %s cannot be evaluated: %v", sloRule, err))
		}
		r.SLO, *r.MeetsSLO = append(r.SLO, check), *r.MeetsSLO && check.IsMet
	}
	if r.hasNoMeasuredRequests() {
		*r.MeetsSLO = false
		r.Error = new("--slo cannot be evaluated: " + noMeasuredRequestsCause + "; " + noMeasuredRequestsHint)
	}
	return nil
}

const (
	noMeasuredRequestsCause = "the warm-up covers every request"
	noMeasuredRequestsHint  = "shorten --warmup, or specify it as a percentage, such as 20%"
)

// hasNoMeasuredRequests reports whether every request of r finished and the warm-up covers every request.
func (r *Run) hasNoMeasuredRequests() bool {
	runReport := r.Report
	return runReport != nil && runReport.Requests.Finished > 0 && runReport.Requests.Measured == 0 &&
		CountUnfinished(runReport) == 0
}

// describeViolation returns the reason why r, which must have a report, does not meet its SLO.
func (r *Run) describeViolation() string {
	if unfinishedCount := CountUnfinished(r.Report); unfinishedCount > 0 {
		if truncatedCount := CountTruncated(r.Report); truncatedCount > 0 {
			return fmt.Sprintf("%s did not finish (%s truncated by --max-model-len)",
				humanize.FormatCount(unfinishedCount, "request"), humanize.FormatInt(truncatedCount))
		}
		return humanize.FormatCount(unfinishedCount, "request") + " did not finish"
	}
	for _, check := range r.SLO {
		if !check.IsMet && check.Value != nil {
			return fmt.Sprintf("%s is %s", check.Field, strconv.FormatFloat(*check.Value, 'g', 6, 64))
		}
	}
	return "a metric is null"
}

// computeSLOScore returns the minimum headroom of r's rules, which ranks the runs that violate an SLO. A higher score
// is closer to meeting the SLO.
func (r *Run) computeSLOScore() (minHeadroom float64) {
	switch {
	case r.Report == nil:
		return math.Inf(-1)
	case r.Error != nil:
		return -math.MaxFloat64
	case CountUnfinished(r.Report) > 0: // less than any headroom, and increasing with the output tokens
		return -math.MaxFloat64 / float64(2+r.Report.Throughput.OutputTokens)
	}
	for _, check := range r.SLO {
		if headroom := cmp.Or(check.HeadroomPercent, check.Headroom); headroom != nil {
			minHeadroom = min(minHeadroom, *headroom)
		}
	}
	return minHeadroom
}

func (r *Report) describeClosestRun() string {
	run := slices.MaxFunc(r.Runs, func(a, b Run) int { return cmp.Compare(a.computeSLOScore(), b.computeSLOScore()) })
	if run.Report == nil {
		return ""
	}
	return fmt.Sprintf("; the nearest is %s, where %s", run.Name, run.describeViolation())
}
