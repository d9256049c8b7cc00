// Package jsonfield constructs the fields of an [infile.Object]. A hint is appended to the error for an invalid value.
package jsonfield

import (
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// NewScalar returns a field that stores the result of parse in destination.
func NewScalar[T any](name, hint string, destination *T, parse func(jsonscan.Value) (T, error)) infile.Field {
	return infile.Field{Name: name, Hint: hint, Scan: infile.NewScalarScanner(destination, parse)}
}

// NewLabel returns a field that stores a string, or a number formatted as a string, in destination.
func NewLabel(name string, destination *string) infile.Field {
	return NewScalar(name, "expected a string", destination, jsonscan.Value.ParseIdentifier)
}

// NewString returns a field that stores a JSON string in destination without unescaping the string.
func NewString(name string, destination *jsonscan.Value) infile.Field {
	return NewScalar(name, "expected a string", destination, func(value jsonscan.Value) (jsonscan.Value, error) {
		if !value.IsString() {
			return nil, jsonscan.ErrNotString
		}
		return value, nil
	})
}

// NewRaw returns a field that stores any value in destination unparsed, including Python's NaN and Infinity.
func NewRaw(name string, destination *jsonscan.Value) infile.Field {
	return infile.Field{Name: name, Hint: "correct or remove the line", Scan: func(scanner *jsonscan.Scanner) {
		*destination = scanner.ReadLenientValue()
	}}
}

// NewList returns a field for a list of objects. The field calls beforeItem, scans an object into item, and calls
// afterItem unless scanning failed.
func NewList(
	name, hint string, item *infile.Object, beforeItem func(), afterItem func(*jsonscan.Scanner),
) infile.Field {
	return infile.Field{Name: name, Hint: hint, NestedObject: item, Scan: func(scanner *jsonscan.Scanner) {
		item.Reset()
		for i := range scanner.Entries(limits.MaxArrayLength) {
			beforeItem()
			item.ScanEntry(scanner, i)
			if scanner.Err() == nil {
				afterItem(scanner)
			}
		}
	}}
}

// TrackPresence returns a copy of field that also sets *isPresent when a record has the field.
func TrackPresence(isPresent *bool, field infile.Field) infile.Field {
	scan := field.Scan
	field.Scan = func(scanner *jsonscan.Scanner) {
		*isPresent = true
		scan(scanner)
	}
	return field
}

// FilterByFirstByte returns a copy of field that skips a value unless the value starts with one of firstBytes.
// A value of another type is assumed to belong to an unrelated field with the same name.
func FilterByFirstByte(firstBytes string, field infile.Field) infile.Field {
	scan := field.Scan
	field.Scan = func(scanner *jsonscan.Scanner) {
		if strings.IndexByte(firstBytes, scanner.PeekByte()) >= 0 {
			scan(scanner)
		} else {
			scanner.ReadLenientValue()
		}
	}
	return field
}
