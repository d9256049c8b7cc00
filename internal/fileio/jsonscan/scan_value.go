package jsonscan

import (
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

func (s *Scanner) scanValue(isValid func([]byte) bool) Value {
	firstByte := s.PeekByte()
	if s.err != nil {
		return nil
	}
	startOffset := s.offset
	isKnownValid, isASCII := false, true
	switch firstByte {
	case '"':
		isKnownValid, isASCII = s.skipString()
	case '{', '[':
		s.skipNested()
	default:
		isKnownValid = s.skipScalar()
	}
	value := Value(s.buf[startOffset:s.offset])
	switch {
	case s.err != nil:
	case !isKnownValid && !isValid(value):
		s.offset = startOffset
		s.failUnexpectedInput("a JSON value")
	case !isASCII && !utf8.Valid(value):
		s.failSyntax(startOffset, "the text is not valid UTF-8")
	}
	if s.err != nil {
		return nil
	}
	return value
}

func (s *Scanner) skipNested() {
	for depth, char := 0, byte(':'); s.err == nil; {
		previousChar := char
		char = s.PeekByte()
		switch char {
		case '"':
			s.skipString()
			continue
		case '{', '[':
			if previousChar != ':' && previousChar != ',' && previousChar != '[' {
				return // char starts the next record, after a truncated line
			}
			depth++
			if depth > limits.MaxRecordDepth {
				s.failSyntax(s.offset,
					"the nesting depth exceeds the limit of "+humanize.FormatInt(limits.MaxRecordDepth))
			}
		case '}', ']':
			depth--
		}
		if s.err == nil {
			s.offset++
		}
		if depth == 0 {
			return
		}
	}
}

// skipScalar consumes a scalar, and reports whether the scalar is an unsigned integer, which needs no further
// validation.
func (s *Scanner) skipScalar() bool {
	startOffset, isAllDigits := s.offset, true
	for ; s.offset < len(s.buf); s.offset++ {
		char := s.buf[s.offset]
		if char-'0' <= 9 {
			continue
		}
		if char == ',' || char == '}' || char == ']' || isSpace(char) {
			return isAllDigits && s.offset > startOffset && (s.buf[startOffset] != '0' || s.offset == startOffset+1)
		}
		isAllDigits = false
	}
	if !s.isCompleteInput {
		s.setError(ErrTruncated)
	}
	return false
}
