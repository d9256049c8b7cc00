package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// ErrEmpty is the error for a config file that contains only whitespace.
var ErrEmpty = errors.New("the file is empty")

var errConfigTooLarge = fmt.Errorf("the file exceeds the limit of %d MiB for a config file; it may be a trace",
	limits.MaxConfigBytes>>20)

// ReadConfig reads and parses the YAML or JSON file at path. Errors refer to the file by description, such as
// "the config file".
func ReadConfig(path, description string) (*Node, error) {
	data, err := readFile(path, description, limits.MaxConfigBytes)
	if err != nil {
		return nil, err
	}
	return ParseConfig(data)
}

// ReadConfigOrReport is like ReadConfig, but also accepts a stored report, which can be far larger than a config file.
// For a report, root contains only the fields schema, kind and config, and reportJSON is the complete file.
// For any other file, reportJSON is nil.
func ReadConfigOrReport(path, description string) (root *Node, reportJSON []byte, err error) {
	data, err := readFile(path, description, limits.MaxReportBytes)
	if err != nil && !errors.Is(err, errConfigTooLarge) {
		return nil, nil, err
	}
	var header struct{ Schema, Kind string }
	headerErr := json.Unmarshal(data, &header)
	switch {
	case headerErr == nil && header.Schema != "" && header.Kind != "":
		parser := newJSONParser(data, 1, new(valueBudget))
		parser.topLevelKeys = []string{"schema", "kind", "config"}
		root, err = parser.parseValue(0)
		return root, data, err
	case err != nil, len(data) > limits.MaxConfigBytes:
		return nil, nil, errConfigTooLarge
	}
	root, err = ParseConfig(data)
	return root, nil, err
}

func readFile(path, description string, maxBytes int64) ([]byte, error) {
	data, err := infile.ReadText(path, maxBytes)
	switch {
	case errors.Is(err, infile.ErrTooLarge):
		return nil, errConfigTooLarge
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", description, errors.Unwrap(err))
	}
	return data, nil
}

// ParseConfig parses one YAML or JSON document within the limits of a config file. It keeps duplicate keys, so that the
// caller can report the line number of each duplicate.
func ParseConfig(data []byte) (*Node, error) {
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, ErrEmpty
	case json.Valid(data): // YAML is almost a superset of JSON, but rejects some escape sequences and tabs
		return parseConfigJSON(data, 1)
	case len(data) > limits.MaxYAMLBytes:
		return nil, fmt.Errorf("the file is not valid JSON and exceeds the limit of %d MiB for YAML; "+
			"it may be a trace",
			limits.MaxYAMLBytes>>20)
	}
	if err := infile.CheckConcatenatedFiles(data); err != nil {
		return nil, err
	}
	return parseYAML(bytes.ToValidUTF8(data, []byte("\uFFFD"))) // YAML rejects a Latin-1 byte even in a comment
}

func parseConfigJSON(validJSON []byte, firstLineNumber int) (*Node, error) {
	return newJSONParser(validJSON, firstLineNumber, new(valueBudget)).parseValue(0)
}

// A valueBudget limits the number and the nesting depth of the values in a config file. The target of a YAML alias
// counts once per reference.
type valueBudget struct{ valueCount int }

// countValue counts a value that has depth ancestors, and returns an error if a limit is exceeded.
func (b *valueBudget) countValue(lineNumber, depth int) error {
	b.valueCount++
	switch {
	case depth > limits.MaxValueDepth:
		return newConfigDepthError(lineNumber)
	case b.valueCount > limits.MaxConfigValues:
		return fmt.Errorf("the file exceeds the limit of %s values after YAML aliases are expanded; "+
			"it may not be a config file", humanize.FormatInt(limits.MaxConfigValues))
	}
	return nil
}

func newConfigDepthError(lineNumber int) error {
	message := fmt.Sprintf("the nesting depth exceeds the limit of %d; the file may not be a config file",
		limits.MaxValueDepth)
	return NewLineError(lineNumber, "", message)
}

// NewLineError returns an error with message, prefixed by a positive lineNumber and by a non-empty fieldPath.
func NewLineError(lineNumber int, fieldPath, message string) error {
	if fieldPath != "" {
		message = fieldPath + ": " + message
	}
	if lineNumber > 0 {
		message = fmt.Sprintf("line %d: %s", lineNumber, message)
	}
	return errors.New(message)
}
