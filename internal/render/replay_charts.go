package render

import (
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

// A namedReplay is the report of one series in each replay chart.
type namedReplay struct {
	name string
	*report.Simulation
}

func newTTFTAxis() chart.Axis {
	return chart.Axis{Label: "TTFT", IsLogScale: true, Format: formatMillisTick}
}

// formatMillisTick formats millis in ms or s. It uses no larger unit, because a round number of milliseconds is not a
// round number of minutes.
func formatMillisTick(millis float64) string {
	if millis >= 1000 {
		return newTrimmedFormatter(humanize.FormatNumber)(millis/1000) + " s"
	}
	return newTrimmedFormatter(humanize.FormatNumber)(millis) + " ms"
}

func newPercentAxis(label string) chart.Axis {
	return chart.Axis{Label: label, Format: func(fraction float64) string { return formatPrecise(100*fraction) + "%" }}
}

func newNumberAxis(label string) chart.Axis { return chart.Axis{Label: label, Format: formatPrecise} }

// addReplayCharts adds the HTML charts of replays, with one series for each replay. The chart of TTFT by uncached
// tokens plots p50 and p99 for a single replay, and the mean for several replays.
func addReplayCharts(p *page, replays ...namedReplay) {
	if p.format != HTML {
		return
	}
	charts := []chart.Chart{
		{Title: "Time to first token", X: newTTFTAxis(), Y: newPercentAxis("of requests")},
		{Title: "TTFT tail: requests slower than each time", X: newTTFTAxis(), Y: newPercentAxis("of requests")},
		{
			Title: "TTFT by uncached " + p.pluralUnitName(),
			X:     chart.Axis{Label: "uncached " + p.pluralUnitName() + ", from"}, Y: newTTFTAxis(),
		},
	}
	densityChart, tailChart, uncachedChart := &charts[0], &charts[1], &charts[2]
	tailChart.Y.IsLogScale = true
	if len(replays) > 1 {
		uncachedChart.Y.Label = "mean TTFT"
	}
	for _, r := range replays {
		outline, tailPoints := computeHistogramPoints(derefOrZero(r.TTFTHistogram))
		if len(tailPoints) > 0 { // the last point is the slowest request
			tailPoints = append(tailPoints, chart.Point{
				X: derefOrZero(r.TTFT.Max), Y: 1 / float64(r.Requests.Measured),
			})
		}
		densityChart.Series = append(densityChart.Series, chart.Series{Name: r.name, Points: outline})
		tailChart.Series = append(tailChart.Series, chart.Series{Name: r.name, Points: tailPoints})
		if len(replays) > 1 {
			uncachedChart.Series = append(uncachedChart.Series,
				buildGroupSeries(r.name, r.TTFTByUncached, func(d report.Distribution) *float64 { return d.Mean }))
		} else {
			uncachedChart.Series = append(uncachedChart.Series,
				buildGroupSeries("p50", r.TTFTByUncached, func(d report.Distribution) *float64 { return d.P50 }),
				buildGroupSeries("p99", r.TTFTByUncached, func(d report.Distribution) *float64 { return d.P99 }))
		}
		uncachedChart.X.Ticks = nil
		for i, group := range r.TTFTByUncached {
			uncachedChart.X.Ticks = append(uncachedChart.X.Ticks, chart.Tick{
				Value: float64(i), Label: humanize.FormatInt(group.From),
			})
		}
	}
	p.addLineCharts(append(charts, buildTimelineCharts(p, replays)...)...)
}

// countBins returns the number of bins of histogram that have both edges, and the number of requests in those bins.
func countBins(histogram report.Histogram) (binCount, requestCount int) {
	binCount = max(min(len(histogram.Requests), len(histogram.Edges)-1), 0)
	for _, binRequestCount := range histogram.Requests[:binCount] {
		requestCount += binRequestCount
	}
	return binCount, requestCount
}

// computeHistogramPoints returns the outline of the bins of histogram, and the fraction of requests at or above each
// edge.
func computeHistogramPoints(histogram report.Histogram) (outline, tailPoints []chart.Point) {
	binCount, requestCount := countBins(histogram)
	remainingCount := requestCount
	for i := range binCount {
		height := float64(histogram.Requests[i]) / float64(requestCount)
		outline = append(outline, chart.Point{X: histogram.Edges[i], Y: height}, chart.Point{
			X: histogram.Edges[i+1], Y: height,
		})
		tailPoints = append(tailPoints, chart.Point{
			X: histogram.Edges[i], Y: float64(remainingCount) / float64(requestCount),
		})
		remainingCount -= histogram.Requests[i]
	}
	if binCount > 0 {
		outline = slices.Concat([]chart.Point{{X: histogram.Edges[0]}}, outline, []chart.Point{
			{X: histogram.Edges[binCount]},
		})
	}
	return outline, tailPoints
}

func buildGroupSeries(name string, groups []report.Group, selectValue func(report.Distribution) *float64) chart.Series {
	series := chart.Series{Name: name, ShowMarkers: true}
	for i, group := range groups {
		if value := selectValue(group.TTFT); value != nil {
			series.Points = append(series.Points, chart.Point{X: float64(i), Y: *value})
		}
	}
	return series
}

func buildTimelineCharts(p *page, replays []namedReplay) []chart.Chart {
	maxElapsedSeconds := 0.0
	for _, r := range replays {
		maxElapsedSeconds = max(maxElapsedSeconds, r.Engine.ElapsedSeconds)
	}
	timeAxis, unitSeconds := newNumberAxis("seconds"), 1.0
	if maxElapsedSeconds > 5*3600 {
		timeAxis, unitSeconds = newNumberAxis("hours"), 3600
	} else if maxElapsedSeconds > 300 {
		timeAxis, unitSeconds = newNumberAxis("minutes"), 60
	}
	timeAxis.IncludedValue = min(maxElapsedSeconds/unitSeconds, 1e15)
	charts := []chart.Chart{
		{Title: "Hit rate over time", X: timeAxis, Y: newPercentAxis("of arriving prompt " + p.pluralUnitName())},
		{Title: "Queue over time", X: timeAxis, Y: newNumberAxis("requests not yet started")},
		{Title: "GPU pool over time", X: timeAxis, Y: newPercentAxis("referenced by requests")},
		{Title: "Tier over time", X: timeAxis, Y: newPercentAxis("full")},
	}
	charts[0].Y.IncludedValue, charts[2].Y.IncludedValue, charts[3].Y.IncludedValue = 1, 1, 1
	for _, r := range replays {
		timeline := derefOrZero(r.Timeline)
		var hitRates []float64
		for i := range min(len(timeline.HitTokens), len(timeline.PromptTokens)) {
			// An interval without prompt tokens has a rate of NaN, which the chart omits.
			hitRates = append(hitRates, float64(timeline.HitTokens[i])/float64(timeline.PromptTokens[i]))
		}
		if r.Cache.HitRate == nil {
			hitRates = nil
		}
		denominators := []int{1, 1, r.Pool.CapacityBlocks, derefOrZero(r.Tier).CapacityBlocks}
		valuesByChart := [][]float64{hitRates, timeline.Queued, timeline.PoolBlocks, timeline.TierBlocks}
		for chartIndex, values := range valuesByChart {
			series := chart.Series{Name: r.name}
			for i, value := range values {
				startSeconds := float64(float64(i) * timeline.IntervalSeconds)
				endSeconds := min(startSeconds+timeline.IntervalSeconds, r.Engine.ElapsedSeconds)
				midpointSeconds := (startSeconds + endSeconds) / 2
				series.Points = append(series.Points, chart.Point{
					X: midpointSeconds / unitSeconds, Y: value / float64(denominators[chartIndex]),
				})
			}
			charts[chartIndex].Series = append(charts[chartIndex].Series, series)
		}
	}
	return charts
}

// addHistogram adds histogram as a bar chart in the text formats, with bins that end at 1, 2 and 5 times a power of 10.
func addHistogram(p *page, histogram report.Histogram) {
	binCount, requestCount := countBins(histogram)
	var requestCounts []int
	var bars []bar
	for i := range binCount {
		if i == 0 || isRoundNumber(histogram.Edges[i]) {
			requestCounts = append(requestCounts, 0)
			bars = append(bars, bar{Label: "from " + formatMillisTick(histogram.Edges[i])})
		}
		requestCounts[len(requestCounts)-1] += histogram.Requests[i]
	}
	for i, binRequestCount := range requestCounts {
		bars[i].Value = humanize.FormatInt(binRequestCount)
		bars[i].Length = float64(binRequestCount) / float64(slices.Max(requestCounts))
	}
	if p.format != HTML {
		p.addBarChart("TTFT of "+humanize.FormatCount(requestCount, "request"), bars)
	}
}

func isRoundNumber(edge float64) bool {
	return slices.Contains([]string{"1.00", "2.00", "5.00"}, strconv.FormatFloat(edge, 'e', 2, 64)[:4])
}
