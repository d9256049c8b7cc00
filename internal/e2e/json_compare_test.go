package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	// proseFieldPattern matches the paths of the report fields whose wording may change between releases.
	proseFieldPattern = regexp.MustCompile(`\.(message|error|reason|description|inconclusive|same_because\.\d+)$`)
	numberPattern     = regexp.MustCompile(`\d[\d,.]*\d|\d`)
)

// A valueMatcher reports whether the JSON value actual is acceptable in place of expected at path.
type valueMatcher func(path string, actual, expected json.RawMessage) bool

// expectJSONSubset checks that actual contains every field of expected, with an identical value.
func expectJSONSubset(t *testing.T, path string, actual, expected json.RawMessage) {
	t.Helper()
	for _, mismatch := range findMismatches(path, actual, expected, isIdentical) {
		t.Error(mismatch)
	}
}

// expectSameResults checks that freshReport contains every field of storedReport, with an identical value. Only the
// wording of prose fields may differ.
func expectSameResults(t *testing.T, path string, freshReport, storedReport json.RawMessage) {
	t.Helper()
	for _, mismatch := range findMismatches(path, freshReport, storedReport, isIdenticalExceptWording) {
		t.Error(mismatch)
	}
}

func isIdentical(_ string, actual, expected json.RawMessage) bool {
	return bytes.Equal(actual, expected)
}

// isIdenticalExceptWording accepts a prose field that is non-empty and contains every number of the expected text.
func isIdenticalExceptWording(path string, actual, expected json.RawMessage) bool {
	var actualText, expectedText string
	if !proseFieldPattern.MatchString(path) || json.Unmarshal(actual, &actualText) != nil ||
		json.Unmarshal(expected, &expectedText) != nil || actualText == "" || expectedText == "" {
		return bytes.Equal(actual, expected)
	}
	actualNumbers := numberPattern.FindAllString(actualText, -1)
	return !slices.ContainsFunc(numberPattern.FindAllString(expectedText, -1), func(number string) bool {
		return !slices.Contains(actualNumbers, number)
	})
}

// findMismatches returns a message for each value of expected that isMatch rejects. Objects in actual may have
// additional fields, and the lists of rates and of summary metrics may have additional entries.
func findMismatches(path string, actual, expected json.RawMessage, isMatch valueMatcher) (mismatches []string) {
	var actualFields, expectedFields map[string]json.RawMessage
	var actualItems, expectedItems []json.RawMessage
	switch {
	case expected[0] == '{' && json.Unmarshal(expected, &expectedFields) == nil &&
		json.Unmarshal(actual, &actualFields) == nil:
		for name, value := range expectedFields {
			mismatches = append(mismatches, findMismatches(path+"."+name, actualFields[name], value, isMatch)...)
		}
	case strings.HasSuffix(path, ".figures") && json.Unmarshal(expected, &expectedItems) == nil &&
		json.Unmarshal(actual, &actualItems) == nil:
		for i, item := range expectedItems {
			isMatchingItem := func(actualItem json.RawMessage) bool {
				return findMismatches("", actualItem, item, isMatch) == nil
			}
			if !slices.ContainsFunc(actualItems, isMatchingItem) {
				mismatches = append(mismatches, fmt.Sprintf("%s.%d: no entry matches %s", path, i, item))
			}
		}
	case expected[0] == '[' && json.Unmarshal(expected, &expectedItems) == nil &&
		json.Unmarshal(actual, &actualItems) == nil &&
		(len(actualItems) == len(expectedItems) || path == "analysis.rates" && len(actualItems) > len(expectedItems)):
		for i, item := range expectedItems {
			mismatches = append(mismatches, findMismatches(path+"."+strconv.Itoa(i), actualItems[i], item, isMatch)...)
		}
	case !isMatch(path, actual, expected):
		mismatches = append(mismatches, fmt.Sprintf("%s: got %s, expected %s", path, actual, expected))
	}
	return mismatches
}

func TestReportComparisonIgnoresOnlyWording(t *testing.T) {
	const storedReport = `{"warnings":[{"code":"a","message":"rejected 1,024 requests"}],"error":null}`
	for freshReport, expectedMismatchCount := range map[string]int{
		`{"warnings":[{"code":"a","message":"1,024 of 2,000 requests were rejected"}],"error":null}`: 0,
		`{"warnings":[{"code":"b","message":"rejected 1,024 requests"}],"error":null}`:               1,
		`{"warnings":[{"code":"a","message":"rejected 1,025 requests"}],"error":null}`:               1,
		`{"warnings":[{"code":"a","message":"rejected 1,024 requests"}],"error":"failed"}`:           1,
		`{"warnings":[{"code":"a"}],"error":null}`:                                                   1,
		`{"warnings":[],"error":null}`:                                                               1,
	} {
		mismatches := findMismatches("report", []byte(freshReport), []byte(storedReport), isIdenticalExceptWording)
		if len(mismatches) != expectedMismatchCount {
			t.Errorf("%s: got %q, expected %d mismatches", freshReport, mismatches, expectedMismatchCount)
		}
	}
}
