package render

import (
	"testing"

	"github.com/kvlens/kvlens/internal/render/chart"
)

func TestLineChartTruncationKeepsReferenceLine(t *testing.T) {
	for dataSeriesCount, expectedTitle := range map[int]string{
		chart.MaxSeries:     "TTFT",
		chart.MaxSeries + 1: "TTFT (the first 24 of 25 lines)",
	} {
		lineChart, points := chart.Chart{Title: "TTFT"}, []chart.Point{{X: 1, Y: 1}}
		for range dataSeriesCount {
			lineChart.Series = append(lineChart.Series, chart.Series{Points: points})
		}
		lineChart.Series = append(lineChart.Series, chart.Series{Points: points, IsReferenceLine: true})
		var p page
		p.addLineCharts(lineChart)
		actualChart := p.blocks[0].Charts[0]
		if actualChart.Title != expectedTitle {
			t.Errorf("%d data series: got title %q, expected %q", dataSeriesCount, actualChart.Title, expectedTitle)
		}
		if len(actualChart.Series) != chart.MaxSeries+1 || !actualChart.Series[chart.MaxSeries].IsReferenceLine {
			t.Errorf("%d data series: got series %+v, expected %d data series and the reference line",
				dataSeriesCount, actualChart.Series, chart.MaxSeries)
		}
	}
}
