package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

var fixedTime = time.Date(2026, time.March, 5, 9, 7, 2, 0, time.UTC)

func renderSource(source string) (string, *Error) {
	template, err := Parse(source)
	var text []byte
	if err == nil {
		text, err = template.AppendRenderedText(nil, Input{Now: fixedTime})
	}
	templateErr, _ := errors.AsType[*Error](err)
	return string(text), templateErr
}

// A referenceCase is a template with the output recorded from Python's Jinja. Text is nil if Jinja raised an error.
type referenceCase struct {
	Template string
	Text     *string
}

func readReferenceCases(tb testing.TB, path string) (testCases []referenceCase) {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		tb.Fatalf("no reference cases: %v", err)
	}
	for line := range bytes.Lines(data) {
		var testCase referenceCase
		if err := json.Unmarshal(line, &testCase); err != nil {
			tb.Fatal(err)
		}
		testCases = append(testCases, testCase)
	}
	return testCases
}

// checkOutput compares the rendered output with Jinja's. If the template is unsupported or exceeds the cost budget,
// it returns that error and does not fail the test.
func (c referenceCase) checkOutput(t *testing.T) (unsupportedErr *Error) {
	t.Helper()
	switch text, err := renderSource(c.Template); {
	case err != nil && err.Kind != KindTemplateError:
		return err
	case c.Text == nil && err == nil:
		t.Errorf("%q: got %q, expected an error as in Jinja", c.Template, text)
	case c.Text != nil && (err != nil || text != *c.Text):
		t.Errorf("%q: got %q and error %v, expected %q", c.Template, text, err, *c.Text)
	}
	return nil
}

func TestRenderMatchesRecordedJinjaOutput(t *testing.T) {
	for _, testCase := range readReferenceCases(t, "testdata/reference_cases.jsonl") {
		if err := testCase.checkOutput(t); err != nil {
			t.Errorf("%q: %v", testCase.Template, err)
		}
	}
}

func TestErrorsHaveExpectedKindLineAndMessage(t *testing.T) {
	const doublingLoop = "{% set n = namespace(v='ab') %}{% for i in range(99) %}"
	for _, test := range []struct {
		source   string
		expected Error
	}{
		{"a\n{{ raise_exception('No ' ~ 1) }}", Error{KindTemplateError, 2, "No 1"}},
		{"\n\n{% include '/etc/passwd' %}", Error{KindTemplateError, 3, "cannot read files"}},
		{"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", Error{KindTemplateError, 1, "recursion"}},
		{"{{ '\xc3' | tojson(ensure_ascii=true) }}", Error{KindTemplateError, 1, "not valid UTF-8"}},
		{"\n{{ 'a b' | wordwrap(1) }}", Error{KindUnsupported, 2, "the filter wordwrap is not supported"}},
		{"{% call f() %}{% endcall %}", Error{KindUnsupported, 1, "call"}},
		{"{{ 9223372036854775807 + 1 + 1 }}", Error{KindUnsupported, 1, "63 bits"}},
		{
			"{{ " + strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000) + " }}",
			Error{KindUnsupported, 1, "nest"},
		},
		{"{{ 1" + strings.Repeat(" | abs", 100_000) + " }}", Error{KindUnsupported, 1, "nest"}},
		{
			"{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
			Error{KindBudgetExceeded, 1, "limit"},
		},
		{"{{ 'x' * 99999999999 }}", Error{KindBudgetExceeded, 1, "limit"}},
		{"{{ [1] * 99999999999 }}", Error{KindBudgetExceeded, 1, "limit"}},
		{"{{ 'x'.ljust(99999999999) }}", Error{KindBudgetExceeded, 1, "limit"}},
		{"{{ [[1]] | tojson(indent=99999999999) }}", Error{KindBudgetExceeded, 1, "limit"}},
		{doublingLoop + "{% set n.v = n.v ~ n.v %}{% endfor %}", Error{KindBudgetExceeded, 1, "limit"}},
		{doublingLoop + "{% set n.v = n.v.replace('a', n.v) %}{% endfor %}", Error{KindBudgetExceeded, 1, "limit"}},
		{doublingLoop + "{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v }}", Error{KindBudgetExceeded, 1, "limit"}},
	} {
		_, actual := renderSource(test.source)
		if actual == nil || actual.Kind != test.expected.Kind || actual.LineNumber != test.expected.LineNumber ||
			!strings.Contains(actual.Message, test.expected.Message) {
			t.Errorf("%.60q: got %+v, expected %+v", test.source, actual, test.expected)
		}
	}
}

// TestErrorsThatQuoteVariablesAreRuntimeTextErrors checks the marker on which callers rely to redact prompt text.
func TestErrorsThatQuoteVariablesAreRuntimeTextErrors(t *testing.T) {
	for _, test := range []struct{ expression, content, expectedText string }{
		{"raise_exception(content)", "PRIVATE", "PRIVATE"},
		{"content % {}", "%(PRIVATE)s", "%(PRIVATE)s"},
		{"content.format()", "{PRIVATE}", "{PRIVATE}"},
		{"content.format()", "{PRIVATE.name}", "{PRIVATE.name}"},
		{"strftime_now(content)", "%Q", "%Q"},
		// The conversion character of a format.
		{"content % 1", "%Q", "Q"},
		{"content % 1", "%G", "G"},
		{"content % 1", "%.2X", "X"},
		{"content % ('inf' | float)", "%E", "E"},
		// An error that a generator defers.
		{"[content] | map('format', key=1) | list", "%(PRIVATE)s", "%(PRIVATE)s"},
		{"[content] | map('format', key=1) | first", "%(PRIVATE)s", "%(PRIVATE)s"},
		{"[content] | map('format', key=1) | select | unique | join", "%(PRIVATE)s", "%(PRIVATE)s"},
		// The name of a filter or test.
		{"[1] | map(content) | list", "PRIVATE", "PRIVATE"},
		{"[1] | map(content) | list", "wordwrap", "wordwrap"},
		{"[1] | select(content) | list", "PRIVATE", "PRIVATE"},
		{"[{}] | rejectattr('name', content) | list", "PRIVATE", "PRIVATE"},
		// The name of an undefined key or attribute.
		{"{}[content].name", "PRIVATE", "PRIVATE"},
		{"[][content] + 1", "PRIVATE", "PRIVATE"},
		{"namespace()[content]()", "PRIVATE", "PRIVATE"},
		{"[{}] | map(attribute=content) | list", "PRIVATE.name", "PRIVATE"},
		{"[{}, {}] | max(attribute=content)", "PRIVATE", "PRIVATE"},
	} {
		template, err := Parse("{{ " + test.expression + " }}")
		if err != nil {
			t.Fatal(err)
		}
		_, err = template.AppendRenderedText(nil, Input{Variables: new(Dict).Set("content", String(test.content))})
		if runtimeErr, ok := errors.AsType[*RuntimeTextError](err); !ok || runtimeErr.Text != test.expectedText {
			t.Errorf("%s: got %T %q, expected a *RuntimeTextError with the text %q",
				test.expression, err, err, test.expectedText)
		}
	}
}

func TestLocateOriginReturnsLineAndLoopItems(t *testing.T) {
	template, err := Parse("ab\n{% for row in rows %}\n{% for cell in row %}{{ cell }}{% endfor %}\n{% endfor %}")
	if err != nil {
		t.Fatal(err)
	}
	secondRow := List{String("z")}
	input := Input{Variables: new(Dict).Set("rows", List{List{String("x"), String("y")}, secondRow})}
	for offset, expected := range map[int]Origin{1: {LineNumber: 1}, 5: {3, []Value{secondRow, String("z")}}, 6: {}} {
		actual, err := template.LocateOrigin(input, offset)
		if err != nil || actual.LineNumber != expected.LineNumber ||
			!Equal(List(actual.LoopItems), List(expected.LoopItems)) {
			t.Errorf("byte %d: got %v and error %v, expected %v", offset, actual, err, expected)
		}
	}
}

// FuzzTemplate checks that rendering never panics, that the output is valid UTF-8, and that the last byte of the
// output has an origin.
func FuzzTemplate(f *testing.F) {
	for _, testCase := range readReferenceCases(f, "testdata/reference_cases.jsonl") {
		f.Add(testCase.Template)
	}
	f.Fuzz(func(t *testing.T, source string) {
		text, renderErr := renderSource(source)
		if renderErr != nil || text == "" {
			return
		}
		if !utf8.ValidString(text) {
			t.Fatalf("%q is not UTF-8", text)
		}
		template, _ := Parse(source)
		origin, err := template.LocateOrigin(Input{Now: fixedTime}, len(text)-1)
		if err != nil || origin.LineNumber == 0 {
			t.Fatalf("last byte of %q: got origin %v and error %v, expected a line number", text, origin, err)
		}
	})
}
