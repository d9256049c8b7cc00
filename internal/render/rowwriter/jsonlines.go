package rowwriter

import (
	"io"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
)

type jsonLinesWriter struct {
	output  io.Writer
	columns []Column
	object  jsonwriter.Object
}

func (w *jsonLinesWriter) Write(row []Cell) error {
	AddFields(&w.object, w.columns, row)
	_, err := w.output.Write(w.object.FinishLine())
	return err
}

func (*jsonLinesWriter) Close() error { return nil }

// AddFields adds one member to object for each cell of row, named after its column.
func AddFields(object *jsonwriter.Object, columns []Column, row []Cell) {
	for i, cell := range row {
		object.AddKey(columns[i].Name)
		switch cell.valueType {
		case Int:
			object.AddInt(cell.intValue)
		case Text:
			object.AddString(cell.textValue)
		case Float, Bool:
			object.AddRaw(cell.formatLiteral())
		default:
			object.AddRaw("null")
		}
	}
}

// formatLiteral formats a numeric or boolean cell. It returns the empty string for any other cell.
func (c Cell) formatLiteral() string {
	switch c.valueType {
	case Int:
		return strconv.FormatInt(c.intValue, 10)
	case Bool:
		return strconv.FormatBool(c.intValue == 1)
	case Float:
		// Always write a decimal point, so that readers do not infer an integer column.
		text := strconv.FormatFloat(c.floatValue, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text
	default:
		return ""
	}
}
