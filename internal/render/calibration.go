package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/trace"
)

// A Calibration is the report of kvlens calibrate.
type Calibration struct{ *calibrate.Report }

// ListWarnings implements View.
func (c Calibration) ListWarnings() []trace.Warning { return c.Warnings }

func (c Calibration) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, c.Report) }
func (c Calibration) writeCSV(w io.Writer) error {
	return writeRecordsAsCSV(w, c.listComparisonRows()...)
}

func (c Calibration) buildPage(p *page) {
	p.title = "kvlens " + c.Kind
	if c.Calibration == nil {
		p.addProperty("Times", "", "roofline with its defaults; nothing was fitted")
	} else {
		c.addFit(p)
		addComparisons(p, "Fitted on", c.Runs)
	}
	title := "Checked, not fitted on"
	if len(c.Checks) > 0 && c.Checks[0].IsHeldOut {
		title = "Last third, held out from a fit"
	}
	addComparisons(p, title, c.Checks)
	if len(c.Checks) > 1 && c.CheckErrors != nil {
		newErrorRow := func(name string, relativeErrors calibrate.RelativeErrors) []string {
			cells := []string{name}
			for _, relativeError := range relativeErrors.ListFields() {
				cells = append(cells, humanize.FormatPercent(*relativeError))
			}
			return cells
		}
		rows := [][]string{newErrorRow("Median", c.CheckErrors.Median), newErrorRow("Worst", c.CheckErrors.Max)}
		p.addTable(newPercentileHeader("Error over "+humanize.FormatCount(len(c.Checks), "check")), rows)
	}
}

// A comparisonRow is a row of the CSV output.
type comparisonRow struct {
	// Use is "fit" or "check".
	Use string `json:"use"`
	calibrate.Comparison
}

func (c Calibration) listComparisonRows() (rows []comparisonRow) {
	for _, run := range c.Runs {
		rows = append(rows, comparisonRow{"fit", run})
	}
	for _, check := range c.Checks {
		rows = append(rows, comparisonRow{"check", check})
	}
	return rows
}

func (c Calibration) addFit(p *page) {
	var setups []string
	for _, setup := range c.Calibration.Setups {
		setups = append(setups, setup.String())
	}
	p.addProperty("Calibrated", ", ", setups...)
	coverage := c.Calibration.Coverage
	p.addProperty("Coverage", ", ", "prompts up to "+humanize.FormatCount(coverage.PromptTokens, "token"),
		fmt.Sprintf("steps up to %s and %s",
			humanize.FormatCount(coverage.StepTokens, "token"), humanize.FormatCount(coverage.StepRequests, "request")))
	var rows [][]string
	for _, parameter := range c.ParameterResults {
		status := "fitted"
		if !parameter.IsFitted {
			status = "not fitted: " + derefOrZero(parameter.Reason)
		}
		rows = append(rows, []string{
			parameter.Name, strconv.FormatFloat(parameter.Value, 'g', -1, 64),
			strconv.FormatFloat(parameter.Default, 'g', -1, 64), status,
		})
	}
	p.addTableWithTextColumn([]string{"Parameter", "value", "default", ""}, rows)
}

func newPercentileHeader(title string) []string {
	return []string{title, "TTFT p50", "p90", "p99", "E2E p50", "p90", "p99"}
}

func addComparisons(p *page, title string, comparisons []calibrate.Comparison) {
	var rows [][]string
	addLatencyRow := func(name string, latencies calibrate.Latencies) {
		row := []string{name}
		for _, distribution := range []stats.Distribution{latencies.TTFT, latencies.E2E} {
			row = append(row, formatOptionalMillis(distribution.P50), formatOptionalMillis(distribution.P90),
				formatOptionalMillis(distribution.P99))
		}
		rows = append(rows, row)
	}
	for _, comparison := range comparisons {
		row := []string{comparison.RunName + ", error"}
		for _, relativeError := range comparison.Error.ListFields() {
			row = append(row, fmt.Sprintf("%+.1f%%", 100**relativeError))
		}
		rows = append(rows, row)
		addLatencyRow("- predicted", comparison.Predicted)
		addLatencyRow("- measured, "+humanize.FormatCount(comparison.RequestCount, "request"), comparison.Measured)
	}
	if len(rows) > 0 {
		p.addTable(newPercentileHeader(title), rows)
	}
}
