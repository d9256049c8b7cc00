package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const initialBufferBytes = 64 << 10

// A Stream splits its input into records: JSON Lines, the elements of one array, or consecutive
// pretty-printed objects.
type Stream struct {
	reader         io.Reader
	readErr        error // the read error that follows the bytes in buffer
	maxRecordBytes int

	buffer             []byte
	offset             int
	longestRecordBytes int // the size of the longest record read so far
	lastLineEndOffset  int // the offset after the last newline in buffer; valid only if greater than offset

	lineNumber, columnIndex int // the 1-based line and 0-based column at offset
	recordLineNumber        int
	isInArray               bool
	arrayStartLineNumber    int
	scanner                 Scanner
}

// NewStream returns a Stream that rejects records longer than maxRecordBytes.
func NewStream(reader io.Reader, maxRecordBytes int) *Stream {
	return &Stream{reader: reader, maxRecordBytes: maxRecordBytes, lineNumber: 1, recordLineNumber: 1}
}

// Line returns the 1-based number of the line on which the current record starts.
func (s *Stream) Line() int { return s.recordLineNumber }

// Next calls parse on the next record, and returns the scanner's error. It may call parse again on the same
// record after buffering more of its bytes. After the last record it returns io.EOF.
func (s *Stream) Next(parse func(*Scanner)) error {
	err := s.Peek(parse)
	if err == nil {
		s.advanceOffset(s.scanner.offset)
	}
	return err
}

// Peek is like Next, but does not consume the record.
func (s *Stream) Peek(parse func(*Scanner)) error {
	err := s.skipSeparators()
	s.recordLineNumber, s.scanner = s.lineNumber, Scanner{err: err}
	if err != nil {
		return err
	}
	// Buffer enough bytes that a record is rarely scanned twice.
	s.fillBuffer(s.longestRecordBytes+s.longestRecordBytes/2, true)
	for {
		unreadBytes := s.buffer[s.offset:]
		s.scanner = Scanner{buf: unreadBytes[:min(len(unreadBytes), s.maxRecordBytes)]}
		parse(&s.scanner)
		switch err := s.scanner.err; {
		case err == nil:
			s.longestRecordBytes = max(s.longestRecordBytes, s.scanner.offset)
			return nil
		case !errors.Is(err, ErrTruncated):
			return s.addErrorPosition(err)
		case len(unreadBytes) >= s.maxRecordBytes:
			return s.newTooLongError()
		case s.readErr != nil:
			return s.preferReadError(ErrTruncated)
		}
		// A multi-line record must not be rescanned after each line.
		s.fillBuffer(min(4*len(unreadBytes), s.maxRecordBytes), !s.hasBufferedLine())
	}
}

// skipSeparators consumes the white space, commas and array brackets between records.
func (s *Stream) skipSeparators() error {
	for range s.maxRecordBytes {
		s.fillBuffer(len("\r\n"), false)
		unreadBytes := s.buffer[s.offset:]
		switch {
		case len(unreadBytes) == 0 && s.isInArray:
			return s.preferReadError(fmt.Errorf("%w: the array has no closing bracket", ErrTruncated))
		case len(unreadBytes) == 0:
			return s.readErr
		case unreadBytes[0] == '\n', unreadBytes[0] == '\r' && !bytes.HasPrefix(unreadBytes, []byte("\r\n")):
			s.offset, s.lineNumber, s.columnIndex = s.offset+1, s.lineNumber+1, 0
		case isSpace(unreadBytes[0]), unreadBytes[0] == ',':
			s.advanceOffset(1)
		case unreadBytes[0] == '[' && !s.isInArray, unreadBytes[0] == ']' && s.isInArray:
			s.isInArray, s.arrayStartLineNumber = !s.isInArray, s.lineNumber
			s.advanceOffset(1)
		default:
			return nil
		}
	}
	return fmt.Errorf("%w in white space", s.newTooLongError())
}

func (s *Stream) advanceOffset(byteCount int) {
	consumedBytes := s.buffer[s.offset : s.offset+byteCount]
	s.offset += byteCount
	s.columnIndex += byteCount
	if bytes.IndexByte(consumedBytes, '\n') >= 0 {
		s.lineNumber += bytes.Count(consumedBytes, []byte("\n"))
		s.columnIndex = byteCount - 1 - bytes.LastIndexByte(consumedBytes, '\n')
	}
}

// IsDrained reports whether the current record ends the last complete line in the buffer, or the buffer itself. The
// writer of a drained stream may be blocked until it receives the output for this record.
func (s *Stream) IsDrained() bool {
	unreadBytes := s.buffer[s.offset:]
	if s.hasBufferedLine() {
		unreadBytes = s.buffer[s.offset:s.lastLineEndOffset]
	}
	return len(bytes.TrimLeft(unreadBytes, " ,\t\r\n")) == 0
}

func (s *Stream) hasBufferedLine() bool { return s.lastLineEndOffset > s.offset }

// fillBuffer reads until the buffer has minBytes unread bytes or the input ends. If stopsAtLineEnd is set,
// one complete line is sufficient, because the writer of a pipe may be waiting for the output for that line.
func (s *Stream) fillBuffer(minBytes int, stopsAtLineEnd bool) {
	unreadBytes := s.buffer[s.offset:]
	if len(unreadBytes) >= minBytes || s.readErr != nil || stopsAtLineEnd && s.hasBufferedLine() {
		return
	}
	// Spare capacity reduces how often the unread bytes are moved.
	if cap(s.buffer) < max(minBytes, min(2*minBytes, s.maxRecordBytes)) {
		s.buffer = make([]byte, 0, max(initialBufferBytes, minBytes, min(3*minBytes, s.maxRecordBytes)))
	}
	s.buffer, s.offset, s.lastLineEndOffset = append(s.buffer[:0], unreadBytes...), 0, s.lastLineEndOffset-s.offset
	for len(s.buffer) < minBytes && s.readErr == nil && (!stopsAtLineEnd || !s.hasBufferedLine()) {
		var byteCount int
		byteCount, s.readErr = s.reader.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		searchOffset := len(s.buffer)
		s.buffer = s.buffer[:searchOffset+byteCount]
		// Search forward, because only bytes.IndexByte is vectorized, and a line can have megabytes.
		for newlineIndex := 0; newlineIndex >= 0; searchOffset += newlineIndex + 1 {
			newlineIndex = bytes.IndexByte(s.buffer[searchOffset:], '\n')
			if newlineIndex >= 0 {
				s.lastLineEndOffset = searchOffset + newlineIndex + 1
			}
		}
	}
}

// addErrorPosition appends the line and column to err if it is a *SyntaxError.
func (s *Stream) addErrorPosition(err error) error {
	syntaxErr, ok := errors.AsType[*SyntaxError](err)
	if !ok {
		return err
	}
	streamAtError := *s
	streamAtError.advanceOffset(syntaxErr.Offset)
	position := fmt.Sprintf("column %d", streamAtError.columnIndex+1)
	if streamAtError.lineNumber != s.recordLineNumber {
		position = fmt.Sprintf("line %d, %s", streamAtError.lineNumber, position)
	}
	return fmt.Errorf("%w at %s", err, position)
}

// preferReadError returns the read error that ended the input, or truncationErr if the input ended with io.EOF.
func (s *Stream) preferReadError(truncationErr error) error {
	if errors.Is(s.readErr, io.EOF) {
		return truncationErr
	}
	return s.readErr
}

// ErrTooLong means that a record, or the white space before a record, exceeds maxRecordBytes.
var ErrTooLong = errors.New("the record exceeds the limit")

func (s *Stream) newTooLongError() error {
	return fmt.Errorf("%w of %d MiB", ErrTooLong, s.maxRecordBytes>>20)
}
