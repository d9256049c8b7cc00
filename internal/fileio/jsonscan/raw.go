package jsonscan

import "bytes"

// A RawRecord is one record that has been split from a stream but not yet scanned.
type RawRecord struct {
	// Text references the stream's buffer until the next record is read. The caller may replace Text with a copy.
	Text                    []byte
	lineNumber, columnIndex int
}

// NextRaw is like Next, but defers most of the scanning to the returned record, which any goroutine may scan. NextRaw
// calls parse only if the end of the record is not found, so that the error equals the error of Next.
func (s *Stream) NextRaw(parse func(*Scanner)) (record RawRecord, err error) {
	err = s.Next(func(scanner *Scanner) {
		scanner.skipToObjectEnd()
		if scanner.err != nil {
			*scanner = Scanner{buf: scanner.buf}
			parse(scanner)
		}
		record = RawRecord{scanner.buf[:scanner.offset], s.lineNumber, s.columnIndex}
	})
	return record, err
}

// Scan calls parse on the record, and returns the error that [Stream.Next] returns for the same record.
func (r RawRecord) Scan(parse func(*Scanner)) error {
	stream := Stream{
		buffer: r.Text, lineNumber: r.lineNumber, columnIndex: r.columnIndex, recordLineNumber: r.lineNumber,
		scanner: Scanner{buf: r.Text},
	}
	parse(&stream.scanner)
	return stream.addErrorPosition(stream.scanner.err)
}

// skipToObjectEnd consumes an object without validating its lists of numbers, which account for most bytes of a trace.
func (s *Scanner) skipToObjectEnd() {
	for range s.Fields() {
		if s.PeekByte() == '[' {
			entries, _, isClosed := bytes.Cut(s.buf[s.offset+1:], []byte("]"))
			if isClosed && bytes.IndexByte(entries, '"') < 0 && bytes.IndexByte(entries, '[') < 0 &&
				bytes.IndexByte(entries, '{') < 0 {
				s.offset += len(entries) + 2
				continue
			}
		}
		s.ReadLenientValue()
	}
}
