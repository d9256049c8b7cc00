package format

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// A structDecoder unmarshals each record into a struct of type T with encoding/json/v2. A decoder embeds a
// structDecoder and implements Decode, which calls unmarshalRecord and sets the fields of the embedded DecodedRequest.
// Lists of token ids or hash ids are several times faster to read with the fields of an objectDecoder.
type structDecoder[T any] struct {
	objectDecoder
	recordJSON jsonscan.Value
}

// newStructDecoder returns a decoder that rejects a record in which one of requiredFields is absent or null.
func newStructDecoder[T any](requiredFields ...string) structDecoder[T] {
	var decoder structDecoder[T]
	decoder.requiredFields = requiredFields
	for _, name := range requiredFields {
		decoder.Fields = append(decoder.Fields, jsonfield.NewRaw(name, new(jsonscan.Value)))
	}
	return decoder
}

// Scan reads the next object into the decoder.
func (d *structDecoder[T]) Scan(scanner *jsonscan.Scanner) {
	d.recordJSON = scanner.CaptureValue(d.objectDecoder.Scan)
}

// unmarshalOptions match the readers of the other formats. Field names match in any letter case, and a null does not
// replace an earlier value. Duplicate keys and lone surrogates, which logs may contain, are accepted.
var unmarshalOptions = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true),
	jsonv1.MergeWithLegacySemantics(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
)

// unmarshalRecord returns the record that was just scanned. An error names the field but does not quote the value.
func (d *structDecoder[T]) unmarshalRecord(position infile.Position) (record T, err error) {
	err = json.Unmarshal(d.recordJSON, &record, unmarshalOptions)
	if err == nil {
		return record, nil
	}
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return record, position.Errorf("", "the record is not standard JSON; correct or remove the line")
	}
	fieldName := strings.Join(slices.Collect(semanticErr.JSONPointer.Tokens()), ".")
	if semanticErr.GoType == reflect.TypeFor[tokenCount]() {
		return record, position.Errorf(fieldName, "%v; correct or remove the line", semanticErr.Err)
	}
	return record, position.Errorf(fieldName, "has an invalid type or value; correct or remove the line")
}

// A tokenCount is a struct field for a length in tokens. The syntax and the limit are the same as for the native
// input_length.
type tokenCount int

// UnmarshalJSON implements json.Unmarshaler. A null leaves c unchanged.
func (c *tokenCount) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	length, err := infile.ParseTokenCount(data)
	*c = tokenCount(length)
	return err
}

// setTimestamp sets the arrival of request from value, which is a date or a Unix time in the field fieldName.
func (p *timestampParser) setTimestamp(
	request *DecodedRequest, fieldName string, value jsontext.Value, position infile.Position,
) error {
	timestampMicros, err := p.newArrivalParser(request)(jsonscan.Value(value))
	if err != nil {
		return position.Errorf(fieldName, "%v; %s", err, dateHint)
	}
	request.TimestampMicros, request.HasTimestamp = timestampMicros, true
	return nil
}
