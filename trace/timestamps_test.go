package trace_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

var timestampPattern = regexp.MustCompile(`"timestamp":([\d.]+)`)

// listTimestamps returns the milliseconds of each request, separated by spaces, or else the error.
func listTimestamps(text string, options trace.Options) string {
	nativeText, _, err := convertTrace(text, options, trace.Target{})
	if err != nil {
		return err.Error()
	}
	var timestamps []string
	for _, match := range timestampPattern.FindAllStringSubmatch(nativeText, -1) {
		timestamps = append(timestamps, match[1])
	}
	return strings.Join(timestamps, " ")
}

// formatRows returns one line for each of values, formatted with rowFormat.
func formatRows(rowFormat string, values ...string) (text string) {
	for _, value := range values {
		text += fmt.Sprintf(rowFormat, value) + "\n"
	}
	return text
}

func findWarning(warnings []trace.Warning, code string) string {
	if i := slices.IndexFunc(warnings, func(warning trace.Warning) bool { return warning.Code == code }); i >= 0 {
		return warnings[i].Message
	}
	return ""
}

const (
	mooncakeRow = `{"timestamp":%s,"input_length":1,"output_length":1}`
	chatRow     = `{"timestamp":%s,"messages":[{"role":"user","content":"Hi"}]}`
	bailianRow  = `{"chat_id":"%[1]s","timestamp":%[1]s,"input_length":1,"output_length":1,"hash_ids":[1]}`
	dynamoRow   = `{"schema":"dynamo.x","event_type":"request_end",` +
		`"request":{"request_received_ms":%s,"input_tokens":1}}`
	wekaRow     = `{"block_size":4,"requests":[{"t":%s,"in":4,"out":1,"hash_ids":[1]}]}`
	traceLabRow = `{"input_tokens_total":1,"output_tokens":1,"timing_events":[{"timestamp":%s}]}`
	ragPulseRow = `{"timestamp":"%s","input_length":1,"output_length":1,"hash_ids":{}}`
)

func TestDateOrderIsInferred(t *testing.T) {
	for _, testCase := range []struct {
		dates, isoDates []string
		options         trace.Options
	}{
		{[]string{"03.04.2024", "03.13.2024"}, []string{"2024-03-04", "2024-03-13"}, trace.Options{}},
		{[]string{"03.04.2024", "13.04.2024"}, []string{"2024-04-03", "2024-04-13"}, trace.Options{}},
		{[]string{"30/11/23", "1/12/23"}, []string{"2023-11-30", "2023-12-01"}, trace.Options{}},
		{[]string{"99-11-16", "99-11-17"}, []string{"1999-11-16", "1999-11-17"}, trace.Options{}},
		// Every order results in the same intervals, so the default order applies.
		{[]string{"03.04.2024", "03.04.2024"}, []string{"2024-04-03", "2024-04-03"}, trace.Options{}},
		{[]string{"16/11/23", "16/11/23"}, []string{"2023-11-16", "2023-11-16"}, trace.Options{}},
		{[]string{"23/11/16", "23/11/17"}, []string{"2023-11-16", "2023-11-17"}, trace.Options{DateOrder: "ymd"}},
		{[]string{"23.11.16", "23.11.17"}, []string{"2016-11-23", "2017-11-23"}, trace.Options{DateOrder: "dmy"}},
		{[]string{"03.04.2024", "03.05.2024"}, []string{"2024-03-04", "2024-03-05"}, trace.Options{DateOrder: "mdy"}},
		// The date that resolves the order is beyond Options.Limit.
		{[]string{"03/04/2024", "03/05/2024", "03/13/2024"}, []string{"2024-03-04"}, trace.Options{Limit: 1}},
	} {
		for _, row := range []string{chatRow, traceLabRow} {
			rowFormat := strings.Replace(row, "%s", `"%s 10:00:00.5"`, 1)
			for range 2 {
				expected := listTimestamps(formatRows(rowFormat, testCase.isoDates...), trace.Options{})
				if got := listTimestamps(formatRows(rowFormat, testCase.dates...), testCase.options); got != expected {
					t.Errorf("%q in %s: got %s, expected %s", testCase.dates, row, got, expected)
				}
				if testCase.options.Limit == 0 {
					slices.Reverse(testCase.dates)
					slices.Reverse(testCase.isoDates)
				}
			}
		}
	}
}

func TestAmbiguousDatesAreRejectedWithTheirOrders(t *testing.T) {
	for expected, dates := range map[string][]string{
		"--date-order dmy or --date-order ymd":                   {"23/11/16 23:59:58", "23/11/17 00:00:01"},
		"--date-order dmy or --date-order mdy":                   {"03.04.2024 23:59:58", "03.05.2024 00:00:01"},
		"--date-order dmy, --date-order mdy or --date-order ymd": {"10.11.12 23:59:58", "10.11.13 00:00:01"},
	} {
		got := listTimestamps(formatAzureTrace(dates...), trace.Options{SkipBadLines: true})
		if !strings.Contains(got, "line 2: timestamp: is ambiguous") || !strings.HasSuffix(got, "specify "+expected) {
			t.Errorf("%q: got %s", dates, got)
		}
	}
}

func TestDecimalSeparatorComesFromTheFileOrTheOption(t *testing.T) {
	const ambiguityMessage = `is ambiguous: the mark may be a thousands separator or a decimal separator`
	for _, testCase := range []struct{ separator, rows, separatorOption, expected string }{
		{";", "5;1 1.118;1", "", `line 3: timestamp: "1.118" ` + ambiguityMessage},
		{"\t", "5;1 1.118;1", "", ambiguityMessage},
		{";", "5;1 1.118;1", "comma", "5000 1118000"},
		{";", "5;1 1.118;1", "point", "5000 1118"},
		{";", "1.118;1 45,5;1", "", "1118000 45500"},
		{";", "1.118;1 45.5;1", "", "1118 45500"},
		{";", "0.250;1 1.118;1", "", "250 1118"},
		{";", "1.118;1 1.000.000;1", "", "1118000 1000000000"},
		{";", "1.118;1 7;2.500", "", "1118000 7000"},
		{";", "1,118;1", "", "1118"},
		{";", "1.118;1 45.5;1 46,5;1", "", ambiguityMessage},
		{";", "46,5;1 45.5;1 1.118;1", "", ambiguityMessage},
		{",", "1.118;1", "", "1118"},
		{",", `"1,118";1`, "", "1118000"},
		{",", `"1,118";1 "45,5";1`, "", "1118 45500"},
	} {
		text := "Timestamp;Request tokens;Response tokens\n" + formatRows("%s;1", strings.Fields(testCase.rows)...)
		got := listTimestamps(strings.ReplaceAll(text, ";", testCase.separator),
			trace.Options{DecimalSeparator: testCase.separatorOption, SkipBadLines: true})
		isExpectedError := strings.Contains(testCase.expected, ambiguityMessage) &&
			strings.Contains(got, testCase.expected)
		if got != testCase.expected && !isExpectedError {
			t.Errorf("%+v: got %s", testCase, got)
		}
	}
}

func TestTimestampUnitAppliesToEveryFormat(t *testing.T) {
	for unit, laterTimestamp := range map[string]string{"s": "3", "ms": "3000", "us": "3000000", "ns": "3000000000"} {
		texts := []string{formatAzureTrace("0", laterTimestamp),
			"Timestamp,Request tokens,Response tokens\n" + formatRows("%s,1,1", "0", laterTimestamp)}
		for _, row := range []string{mooncakeRow, chatRow, bailianRow, dynamoRow, wekaRow, traceLabRow, ragPulseRow} {
			texts = append(texts, formatRows(row, "0", laterTimestamp))
		}
		for _, text := range texts {
			if got := listTimestamps(text, trace.Options{TimestampUnit: unit}); got != "0 3000" {
				t.Errorf("%s in %s: got %s", text, unit, got)
			}
		}
	}
	log := readSampleInput(t, "vllm-log")
	got, expected := listTimestamps(log, trace.Options{TimestampUnit: "ns"}), listTimestamps(log, trace.Options{})
	if got != expected {
		t.Errorf("the unit changed the dates of vLLM's log to %s", got)
	}
}

func TestLogKeepsOneUnitInAnyOrderOfLines(t *testing.T) {
	for _, timestamps := range [][]string{{"5", "200000000"}, {"200000000", "5"}} {
		got := listTimestamps(formatRows(chatRow, timestamps...), trace.Options{})
		if got != strings.Join(timestamps, " ") {
			t.Errorf("%q: got %s", timestamps, got)
		}
	}
}

func TestMixedRelativeAndUnixTimestampsAreRejected(t *testing.T) {
	for text, expected := range map[string]string{
		formatRows(mooncakeRow, "1760000000000", "0", "1760000000500"):          "line 2: timestamp: is before 1973",
		formatRows(mooncakeRow, "1760000000000", "1760000000500", "1760000001"): "line 3: timestamp: is before 1973",
		formatRows(mooncakeRow, "0", "1760000000000", "500"):                    "line 2: timestamp: is a Unix time",
		formatRows(mooncakeRow, "1760000000", "0", "1760000005"):                "line 2: timestamp: is 0",
		formatRows(chatRow, "0", "1760000000", "1760000005"):                    "line 1: timestamp: is before 1973",
		formatRows(dynamoRow, "1760000000000", "0"):                             "line 2: timestamp: is before 1973",
		formatRows(bailianRow, "1760000000", "0"):                               "line 2: timestamp: is before 1973",
		formatAzureTrace("2024-02-01 18:15", "1970-01-01 00:00"):                "line 3: timestamp: is before 1973",
		formatRows(mooncakeRow, "1775000003", "1775000000"):                     "line 2: timestamp: is the earliest",
		formatRows(dynamoRow, "1775000000"):                                     "specify --timestamp-unit s",
	} {
		if got := listTimestamps(text, trace.Options{}); !strings.Contains(got, expected) {
			t.Errorf("%s: got %s, expected %s", text, got, expected)
		}
	}
}

func TestConvertedMillisecondsAreNotDetectedAsUnixSeconds(t *testing.T) {
	nativeText := mustConvert(t, formatRows(bailianRow, "5000000", "5000001"), trace.Options{})
	if got := listTimestamps(nativeText, trace.Options{}); got != "5000000000 5000001000" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyCoarseDatesAreSpread(t *testing.T) {
	for expected, dates := range map[string][]string{
		"0 20000 40000 60000": {"2024-02-01 18:15", "2024-02-01 18:16", "2024-02-01 18:15", "2024-02-01 18:15"},
		"0 500 60000":         {"2024-02-01 18:15:00", "2024-02-01 18:15:00", "2024-02-01 18:16"},
		"0 0 1000":            {"2024-02-01 18:15:00", "2024-02-01 18:15:00", "2024-02-01 18:15:01.000"},
		"0 0":                 {"1706811300", "1706811300"},
	} {
		anonymousTrace, _, err := convertTrace(formatAzureTrace(dates...), trace.Options{},
			trace.Target{Anonymize: true})
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{
			formatAzureTrace(dates...), mustConvert(t, formatAzureTrace(dates...), trace.Options{}), anonymousTrace,
		} {
			mooncakeText, warnings, err := convertTrace(text, trace.Options{}, trace.Target{Format: "mooncake"})
			if got := listTimestamps(mooncakeText, trace.Options{}); err != nil || got != expected {
				t.Errorf("%s: got %s and %v, expected %s", text, got, err, expected)
			}
			isSpread := !strings.HasPrefix(expected, "0 0")
			if isSpread != (findWarning(warnings, "arrivals_spread") != "") {
				t.Errorf("%s: got %v", text, warnings)
			}
		}
	}
}

func TestChoicesOfOneCallAreSpreadTogether(t *testing.T) {
	const call = `{"timestamp":"2024-02-01 18:15","n":%s,"messages":[{"role":"user","content":"Hi"}]}`
	mooncakeText, _, err := convertTrace(formatRows(call, "2", "1"), trace.Options{}, trace.Target{Format: "mooncake"})
	if got := listTimestamps(mooncakeText, trace.Options{}); err != nil || got != "0 0 30000" {
		t.Errorf("got %s and %v", got, err)
	}
}
