package infile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A tableReader reads each row of a CSV file as a JSON object, with null for an empty cell.
type tableReader struct {
	columns []Column
	rows    *rowReader
	// cells, object and lineNumber describe the current row.
	cells      []string
	object     []byte
	lineNumber int

	resolver            markResolver
	hasAmbiguousNumbers *bool
	// lookaheadRows contains the rows that findEvidence has read ahead.
	lookaheadRows   []tableRow
	isLookaheadDone bool
}

// maxLookaheadRows bounds the memory use of findEvidence.
const maxLookaheadRows = 1 << 20

type tableRow struct {
	cells      []string
	lineNumber int
	hasLineEnd bool
	err        error
}

func (r *RecordReader) newTableStream(body io.Reader, tableHeader header) recordStream {
	table := &tableReader{
		columns:             tableHeader.columns,
		rows:                newRowReader(body, tableHeader.separator, tableHeader.lineNumber),
		resolver:            markResolver{explicitMark: marksByName[r.DecimalSeparator]},
		hasAmbiguousNumbers: &r.hasAmbiguousNumbers,
	}
	return &adapterStream{loadRecord: table.loadRecord, lineNumber: &table.lineNumber, limiter: r.limiter}
}

// HasAmbiguousNumbers reports whether any table read so far has a number whose value depends on DecimalSeparator.
func (r *RecordReader) HasAmbiguousNumbers() bool { return r.hasAmbiguousNumbers }

func (t *tableReader) readRow() tableRow {
	cells, err := t.rows.readCells()
	return tableRow{cells, t.rows.lineNumber, t.rows.hasLineEnd, err}
}

func (t *tableReader) nextRow() (row tableRow) {
	if len(t.lookaheadRows) == 0 {
		return t.readRow()
	}
	row, t.lookaheadRows = t.lookaheadRows[0], t.lookaheadRows[1:]
	return row
}

func (t *tableReader) loadRecord() (jsonscan.Value, error) {
	row := t.nextRow()
	cells, err := row.cells, row.err
	t.cells, t.lineNumber = cells, row.lineNumber
	if err != nil {
		return nil, err
	}
	cellCount := len(cells)
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	switch {
	case len(cells) == 0 || t.isHeader(cells):
		return nil, nil
	case strings.HasPrefix(cells[0], "\uFEFF"):
		return nil, &rowError{problem: jsonscan.ErrByteOrderMark.Error()}
	case !row.hasLineEnd && cellCount < len(t.columns) && t.columns[cellCount].Name != "":
		return nil, &rowError{
			t.columns[cellCount].Name,
			"is missing, and the file ends here, so it may be truncated; copy it again, or remove the incomplete row",
		}
	}
	err = t.encodeRow(cells)
	return t.object, err
}

// isHeader reports whether cells repeat the header, which occurs in concatenated files.
func (t *tableReader) isHeader(cells []string) bool {
	lastIndex := len(cells) - 1
	if lastIndex >= len(t.columns) || cells[lastIndex][0]-'0' <= 9 {
		return false
	}
	return slices.EqualFunc(cells, t.columns[:len(cells)], func(cell string, column Column) bool {
		return normalizeColumnName(cell) == normalizeColumnName(column.Name)
	})
}

func (t *tableReader) encodeRow(cells []string) error {
	if len(cells) > len(t.columns) {
		return &rowError{problem: fmt.Sprintf("the row has %s, but the header has only %d; "+
			"quote any cell that contains %q",
			humanize.FormatCount(len(cells), "cell"), len(t.columns), t.rows.separator)}
	}
	t.object = append(t.object[:0], '{')
	for i, column := range t.columns {
		if i > 0 {
			t.object = append(t.object, ',')
		}
		t.object = append(jsonwriter.AppendString(t.object, column.Name), ':')
		if i >= len(cells) || cells[i] == "" {
			t.object = append(t.object, "null"...)
		} else if err := t.appendCell(column, cells[i]); err != nil {
			return err
		}
	}
	t.object = append(t.object, '}')
	return nil
}

func (t *tableReader) appendCell(column Column, cell string) error {
	switch column.Kind {
	case CountCell, DecimalCell:
		var err error
		cell, err = t.normalizeNumber(column, cell)
		if err != nil {
			return err
		}
	case IdentifierCell:
		if match := integerWithPointPattern.FindStringSubmatch(cell); match != nil {
			cell = match[1]
		}
	case ListCell:
		if json.Valid([]byte(cell)) {
			t.object = append(t.object, cell...)
			return nil
		}
	case TextCell:
	}
	t.object = jsonwriter.AppendString(t.object, cell)
	return nil
}

var integerWithPointPattern = regexp.MustCompile(`^(\d+)\.0$`)

// normalizeNumber converts cell, from a numeric column, to JSON syntax.
func (t *tableReader) normalizeNumber(column Column, cell string) (string, error) {
	number := classifyNumber(cell, column.Kind, t.rows.separator)
	t.resolver.evidence |= number.evidence
	if t.resolver.isContradicted() {
		return "", t.resolver.newContradictionError(column.Name, cell)
	}
	if number.ambiguousMark == 0 {
		return number.text, nil
	}
	*t.hasAmbiguousNumbers = true
	t.findEvidence()
	mark := t.resolver.resolveMark(number, column.Kind, t.rows.separator)
	if mark == 0 {
		return "", newAmbiguityError(column.Name, cell)
	}
	if t.resolver.appliedMark == 0 {
		t.resolver.firstAmbiguousCell, t.resolver.firstAmbiguousLineNumber = cell, t.lineNumber
	}
	t.resolver.appliedMark = mark
	if mark == number.ambiguousMark {
		return strings.Replace(cell, ",", ".", 1), nil
	}
	return number.text, nil
}

// findEvidence searches the current row, and then buffers the following rows, until a number determines the
// decimal separator.
func (t *tableReader) findEvidence() {
	if t.resolver.evidence == 0 && t.resolver.appliedMark == 0 {
		t.addEvidence(t.cells)
	}
	for t.resolver.explicitMark == 0 && t.resolver.evidence == 0 && !t.isLookaheadDone {
		row := t.readRow()
		t.lookaheadRows = append(t.lookaheadRows, row)
		_, isSkippable := errors.AsType[*rowError](row.err)
		t.isLookaheadDone = row.err != nil && !isSkippable || len(t.lookaheadRows) >= maxLookaheadRows
		t.addEvidence(row.cells)
	}
}

func (t *tableReader) addEvidence(cells []string) {
	for i, cell := range cells[:min(len(cells), len(t.columns))] {
		if kind := t.columns[i].Kind; kind == CountCell || kind == DecimalCell {
			t.resolver.evidence |= classifyNumber(cell, kind, t.rows.separator).evidence
		}
	}
}
