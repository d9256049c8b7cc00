package reportfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

const writeReportHint = "write a report with -o FILE.json"

// computeLineNumber returns the 1-based line number of the last byte of data[:offset].
func computeLineNumber(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(max(offset-1, 0), int64(len(data)))], []byte("\n"))
}

// translateSyntaxError converts a json.SyntaxError in data to an error with the probable cause and a hint. It returns
// any other err unchanged.
func translateSyntaxError(data []byte, err error) error {
	syntaxErr, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return err
	}
	trimmedData, lineNumber := bytes.TrimSpace(data), computeLineNumber(data, syntaxErr.Offset)
	switch {
	case len(trimmedData) == 0:
		return errors.New("the file is empty, expected a kvlens report; " + writeReportHint)
	case trimmedData[0] != '{':
		return errors.New("not a kvlens report: the file does not start with a JSON object; " +
			"remove any text before the object, or " +
			writeReportHint)
	case syntaxErr.Offset > 0 && json.Valid(data[:syntaxErr.Offset-1]):
		return fmt.Errorf("line %d: not a kvlens report: unexpected data after the first JSON object; "+
			"if the file is a trace, replay it with 'kvlens simulate -o FILE.json'", lineNumber)
	case syntaxErr.Offset == int64(len(data)):
		return errors.New("the report is truncated; copy or write the file again")
	}
	return fmt.Errorf("line %d: malformed JSON: %w; specify an unmodified kvlens report", lineNumber, err)
}

// translateTypeError converts a json.UnmarshalTypeError in data, which names Go types, to an error with the line
// number and the expected JSON type. It returns any other err unchanged.
func translateTypeError(data []byte, err error) error {
	typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	expectedType, ok := map[reflect.Kind]string{
		reflect.Struct: "an object", reflect.Slice: "a list", reflect.String: "a string",
		reflect.Bool: "true or false", reflect.Float64: "a number",
	}[typeErr.Type.Kind()]
	if !ok {
		expectedType = "an integer"
	}
	return fmt.Errorf("line %d: %s: expected %s; specify an unmodified kvlens report",
		computeLineNumber(data, typeErr.Offset), typeErr.Field, expectedType)
}
