package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// The widths, in terminal columns, of a page, of the label of a property, and of a bar of length 1.
const pageWidth, labelWidth, barWidth = 100, 12, 40

// columnSeparator separates the columns of a table in a terminal.
const columnSeparator = "   "

// flushWarnings converts p.warnings to properties, for the table format. A view calls flushWarnings so that the
// warnings precede the properties that a stored report omits.
func (p *page) flushWarnings() {
	if len(p.warnings) > 0 {
		p.closePropertyList()
	}
	for _, warning := range p.warnings {
		p.addWrappedProperty("Warning", warning.Message)
	}
	p.warnings = nil
}

func (p *page) writeText(w io.Writer) error {
	p.flushWarnings()
	var sections []string
	for _, b := range p.blocks {
		var text string
		switch {
		case b.Table != nil:
			text = b.Table.formatText()
		case b.BarChart != nil:
			text = b.BarChart.formatText()
		case b.Properties != nil:
			for _, property := range b.Properties {
				text += property.formatText()
			}
		default:
			text = b.Heading + b.Command + "\n"
		}
		sections = append(sections, text)
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

// formatText returns the label and the items, wrapped at pageWidth.
func (p property) formatText() string {
	var text strings.Builder
	line := fmt.Sprintf("%-*s ", labelWidth-1, p.Label)
	for i, item := range p.items {
		if i > 0 {
			line += p.separator
			if len(line)+len(item) >= pageWidth {
				text.WriteString(strings.TrimRight(line, " ") + "\n")
				line = strings.Repeat(" ", labelWidth)
			}
		}
		line += item
	}
	return text.String() + line + "\n"
}

// formatText returns the table with the cells trimmed and aligned by display width. A horizontal rule separates the
// header from the rows, if there are any.
func (t *table) formatText() string {
	rows := slices.Concat([][]string{t.Header}, t.Rows)
	columnWidths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			columnWidths[i] = max(columnWidths[i], displaywidth.String(strings.TrimSpace(cell)))
		}
	}
	var text strings.Builder
	for rowIndex, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cell = strings.TrimSpace(cell)
			padding := strings.Repeat(" ", columnWidths[i]-displaywidth.String(cell))
			cells[i] = padding + cell
			if t.IsLeftAligned(i) {
				cells[i] = cell + padding
			}
		}
		line := strings.Join(cells, columnSeparator)
		text.WriteString(strings.TrimRight(line, " ") + "\n")
		if rowIndex == 0 && len(t.Rows) > 0 {
			text.WriteString(strings.Repeat("-", displaywidth.String(line)) + "\n")
		}
	}
	return text.String()
}

// formatText returns the title and one line for each bar.
func (c *barChart) formatText() string {
	maxLabelWidth, maxValueWidth := 0, 0
	for _, b := range c.Bars {
		maxLabelWidth, maxValueWidth = max(maxLabelWidth, len(b.Label)), max(maxValueWidth, len(b.Value))
	}
	text := c.Title + "\n"
	for _, b := range c.Bars {
		// Round up, so that a small positive length is distinguishable from 0.
		barText := strings.Repeat("#", int(math.Ceil(b.Length*barWidth)))
		if b.IsChange {
			barText = fmt.Sprintf("%*s", int(math.Ceil((b.Start+b.Length)*barWidth)), strings.Repeat("-", len(barText)))
		}
		line := fmt.Sprintf("%*s   %*s  %s", maxLabelWidth, b.Label, maxValueWidth, b.Value, barText)
		text += strings.TrimRight(line, " ") + "\n"
	}
	return text
}
