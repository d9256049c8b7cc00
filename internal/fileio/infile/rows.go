package infile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A rowError is an error in one row, after which the next row can be read.
type rowError struct{ columnName, problem string }

func (e *rowError) Error() string { return e.problem }

// A rowReader splits CSV text into rows. Package csv alone would treat all lines after an unmatched quote as one cell,
// which would make the remaining rows unreadable.
type rowReader struct {
	lineScanner       *bufio.Scanner
	separator         rune
	bufferedLines     []string
	consumedLineCount int

	lineNumber int  // the line on which the current row starts
	hasLineEnd bool // the current row ends with a line terminator
}

func newRowReader(reader io.Reader, separator rune, precedingLineCount int) *rowReader {
	return &rowReader{lineScanner: newLineScanner(reader), separator: separator, consumedLineCount: precedingLineCount}
}

func newLineScanner(reader io.Reader) *bufio.Scanner {
	lineScanner := bufio.NewScanner(fullBufferReader{reader})
	lineScanner.Buffer(nil, limits.MaxRecordBytes)
	lineScanner.Split(splitLine)
	return lineScanner
}

// A fullBufferReader fills the buffer in each Read. Full reads prevent quadratic time in a bufio.Scanner, which
// searches a line from its start after every read.
type fullBufferReader struct{ reader io.Reader }

func (f fullBufferReader) Read(buf []byte) (totalBytes int, err error) {
	for totalBytes < len(buf) && err == nil {
		var byteCount int
		byteCount, err = f.reader.Read(buf[totalBytes:])
		totalBytes += byteCount
	}
	return totalBytes, err
}

// splitLine is a bufio.SplitFunc for lines that end in LF, CRLF or CR. It keeps the terminator.
func splitLine(data []byte, atEOF bool) (int, []byte, error) {
	endOffset := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case endOffset > 0 && bytes.HasPrefix(data[endOffset-1:], []byte("\r\n")):
		endOffset++
	case (endOffset == 0 || endOffset == len(data) && data[endOffset-1] == '\r') && !atEOF, len(data) == 0:
		return 0, nil, nil
	case endOffset == 0:
		endOffset = len(data)
	}
	return endOffset, data[:endOffset], nil
}

// hasLines reports whether at least lineCount lines remain.
func (r *rowReader) hasLines(lineCount int) bool {
	for len(r.bufferedLines) < lineCount && r.lineScanner.Scan() {
		r.bufferedLines = append(r.bufferedLines, r.lineScanner.Text())
	}
	return len(r.bufferedLines) >= lineCount
}

// readCells returns the cells of the next row. For a malformed row it consumes only the first line.
func (r *rowReader) readCells() ([]string, error) {
	r.lineNumber = r.consumedLineCount + 1
	if !r.hasLines(1) {
		if errors.Is(r.lineScanner.Err(), bufio.ErrTooLong) {
			return nil, fmt.Errorf("the row exceeds the limit of %d MiB", limits.MaxRecordBytes>>20)
		}
		return nil, cmp.Or(r.lineScanner.Err(), io.EOF)
	}
	lineCount, rowBytes, quoteCount := 1, len(r.bufferedLines[0]), strings.Count(r.bufferedLines[0], `"`)
	for quoteCount%2 == 1 && lineCount < limits.MaxRowLines && rowBytes < limits.MaxRecordBytes &&
		r.hasLines(lineCount+1) {
		quoteCount += strings.Count(r.bufferedLines[lineCount], `"`)
		rowBytes += len(r.bufferedLines[lineCount])
		lineCount++
	}
	text := strings.Join(r.bufferedLines[:lineCount], "")
	cells, err := splitRow(text, r.separator)
	if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
		cause := parseErr.Err.Error()
		if quoteCount%2 == 1 && (lineCount == limits.MaxRowLines || rowBytes >= limits.MaxRecordBytes) {
			cause = fmt.Sprintf("a quote is not closed within the limit of %d lines and %d MiB per row",
				limits.MaxRowLines, limits.MaxRecordBytes>>20)
		}
		lineCount, err = 1, &rowError{problem: "malformed CSV: " + cause + "; correct or remove the row"}
	}
	r.bufferedLines = r.bufferedLines[:copy(r.bufferedLines, r.bufferedLines[lineCount:])]
	r.consumedLineCount += lineCount
	r.hasLineEnd = strings.ContainsAny(text[len(text)-1:], "\r\n")
	return cells, err
}

// splitRow splits text into cells, and trims the white space around each cell.
func splitRow(text string, separator rune) (cells []string, err error) {
	if len(text) >= limits.MaxRowCells && countCells(text, separator) > limits.MaxRowCells {
		return nil, &rowError{
			problem: fmt.Sprintf("the row exceeds the limit of %s cells; correct or remove the row",
				humanize.FormatInt(limits.MaxRowCells)),
		}
	}
	text = strings.Trim(text, "\r\n ")
	if strings.Contains(text, `"`) {
		csvReader := csv.NewReader(strings.NewReader(text))
		csvReader.Comma, csvReader.TrimLeadingSpace = separator, separator != '\t'
		cells, err = csvReader.Read()
	} else {
		cells = strings.Split(text, string(separator))
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells, err
}

func countCells(text string, separator rune) int {
	cellCount, isQuoted := 1, false
	for part := range strings.SplitSeq(text, `"`) {
		if !isQuoted {
			cellCount += strings.Count(part, string(separator))
		}
		isQuoted = !isQuoted
	}
	return cellCount
}
