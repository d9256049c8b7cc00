package render

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

// reportAccessors returns the accessor of each scalar field of a simulation report, by JSON path.
var reportAccessors = sync.OnceValue(func() map[string]func(*report.Simulation) rowwriter.Cell {
	accessors := map[string]func(*report.Simulation) rowwriter.Cell{}
	for _, field := range rowwriter.DeriveFields[report.Simulation]() {
		accessors[field.Name] = field.ReadCell
	}
	return accessors
})

// readMetric returns the value of metric in r, or nil if r is nil or the value is null.
func readMetric(metric sweep.SummaryMetric, r *report.Simulation) *float64 {
	return reportAccessors()[metric.Field](r).Number()
}

var formattersByUnit = map[sweep.MetricUnit]func(float64) string{
	sweep.UnitCount:      newTrimmedFormatter(humanize.FormatNumber),
	sweep.UnitFraction:   humanize.FormatPercent,
	sweep.UnitMultiplier: formatMultiplier,
	sweep.UnitMillis:     humanize.FormatMillis,
	sweep.UnitSeconds:    formatSeconds,
	sweep.UnitPerSecond:  humanize.FormatNumber,
}

// formatMetric formats the value of metric in r, which may be nil.
func formatMetric(metric sweep.SummaryMetric, r *report.Simulation) string {
	return formatOptional(readMetric(metric, r), formattersByUnit[metric.Unit])
}

// expandUnit replaces the {token} placeholder of a summary metric's text by the unit of the trace.
func (p *page) expandUnit(text string) string {
	return strings.ReplaceAll(text, "{token}", p.unitName())
}

// addSimulateMetrics adds one property for each distinct SimulateLabel. The property lists the value in r of each
// metric with that label.
func addSimulateMetrics(p *page, r *report.Simulation) {
	var labels []string
	itemsByLabel := map[string][]string{}
	for _, metric := range sweep.SelectSummaryMetrics([]sweep.Run{{Report: r}}) {
		label := metric.SimulateLabel
		if label == "" {
			continue
		}
		if itemsByLabel[label] == nil {
			labels = append(labels, label)
		}
		itemsByLabel[label] = append(itemsByLabel[label], formatMetric(metric, r)+p.expandUnit(metric.SimulateSuffix))
	}
	for _, label := range labels {
		p.addProperty(p.expandUnit(label), ", ", itemsByLabel[label]...)
	}
}

// selectSweepMetrics returns the summary metrics that apply to a sweep. The metrics with SweepNeedsCluster are last.
func (g Grid) selectSweepMetrics() []sweep.SummaryMetric {
	var metrics, clusterMetrics []sweep.SummaryMetric
	for _, metric := range sweep.SelectSummaryMetrics(g.Runs) {
		if metric.SweepNeedsCluster {
			clusterMetrics = append(clusterMetrics, metric)
		} else {
			metrics = append(metrics, metric)
		}
	}
	if sweep.HasCluster(g.Runs) {
		return append(metrics, clusterMetrics...)
	}
	return metrics
}

// selectColumnMetrics returns the summary metrics that have a column in the table of a sweep, in column order.
func (g Grid) selectColumnMetrics() []sweep.SummaryMetric {
	hasNoColumn := func(metric sweep.SummaryMetric) bool { return metric.SweepColumn == "" }
	return slices.DeleteFunc(g.selectSweepMetrics(), hasNoColumn)
}

// selectChartMetrics returns the summary metrics that have a chart in the page of a sweep, in chart order.
func (g Grid) selectChartMetrics() []sweep.SummaryMetric {
	hasNoChart := func(metric sweep.SummaryMetric) bool { return metric.SweepChart == nil }
	metrics := slices.DeleteFunc(g.selectSweepMetrics(), hasNoChart)
	slices.SortStableFunc(metrics, func(a, b sweep.SummaryMetric) int {
		return cmp.Compare(a.SweepChart.Order, b.SweepChart.Order)
	})
	return metrics
}

// newMetricAxis returns the y axis of the sweep chart of metric.
func newMetricAxis(p *page, metric sweep.SummaryMetric) chart.Axis {
	axis := newNumberAxis(p.expandUnit(metric.SweepChart.AxisLabel))
	switch metric.Unit {
	case sweep.UnitFraction:
		axis = newPercentAxis(axis.Label)
	case sweep.UnitMillis:
		axis.Format = formatMillisTick
	default:
	}
	axis.IsLogScale = metric.SweepChart.IsLogScale
	return axis
}
