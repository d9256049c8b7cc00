package sweep

import (
	"slices"

	"github.com/kvlens/kvlens/report"
)

// A SummaryMetric is a numeric field of a simulation report, with its presentation in each command. The JSON, the
// tables and the charts of compare, sweep and simulate, and the row order of diff, all come from these values.
// In every text, {token} is replaced by the unit of the trace: "token" or "byte".
type SummaryMetric struct {
	// Field is the JSON path of the metric in report.Simulation.
	Field string
	// Label is the name of the metric's row in a comparison.
	Label string
	Unit  MetricUnit
	// isIncluded, if not nil, reports whether a report has the metric. A comparison includes the metric if isIncluded
	// is true for at least one report.
	isIncluded func(*report.Simulation) bool
	// NeedsTier omits the comparison's row if no run has an external tier. OmitZero omits the row if the metric is 0 in
	// every run.
	NeedsTier, OmitZero bool

	// SimulateLabel, if not empty, adds the metric to the line with that label in the output of simulate.
	// SimulateSuffix follows the value.
	SimulateLabel, SimulateSuffix string
	// SweepColumn, if not empty, is the header of the metric's column in the table of a sweep.
	SweepColumn string
	// SweepChart, if not nil, is the metric's chart in the HTML page of a sweep.
	SweepChart *MetricChart
	// SweepNeedsCluster omits SweepColumn and SweepChart if no run is a cluster, and moves SweepColumn after the other
	// columns.
	SweepNeedsCluster bool
}

// A MetricChart describes the chart of a summary metric against a varied flag.
type MetricChart struct {
	// Order is the sort key of the chart on the page.
	Order            int
	Title, AxisLabel string
	IsLogScale       bool
}

// A MetricUnit selects the format of a summary metric and of its difference from a baseline.
type MetricUnit int

// The units of summary metrics.
const (
	// UnitCount is a number of events. Its differences are absolute.
	UnitCount MetricUnit = iota
	// UnitFraction is from 0 to 1 and is formatted as a percentage. Its differences are in percentage points.
	UnitFraction
	// UnitMultiplier is a ratio that is formatted as "1.25x".
	UnitMultiplier
	UnitMillis
	UnitSeconds
	UnitPerSecond
)

// summaryMetrics lists the summary metrics in the order of a comparison's rows.
var summaryMetrics = []SummaryMetric{
	{
		Field: "cache.hit_rate", Label: "Hit rate", Unit: UnitFraction, SweepColumn: "hit rate",
		SweepChart: &MetricChart{Order: 3, Title: "Hit rate", AxisLabel: "of prompt {token}s"},
	},
	{Field: "cache.local_hit_rate", Label: "- on the GPU", Unit: UnitFraction, NeedsTier: true},
	{Field: "cache.external_hit_rate", Label: "- in a tier", Unit: UnitFraction, NeedsTier: true},
	{
		Field: "ttft_ms.mean", Label: "TTFT, mean", Unit: UnitMillis, SweepColumn: "TTFT mean",
		SweepChart: &MetricChart{Order: 1, Title: "Mean TTFT", AxisLabel: "TTFT", IsLogScale: true},
	},
	{Field: "ttft_ms.p50", Label: "TTFT, p50", Unit: UnitMillis, SweepColumn: "p50"},
	{Field: "ttft_ms.p90", Label: "TTFT, p90", Unit: UnitMillis},
	{
		Field: "ttft_ms.p99", Label: "TTFT, p99", Unit: UnitMillis, SweepColumn: "p99",
		SweepChart: &MetricChart{Order: 2, Title: "TTFT, p99", AxisLabel: "TTFT", IsLogScale: true},
	},
	{Field: "ttft_ms.max", Label: "TTFT, max", Unit: UnitMillis, SweepColumn: "max"},
	{Field: "queue_ms.mean", Label: "Queue time, mean", Unit: UnitMillis},
	{Field: "queue_ms.max", Label: "Queue time, max", Unit: UnitMillis},
	{
		Field: "tpot_ms.mean", Label: "Per output {token}, mean", Unit: UnitMillis,
		SweepColumn: "per {token}", SweepNeedsCluster: true,
		SweepChart: &MetricChart{Order: 5, Title: "Time per output {token}", AxisLabel: "mean"},
	},
	{Field: "itl_ms.p99", Label: "Inter-token, p99", Unit: UnitMillis},
	{Field: "e2e_ms.mean", Label: "End to end, mean", Unit: UnitMillis},
	{Field: "e2e_ms.p99", Label: "End to end, p99", Unit: UnitMillis},
	{
		Field: "throughput.requests_per_s", Label: "Requests/s", Unit: UnitPerSecond,
		SimulateLabel: "Throughput", SimulateSuffix: " requests/s", SweepColumn: "requests/s",
		SweepChart: &MetricChart{Order: 4, Title: "Throughput", AxisLabel: "requests/s"},
	},
	{
		Field: "throughput.output_tokens_per_s", Label: "Output {token}s/s", Unit: UnitPerSecond,
		SimulateLabel: "Throughput", SimulateSuffix: " output {token}s/s",
	},
	{Field: "requests.finished", Label: "Finished", Unit: UnitCount},
	{Field: "requests.rejected", Label: "Rejected", Unit: UnitCount},
	{Field: "requests.preemptions", Label: "Preemptions", Unit: UnitCount},
	{Field: "requests.truncated", Label: "Truncated", Unit: UnitCount, isIncluded: hasTruncatedOutput},

	{Field: "requests.failed", Label: "Failed", Unit: UnitCount, isIncluded: isCluster, OmitZero: true},
	{Field: "requests.cancelled", Label: "Cancelled", Unit: UnitCount, isIncluded: isCluster, OmitZero: true},
	{Field: "requests.abandoned", Label: "Abandoned", Unit: UnitCount, isIncluded: isCluster, OmitZero: true},
	{Field: "cluster.request_imbalance", Label: "Imbalance of requests", Unit: UnitMultiplier, isIncluded: isCluster},
	{
		Field: "cluster.work_imbalance", Label: "Imbalance of work", Unit: UnitMultiplier, isIncluded: isCluster,
		SweepColumn: "imbalance", SweepNeedsCluster: true,
		SweepChart: &MetricChart{Order: 6, Title: "Imbalance of work", AxisLabel: "max / mean over replicas"},
	},
	{Field: "cluster.duplicated_share", Label: "Duplicated blocks", Unit: UnitFraction, isIncluded: isCluster},
	{
		Field: "cluster.ttft_parts_ms.routing.mean", Label: "Routing, mean",
		Unit: UnitMillis, isIncluded: isCluster, OmitZero: true,
	},
	{Field: "cluster.ttft_parts_ms.prefill.mean", Label: "Prefill, mean", Unit: UnitMillis, isIncluded: isCluster},
	{
		Field: "cluster.ttft_parts_ms.decode_queue.mean", Label: "Waiting for decode, mean",
		Unit: UnitMillis, isIncluded: isCluster,
	},
	{Field: "cluster.ttft_parts_ms.transfer.mean", Label: "Transfer, mean", Unit: UnitMillis, isIncluded: isCluster},
	{
		Field: "cluster.ttft_parts_ms.first_decode.mean", Label: "First decode, mean",
		Unit: UnitMillis, isIncluded: isCluster,
	},
	{
		Field: "cluster.transfer.link_busy_share", Label: "Transfer links busy",
		Unit: UnitFraction, isIncluded: isCluster,
	},
	{Field: "cluster.fill_gate.fill_s", Label: "Fill time", Unit: UnitSeconds, isIncluded: isCluster},
	{
		Field: "cluster.fill_gate.idle_with_keepalive_s", Label: "- idle with the keepalive",
		Unit: UnitSeconds, isIncluded: isCluster,
	},
}

func isCluster(r *report.Simulation) bool { return r.Cluster != nil }

func hasTruncatedOutput(r *report.Simulation) bool { return r.Requests.Truncated > 0 }

// hasReport reports whether the report of at least one run satisfies predicate.
func hasReport(runs []Run, predicate func(*report.Simulation) bool) bool {
	return slices.ContainsFunc(runs, func(run Run) bool { return run.Report != nil && predicate(run.Report) })
}

// HasCluster reports whether at least one of runs simulated a cluster.
func HasCluster(runs []Run) bool { return hasReport(runs, isCluster) }

// IsSummaryField reports whether fieldPath is the JSON path of a summary metric.
func IsSummaryField(fieldPath string) bool {
	return slices.ContainsFunc(summaryMetrics, func(metric SummaryMetric) bool { return metric.Field == fieldPath })
}

// SelectSummaryMetrics returns the summary metrics that apply to runs.
func SelectSummaryMetrics(runs []Run) []SummaryMetric {
	return slices.DeleteFunc(slices.Clone(summaryMetrics), func(metric SummaryMetric) bool {
		return metric.isIncluded != nil && !hasReport(runs, metric.isIncluded)
	})
}

// SelectSummaryFields returns the JSON paths of the summary metrics that apply to runs.
func SelectSummaryFields(runs []Run) (fields []string) {
	for _, metric := range SelectSummaryMetrics(runs) {
		fields = append(fields, metric.Field)
	}
	return fields
}
