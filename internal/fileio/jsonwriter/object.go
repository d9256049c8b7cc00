// Package jsonwriter builds JSON lines. Traces and step rows reach hundreds of megabytes, for which
// encoding/json would take longer than computing the data.
package jsonwriter

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// An Object builds one JSON object. The zero value is ready to use.
type Object struct{ buf []byte }

// AddKey starts a field. The caller must append its value next. name is not escaped.
func (o *Object) AddKey(name string) *Object {
	if len(o.buf) == 0 {
		return o.BeginObject(name)
	}
	return o.appendName(',', name)
}

// BeginObject starts a nested object and its first field, name. The caller must append the closing brace.
func (o *Object) BeginObject(name string) *Object { return o.appendName('{', name) }

func (o *Object) appendName(delimiter byte, name string) *Object {
	o.buf = append(append(append(o.buf, delimiter, '"'), name...), '"', ':')
	return o
}

// AddRaw appends text, which must already be JSON.
func (o *Object) AddRaw(text string) *Object {
	o.buf = append(o.buf, text...)
	return o
}

// AddSeparator appends the comma that precedes the list entry at the 0-based entryIndex, unless entryIndex is 0.
func (o *Object) AddSeparator(entryIndex int) *Object {
	if entryIndex > 0 {
		o.buf = append(o.buf, ',')
	}
	return o
}

// AddInt appends value in decimal.
func (o *Object) AddInt(value int64) *Object {
	o.buf = strconv.AppendInt(o.buf, value, 10)
	return o
}

// AddIntOrNull appends value if isPresent is set, and otherwise null.
func (o *Object) AddIntOrNull(isPresent bool, value int64) *Object {
	if !isPresent {
		return o.AddRaw("null")
	}
	return o.AddInt(value)
}

// AddUint appends value in decimal.
func (o *Object) AddUint(value uint64) *Object {
	o.buf = strconv.AppendUint(o.buf, value, 10)
	return o
}

// AddThousandths appends value / 1000 as an exact decimal, with no trailing zeros.
func (o *Object) AddThousandths(value int64) *Object {
	magnitude := uint64(value)
	if value < 0 {
		o.buf, magnitude = append(o.buf, '-'), -magnitude
	}
	o.AddUint(magnitude / 1000)
	if remainder := magnitude % 1000; remainder != 0 {
		o.buf = append(o.buf, '.')
		for divisor := uint64(100); remainder != 0; remainder, divisor = remainder%divisor, divisor/10 {
			o.buf = append(o.buf, byte('0'+remainder/divisor))
		}
	}
	return o
}

// AddString appends text as a JSON string.
func (o *Object) AddString(text string) *Object {
	o.buf = AppendString(o.buf, text)
	return o
}

// AppendString appends text to buf as a JSON string.
func AppendString(buf []byte, text string) []byte {
	for i := range len(text) {
		if char := text[i]; char < ' ' || char > '~' || char == '"' || char == '\\' {
			quotedText, _ := json.Marshal(text) // encoding a string never fails
			return appendEscaped(buf, quotedText)
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}

// appendEscaped appends encodedJSON to buf, and escapes the control characters that JSON allows but a
// terminal may interpret.
func appendEscaped(buf, encodedJSON []byte) []byte {
	for _, codePoint := range string(encodedJSON) {
		if codePoint >= 0x7f && codePoint <= 0x9f {
			buf = strconv.AppendInt(append(buf, `\u00`...), int64(codePoint), 16)
		} else {
			buf = utf8.AppendRune(buf, codePoint)
		}
	}
	return buf
}

// FinishLine closes the object, and returns its JSON with a trailing newline. The bytes are valid until the next field
// starts a new object.
func (o *Object) FinishLine() []byte {
	if len(o.buf) == 0 { // the object has no fields
		o.buf = append(o.buf, '{')
	}
	o.buf = append(o.buf, '}', '\n')
	line := o.buf
	o.buf = o.buf[:0]
	return line
}
