package chart

import (
	"encoding/xml"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

func TestNewScaleComputesTicks(t *testing.T) {
	for name, testCase := range map[string]struct {
		axis               Axis
		minValue, maxValue float64
		isTight            bool
		expected           string
	}{
		"linear includes 0":   {Axis{}, 0.21, 0.29, false, "0 0.05 0.1 0.15 0.2 0.25 0.3"},
		"linear and negative": {Axis{}, -3, 7, false, "-4 -2 0 2 4 6 8"},
		"linear and tight":    {Axis{}, 0, 45, true, "0 10 20 30 40"},
		"only 0":              {Axis{}, 0, 0, false, "0 0.2 0.4 0.6 0.8 1"},
		"included value":      {Axis{IncludedValue: 100}, 0, 1, false, "0 20 40 60 80 100"},
		"log of one value":    {Axis{IsLogScale: true}, 5, 5, true, "5 10"},
		"log of one decade":   {Axis{IsLogScale: true}, 3, 30, false, "2 5 10 20 50"},
		"log of four decades": {Axis{IsLogScale: true}, 0.5, 900, false, "0.1 1 10 100 1000"},
	} {
		testCase.axis.Format = formatNumber
		var labels []string
		for _, tick := range testCase.axis.newScale(testCase.minValue, testCase.maxValue, testCase.isTight).Ticks {
			labels = append(labels, tick.Label)
		}
		if actual := strings.Join(labels, " "); actual != testCase.expected {
			t.Errorf("%s: got ticks %s, expected %s", name, actual, testCase.expected)
		}
	}
}

func TestLogScaleMatchesLogarithm(t *testing.T) {
	for _, bounds := range [][2]float64{{1, 2}, {0.01, 1e4}, {1e-12, 1e20}} {
		minValue, maxValue := bounds[0], bounds[1]
		logScale := scale{Axis: Axis{IsLogScale: true}, minValue: minValue, maxValue: maxValue, End: 480}
		for expected := 0.0; expected <= logScale.End; expected += 60 {
			value := minValue * math.Pow(maxValue/minValue, expected/logScale.End)
			if actual := logScale.Project(value); math.Abs(actual-expected) > 0.01 {
				t.Errorf("%v in %v: got pixel %v, expected %v", value, bounds, actual, expected)
			}
		}
	}
}

func TestRenderElementOmitsUnplottablePoints(t *testing.T) {
	points := []Point{{1, math.NaN()}, {2, math.Inf(1)}, {3, 0}, {4, -1}}
	c := Chart{X: Axis{Format: formatNumber}, Y: Axis{IsLogScale: true, Format: formatNumber}}
	c.Series = []Series{{Points: points}, {IsReferenceLine: true, Points: []Point{{1, 2}, {5, 2}}}}
	if c.HasPoints() {
		t.Error("HasPoints returned true for a chart whose only plottable points are on a reference line")
	}
	c.Series[0].Points = slices.Concat(points, []Point{{5, 5}})
	svg := c.RenderElement()
	if !c.HasPoints() || strings.Count(svg, "h0") != 1 || strings.Contains(svg, "NaN") {
		t.Errorf("got\n%s\nexpected exactly one marker and no NaN", svg)
	}
}

func TestDocumentEscapesText(t *testing.T) {
	const markup = `</text><script>"&'`
	axis := Axis{Label: markup, Format: func(float64) string { return markup }}
	c := Chart{Title: markup, X: axis, Y: axis, Series: []Series{{Name: markup, Points: []Point{{1, 1}, {2, 2}}}}}
	var document struct {
		LegendTexts []string `xml:"text"`
		ChartTexts  []string `xml:"g>text"`
	}
	if err := xml.Unmarshal([]byte(RenderDocument(c, c)), &document); err != nil {
		t.Fatal(err)
	}
	for _, texts := range [][]string{document.LegendTexts, document.ChartTexts} {
		if actual := slices.Compact(texts); !slices.Equal(actual, []string{markup}) {
			t.Errorf("got texts %q, expected only %q", actual, markup)
		}
	}
}
