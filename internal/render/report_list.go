package render

import (
	"errors"
	"io"

	"github.com/kvlens/kvlens/internal/render/reportfile"
	"github.com/kvlens/kvlens/trace"
)

// ReportList is a list of stored reports of one kind, which are rendered in sequence on one page.
type ReportList []*reportfile.Report

var errMultipleReports = errors.New("multiple reports of this kind cannot be written as one JSON or CSV file; " +
	"render them one at a time, or compare two with 'kvlens diff'")

func (ReportList) writeJSON(io.Writer) error { return errMultipleReports }
func (ReportList) writeCSV(io.Writer) error  { return errMultipleReports }

// ListWarnings implements View.
func (l ReportList) ListWarnings() (warnings []trace.Warning) {
	for _, r := range l {
		for _, warning := range NewStoredView(r).ListWarnings() {
			warning.Message = "in " + r.Name + ": " + warning.Message
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (l ReportList) buildPage(p *page) {
	for _, r := range l {
		p.addHeading(r.Name)
		NewStoredView(r).buildPage(p)
	}
	p.title = "kvlens " + l[0].Kind
}
