package chat

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// unicodeEscapeBytes is the length of \uXXXX.
const unicodeEscapeBytes = 6

// decodeUnicodeEscapes rewrites valid JSON in place, with UTF-8 for each optional \u escape in text, because the
// logger's JSON encoder determines which characters are escaped.
func decodeUnicodeEscapes(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\u`)) {
		return text
	}
	decodedText := text[:0] // the write offset never exceeds the read offset, since UTF-8 is shorter than an escape
	for {
		offset := bytes.IndexByte(text, '\\')
		if offset < 0 {
			return append(decodedText, text...)
		}
		decodedText, text = append(decodedText, text[:offset]...), text[offset:]
		codePoint, escapeBytes := parseUnicodeEscape(text), unicodeEscapeBytes
		if utf16.IsSurrogate(codePoint) {
			codePoint, escapeBytes = utf16.DecodeRune(codePoint, parseUnicodeEscape(text[escapeBytes:])), 2*escapeBytes
		}
		if codePoint < ' ' || codePoint == '"' || codePoint == '\\' ||
			codePoint == utf8.RuneError && escapeBytes > unicodeEscapeBytes {
			decodedText, text = append(decodedText, text[:2]...), text[2:]
		} else {
			decodedText, text = utf8.AppendRune(decodedText, codePoint), text[escapeBytes:]
		}
	}
}

// parseUnicodeEscape returns the code unit of the \u escape at the start of text, or 0 if there is none.
func parseUnicodeEscape(text []byte) rune {
	if len(text) < unicodeEscapeBytes || !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	codeUnit, _ := strconv.ParseUint(string(text[2:unicodeEscapeBytes]), 16, 16) // the scanner has checked the digits
	return rune(codeUnit)
}

// AppendCompactJSON appends value to text. A string is appended as its decoded content, and any other type as JSON
// without whitespace or optional escapes.
func AppendCompactJSON(text []byte, value jsonscan.Value) []byte {
	if value == nil || value.IsString() {
		return value.AppendText(text)
	}
	buffer := bytes.NewBuffer(text)
	_ = json.Compact(buffer, value) // the scanner has validated the value
	compactText := buffer.Bytes()
	return compactText[:len(text)+len(decodeUnicodeEscapes(compactText[len(text):]))]
}
