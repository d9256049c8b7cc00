// Package render writes reports and rows in each output format.
package render

import (
	"fmt"
	"io"

	"github.com/kvlens/kvlens/trace"
)

// A Format is an output format of a report.
type Format string

// The formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
	CSV      Format = "csv"
	HTML     Format = "html"
)

// Formats returns every format.
func Formats() []Format { return []Format{Table, JSON, Markdown, CSV, HTML} }

// LookupFormat returns the format for a file name's extension, or fallback if extension is empty.
func LookupFormat(extension string, fallback Format) (Format, error) {
	format, ok := map[string]Format{
		"": fallback, ".txt": Table, ".json": JSON, ".md": Markdown, ".markdown": Markdown,
		".csv": CSV, ".html": HTML, ".htm": HTML,
	}[extension]
	if !ok {
		return "", fmt.Errorf(
			"cannot write a report as %s; use the extension .json, .html, .md or .csv, or .txt for the table",
			extension)
	}
	return format, nil
}

// A View is a report that can be rendered.
type View interface {
	// ListWarnings returns the report's warnings.
	ListWarnings() []trace.Warning
	writeJSON(io.Writer) error
	writeCSV(io.Writer) error
	// buildPage adds the content of the report to a page, for the human-readable formats.
	buildPage(*page)
}

// Write renders view to w in format.
func Write(w io.Writer, format Format, view View) error {
	newPage := func() *page {
		p := &page{format: format, warnings: view.ListWarnings()}
		view.buildPage(p)
		return p
	}
	switch format {
	case JSON:
		return view.writeJSON(w)
	case CSV:
		return view.writeCSV(w)
	case HTML:
		return newPage().writeHTML(w)
	case Markdown:
		return newPage().writeMarkdown(w)
	default:
		return newPage().writeText(w)
	}
}
