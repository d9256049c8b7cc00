package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeLetters contains the letters other than u that may follow a backslash, and escapedChars contains the
// corresponding characters.
const escapeLetters, escapedChars = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// skipString consumes a string. It reports whether the string has only valid escapes and no control characters, and
// whether the string is ASCII.
func (s *Scanner) skipString() (isValid, isASCII bool) {
	isValid, isASCII = true, true
	for i := s.offset + 1; i < len(s.buf); i++ {
		i = skipUnescapedBytes(s.buf, i, isASCII)
		if i == len(s.buf) {
			break
		}
		switch char := s.buf[i]; {
		case char == '"':
			s.offset = i + 1
			return isValid, isASCII
		case char == '\\':
			i++
			if i < len(s.buf) && s.buf[i] != 'n' && s.buf[i] != '"' && strings.IndexByte(escapeLetters, s.buf[i]) < 0 {
				isValid = isValid && parseUnicodeEscape(s.buf[i-1:]) >= 0
			}
		case char == '\n':
			s.failSyntax(s.offset, "the line ends inside a string")
			return false, false
		case char < ' ':
			isValid = false
		case char >= utf8.RuneSelf:
			isASCII = false
		}
	}
	s.setError(ErrTruncated)
	return false, false
}

// skipUnescapedBytes is the fast path: starting at offset, it skips one 64-bit word at a time up to the first quote,
// backslash or control character, or non-ASCII byte if stopsAtNonASCII is set. It returns the offset of the first byte
// that was not skipped.
func skipUnescapedBytes(buf []byte, offset int, stopsAtNonASCII bool) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	var nonASCIIMask uint64
	if stopsAtNonASCII {
		nonASCIIMask = highBits
	}
	for ; offset+8 <= len(buf); offset += 8 {
		word := binary.LittleEndian.Uint64(buf[offset:])
		quoteDiff, backslashDiff := word^('"'*lowBits), word^('\\'*lowBits)
		// The lowest byte of stopMask whose high bit is set is the first byte to stop at.
		stopMask := ((quoteDiff-lowBits)|(backslashDiff-lowBits)|(word-' '*lowBits))&^word&highBits | word&nonASCIIMask
		if stopMask != 0 {
			return offset + bits.TrailingZeros64(stopMask)/8
		}
	}
	return offset
}

// parseUnicodeEscape returns the UTF-16 code unit of the \uXXXX escape at the start of text, or -1.
func parseUnicodeEscape(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	codeUnit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(codeUnit)
}

// DecodeString returns the content of a string, and reports whether the decoding is lossless. An unpaired
// surrogate is not a character, and is decoded as U+FFFD.
func (v Value) DecodeString() (text string, isLossless bool) {
	content, isLossless := v.unescape()
	return string(content), isLossless
}

func (v Value) unquote() []byte {
	content, _ := v.unescape()
	return content
}

func (v Value) unescape() (content []byte, isLossless bool) {
	if len(v) < 2 || v[0] != '"' {
		return v, true
	}
	remainder := []byte(v[1 : len(v)-1])
	for isLossless = true; ; {
		backslashIndex := bytes.IndexByte(remainder, '\\')
		if backslashIndex < 0 && content == nil {
			return remainder, true
		} else if backslashIndex < 0 || backslashIndex == len(remainder)-1 {
			return append(content, remainder...), isLossless
		}
		content = append(slices.Grow(content, len(remainder)), remainder[:backslashIndex]...)
		remainder = remainder[backslashIndex:]
		codePoint, escapeBytes := parseUnicodeEscape(remainder), 6
		if letterIndex := strings.IndexByte(escapeLetters, remainder[1]); codePoint < 0 {
			codePoint, escapeBytes = rune(escapedChars[max(letterIndex, 0)]), 2
		} else if utf16.IsSurrogate(codePoint) {
			codePoint = utf16.DecodeRune(codePoint, parseUnicodeEscape(remainder[escapeBytes:]))
			if codePoint == utf8.RuneError {
				isLossless = false
			} else {
				escapeBytes *= 2
			}
		}
		content, remainder = utf8.AppendRune(content, codePoint), remainder[escapeBytes:]
	}
}
