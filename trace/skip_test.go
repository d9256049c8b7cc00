package trace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

func TestSkipBadLinesKeepsValidRecords(t *testing.T) {
	const line = `{"timestamp":10,"input_length":5,"output_length":1,"hash_ids":[0]}`
	const indentedRecord = " {\n  \"timestamp\": 10,\n  \"x\": [\n   {\n   }\n  ],\n  \"input_length\": 5,\n  " +
		"\"output_length\": 1,\n  \"hash_ids\": [0]\n }"
	joinLines := func(lines ...string) string { return strings.Join(lines, "\n") }
	table := "timestamp,input_length,output_length,hash_ids\n10,5,1,[0]\n"
	expected := mustLoad(t, joinLines(line, line), trace.Options{}).Digest
	for _, testCase := range []struct {
		text           string
		badLineNumbers []int
	}{
		{joinLines("# trace, of today", "# host a, gpu b", line, line), []int{1, 2}},
		{table + "\"10,5,1,[0]\n10,5,1,[0]\n", []int{3}},
		{joinLines("My title", line, line), []int{1}},
		{joinLines(`{"version":2}`, line, "42", "[INFO] hello", line), []int{1, 3, 4}},
		{joinLines(line, line[:20], line, line[:30]), []int{2, 4}},
		{joinLines(line, `{"x":{"y":`, line), []int{2}},
		{joinLines(line, strings.Replace(line, "5", "-5", 1), line), []int{2}},
		{joinLines(line, strings.Replace(line, "5", "5000", 1), line), []int{2}},
		{joinLines(line, strings.Replace(line, "{", `{"id":"0",`, 1), line), []int{2}},
		{joinLines(line, strings.Replace(line, "timestamp", "time", 1), line), []int{2}},
		{"[" + line + `,{"input_length":"x"},` + line + "]", []int{1}},
		{joinLines("[", line+",", line+",", line[:20]), []int{4}},
		{
			joinLines("[", indentedRecord+",", strings.Replace(indentedRecord, "10,", "10", 1)+",", indentedRecord,
				"]"),
			[]int{12},
		},
		{table + "10,five,1,[0]\n10,5,1,[0],9\n1\"0,5\n10,5,1,[0]\n", []int{3, 4, 5}},
	} {
		text, badLineNumbers := testCase.text, testCase.badLineNumbers
		var reportedLineNumbers []int
		got, err := loadTrace(text, trace.Options{SkipBadLines: true, OnBadLine: func(lineErr *trace.Error) {
			reportedLineNumbers = append(reportedLineNumbers, lineErr.Line)
		}})
		if err != nil || got.Digest != expected || got.SkippedLines != len(badLineNumbers) ||
			!slices.Equal(reportedLineNumbers, badLineNumbers) || got.Warnings[0].Code != "skipped_lines" {
			t.Errorf("%q: got %+v and %v after skipping lines %v", text, got, err, reportedLineNumbers)
		}
	}
}

func TestSkipBadLinesReturnsFatalErrors(t *testing.T) {
	for text, expected := range map[string]string{
		"one\ntwo\n":                           "line 1: expected a JSON object",
		"[" + lineA + ",{oops}," + lineB + "]": "malformed JSON",
		compressGzip(validTrace)[:len(compressGzip(validTrace))-3]: "the gzip archive is truncated",
		formatRequest("a", `"after":["a"]`):                        "creates a dependency cycle",
	} {
		_, err := loadTrace(text, trace.Options{SkipBadLines: true})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %s", text, err, expected)
		}
	}
}
