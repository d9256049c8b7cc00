package render

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

// A sweepAxis is the varied flag on the x axis of a sweep's charts.
type sweepAxis struct {
	flagName string
	// values are the distinct values of the flag. isNumeric is true if all of them are numbers.
	values    []string
	isNumeric bool
}

// selectXAxis returns the varied flag for the x axis. It prefers a numeric flag, then the flag with more values, then
// the flag that is last in ListVariedFlags. sweep.SeedFlag has the lowest priority.
func (g Grid) selectXAxis() (bestAxis sweepAxis) {
	computePriority := func(candidate sweepAxis) int {
		switch {
		case candidate.flagName == sweep.SeedFlag || len(candidate.values) < 2:
			return min(len(candidate.values), 2)
		case candidate.isNumeric:
			return 1<<20 + len(candidate.values)
		}
		return 2 + len(candidate.values)
	}
	for _, flagName := range g.ListVariedFlags() {
		candidate := sweepAxis{flagName: flagName, isNumeric: true}
		for _, run := range g.Runs {
			if value := run.Vary.Lookup(flagName); !slices.Contains(candidate.values, value.String()) {
				candidate.values = append(candidate.values, value.String())
				candidate.isNumeric = candidate.isNumeric && value.HasKind(document.Number)
			}
		}
		if computePriority(candidate) >= computePriority(bestAxis) {
			bestAxis = candidate
		}
	}
	return bestAxis
}

func (a sweepAxis) computePosition(value string) float64 {
	if a.isNumeric {
		number, _ := strconv.ParseFloat(value, 64)
		return number
	}
	return float64(slices.Index(a.values, value))
}

func (a sweepAxis) newChartAxis() chart.Axis {
	axis := newNumberAxis(a.flagName)
	if a.isNumeric {
		compareValues := func(x, y string) int { return cmp.Compare(a.computePosition(x), a.computePosition(y)) }
		minValue := a.computePosition(slices.MinFunc(a.values, compareValues))
		maxValue := a.computePosition(slices.MaxFunc(a.values, compareValues))
		axis.IsLogScale = minValue > 0 && maxValue >= 16*minValue
		return axis
	}
	for i, value := range a.values {
		// At most six labels fit on the axis. The table lists every value.
		if tick := (chart.Tick{Value: float64(i)}); i%((len(a.values)+5)/6) == 0 {
			tick.Label = escapeControlCharacters(humanize.TruncateText(value, 66/min(len(a.values), 6)))
			axis.Ticks = append(axis.Ticks, tick)
		}
	}
	return axis
}

// buildSweepCharts returns a chart for each metric, with one series for each combination of the other varied flags.
// Each point is the mean over the seeds.
func (g Grid) buildSweepCharts(p *page) (charts []chart.Chart) {
	xAxis := g.selectXAxis()
	if len(xAxis.values) < 2 {
		return nil
	}
	for _, metric := range g.selectChartMetrics() {
		lineChart := chart.Chart{
			Title: p.expandUnit(metric.SweepChart.Title),
			X:     xAxis.newChartAxis(),
			Y:     newMetricAxis(p, metric),
		}
		lineChart.Series = g.buildSeries(xAxis, func(r *report.Simulation) *float64 { return readMetric(metric, r) })
		for _, check := range g.findSLOChecks() {
			if check.Field == metric.Field {
				lineChart.Series = appendLimitLine(lineChart.Series, check)
			}
		}
		charts = append(charts, lineChart)
	}
	return charts
}

// findSLOChecks returns the first non-empty Run.SLO in g.Runs, or nil.
func (g Grid) findSLOChecks() []sweep.Check {
	for _, run := range g.Runs {
		if len(run.SLO) > 0 {
			return run.SLO
		}
	}
	return nil
}

func (g Grid) buildSeries(xAxis sweepAxis, readValue func(*report.Simulation) *float64) (seriesList []chart.Series) {
	type pointKey struct {
		seriesIndex int
		x           float64
	}
	indexByName, samplesByPoint := map[string]int{}, map[pointKey][]float64{}
	for _, run := range g.Runs {
		name := run.Vary.WithoutFlags(xAxis.flagName, sweep.SeedFlag).FormatRunName()
		if _, ok := indexByName[name]; !ok {
			indexByName[name] = len(seriesList)
			seriesList = append(seriesList, chart.Series{Name: name, ShowMarkers: true})
		}
		if run.Report == nil || readValue(run.Report) == nil {
			continue
		}
		key := pointKey{indexByName[name], xAxis.computePosition(run.Vary.Lookup(xAxis.flagName).String())}
		samplesByPoint[key] = append(samplesByPoint[key], *readValue(run.Report))
		if len(samplesByPoint[key]) == 1 {
			seriesList[key.seriesIndex].Points = append(seriesList[key.seriesIndex].Points, chart.Point{X: key.x})
		}
	}
	for i, series := range seriesList {
		for j := range series.Points {
			samples := samplesByPoint[pointKey{i, series.Points[j].X}]
			for _, sample := range samples {
				series.Points[j].Y += sample / float64(len(samples))
			}
		}
		slices.SortFunc(series.Points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	}
	return seriesList
}

// appendLimitLine appends a reference line at check.Limit that spans the x range of seriesList.
func appendLimitLine(seriesList []chart.Series, check sweep.Check) []chart.Series {
	var xValues []float64
	for _, series := range seriesList {
		for _, point := range series.Points {
			xValues = append(xValues, point.X)
		}
	}
	if len(xValues) == 0 {
		return seriesList
	}
	points := []chart.Point{{X: slices.Min(xValues), Y: check.Limit}, {X: slices.Max(xValues), Y: check.Limit}}
	return append(seriesList, chart.Series{Name: check.Rule, IsReferenceLine: true, Points: points})
}

// buildSearchCharts returns a chart for each SLO rule, with the rule's metric at each probed value.
func (g Grid) buildSearchCharts() (charts []chart.Chart) {
	for i, check := range g.findSLOChecks() {
		search := g.Runs[0].Search
		lineChart := chart.Chart{
			Title: check.Field + " at the values tried",
			X:     newNumberAxis(search.Flag),
			Y:     newNumberAxis(""),
		}
		lineChart.X.IsLogScale, lineChart.Y.IsLogScale = true, check.Limit > 1
		xDivisor := 1.0
		switch search.Scale {
		case sweep.ByteScale:
			lineChart.X.Label, xDivisor = search.Flag+", GiB", 1<<30
		case sweep.MillisScale:
			lineChart.X.Format = formatMillisTick
		default:
		}
		for _, run := range g.Runs {
			series := chart.Series{Name: run.Vary.WithoutFlags(search.Flag).FormatRunName(), ShowMarkers: true}
			if len(g.Runs) == 1 {
				series.Name = check.Field
			}
			for _, probe := range derefOrZero(run.Search).Probes {
				if i < len(probe.SLO) && probe.SLO[i].Value != nil {
					point := chart.Point{X: probe.Value / xDivisor, Y: *probe.SLO[i].Value}
					series.Points = append(series.Points, point)
					lineChart.X.IsLogScale = lineChart.X.IsLogScale && point.X > 0
					lineChart.Y.IsLogScale = lineChart.Y.IsLogScale && point.Y > 0
				}
			}
			lineChart.Series = append(lineChart.Series, series)
		}
		lineChart.Series = appendLimitLine(lineChart.Series, check)
		charts = append(charts, lineChart)
	}
	return charts
}
