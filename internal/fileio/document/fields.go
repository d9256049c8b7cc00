package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// Fields reads the fields of an object by name. Keys match regardless of letter case, and "-" matches "_".
// An absent or null field reads as the zero value. Err returns the first error, so a caller can read all fields and
// check once.
type Fields struct {
	// pathPrefix is the path of the object followed by ".", or empty for the root object.
	pathPrefix     string
	nodes          []*Node
	requestedNames []string
	// firstErr is shared with the readers of nested objects.
	firstErr *error
}

// Fields returns a reader of the fields of n. The reader has an error unless n is an object or null.
func (n *Node) Fields() *Fields {
	parent := &Fields{firstErr: new(error)}
	return parent.newNestedReader(n, "")
}

func (f *Fields) newNestedReader(object *Node, pathPrefix string) *Fields {
	reader := &Fields{pathPrefix: pathPrefix, firstErr: f.firstErr}
	if object.HasKind(Object) {
		reader.nodes = object.Children
	} else if !object.IsNull() {
		f.recordError(object.Line, strings.TrimSuffix(pathPrefix, "."), "expected an object")
	}
	return reader
}

// AddDefaults adds each field of the object defaults that is absent or null in f. The added fields have no line number.
func (f *Fields) AddDefaults(defaults *Node) {
	for _, field := range defaults.Children {
		if !f.Has(field.Name) {
			fieldCopy := *field
			fieldCopy.Line = 0
			f.nodes = append(slices.Clip(f.nodes), &fieldCopy)
		}
	}
}

// Err returns the first error of the root object or of any nested object.
func (f *Fields) Err() error { return *f.firstErr }

func (f *Fields) recordError(lineNumber int, fieldPath, message string) {
	if *f.firstErr == nil {
		*f.firstErr = NewLineError(lineNumber, fieldPath, message)
	}
}

// Reject records an error for the field called name, with a message formatted as by fmt.Sprintf.
func (f *Fields) Reject(name, format string, args ...any) {
	f.recordError(f.Lookup(name).Line, f.pathPrefix+name, fmt.Sprintf(format, args...))
}

func normalizeName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "_")) }

// Lookup returns the field for the first of the alternative names that has a non-null value. If no name has one, Lookup
// returns a Null node, never nil. It records an error if the object has duplicates of the field.
func (f *Fields) Lookup(names ...string) *Node {
	f.requestedNames = append(f.requestedNames, names...)
	for _, name := range names {
		var match *Node
		for _, field := range f.nodes {
			switch {
			case field.Kind == Null || len(field.Name) != len(name) || normalizeName(field.Name) != name:
			case match != nil:
				message := fmt.Sprintf("duplicate field, also set on line %d; remove one", match.Line)
				f.recordError(field.Line, f.pathPrefix+name, message)
			default:
				match = field
			}
		}
		if match != nil {
			return match
		}
	}
	return &Node{}
}

// Has reports whether any of names has a non-null value.
func (f *Fields) Has(names ...string) bool { return f.Lookup(names...).Kind != Null }

// Require records an error if any of names is absent or null. The message ends with hint.
func (f *Fields) Require(hint string, names ...string) {
	for _, name := range names {
		if !f.Has(name) {
			f.recordError(0, "", fmt.Sprintf("%s%s is missing; %s", f.pathPrefix, name, hint))
		}
	}
}

// RejectUnknown records an error if the object has a field that is missing from f.requestedNames.
func (f *Fields) RejectUnknown() {
	for _, field := range f.nodes {
		if name := normalizeName(field.Name); !slices.Contains(f.requestedNames, name) {
			message := "unknown field " + humanize.QuoteInput(field.Name)
			if suggestion, ok := humanize.SuggestName(name, f.requestedNames); ok {
				message += "; did you mean " + suggestion + "?"
			}
			f.recordError(field.Line, strings.TrimSuffix(f.pathPrefix, "."), message)
			return
		}
	}
}

// ReadObject returns a reader for the field called name, which must be an object.
func (f *Fields) ReadObject(name string) *Fields {
	return f.newNestedReader(f.Lookup(name), f.pathPrefix+name+".")
}

// ReadList returns the items of the field called name, which must be a list.
func (f *Fields) ReadList(name string) []*Node {
	field := f.Lookup(name)
	if field.Kind != List && field.Kind != Null {
		f.Reject(name, "expected a list")
		return nil
	}
	return field.CloneChildren()
}

// ReadObjectList returns a reader for each item of the field called name, which must be a list of objects.
func (f *Fields) ReadObjectList(name string) (readers []*Fields) {
	for i, item := range f.ReadList(name) {
		readers = append(readers, f.newNestedReader(item, fmt.Sprintf("%s%s[%d].", f.pathPrefix, name, i)))
	}
	return readers
}

// readScalar parses the field that Lookup returns for names. expectedType describes the valid values in an error.
func (f *Fields) readScalar[T any](names []string, expectedType string, parse func(string) (T, bool)) (zero T) {
	field := f.Lookup(names...)
	if field.Kind == Null {
		return zero
	}
	if !field.IsScalar() {
		f.recordError(field.Line, f.pathPrefix+field.Name, "expected "+expectedType+", not a list or an object")
		return zero
	}
	value, ok := parse(strings.TrimSpace(field.Text))
	if !ok {
		message := fmt.Sprintf("invalid value %s; expected %s", humanize.QuoteInput(field.Text), expectedType)
		f.recordError(field.Line, f.pathPrefix+field.Name, message)
		return zero
	}
	return value
}

// ReadInt returns the field that Lookup returns for names, which must be an integer from minValue to maxValue.
func (f *Fields) ReadInt(minValue, maxValue int, names ...string) int {
	expectedType := fmt.Sprintf("an integer from %d to %s", minValue, humanize.FormatInt(maxValue))
	return f.readScalar(names, expectedType, func(text string) (int, bool) {
		value, err := jsonscan.Value(text).ParseInt()
		return int(value), err == nil && value >= int64(minValue) && value <= int64(maxValue)
	})
}

// ReadFloat returns the field called name, which must be a number from minValue to maxValue.
func (f *Fields) ReadFloat(minValue, maxValue float64, name string) float64 {
	expectedType := fmt.Sprintf("a number from %v to %v", minValue, maxValue)
	return f.readScalar([]string{name}, expectedType, func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && value >= minValue && value <= maxValue
	})
}

// ReadString returns the text of the field that Lookup returns for names, which may be any scalar.
func (f *Fields) ReadString(names ...string) string {
	return f.readScalar(names, "a string", func(text string) (string, bool) { return text, true })
}

// ReadBool returns the field called name, which must be a boolean that ParseBool accepts.
func (f *Fields) ReadBool(name string) bool {
	return f.readScalar([]string{name}, "true or false", ParseBool)
}

// ParseBool parses true or false, the YAML 1.1 forms yes, no, on and off, and 1 or 0, in any letter case.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}
