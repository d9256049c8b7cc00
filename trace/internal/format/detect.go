package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/excerpt"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// DetectionHint ends the error message for a file whose format is unknown.
const DetectionHint = "the help of --trace-format lists the formats, and the simplest format has lines such as " +
	`{"timestamp":0,"input_length":600,"output_length":20,"hash_ids":[1,2]}`

// A Sample contains the fields of a file's first record, from which the format is detected.
type Sample struct {
	fieldNames     []string // in lower case, in record order
	nullFieldNames []string
	values         map[string]jsonscan.Value
	failedField    string
	// IsFromLog is set if the record was converted from a line of a text log.
	IsFromLog bool
}

// Scan reads the next object into the sample.
func (s *Sample) Scan(scanner *jsonscan.Scanner) {
	*s = Sample{values: map[string]jsonscan.Value{}}
	for rawName := range scanner.Fields() {
		name := string(bytes.ToLower(rawName))
		if scanner.AcceptNull() {
			s.nullFieldNames = append(s.nullFieldNames, name)
			continue
		}
		s.fieldNames, s.values[name] = append(s.fieldNames, name), nil
		// Weka records are very large, and no other JSON format takes precedence, so the remaining fields are not
		// scanned.
		if isWeka(s) {
			return
		}
		s.values[name] = scanner.ReadLenientValue()
		if scanner.Err() != nil {
			s.failedField = name
		}
	}
}

// DescribeFailedField returns the field in which Scan stopped.
func (s *Sample) DescribeFailedField() (field, hint string) {
	return humanize.TruncateText(s.failedField, 60), ""
}

// HasFields reports whether the record has all of fieldNames, in any letter case.
func (s *Sample) HasFields(fieldNames ...string) bool {
	for _, name := range fieldNames {
		if _, ok := s.values[strings.ToLower(name)]; !ok {
			return false
		}
	}
	return true
}

// HasValuePrefix reports whether the JSON value of fieldName starts with valuePrefix.
func (s *Sample) HasValuePrefix(fieldName, valuePrefix string) bool {
	return bytes.HasPrefix(s.values[strings.ToLower(fieldName)], []byte(valuePrefix))
}

// parseObject returns the object in the field fieldName, or an empty sample if the value is not an object.
func (s *Sample) parseObject(fieldName string) *Sample {
	object := new(Sample)
	_ = s.values[fieldName].ScanWith(object.Scan) // a value that is not an object has no fields
	return object
}

// DetectFormat returns the format of the record, or an error that describes why no format matches.
func (s *Sample) DetectFormat() (*Format, error) {
	if s.IsSGLangLog() {
		return nil, errSGLangLog
	}
	if api := s.FindUnsupportedAPI(); api != "" {
		return nil, errors.New(describeUnsupportedAPI(api))
	}
	// If no format matches, null fields count as present, so that the error names an empty cell and not the header.
	for _, nullFieldNames := range [][]string{nil, s.nullFieldNames} {
		for _, name := range nullFieldNames {
			s.values[name] = nil
		}
		if i := slices.IndexFunc(Registry, func(candidate *Format) bool { return candidate.Matches(s) }); i >= 0 {
			return Registry[i], nil
		}
	}
	if len(s.fieldNames) == 0 {
		return nil, fmt.Errorf("the record has no fields; %s", DetectionHint)
	}
	const maxListedFields = 12
	var quotedNames []string
	for _, name := range s.fieldNames[:min(len(s.fieldNames), maxListedFields)] {
		quotedNames = append(quotedNames, humanize.QuoteInput(name))
	}
	nearestFormat := s.findNearestFormat()
	fields := excerpt.Error{Message: strings.Join(quotedNames, ", ")}
	if slices.ContainsFunc(s.fieldNames, func(name string) bool { return !excerpt.IsIdentifier(name) }) {
		fields = excerpt.Error{Message: humanize.FormatCount(len(s.fieldNames), "field"), Text: fields.Message}
	}
	return nil, fmt.Errorf("unknown format: the record has %w; the nearest format is %s, which requires %s; %s",
		fields, nearestFormat.Name, nearestFormat.requirement, DetectionHint)
}

// findNearestFormat returns the format that has the most fields equal or similar to the record's fields.
func (s *Sample) findNearestFormat() *Format {
	bestFormat, bestScore := &mooncakeFormat, s.scoreSimilarity(&mooncakeFormat)
	for _, candidate := range Registry {
		if score := s.scoreSimilarity(candidate); score > bestScore {
			bestFormat, bestScore = candidate, score
		}
	}
	return bestFormat
}

func (s *Sample) scoreSimilarity(candidate *Format) (score int) {
	for _, typicalField := range candidate.typicalFields {
		if s.HasFields(typicalField) {
			score += 2
		} else if _, ok := humanize.SuggestName(typicalField, s.fieldNames[:min(len(s.fieldNames), 100)]); ok {
			score++
		}
	}
	return score
}
