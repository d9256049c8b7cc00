package infile

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// FuzzRows compares rowReader with package csv, for text that package csv reads without an error.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{"a,b\r\n\n1, 2", "\"a,\"\"b\",\"two\nlines\"\n,\n", "a,\"open\nb,c\n", "a\rb\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var actual [][]string
		rows := newRowReader(iotest.OneByteReader(strings.NewReader(text)), ',', 0)
		for cells, err := rows.readCells(); !errors.Is(err, io.EOF); cells, err = rows.readCells() {
			actual = append(actual, cells)
		}
		referenceReader := csv.NewReader(strings.NewReader(text))
		referenceReader.FieldsPerRecord, referenceReader.TrimLeadingSpace = -1, true
		expected, err := referenceReader.ReadAll()
		normalizedText := strings.ReplaceAll(text, "\r\n", "\n")
		if err != nil || strings.ContainsAny(normalizedText, "\r\ufeff") ||
			strings.Count(normalizedText, "\n") >= limits.MaxRowLines {
			return
		}
		for _, cells := range expected {
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
		}
		isBlank := func(cells []string) bool { return slices.Equal(cells, []string{""}) }
		actual, expected = slices.DeleteFunc(actual, isBlank), slices.DeleteFunc(expected, isBlank)
		if !slices.EqualFunc(actual, expected, slices.Equal) {
			t.Fatalf("got %q, expected %q", actual, expected)
		}
	})
}
