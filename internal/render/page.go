package render

import (
	"math"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// A page is the human-readable content of a report, independent of the output format. Any text in a page may be user
// input: the methods of page escape control characters, and the writer of each format escapes that format's syntax.
type page struct {
	format Format
	// title is omitted in the table format, because a terminal already shows the command line.
	title    string
	warnings []trace.Warning
	blocks   []block
	// isByteUnit is true if the text of the trace was counted in bytes instead of tokens.
	isByteUnit bool
	// isPropertyListOpen is true if the next property is appended to the last block.
	isPropertyListOpen bool
}

// A block is one element of a page. Exactly one field is set. The fields are exported for the HTML template.
type block struct {
	Heading    string
	Properties []property
	Table      *table
	BarChart   *barChart
	Command    string
	Charts     []chart.Chart
}

// A property is a label and a list of items. A line may wrap between two items. An empty label continues the previous
// property.
type property struct {
	Label, separator string
	items            []string
}

// Text returns the items joined by the separator.
func (p property) Text() string { return strings.Join(p.items, p.separator) }

// A table has a left-aligned first column. The other columns are right-aligned by default.
type table struct {
	Header []string
	// Each row has one cell for each column of Header.
	Rows [][]string
	// isLastColumnText left-aligns the last column.
	isLastColumnText bool
	// IsCollapsed puts the table in a closed details element in HTML.
	IsCollapsed bool
}

// IsLeftAligned reports whether the column at columnIndex is left-aligned.
func (t *table) IsLeftAligned(columnIndex int) bool {
	return columnIndex == 0 || t.isLastColumnText && columnIndex == len(t.Header)-1
}

// A barChart is a horizontal bar chart, which every page format can render.
type barChart struct {
	Title string
	Bars  []bar
}

type bar struct {
	Label, Value string
	// Length and Start are fractions of the chart's width, from 0 to 1. Start is used only if IsChange is true.
	Length, Start float64
	// IsChange marks a bar that shows the difference between two totals.
	IsChange bool
}

var whitespaceEscaper = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// escapeControlCharacters escapes the control characters in text, including newlines and tabs.
func escapeControlCharacters(text string) string {
	return whitespaceEscaper.Replace(humanize.EscapeNonPrintable(text))
}

// escapeStrings returns a copy of texts with the control characters of each element escaped.
func escapeStrings(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = escapeControlCharacters(text)
	}
	return texts
}

// unitName returns the singular name of the unit of the trace's lengths.
func (p *page) unitName() string {
	if p.isByteUnit {
		return "byte"
	}
	return "token"
}

func (p *page) pluralUnitName() string { return p.unitName() + "s" }

func (p *page) addBlock(b block) { p.blocks, p.isPropertyListOpen = append(p.blocks, b), false }

func (p *page) addHeading(text string) { p.addBlock(block{Heading: escapeControlCharacters(text)}) }

func (p *page) addCommand(text string) { p.addBlock(block{Command: humanize.EscapeNonPrintable(text)}) }

// closePropertyList closes the current property list, so that the next property starts a new block.
func (p *page) closePropertyList() { p.isPropertyListOpen = false }

func (p *page) addProperty(label, separator string, items ...string) {
	if !p.isPropertyListOpen {
		p.addBlock(block{})
	}
	lastBlock := &p.blocks[len(p.blocks)-1]
	entry := property{escapeControlCharacters(label), separator, escapeStrings(items)}
	lastBlock.Properties = append(lastBlock.Properties, entry)
	p.isPropertyListOpen = true
}

// addWrappedProperty adds a property whose text may wrap between any two words.
func (p *page) addWrappedProperty(label, text string) {
	p.addProperty(label, " ", strings.Split(text, " ")...)
}

func (p *page) addTable(header []string, rows [][]string) *table {
	t := &table{Header: escapeStrings(header)}
	for _, row := range rows {
		t.Rows = append(t.Rows, escapeStrings(row))
	}
	p.addBlock(block{Table: t})
	return t
}

func (p *page) addTableWithTextColumn(header []string, rows [][]string) {
	p.addTable(header, rows).isLastColumnText = true
}

// addBarChart adds a bar chart if there are at least two bars. It clamps each bar to the width of the chart.
func (p *page) addBarChart(title string, bars []bar) {
	if len(bars) < 2 {
		return
	}
	for i := range bars {
		b := &bars[i]
		if b.Length <= 0 || math.IsNaN(b.Length) {
			b.Length = 0
		}
		b.Start = min(max(b.Start, 0), 1)
		b.Label, b.Length = escapeControlCharacters(b.Label), min(b.Length, 1-b.Start)
	}
	p.addBlock(block{BarChart: &barChart{escapeControlCharacters(title), bars}})
}

// addLineCharts adds the line charts that have at least one point. Only the HTML format renders them.
func (p *page) addLineCharts(charts ...chart.Chart) {
	for i := range charts {
		c := &charts[i]
		c.Title = escapeControlCharacters(c.Title)
		c.X.Label, c.Y.Label = escapeControlCharacters(c.X.Label), escapeControlCharacters(c.Y.Label)
		truncateSeries(c)
		for j := range c.Series {
			c.Series[j].Name = escapeControlCharacters(c.Series[j].Name)
		}
	}
	charts = slices.DeleteFunc(charts, func(c chart.Chart) bool { return !c.HasPoints() })
	if len(charts) > 0 {
		p.addBlock(block{Charts: charts})
	}
}

// truncateSeries limits c to its first chart.MaxSeries data series, and appends the counts to c.Title if it removes
// any series. It keeps every reference line, because reference lines have a separate line style.
func truncateSeries(c *chart.Chart) {
	var keptSeries []chart.Series
	dataSeriesCount := 0
	for _, series := range c.Series {
		if !series.IsReferenceLine {
			dataSeriesCount++
		}
		if series.IsReferenceLine || dataSeriesCount <= chart.MaxSeries {
			keptSeries = append(keptSeries, series)
		}
	}
	if dataSeriesCount > chart.MaxSeries {
		countText := humanize.FormatCount(dataSeriesCount, "line")
		c.Title += " (the first " + humanize.FormatInt(chart.MaxSeries) + " of " + countText + ")"
		c.Series = keptSeries
	}
}
