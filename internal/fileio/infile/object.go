package infile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// A Field describes one field that an Object scans.
type Field struct {
	Name string
	// Hint describes the field's valid values, for error messages.
	Hint string
	// Scan consumes the value, which is not null.
	Scan func(*jsonscan.Scanner)
	// NestedObject, if not nil, is the Object that Scan reads the value into. Error paths include its fields.
	NestedObject *Object
}

// NewObjectField returns a Field whose value is an object that is scanned into nestedObject.
func NewObjectField(name string, nestedObject *Object) Field {
	return Field{Name: name, Hint: "expected an object", Scan: nestedObject.ScanNested, NestedObject: nestedObject}
}

// NewRawField returns a Field that stores its unparsed value in destination. The value is valid until the next record.
func NewRawField(name, hint string, destination *jsonscan.Value) Field {
	return Field{Name: name, Hint: hint, Scan: func(scanner *jsonscan.Scanner) { *destination = scanner.ReadValue() }}
}

// NewScalarScanner returns a function for Field.Scan that parses the value with parse and stores it in destination.
func NewScalarScanner[T any](destination *T, parse func(jsonscan.Value) (T, error)) func(*jsonscan.Scanner) {
	return func(scanner *jsonscan.Scanner) {
		value := scanner.ReadValue()
		var err error
		*destination, err = parse(value)
		if err != nil {
			scanner.RejectScalar(value, err)
		}
	}
}

// An Object scans the fields in Fields, at most 64, and matches their names case-insensitively. It skips
// other fields, and treats null as absent. It implements Record.
type Object struct {
	Fields []Field

	presentFieldMask uint64
	failedField      *Field
	entryNumber      int // the object's 1-based position in a list, or 0
}

// Reset clears the set of scanned fields and the failed field.
func (o *Object) Reset() { o.presentFieldMask, o.failedField, o.entryNumber = 0, nil, 0 }

// Scan consumes a complete object.
func (o *Object) Scan(scanner *jsonscan.Scanner) {
	o.Reset()
	for name := range scanner.Fields() {
		if !scanner.AcceptNull() {
			o.scanField(scanner, name)
		}
	}
}

// ScanNested is like Scan, for an object that is nested in another value.
func (o *Object) ScanNested(scanner *jsonscan.Scanner) {
	if scanner.PeekByte() != '{' {
		scanner.RejectValue("%s is not an object", scanner.ReadValue())
	}
	o.Scan(scanner)
}

// ScanEntry consumes a nested object that is the entry at the 0-based entryIndex of a list.
func (o *Object) ScanEntry(scanner *jsonscan.Scanner, entryIndex int) {
	o.ScanNested(scanner)
	o.entryNumber = entryIndex + 1
}

// ScanAllRequired consumes a nested object, and requires every field in o.Fields.
func (o *Object) ScanAllRequired(scanner *jsonscan.Scanner) {
	o.ScanNested(scanner)
	for i, field := range o.Fields {
		if o.presentFieldMask&(1<<i) == 0 {
			scanner.RejectValue("%s is missing", field.Name)
		}
	}
}

// RequireFields stops scanner with an error unless the most recently scanned object had all the fields in names.
func (o *Object) RequireFields(scanner *jsonscan.Scanner, names ...string) {
	for _, name := range names {
		if !o.HasField(name) {
			o.RejectField(scanner, name, "is missing")
		}
	}
}

// RejectField stops scanner with an error in the field called name, unless scanner already has an error.
func (o *Object) RejectField(scanner *jsonscan.Scanner, name, format string, args ...any) {
	if scanner.Err() == nil {
		o.failedField = &o.Fields[o.findFieldIndex(name)]
		scanner.RejectValue(format, args...)
	}
}

func (o *Object) scanField(scanner *jsonscan.Scanner, name []byte) {
	for i := range o.Fields {
		if field := &o.Fields[i]; len(field.Name) == len(name) && bytes.EqualFold([]byte(field.Name), name) {
			if o.presentFieldMask&(1<<i) != 0 {
				scanner.RejectValue("is a duplicate field in the record")
			}
			o.presentFieldMask |= 1 << i
			field.Scan(scanner)
			if scanner.Err() != nil {
				o.failedField = field
			}
			return
		}
	}
	scanner.ReadLenientValue()
}

// HasField reports whether the most recently scanned object had the field called name.
func (o *Object) HasField(name string) bool {
	i := o.findFieldIndex(name)
	return i >= 0 && o.presentFieldMask&(1<<i) != 0
}

func (o *Object) findFieldIndex(name string) int {
	return slices.IndexFunc(o.Fields, func(field Field) bool { return field.Name == name })
}

// DescribeFailedField returns the field in which scanning failed, as a path such as requests[2].in, and its hint.
func (o *Object) DescribeFailedField() (path, hint string) {
	field := o.failedField
	if field == nil {
		return "", ""
	}
	path, hint = field.Name, field.Hint
	if field.NestedObject != nil {
		if nestedPath, nestedHint := field.NestedObject.DescribeFailedField(); nestedPath != "" {
			if nestedPath[0] != '[' {
				path += "."
			}
			path, hint = path+nestedPath, nestedHint
		}
	}
	if o.entryNumber > 0 {
		path = fmt.Sprintf("[%d].%s", o.entryNumber-1, path)
	}
	return path, hint
}
