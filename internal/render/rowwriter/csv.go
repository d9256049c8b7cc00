package rowwriter

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

type csvWriter struct {
	output *csv.Writer
	record []string
}

func newCSVWriter(w io.Writer, columns []Column) *csvWriter {
	writer := &csvWriter{output: csv.NewWriter(w)}
	for _, column := range columns {
		writer.record = append(writer.record, escapeCSVText(column.Name))
	}
	_ = writer.output.Write(writer.record) // csv.Writer retains the error for Close to return.
	return writer
}

func (w *csvWriter) Write(row []Cell) error {
	for i, cell := range row {
		w.record[i] = cell.formatLiteral()
		if cell.valueType == Text {
			w.record[i] = escapeCSVText(cell.textValue)
		}
	}
	return w.output.Write(w.record)
}

func (w *csvWriter) Close() error {
	w.output.Flush()
	return w.output.Error()
}

// escapeCSVText escapes the terminal control characters in text. It also prepends an apostrophe if a spreadsheet
// would evaluate text as a formula. A negative number is not a formula.
func escapeCSVText(text string) string {
	text = humanize.EscapeNonPrintable(text)
	hasFormulaPrefix := strings.IndexAny(strings.TrimLeft(text, " \t\n"), "=+-@") == 0
	if !hasFormulaPrefix || text[0] == '-' && json.Valid([]byte(text)) {
		return text
	}
	return "'" + text
}
