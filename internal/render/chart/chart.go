// Package chart renders line charts as SVG. Colors are CSS variables, so one SVG suits both light and dark pages.
package chart

import (
	_ "embed" // For Theme and templateText.
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

var (
	// Theme is the style sheet that defines the color variables and the font.
	//go:embed theme.css
	Theme string
	//go:embed chart.tmpl
	templateText string
)

// A Chart is a set of series on shared axes.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
}

// A Series is one line through Points, which are sorted by X.
type Series struct {
	Name            string
	Points          []Point
	ShowMarkers     bool // adds a marker at each point
	IsReferenceLine bool // makes the series a gray line, such as a limit
}

// A Point is a pair of coordinates.
type Point struct{ X, Y float64 }

const colorCount = 8

// MaxSeries is the number of distinct line styles: every color in each of three dash patterns.
const MaxSeries = 3 * colorCount

// A LineStyle is the name of a CSS color variable and a CSS border style.
type LineStyle struct{ Color, BorderStyle string }

// LineStyle returns the style of the series at index.
func (c Chart) LineStyle(index int) LineStyle {
	if c.Series[index].IsReferenceLine {
		return LineStyle{"muted", "dashed"}
	}
	borderStyles := [...]string{"solid", "dashed", "dotted"}
	return LineStyle{"series" + strconv.Itoa(index%colorCount), borderStyles[index/colorCount%len(borderStyles)]}
}

// HasPoints reports whether a series other than a reference line has a plottable point.
func (c Chart) HasPoints() bool {
	return slices.ContainsFunc(c.Series, func(series Series) bool {
		return !series.IsReferenceLine && len(c.filterPoints(series)) > 0
	})
}

func (c Chart) filterPoints(series Series) []Point {
	isOutside := func(point Point) bool { return !c.X.isPlottable(point.X) || !c.Y.isPlottable(point.Y) }
	return slices.DeleteFunc(slices.Clone(series.Points), isOutside)
}

// A layout is a chart in pixel coordinates. OffsetX is the position of the chart in a standalone document.
type layout struct {
	Title   string
	X, Y    scale
	Lines   []line
	OffsetX int
}

// A line is a series in pixel coordinates. LegendX is the position of its entry in a standalone document's legend.
type line struct {
	Series
	LineStyle
	LegendX    float64
	HasMarkers bool
}

// estimateWidth returns the approximate width of a label in pixels. The exact width depends on the viewer's font.
func estimateWidth(label string) float64 { return math.Ceil(6.4 * float64(displaywidth.String(label))) }

func (c Chart) computeLayout() layout {
	var lines []line
	minPoint, maxPoint, legendX := Point{math.Inf(1), math.Inf(1)}, Point{math.Inf(-1), math.Inf(-1)}, 60.0
	for i, series := range c.Series {
		series.Points = c.filterPoints(series)
		for _, point := range series.Points {
			minPoint = Point{min(minPoint.X, point.X), min(minPoint.Y, point.Y)}
			maxPoint = Point{max(maxPoint.X, point.X), max(maxPoint.Y, point.Y)}
		}
		lines = append(lines, line{series, c.LineStyle(i), legendX, series.ShowMarkers || len(series.Points) == 1})
		legendX += estimateWidth(series.Name) + 40
	}
	xScale, yScale := c.X.newScale(minPoint.X, maxPoint.X, true), c.Y.newScale(minPoint.Y, maxPoint.Y, false)
	// In a view box of 480 by 270, the margins fit the y labels, and half of the first and last x labels.
	xScale.Start = estimateWidth(xScale.Ticks[0].Label) / 2
	xScale.End = 472 - float64(estimateWidth(xScale.Ticks[len(xScale.Ticks)-1].Label)/2)
	yScale.Start, yScale.End = 228, 10
	for _, tick := range yScale.Ticks {
		xScale.Start = max(xScale.Start, 30+estimateWidth(tick.Label))
	}
	for _, line := range lines {
		for i, point := range line.Points {
			line.Points[i] = Point{xScale.Project(point.X), yScale.Project(point.Y)}
		}
	}
	return layout{Title: c.Title, X: xScale, Y: yScale, Lines: lines}
}

// RenderElement returns the chart as an svg element of an HTML page, without title or legend. HasPoints must be true.
func (c Chart) RenderElement() string { return executeTemplate("element", c.computeLayout()) }

// RenderDocument returns a standalone SVG document with charts side by side, and the legend of the first chart.
func RenderDocument(charts ...Chart) string {
	document := struct {
		Theme  template.CSS
		Charts []layout
		Width  int
	}{Theme: template.CSS(Theme)}
	for i, c := range charts {
		document.Charts = append(document.Charts, c.computeLayout())
		document.Charts[i].OffsetX, document.Width = 490*i+5, 490*(i+1)
	}
	return executeTemplate("document", document)
}

func executeTemplate(name string, data any) string {
	var svg strings.Builder
	if err := template.Must(template.New("").Parse(templateText)).ExecuteTemplate(&svg, name, data); err != nil {
		panic(err) // The template is constant, and a strings.Builder never fails.
	}
	return svg.String()
}
