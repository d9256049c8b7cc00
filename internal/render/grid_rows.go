package render

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/report"
)

// RunLabels are the columns that identify the run of a row: the run's name, and one column for each varied flag.
type RunLabels []rowwriter.Column

// NewRunLabels returns the label columns of runs. The column of a flag has a type that can represent all its values.
func NewRunLabels(runs []reportconfig.Choices) RunLabels {
	labels := RunLabels{{Name: "run", Type: rowwriter.Text}}
	for _, choices := range runs {
		for _, choice := range choices {
			i := slices.IndexFunc(labels, func(column rowwriter.Column) bool { return column.Name == choice.FlagName })
			if i < 0 {
				i, labels = len(labels), append(labels, rowwriter.Column{Name: choice.FlagName})
			}
			switch columnType, valueType := labels[i].Type, inferColumnType(choice); {
			case valueType == 0:
			case columnType == 0 || columnType == valueType:
				labels[i].Type = valueType
			default:
				labels[i].Type = rowwriter.Text
			}
		}
	}
	for i := range labels {
		if labels[i].Type == 0 {
			labels[i].Type = rowwriter.Text
		}
	}
	return labels
}

// inferColumnType returns the column type of choice's value, or 0 for null, which is valid in any column.
func inferColumnType(choice reportconfig.Choice) rowwriter.Type {
	switch value := choice.Value; {
	case value.IsNull():
		return 0
	case value.HasKind(document.Bool):
		return rowwriter.Bool
	case value.HasKind(document.Number) && sweep.LookupScale(choice.FlagName) == sweep.RealScale:
		return rowwriter.Float
	}
	if _, err := strconv.ParseInt(choice.Value.Text, 10, 64); err == nil && choice.Value.HasKind(document.Number) {
		return rowwriter.Int
	}
	return rowwriter.Text
}

// BuildCells returns the label cells of run.
func (l RunLabels) BuildCells(run *sweep.Run) []rowwriter.Cell {
	cells := []rowwriter.Cell{rowwriter.NewTextCell(run.Name)}
	for _, column := range l[1:] {
		value, cell := run.Vary.Lookup(column.Name), rowwriter.Cell{}
		switch {
		case column.Type == rowwriter.Text:
			cell = rowwriter.NewTextCell(value.String())
		case value.IsNull():
		case column.Type == rowwriter.Bool:
			cell = rowwriter.NewBoolCell(value.Text == "true")
		case column.Type == rowwriter.Int:
			integer, _ := strconv.ParseInt(value.Text, 10, 64) // inferColumnType has validated the text
			cell = rowwriter.NewIntCell(integer)
		default:
			number, _ := strconv.ParseFloat(value.Text, 64)
			cell = rowwriter.NewFloatCell(number)
		}
		cells = append(cells, cell)
	}
	return cells
}

// listMetricFields returns the CSV columns of reports, whose elements may be nil. It includes the columns of --explain
// and --metrics only if a report has Cache.Losses or Observed.
func listMetricFields(reports ...*report.Simulation) rowwriter.Fields[report.Simulation] {
	hasExplanation := slices.ContainsFunc(reports, func(r *report.Simulation) bool {
		return r != nil && (r.Cache.Losses != nil || r.Observed != nil)
	})
	fields := rowwriter.DeriveFields[report.Simulation]()
	fields = slices.DeleteFunc(fields, func(field rowwriter.Field[report.Simulation]) bool {
		return !hasExplanation &&
			(strings.HasPrefix(field.Name, "cache.losses.") || strings.HasPrefix(field.Name, "observed."))
	})
	fields.Add("warnings", rowwriter.Text, func(r *report.Simulation) rowwriter.Cell {
		var messages []string
		for _, warning := range derefOrZero(r).Warnings {
			messages = append(messages, escapeControlCharacters(warning.Message))
		}
		return rowwriter.NewTextCell(strings.Join(messages, " | ")).NullUnless(len(messages) > 0)
	})
	return fields
}

// writeCSV writes a row for each run, and a column for each varied flag and each metric.
func (g Grid) writeCSV(w io.Writer) error {
	var runChoices []reportconfig.Choices
	var reports []*report.Simulation
	for _, run := range g.Runs {
		runChoices, reports = append(runChoices, run.Vary), append(reports, run.Report)
	}
	var fields rowwriter.Fields[sweep.Run]
	fields.Add("meets_slo", rowwriter.Bool, func(r *sweep.Run) rowwriter.Cell {
		return rowwriter.NewBoolCell(r.SatisfiesSLO()).NullUnless(r.MeetsSLO != nil)
	})
	fields.Add("error", rowwriter.Text, func(r *sweep.Run) rowwriter.Cell {
		return rowwriter.NewTextCell(derefOrZero(r.Error)).NullUnless(r.Error != nil)
	})
	for _, metric := range listMetricFields(reports...) {
		fields.Add(metric.Name, metric.Type, func(r *sweep.Run) rowwriter.Cell { return metric.ReadCell(r.Report) })
	}
	g.addDifferingColumns(&fields)
	labels := NewRunLabels(runChoices)
	writer := newRecordWriter(w, rowwriter.CSV, labels, fields)
	for i := range g.Runs {
		if err := writer.WriteRecords(labels.BuildCells(&g.Runs[i]), g.Runs[i:i+1]); err != nil {
			return err
		}
	}
	return writer.Close()
}
