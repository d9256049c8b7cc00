package jsonscan

import (
	"bytes"
	"errors"
	"io"
)

// Skip skips the record that Next failed on or that Peek returned, and reports whether it found the record's end.
func (s *Stream) Skip() bool {
	_, isValueError := errors.AsType[*ValueError](s.scanner.err)
	return (isValueError || s.scanner.err == nil) &&
		s.Next(func(scanner *Scanner) { scanner.ReadLenientValue() }) == nil ||
		s.skipMalformedRecord()
}

// skipMalformedRecord finds the end of a record by line breaks and indentation, because the record's brackets
// may be unbalanced.
func (s *Stream) skipMalformedRecord() bool {
	firstLine, ok := s.peekLine()
	if !ok {
		return false
	}
	if s.isInArray && s.arrayStartLineNumber == s.lineNumber && len(firstLine) > 0 {
		if firstLine[0] == '{' {
			return false // firstLine may contain all records of the array
		}
		s.isInArray = false // a line such as "[INFO] started"
	}
	isPrettyPrinted, recordIndent := string(bytes.TrimSpace(firstLine)) == "{", s.columnIndex
	for line := firstLine; ; {
		s.advanceOffset(len(line))
		line, ok = s.peekLine()
		if !ok {
			return false
		}
		if len(line) == 0 {
			s.isInArray = false // the truncation of this record also removed the array's closing bracket
			return true
		}
		trimmedLine := bytes.TrimLeft(line, " \t")
		if !isPrettyPrinted ||
			len(line)-len(trimmedLine) <= recordIndent && len(trimmedLine) > 0 &&
				(trimmedLine[0] == '{' || trimmedLine[0] == ']') {
			return true
		}
	}
}

// peekLine returns the remainder of the current line with its terminator, or an empty line at the end of the
// input. It reports false after a read error, or if the line exceeds maxRecordBytes.
func (s *Stream) peekLine() (line []byte, ok bool) {
	for {
		unreadBytes := s.buffer[s.offset:]
		if endIndex := bytes.IndexAny(unreadBytes, "\r\n"); endIndex >= 0 {
			return unreadBytes[:endIndex+1], true
		}
		if s.readErr != nil || len(unreadBytes) >= s.maxRecordBytes {
			return unreadBytes, errors.Is(s.readErr, io.EOF)
		}
		s.fillBuffer(min(4*len(unreadBytes)+1, s.maxRecordBytes), true)
	}
}
