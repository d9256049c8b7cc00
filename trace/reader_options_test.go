package trace_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

func TestUnusedReaderOptionsAreNamed(t *testing.T) {
	datedTrace := formatAzureTrace("2024-02-01 18:15:46.5")
	for _, testCase := range []struct {
		text, expectedPrefix string
		options              trace.Options
	}{
		{datedTrace, "--timestamp-unit", trace.Options{TimestampUnit: "s"}},
		{datedTrace, "--date-order", trace.Options{DateOrder: "dmy"}},
		{datedTrace, "--decimal-separator", trace.Options{DecimalSeparator: "comma"}},
		{datedTrace, "--allow-missing-ids", trace.Options{AllowMissingIDs: true}},
		{datedTrace, "--trace-block-size", trace.Options{TraceBlockSize: 16}},
		{validTrace, "--additions", trace.Options{Additions: true}},
		{formatRows(wekaRow, "0"), "--marker-is-end", trace.Options{MarkerIsEnd: true}},
		{formatRequest("a", `"timestamp":1,"delay":5`), "--timestamp-unit has no effect on the field delay",
			trace.Options{TimestampUnit: "s"}},
	} {
		got := mustLoad(t, testCase.text, testCase.options).Warnings
		if !strings.HasPrefix(findWarning(got, "option_no_effect"), testCase.expectedPrefix) {
			t.Errorf("got %v, expected option_no_effect for %s", got, testCase.expectedPrefix)
		}
	}
}

func TestLimitEqualsTruncatedInput(t *testing.T) {
	const burstHeader = "Timestamp,Request tokens,Response tokens\n"
	const wekaStart = `{"block_size":4,"requests":[{"t":0,"type":"s","in":4,"out":1,"hash_ids":[1]}`
	for _, testCase := range []struct{ truncatedText, completeText string }{
		{burstHeader + "1,5,0\n", burstHeader + "1,5,0\n2,5,0\nbroken,5,1\n"},
		{wekaStart + "]}", wekaStart + `,{"t":1,"type":"n","in":9,"out":1,"hash_ids":[1]}]}`},
		{formatRows(dynamoRow, "1760000000500"), formatRows(dynamoRow, "1760000000500", "0", `"broken"`)},
		{formatIDRows([2]int{32, 2}), formatIDRows([2]int{32, 2}, [2]int{32, 4})},
	} {
		options := trace.Options{Limit: 1, SkipBadLines: true,
			OnBadLine: func(err *trace.Error) { t.Errorf("reported %v", err) }}
		got := mustLoad(t, testCase.completeText, options)
		expected := mustLoad(t, testCase.truncatedText, trace.Options{})
		if !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v, expected %+v", testCase.completeText, got, expected)
		}
	}
}

func TestCSVErrorsNameTheirLimit(t *testing.T) {
	const header, row = "TIMESTAMP,ContextTokens,GeneratedTokens,Note\n", "2024-05-12 10:00:00,9,9,"
	const headerLimit = "within the limit of 100 lines and 64 KiB"
	for _, testCase := range []struct{ text, expected string }{
		{strings.Repeat("title\n", 100) + header + row, headerLimit},
		{strings.Repeat("title,subtitle\n", 100) + header + row, headerLimit},
		{strings.Repeat("x", 64<<10-30) + "\n" + header + row, headerLimit},
		{header + row + `"` + strings.Repeat("line\n", 100) + `"`, "within the limit of 100 lines and 128 MiB per row"},
		{header + "1e30,9,9,", "exceeds the limit of 285 years"},
		{header + row + strings.Repeat(",", 1<<16), "exceeds the limit of 65,536 cells"},
	} {
		_, err := loadTrace(testCase.text, trace.Options{})
		if err == nil || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%.40q: got %v, expected %s", testCase.text, err, testCase.expected)
		}
	}
	if got := mustLoad(t, strings.Repeat("title\n", 99)+header+row, trace.Options{}); got.Requests != 1 {
		t.Errorf("header on line 100: got %+v, expected 1 request", got)
	}
}
