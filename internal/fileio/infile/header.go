package infile

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Column describes a column that a table may have.
type Column struct {
	Name string
	Kind CellKind
}

// A CellKind specifies the syntax of a column's cells.
type CellKind int

// The values of CellKind.
const (
	TextCell       CellKind = iota
	CountCell               // an integer, with optional thousands separators
	DecimalCell             // a decimal number, with a decimal point or comma
	IdentifierCell          // an identifier, which a spreadsheet may have written as 12.0 instead of 12
	ListCell                // a JSON array
)

var jsonPrefixPattern = regexp.MustCompile(`^\s*(?:\{|\[\s*(?:[{\]]|$))`)

// detectLogOrTable returns a recordStream if text is a log or a table. Otherwise it returns a reader of text
// from its start.
func (r *RecordReader) detectLogOrTable(text io.Reader) (recordStream, io.Reader) {
	reader := bufio.NewReader(text)
	r.isHeaderLimitReached = false
	// JSON is recognized from its first byte. A longer Peek could block on a pipe.
	if firstByte, _ := reader.Peek(1); string(firstByte) == "{" {
		return nil, reader
	}
	reader = bufio.NewReaderSize(reader, limits.MaxHeaderBytes)
	prefix, err := reader.Peek(limits.MaxHeaderBytes)
	text = reader
	if err != nil {
		text = io.MultiReader(bytes.NewReader(prefix), errorReader{err}) // Peek reports an error only once
	}
	if jsonPrefixPattern.Match(prefix) {
		return nil, text
	}
	r.isLog = r.LogFormat != nil && r.LogFormat.MatchesPrefix(prefix)
	if r.isLog {
		return newLogStream(text, r.LogFormat, r.limiter), nil
	}
	tableHeader, ok := findHeader(prefix, r.Columns)
	r.isHeaderLimitReached = tableHeader.isLimitReached
	if !ok {
		return nil, text
	}
	_, _ = io.CopyN(io.Discard, text, int64(tableHeader.endOffset)) // the header is buffered, so CopyN cannot fail
	return r.newTableStream(text, tableHeader), nil
}

// IsHeaderLimitReached reports whether the current file may be a table whose header is beyond limits.MaxHeaderBytes or
// limits.MaxHeaderLines.
func (r *RecordReader) IsHeaderLimitReached() bool { return r.isHeaderLimitReached }

type header struct {
	columns               []Column
	separator             rune
	lineNumber, endOffset int // the header's 1-based line number, and the byte offset after that line
	// isLimitReached is set if findHeader stopped before the end of the file, and no line had two known columns.
	isLimitReached bool
}

// findHeader returns the line of prefix that names the largest number of knownColumns. If no line names a known column,
// findHeader returns a line with the same cell count as the next line, so that an error can list its column names.
func findHeader(prefix []byte, knownColumns []Column) (bestHeader header, ok bool) {
	var lines []string
	isTruncated := len(prefix) == limits.MaxHeaderBytes
	if isTruncated { // drop the partial last line, which could be misdetected as a header
		prefix = prefix[:bytes.LastIndexAny(prefix, "\r\n")+1]
	}
	for len(prefix) > 0 && len(lines) < limits.MaxHeaderLines {
		lineBytes, line, _ := splitLine(prefix, true) // splitLine never fails
		lines, prefix = append(lines, string(line)), prefix[lineBytes:]
	}
	splitCells := func(lineIndex int, separator rune) []string {
		cells, _ := splitRow(lines[lineIndex], separator) // a malformed line is not a header
		return cells
	}
	bestScore, endOffset := 0, 0
	for i, line := range lines {
		endOffset += len(line)
		if strings.HasPrefix(strings.TrimSpace(line), "{") {
			return bestHeader, bestScore > 2 // with fewer than two known columns, the file is JSON
		}
		for _, separator := range ",;\t|" {
			cells := splitCells(i, separator)
			columns, matchCount := matchColumns(cells, knownColumns)
			score := 2 * matchCount
			if matchCount == 0 && i+1 < len(lines) && len(splitCells(i+1, separator)) == len(cells) {
				score = 1
			}
			if len(cells) > 1 && score > bestScore {
				bestHeader = header{columns: columns, separator: separator, lineNumber: i + 1, endOffset: endOffset}
				bestScore = score
			}
		}
	}
	bestHeader.isLimitReached = (isTruncated || len(prefix) > 0) && bestScore <= 2
	return bestHeader, bestScore > 0
}

// matchColumns returns a column for each of cells, with the canonical name and kind for a cell that matches one of
// knownColumns. matchCount is the number of known columns.
func matchColumns(cells []string, knownColumns []Column) (columns []Column, matchCount int) {
	for _, cell := range cells {
		column, name := Column{Name: cell}, normalizeColumnName(cell)
		i := slices.IndexFunc(knownColumns, func(knownColumn Column) bool {
			return normalizeColumnName(knownColumn.Name) == name
		})
		if i >= 0 {
			column = knownColumns[i]
			matchCount++
		}
		columns = append(columns, column)
	}
	return columns, matchCount
}

// normalizeColumnName maps ContextTokens, "context tokens" and CONTEXT_TOKENS to the same string.
func normalizeColumnName(name string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return unicode.ToLower(char)
		}
		return -1
	}, name)
}

type errorReader struct{ err error }

func (r errorReader) Read([]byte) (int, error) { return 0, r.err }
