package chat

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A valueReader parses JSON as Python does: a duplicate key keeps its first position and its last value, and 1 is an
// Int while 1.0 is a Float.
type valueReader struct {
	depth int
	// hasLoneSurrogate is set if a string had an unpaired surrogate, which no tokenizer accepts.
	hasLoneSurrogate bool
}

// parseJSON parses text, which must contain exactly one value.
func parseJSON(text []byte) (value jinja.Value, err error) {
	var reader valueReader
	var valueText jsonscan.Value
	err = jsonscan.Value(text).ScanWith(func(scanner *jsonscan.Scanner) {
		valueText = scanner.CaptureValue(func(scanner *jsonscan.Scanner) { value = reader.readValue(scanner) })
	})
	switch {
	case errors.Is(err, jsonscan.ErrTruncated):
		return nil, errors.New("the JSON is truncated")
	case err != nil:
		return nil, err
	case len(valueText) < len(bytes.Trim(text, " \t\r\n")):
		return nil, errors.New("unexpected data after the JSON value")
	case reader.hasLoneSurrogate:
		return nil, jsonscan.ErrUnpairedSurrogate
	}
	return value, nil
}

func (r *valueReader) readValue(scanner *jsonscan.Scanner) jinja.Value {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > limits.MaxValueDepth {
		scanner.RejectValue("exceeds the nesting depth limit of %d", limits.MaxValueDepth)
	}
	switch scanner.PeekByte() {
	case '{':
		object := new(jinja.Dict)
		for name := range scanner.Fields() {
			object.Set(string(name), r.readValue(scanner))
		}
		return object
	case '[':
		list := jinja.List{}
		for range scanner.Entries(limits.MaxArrayLength) {
			list = append(list, r.readValue(scanner))
		}
		return list
	case '"':
		return r.readString(scanner.ReadValue())
	}
	return parseScalar(scanner)
}

func (r *valueReader) readString(value jsonscan.Value) jinja.Value {
	text, isValidText := value.DecodeString()
	r.hasLoneSurrogate = r.hasLoneSurrogate || !isValidText
	return jinja.String(text)
}

func parseScalar(scanner *jsonscan.Scanner) jinja.Value {
	rawValue := scanner.ReadLenientValue()
	switch text := string(rawValue); {
	case text == "" || text == "null":
		return jinja.None{}
	case text == "true" || text == "false":
		return jinja.Bool(text == "true")
	case bytes.ContainsAny(rawValue, ".eENI"):
		number, err := strconv.ParseFloat(text, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			scanner.RejectValue("%s is not a number", rawValue)
		}
		return jinja.Float(number)
	default:
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return jinja.Int(number)
		}
		return jinja.BigInt(text)
	}
}

// toString returns value as a string, or "" if value has another type.
func toString(value jinja.Value) string {
	text, _ := value.(jinja.String)
	return string(text)
}

// toDict returns value as a dict, or nil if value has another type. A nil dict behaves as an empty dict.
func toDict(value jinja.Value) *jinja.Dict {
	object, _ := value.(*jinja.Dict)
	return object
}

// toList returns value as a list, or nil if value has another type.
func toList(value jinja.Value) jinja.List {
	list, _ := value.(jinja.List)
	return list
}

func hasType[T jinja.Value](value jinja.Value) bool {
	_, ok := value.(T)
	return ok
}

// isPresent reports whether value is neither absent nor null.
func isPresent(value jinja.Value) bool { return value != nil && !hasType[jinja.None](value) }

// findFirstPresent returns the first of values that is neither absent nor null, or else null.
func findFirstPresent(values ...jinja.Value) jinja.Value {
	for _, value := range values {
		if isPresent(value) {
			return value
		}
	}
	return jinja.None{}
}

// setIfPresent sets key in dict unless value is absent or null.
func setIfPresent(dict *jinja.Dict, key string, value jinja.Value) {
	if isPresent(value) {
		dict.Set(key, value)
	}
}

func newTypedDict(kind string) *jinja.Dict { return new(jinja.Dict).Set("type", jinja.String(kind)) }
