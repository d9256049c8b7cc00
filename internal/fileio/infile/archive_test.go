package infile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

func compressGzip(text string) string {
	var compressedText strings.Builder
	w := gzip.NewWriter(&compressedText)
	_, _ = io.WriteString(w, text) // writing to a strings.Builder never fails
	_ = w.Close()
	return compressedText.String()
}

func compressZstd(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

// A repeatingReader repeats its text infinitely.
type repeatingReader struct {
	text   string
	offset int
}

func (r *repeatingReader) Read(buf []byte) (int, error) {
	byteCount := copy(buf, r.text[r.offset:])
	r.offset = (r.offset + byteCount) % len(r.text)
	return byteCount, nil
}

// readAllRecords reads all records, skipping invalid records, and returns the first error that cannot be skipped.
func readAllRecords(reader io.Reader) error {
	records := OpenStream(reader, "file", nil)
	defer records.Close()
	records.Columns = []Column{{"a", CountCell}, {"b", DecimalCell}, {"c", ListCell}, {"d", IdentifierCell}}
	if err := records.openNextFile(); err != nil {
		return err
	}
	if records.limiter != nil {
		records.limiter.recordCount = limits.ArchiveBaseRecords // reading this many records would take seconds
	}
	for record := new(Object); ; {
		if err := records.Next(record); err != nil && (errors.Is(err, io.EOF) || !records.Skip()) {
			return err
		}
	}
}

func TestInfiniteArchivesAreRejected(t *testing.T) {
	const repeatCount, expansionMessage = 1 << 16, "the archive exceeds the decompression limit"
	for name, testCase := range map[string]struct{ prefix, repeatedText, expected string }{
		"records": {"", compressGzip(strings.Repeat("{}\n", repeatCount)), expansionMessage},
		"invalid rows": {
			compressGzip("a,b\n"), compressGzip(strings.Repeat("1,2,3\n", repeatCount)), expansionMessage,
		},
		"blank rows":    {compressZstd("a,b\n"), compressZstd(strings.Repeat("\n", repeatCount)), expansionMessage},
		"empty members": {"", strings.Repeat(compressGzip(""), repeatCount), "excessive padding"},
		"empty frames":  {"", "\x50\x2a\x4d\x18\x00\x10\x00\x00" + strings.Repeat("x", 1<<12), "excessive padding"},
		"nested":        {"", compressGzip(compressZstd("{}")), "a nested archive"},
		"huge window":   {"", "\x28\xb5\x2f\xfd\x00\xf0\x11\x00\x00{}", "its window exceeds the limit of 2.00 GiB"},
	} {
		err := readAllRecords(io.MultiReader(strings.NewReader(testCase.prefix),
			&repeatingReader{text: testCase.repeatedText}))
		if !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%s: got %v, expected %s", name, err, testCase.expected)
		}
	}
}

func TestExcessiveDecompressedBytesAreRejected(t *testing.T) {
	file, err := decodeStream(&repeatingReader{text: compressZstd(strings.Repeat("x", 4<<20))})
	if err != nil {
		t.Fatal(err)
	}
	defer file.close()
	byteCount, err := io.Copy(io.Discard, file)
	if byteCount < limits.ArchiveBaseBytes || err == nil || !strings.Contains(err.Error(),
		"exceeds the decompression limit") {
		t.Errorf("got %v after %d bytes, expected an expansion limit error", err, byteCount)
	}
}

func TestRecordLimitScalesWithCompressedSize(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "{\"a\":%d}\n", i)
	}
	if err := readAllRecords(strings.NewReader(compressGzip(text.String()))); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestSplitRowEnforcesCellLimit(t *testing.T) {
	commas := strings.Repeat(",", limits.MaxRowCells)
	if _, err := splitRow(commas, ','); err == nil {
		t.Error("got no error, expected a cell limit error")
	}
	if cells, err := splitRow(`1,"`+commas+`"`, ','); len(cells) != 2 {
		t.Errorf("with the commas in quotes: got %d cells and %v, expected 2 cells", len(cells), err)
	}
}

// FuzzFile checks that reading any bytes as an archive, a table or JSON ends with io.EOF or an error that has
// a position, and that rows are converted to valid JSON.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"{\"a\":1}\n[{},{}]", "title\na;b;c;d\n1.000;2,5;[1];3.0\na;b\n",
		"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00", "A\tB\n\"1 000\"\t\"x\n",
	} {
		f.Add([]byte(seed))
		f.Add([]byte(compressGzip(seed)))
		f.Add([]byte(compressZstd(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := readAllRecords(bytes.NewReader(data))
		if _, hasPosition := errors.AsType[*Error](err); !hasPosition && !errors.Is(err, io.EOF) {
			t.Fatalf("the error has no position: %v", err)
		}
		if tableHeader, ok := findHeader(data, []Column{{"a", CountCell}, {"b", DecimalCell}, {"c", ListCell}}); ok {
			rows := new(RecordReader).newTableStream(bytes.NewReader(data[tableHeader.endOffset:]), tableHeader)
			for err = nil; err == nil; {
				err = rows.Next(new(Object).Scan)
			}
			if _, isMalformed := errors.AsType[*jsonscan.SyntaxError](err); isMalformed {
				t.Fatalf("a row was converted to invalid JSON: %v", err)
			}
		}
	})
}
