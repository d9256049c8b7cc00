package render

import (
	"io"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/render/reportfile"
)

// NewStoredView returns the view of the stored report r.
func NewStoredView(r *reportfile.Report) View {
	view := storedView{storedReport: r}
	switch {
	case r.Simulation != nil:
		view.View = Simulation{Report: r.Simulation}
	case r.Grid != nil:
		view.View = Grid{Report: r.Grid}
	case r.Analysis != nil:
		view.View = Analysis{r.Analysis}
	case r.Diff != nil:
		view.View = Diff{r.Diff}
	case r.Calibration != nil:
		view.View = Calibration{r.Calibration}
	case r.Identification != nil:
		view.View = Identification{r.Identification}
	default:
		view.View = Catalog{r.Catalog}
	}
	return view
}

// A storedView is a View whose writeJSON writes storedReport.JSON, which preserves the fields that a later version of
// kvlens added.
type storedView struct {
	View
	storedReport *reportfile.Report
}

func (v storedView) writeJSON(w io.Writer) error {
	return jsonwriter.WriteDocument(w, &v.storedReport.JSON)
}
