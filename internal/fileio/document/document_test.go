package document

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/util/limits"
)

func TestParseConfigRecordsLineNumbers(t *testing.T) {
	for _, text := range []string{"\n{\"a\": 1,\n\n\"b\": [\n2]}", "\na: 1\n\nb:\n- 2"} {
		root, err := ParseConfig([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		scalar, list := root.Children[0], root.Children[1]
		lineNumbers, expected := [3]int{scalar.Line, list.Line, list.Children[0].Line}, [3]int{2, 4, 5}
		if lineNumbers != expected {
			t.Errorf("%q: got lines %v, expected %v", text, lineNumbers, expected)
		}
	}
}

func buildNestedLists(depth int) string {
	return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth)
}

func TestParseConfigEnforcesLimits(t *testing.T) {
	exponentialAliases := "a0: &a0 [x]\n"
	for i := range 30 {
		exponentialAliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	if _, err := ParseConfig([]byte(buildNestedLists(limits.MaxValueDepth))); err != nil {
		t.Errorf("at the depth limit: got %v, expected no error", err)
	}
	for _, testCase := range []struct{ text, expectedError string }{
		{exponentialAliases, "exceeds the limit of 1,048,576 values"},
		{"a: &a {b: *a}", "line 1: the nesting depth exceeds the limit"},
		{buildNestedLists(limits.MaxValueDepth + 1), "nesting depth exceeds the limit"},
		{"a: " + buildNestedLists(limits.MaxValueDepth), "nesting depth exceeds the limit"},
		{buildNestedLists(100_000), "nesting depth exceeds the limit"},
		{strings.Repeat("a: 1\n", limits.MaxYAMLBytes/4), "4 MiB for YAML"},
	} {
		_, err := ParseConfig([]byte(testCase.text))
		if err == nil || !strings.Contains(err.Error(), testCase.expectedError) {
			t.Errorf("%.30q: got %v, expected %s", testCase.text, err, testCase.expectedError)
		}
	}
}

// FuzzParseConfig checks that every config is encoded as valid JSON, and that JSON input has the same value as with
// encoding/json.
func FuzzParseConfig(f *testing.F) {
	for _, seed := range []string{
		"a: &x [1, 'no', no, ~]\nb: *x", `{"a":[1.50,"\u00e9",null,true],"b":{}}`, "a.b.c: '1'\na.d: [2]\na.e: '{}'",
		"? [a]\n: b\n---\n", "a: !!binary |\n  AA==",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := ParseConfig(data)
		if err != nil {
			return
		}
		nestedRoot := NewObject(NestDottedNames(root.Children, func(string) bool { return true }))
		for _, node := range []*Node{root, nestedRoot} {
			if encodedJSON, err := node.EncodeLimitedJSON(); err == nil && !json.Valid([]byte(encodedJSON)) {
				t.Fatalf("got %s, expected valid JSON", encodedJSON)
			}
		}
		encodedJSON, err := root.EncodeLimitedJSON()
		expected, decodeErr := decodeJSON(data)
		if err != nil || decodeErr != nil {
			return
		}
		if actual, err := decodeJSON([]byte(encodedJSON)); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got %s, expected the value of %s", encodedJSON, data)
		}
	})
}

// FuzzParseJSON checks that a tree has the same value as with encoding/json, and is unchanged by a round trip.
func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,2.50,-0,1e300],"b":{"c":null,"d":"\u00e9"},"e":true}`, `{"a":1,"a":2}`, "1e999",
		"18446744073709551615", "[[[]]]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := ParseJSON(data)
		if err != nil {
			return
		}
		expected, expectedErr := decodeJSON(data)
		actual, actualErr := decodeJSON(root.JSON())
		if expectedErr != nil || actualErr != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got %s, expected the value of %s", root.JSON(), data)
		}
		reparsedRoot, err := ParseJSON(root.JSON())
		if err != nil || !reparsedRoot.Equal(root) || reparsedRoot.String() != root.String() {
			t.Fatalf("round trip: got %s and error %v, expected %s", reparsedRoot.JSON(), err, root.JSON())
		}
		if root.HasKind(Number) {
			if number, _ := root.ToRat().Float64(); number != expected {
				t.Fatalf("ToRat: got %v, expected %v", number, expected)
			}
		}
	})
}

func decodeJSON(data []byte) (value any, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}
