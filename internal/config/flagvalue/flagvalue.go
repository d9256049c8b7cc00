// Package flagvalue has the value types of kvlens's flags. Each type parses command-line text, and encodes its value
// as JSON that a config file can contain.
package flagvalue

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// A Value is a flag value that can be encoded in the config of a report.
type Value interface {
	pflag.Value
	// JSON returns the value as JSON text.
	JSON() string
}

// A typedValue is a Value that is stored in target, and converted to and from text by format and parse.
type typedValue[T comparable] struct {
	target   *T
	typeName string
	parse    func(string) (T, error)
	format   func(T) string
	isQuoted bool
}

func (v typedValue[T]) Type() string   { return v.typeName }
func (v typedValue[T]) String() string { return v.format(*v.target) }

func (v typedValue[T]) Set(text string) error {
	value, err := v.parse(strings.TrimSpace(text))
	if err == nil {
		*v.target = value
	}
	return err
}

func (v typedValue[T]) JSON() string {
	if v.isQuoted {
		return strconv.Quote(v.String())
	}
	return v.String()
}

// EncodeJSON returns the JSON encoding of value. Encoding must not fail, so value must be a string or a struct whose
// numbers are finite.
func EncodeJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
