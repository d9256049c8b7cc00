// Package jsonscan scans streams of JSON objects without copying. Traces consist mostly of long integer arrays.
// Compared with encoding/json, a Scanner parses such arrays much faster, and does not decode a null element as 0.
package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// ErrTruncated means that the input ended inside a record.
var ErrTruncated = errors.New("the record is unterminated")

// ErrByteOrderMark means that a byte order mark after the start of the file caused a syntax error.
var ErrByteOrderMark = errors.New("unexpected byte order mark in the middle of the file, " +
	"as when files are concatenated with cat; remove it, or specify the files separately")

// byteOrderMarks contains the byte order marks of UTF-8 and UTF-16.
var byteOrderMarks = []string{"\uFEFF", "\xff\xfe", "\xfe\xff"}

// A SyntaxError describes malformed JSON at Offset bytes from the start of the record.
type SyntaxError struct {
	Offset  int
	Problem string

	omittedText string
}

func (e *SyntaxError) Error() string { return e.Problem }

// OmittedText implements excerpt.Source.
func (e *SyntaxError) OmittedText() string { return e.omittedText }

// A Scanner scans one JSON object. After an error, a Scanner consumes no more input.
type Scanner struct {
	buf    []byte
	offset int
	err    error
	// isCompleteInput is set if no input follows buf, so that a number may end at the end of buf.
	isCompleteInput bool
}

// Err returns the first error: ErrTruncated, ErrByteOrderMark, a *SyntaxError or a *ValueError.
func (s *Scanner) Err() error { return s.err }

// setError stops the scanner with err, unless the scanner already has an error.
func (s *Scanner) setError(err error) {
	if s.err == nil {
		s.err = err
	}
}

// PeekByte skips white space and returns the next byte, or 0 after an error.
func (s *Scanner) PeekByte() byte {
	for ; s.err == nil && s.offset < len(s.buf); s.offset++ {
		if char := s.buf[s.offset]; !isSpace(char) {
			return char
		}
	}
	s.setError(ErrTruncated)
	return 0
}

func isSpace(char byte) bool {
	return char <= ' ' && (char == ' ' || char == '\n' || char == '\r' || char == '\t')
}

// acceptByte consumes the next byte if it equals char, and reports whether the byte was consumed.
func (s *Scanner) acceptByte(char byte) bool {
	if s.PeekByte() != char {
		return false
	}
	s.offset++
	return true
}

func (s *Scanner) expectByte(char byte, description string) bool {
	if !s.acceptByte(char) {
		s.failUnexpectedInput(description)
	}
	return s.err == nil
}

func (s *Scanner) failUnexpectedInput(description string) {
	if s.err == nil {
		line, _, _ := bytes.Cut(s.buf[s.offset:min(s.offset+2*excerptBytes, len(s.buf))], []byte("\n"))
		if slices.ContainsFunc(byteOrderMarks, func(mark string) bool { return bytes.HasPrefix(line, []byte(mark)) }) {
			s.setError(ErrByteOrderMark)
		}
		redactedText, omittedText := redactMalformed(bytes.TrimRight(line, "\r"))
		s.setError(&SyntaxError{
			s.offset, fmt.Sprintf("expected %s but found %s", description, redactedText), omittedText,
		})
	}
}

func (s *Scanner) failSyntax(offset int, problem string) {
	s.setError(&SyntaxError{Offset: offset, Problem: problem})
}

// Fields yields the name of each field of the next object. The loop body must consume the field's value.
func (s *Scanner) Fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !s.expectByte('{', "a JSON object") || s.acceptByte('}') {
			return
		}
		for {
			if s.PeekByte() != '"' {
				s.failUnexpectedInput("a field name in double quotes")
			}
			name := s.ReadValue()
			if !s.expectByte(':', "a colon") || !yield(name.unquote()) {
				return
			}
			if !s.acceptByte(',') {
				s.expectByte('}', "a comma or a closing brace")
				return
			}
		}
	}
}

// ReadValue consumes and returns the next value, or nil after an error.
func (s *Scanner) ReadValue() Value { return s.scanValue(json.Valid) }

// ReadLenientValue consumes and returns the next value, for a caller that does not use the value's numbers. It also
// accepts NaN and Infinity, which Python writes but JSON does not allow.
func (s *Scanner) ReadLenientValue() Value { return s.scanValue(isValidPythonJSON) }

var nonFiniteReplacer = strings.NewReplacer("NaN", "0", "Infinity", "0")

func isValidPythonJSON(value []byte) bool {
	return json.Valid(value) || json.Valid([]byte(nonFiniteReplacer.Replace(string(value))))
}

// SkipKnownValue consumes the next value if it is a string, a list or an object and isKnown returns true for its text.
// The result reports whether the value was consumed. The text is not validated, so isKnown must accept only text that
// was validated earlier.
func (s *Scanner) SkipKnownValue(isKnown func(Value) bool) bool {
	firstByte := s.PeekByte()
	lookahead := *s
	switch firstByte {
	case '"':
		lookahead.skipString()
	case '{', '[':
		lookahead.skipNested()
	default:
		return false
	}
	if lookahead.err != nil || !isKnown(s.buf[s.offset:lookahead.offset]) {
		return false
	}
	s.offset = lookahead.offset
	return true
}

// CaptureValue calls parse to consume the next value, and returns the value's text, or nil after an error.
func (s *Scanner) CaptureValue(parse func(*Scanner)) Value {
	s.PeekByte()
	startOffset := s.offset
	parse(s)
	if s.err != nil {
		return nil
	}
	return s.buf[startOffset:s.offset]
}

// AcceptNull consumes the next value if it is null, and reports whether the value was consumed.
func (s *Scanner) AcceptNull() bool { return s.PeekByte() == 'n' && s.ReadValue() != nil }
