package trace_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/kvlens/kvlens/trace"
)

// A sample is a file in testdata. It contains an input in the format that the file name starts with, the equivalent
// native records, and the expected warning codes.
type sample struct {
	path, formatName, input string
	archive                 *txtar.Archive
}

func loadSamples(tb testing.TB) (samples []sample) {
	paths, _ := filepath.Glob("testdata/*.txtar") // the pattern is valid
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		formatName, _, _ := strings.Cut(filepath.Base(path), ".")
		samples = append(samples, sample{path, formatName, string(archive.Files[0].Data), archive})
	}
	for _, formatName := range trace.Formats()[1:] {
		if !slices.ContainsFunc(
			samples,
			func(formatSample sample) bool { return formatSample.formatName == formatName },
		) {
			tb.Fatalf("%s has no sample", formatName)
		}
	}
	return samples
}

func readSampleInput(t *testing.T, formatName string) string {
	samples := loadSamples(t)
	return samples[slices.IndexFunc(samples, func(formatSample sample) bool {
		return filepath.Base(formatSample.path) == formatName+".txtar"
	})].input
}

func convertTrace(text string, options trace.Options, target trace.Target) (string, []trace.Warning, error) {
	var output strings.Builder
	warnings, err := trace.Convert(context.Background(), trace.NewReader(strings.NewReader(text), "t.jsonl", options),
		&output, target)
	return output.String(), warnings, err
}

func mustConvert(t *testing.T, text string, options trace.Options) string {
	t.Helper()
	nativeText, _, err := convertTrace(text, options, trace.Target{})
	if err != nil {
		t.Fatal(err)
	}
	return nativeText
}

var tokenListPattern = regexp.MustCompile(`token_ids":(\[[\d,]+\])`)

// decodeByteTokens replaces the token lists of byte-counted records in nativeText with strings.
func decodeByteTokens(nativeText string) string {
	var output strings.Builder
	for line := range strings.Lines(nativeText) {
		if strings.Contains(line, `"unit":"bytes"`) {
			for _, match := range tokenListPattern.FindAllStringSubmatch(line, -1) {
				var text []byte
				_ = json.Unmarshal([]byte(match[1]), &text) // an invalid list is shown as empty
				line = strings.Replace(line, match[1], strconv.Quote(string(text)), 1)
			}
		}
		output.WriteString(line)
	}
	return output.String()
}

// KVLENS_UPDATE=1 rewrites the expected output in the samples.
func TestEachFormatConvertsToExpectedNativeRecords(t *testing.T) {
	for _, formatSample := range loadSamples(t) {
		summary := mustLoad(t, formatSample.input, trace.Options{})
		nativeText := mustConvert(t, formatSample.input, trace.Options{})
		codes := ""
		for _, warning := range summary.Warnings {
			codes += warning.Code + "\n"
		}
		for i, got := range []string{decodeByteTokens(nativeText), codes} {
			if expected := &formatSample.archive.Files[1+i]; os.Getenv("KVLENS_UPDATE") != "" {
				expected.Data = []byte(got)
				if err := os.WriteFile(formatSample.path, txtar.Format(formatSample.archive), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if got != string(expected.Data) {
				t.Errorf("%s: %s: got\n%s", formatSample.path, expected.Name, got)
			}
		}
		if summary.Format != formatSample.formatName ||
			mustLoad(t, formatSample.input, trace.Options{Format: formatSample.formatName}).Digest != summary.Digest {
			t.Errorf("%s was detected as %s, or has a different digest with an explicit format", formatSample.path,
				summary.Format)
		}
		nativeSummary := mustLoad(t, nativeText, trace.Options{})
		nativeSummary.SplitByModel = summary.SplitByModel                     // the default depends on the format
		nativeSummary.TimestampsMayBeSeconds = summary.TimestampsMayBeSeconds // set only for millisecond formats
		nativeSummary.Format = formatSample.formatName
		nativeSummary.DetectedFormat = formatSample.formatName
		nativeSummary.Warnings = summary.Warnings
		if !reflect.DeepEqual(nativeSummary, summary) {
			t.Errorf("%s: got %+v in the native format, expected %+v", formatSample.path, nativeSummary, summary)
		}
	}
}

var (
	lengthFieldPattern = regexp.MustCompile(
		`("(?:in|out|t|chat_id|parent_chat_id|block_size|\w+_length|\w*put_tokens\w*|\w+_ms)":)(-?\d+)([,}])`)
	fieldNamePattern = regexp.MustCompile(
		`"(?:timestamp|requests|event|schema|hash_ids|messages|role|body|conversations|input|input_tokens_total)":`)
	lengthCellPattern = regexp.MustCompile(`(?m),(\d+)(,|$)`)
)

// listEncodingVariants returns originalText in the encodings and syntaxes that common tools produce, keyed by name.
func listEncodingVariants(originalText string) map[string]string {
	// originalText is valid UTF-8, so encoding cannot fail.
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(originalText)
	replaceText := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(originalText) }
	variants := map[string]string{
		"BOM and CRLF": "\ufeff" + replaceText("\n", "\r\n"), "CR": replaceText("\n", "\r"), "UTF-16": utf16Text,
		"blank lines":     "\n" + replaceText("\n", "\n\n"),
		"gzip members":    compressGzip(originalText[:30]) + compressGzip(originalText[30:]),
		"no last newline": strings.TrimSpace(originalText),
	}
	if originalText[0] == '{' {
		array := json.RawMessage("[" + strings.ReplaceAll(strings.TrimSpace(originalText), "\n", ",") + "]")
		indentedJSON, _ := json.MarshalIndent(array, "", "\t") // the samples are valid
		variants["array"], variants["pretty"] = string(array), string(indentedJSON)
		variants["quoted numbers"] = lengthFieldPattern.ReplaceAllString(originalText, `$1"$2"$3`)
		variants["12.0"] = lengthFieldPattern.ReplaceAllString(originalText, `${1}${2}.0$3`)
		variants["letter case"] = fieldNamePattern.ReplaceAllStringFunc(originalText, strings.ToUpper)
		return variants
	}
	if strings.Contains(originalText, " details: prompt: ") {
		variants["colour"] = replaceText("DEBUG ", "\x1b[37mDEBUG\x1b[0m \x1b[90m", " [logger", "\x1b[0m [logger")
		variants["title"] = "Log of today, at noon\n" + originalText
		return variants
	}
	header, rows, _ := strings.Cut(originalText, "\n")
	variants["semicolons"] = "sep=;\n" + replaceText(",", ";", ".", ",")
	variants["tabs"] = replaceText(",", "\t")
	variants["spaces"] = replaceText(",", " , ")
	variants["letter case"] = strings.ToLower(header) + "\n" + rows
	variants["underscores"] = strings.NewReplacer(" ", "_", "Tokens", "_tokens").Replace(header) + "\n" + rows
	variants["title"] = "Requests, by timestamp,\nExported today,,\n,,\n" + originalText
	variants["bracketed title"] = "[draft] \"March\n" + originalText
	variants["quotes"] = `"` + strings.TrimSuffix(replaceText(",", `","`, "\n", "\"\n\""), `"`)
	variants["empty cells"], variants["header again"] = replaceText(
		"\n",
		",,\n",
	)+",,,\n", originalText+"\ufeff"+header+"\n"
	variants["index column"] = "," + header + "\n" + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(rows, "7,$1")
	variants["12.0"] = lengthCellPattern.ReplaceAllString(originalText, ",$1.0$2")
	variants["thousands"] = replaceText(",1200,", `,"1,200",`, ",1087,", `,"1,087",`)
	variants["thousands with points"] = replaceText(",1200,", ";1.200;", ",1087,", ";1.087;", ",", ";")
	return variants
}

func TestEachFormatAcceptsEncodingVariants(t *testing.T) {
	for _, formatSample := range loadSamples(t) {
		expected := mustLoad(t, formatSample.input, trace.Options{})
		for name, text := range listEncodingVariants(formatSample.input) {
			if got, err := loadTrace(text, trace.Options{}); err != nil || !reflect.DeepEqual(got, expected) {
				t.Errorf("%s, %s: got %+v and %v, expected %+v", formatSample.path, name, got, err, expected)
			}
		}
	}
}

func formatAzureTrace(dates ...string) string {
	return "TIMESTAMP;ContextTokens;GeneratedTokens\n" + strings.Join(dates, ";5;1\n") + ";5;1\n"
}

func TestDateSyntaxesParseToEqualTimestamps(t *testing.T) {
	expected := mustLoad(t, formatAzureTrace("2024-02-01 18:15:46.68", "2024-02-13 06:00:00"), trace.Options{}).Digest
	for _, dates := range [][]string{
		{"2024-02-01T18:15:46.680Z", "2024-02-13t06:00z"}, {"2024/02/01 19:15:46,68 +0100", "2024/2/13 6:00 UTC"},
		{"01/02/2024 18:15:46.68", "13/02/2024 06:00"}, {"2/1/24 6:15:46.68 pm", "2/13/24 6:00 AM"},
		{"01.02.2024 18:15:46.68", "13.02.2024 06:00:00"},
		{"1 Feb 2024 18:15:46.68", "February 13, 2024 06:00"},
		{"Thu, 01 Feb 2024 18:15:46.68 GMT", "13-Feb-24 06:00"}, {"1706811346.68", "1707804000000"},
		{"2024-02-01 18:15:46.68 +0000 UTC", "Tue Feb 13 06:00:00 2024"},
		{"01/Feb/2024:18:15:46.68 +0000", "20240213060000"},
	} {
		if got, err := loadTrace(formatAzureTrace(dates...), trace.Options{}); err != nil || got.Digest != expected {
			t.Errorf("%q: got digest %s and %v, expected %s", dates, got.Digest, err, expected)
		}
	}
}

func TestEquivalentRecordsConvertEqually(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":"Hi"}]`
	for _, pair := range [][2]string{
		{
			`{"payload":{"cache_salt":"s","priority":2,` + messages + `}}`,
			`{"cache_salt":"s","priority":2,` + messages + `}`,
		},
		{`{` + messages + `}{"text_input":"Ho"}`, `{` + messages + `}{"prompt":"Ho"}`},
		{`{"url":"/v1/messages?beta=true","body":{"system":"S",` + messages + `}}`, `{"system":"S",` + messages + `}`},
		{`{"body":"raw","url":{},"prompt":7,` + messages + `}`, `{` + messages + `}`},
		{`{"input_length":1,"unit":"ms","messages":3,"payload":"x"}`, `{"input_length":1}`},
		{
			`{"input_length":1,"score":NaN}{"input_length":2,"range":[-Infinity,Infinity]}`,
			`{"input_length":1}{"input_length":2}`,
		},
		{
			`{"request_id":10.0,"session_id":12.0,"input_length":1}{"wait_for":[1e1],"input_length":1}`,
			`{"request_id":"10","session_id":12,"input_length":1}{"after":[10],"input_length":1}`,
		},
		{
			"Timestamp,Session ID,Request tokens,Response tokens,Note\n1,12.0,1,1,\"two\nlines\"\n",
			"Timestamp,Session ID,Request tokens,Response tokens\n1,12,1,1",
		},
		{`{"timestamp":"2/12/2024 10:00","input":"a"}{"timestamp":"2/13/2024 10:00",` +
			`"input":"b"}{"timestamp":"3/1/2024 10:00","input":"c"}`,
			`{"timestamp":"2024-02-12 10:00","input":"a"}{"timestamp":"2024-02-13 10:00",` +
				`"input":"b"}{"timestamp":"2024-03-01 10:00","input":"c"}`},
	} {
		got, expected := mustConvert(t, pair[0], trace.Options{}), mustConvert(t, pair[1], trace.Options{})
		if got != expected {
			t.Errorf("%s: got\n%sexpected\n%s", pair[0], got, expected)
		}
	}
}

func TestWekaDecoderAppliesOptions(t *testing.T) {
	for expected, options := range map[string]trace.Options{
		`"session_id":"c/a","parent_session_id":"c","timestamp":2500,"after":["0"],"delay":500,`: {MarkerIsEnd: true},
		`"input_length":8,"trace_block_size":4,"hash_ids":[3,4]`:                                 {SplitByModel: true},
	} {
		if got := mustConvert(t, readSampleInput(t, "weka"), options); !strings.Contains(got, expected) {
			t.Errorf("%+v: got\n%sexpected %s", options, got, expected)
		}
	}
	globalTrace := strings.ReplaceAll(readSampleInput(t, "weka"), "local", "global")
	if got := mustConvert(t, globalTrace, trace.Options{}); !strings.HasSuffix(got, `"hash_ids":[1]}`+"\n") {
		t.Errorf("global ids are not shared:\n%s", got)
	}
	got := mustLoad(t, strings.Replace(globalTrace, "\n", "\nbroken\n", 1), trace.Options{Limit: 2})
	if got.Requests != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestMixedFormatsAreRejected(t *testing.T) {
	directoryPath := t.TempDir()
	for name, text := range map[string]string{"a": lineB, "b": readSampleInput(t, "bailian")} {
		if err := os.WriteFile(filepath.Join(directoryPath, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reader, err := trace.Open([]string{directoryPath}, trace.Options{SkipBadLines: true})
	if err == nil {
		_, err = trace.Load(t.Context(), reader)
	}
	if err == nil ||
		!strings.Contains(err.Error(),
			"b: line 1: this file's format is bailian, but the trace's first format is native") {
		t.Errorf("got %v", err)
	}
}
