package render

import (
	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// addCurveChart adds the hit rate at each capacity, as a line chart in HTML and as a bar chart in other formats.
func (a Analysis) addCurveChart(p *page) {
	const title = "Hit rate by LRU capacity"
	var bars []bar
	curve := chart.Series{Name: "LRU", ShowMarkers: true}
	upperBound := chart.Series{Name: "unlimited, prompts alone", IsReferenceLine: true}
	for _, point := range a.Curve {
		hitRate, capacityBlocks := derefOrZero(point.HitRate), float64(point.CapacityBlocks)
		bars = append(bars, bar{
			Label: humanize.FormatCount(point.CapacityBlocks, "block"), Value: humanize.FormatPercent(hitRate),
			Length: hitRate,
		})
		curve.Points = append(curve.Points, chart.Point{X: capacityBlocks, Y: hitRate})
		upperBound.Points = append(upperBound.Points, chart.Point{X: capacityBlocks, Y: derefOrZero(a.Reuse.HitRate)})
	}
	if p.format != HTML {
		p.addBarChart(title, bars)
		return
	}
	lineChart := chart.Chart{
		Title:  title,
		X:      newNumberAxis("capacity, blocks"),
		Y:      newPercentAxis(formatRateHeader(p)),
		Series: []chart.Series{curve},
	}
	lineChart.X.IsLogScale = true
	if a.Studies != nil {
		optimalSeries := chart.Series{Name: "optimal eviction", ShowMarkers: true}
		for _, point := range a.Studies.OptimalEviction {
			optimalSeries.Points = append(optimalSeries.Points, chart.Point{
				X: float64(point.CapacityBlocks), Y: derefOrZero(point.HitRate),
			})
		}
		lineChart.Series = append(lineChart.Series, optimalSeries)
	}
	lineChart.Series = append(lineChart.Series, upperBound)
	p.addLineCharts(lineChart)
}

// addMissChart adds a bar chart of the miss causes in HTML. The other formats have only the table.
func (a Analysis) addMissChart(p *page) {
	var bars []bar
	for cause, tokens := range derefOrZero(a.Misses.Misses) {
		if fraction := float64(tokens) / float64(derefOrZero(a.MissTotal.MissedTokens)); tokens > 0 {
			bars = append(bars, bar{
				Label: missCauseLabels[analyze.MissCause(cause)], Value: humanize.FormatPercent(fraction),
				Length: fraction,
			})
		}
	}
	if p.format == HTML {
		p.addBarChart("Causes of misses", bars)
	}
}
