package trace_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/trace"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 500) }

const (
	lineA      = `{"id":"a","timestamp":1.001,"input_length":600,"output_length":2,"hash_ids":[1,18446744073709551615]}`
	lineB      = `{"id":"b","timestamp":20,"prompt_token_ids":[7,8],"output_length":1}`
	validTrace = lineA + "\n" + lineB + "\n"
)

func loadTrace(text string, options trace.Options) (trace.Summary, error) {
	loadedTrace, err := trace.Load(context.Background(), trace.NewReader(strings.NewReader(text), "t.jsonl", options))
	return loadedTrace.Summary(), err
}

func mustLoad(t *testing.T, text string, options trace.Options) trace.Summary {
	t.Helper()
	summary, err := loadTrace(text, options)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func compressGzip(text string) string {
	var output bytes.Buffer
	w := gzip.NewWriter(&output)
	_, _ = io.WriteString(w, text) // a buffer never fails
	_ = w.Close()
	return output.String()
}

func compressZstd(text string) string {
	encoder, _ := zstd.NewWriter(nil) // only an invalid option causes an error
	return string(encoder.EncodeAll([]byte(text), nil))
}

func encodeUTF16(order unicode.Endianness, bomPolicy unicode.BOMPolicy) string {
	text, _ := unicode.UTF16(order, bomPolicy).NewEncoder().String(validTrace) // the input is valid UTF-8
	return text
}

func TestSummaryIsIndependentOfSyntaxAndCompression(t *testing.T) {
	expected := mustLoad(t, validTrace, trace.Options{})
	replaceText := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(validTrace) }
	for _, testCase := range []struct{ name, text string }{
		{"gzip", compressGzip(validTrace)},
		{"gzip members", compressGzip(validTrace[:50]) + compressGzip(validTrace[50:])},
		{"zstd", compressZstd(validTrace)},
		{
			"zstd frames",
			"\x50\x2a\x4d\x18\x01\x00\x00\x00x" + compressZstd(validTrace[:50]) + compressZstd(validTrace[50:]),
		},
		{"BOM and CRLF", "\ufeff" + replaceText("\n", "\r\n")},
		{"CR", replaceText("\n", "\r")},
		{"blank lines", "\n" + replaceText("\n", "\n \t\n")},
		{"no last newline", strings.TrimSpace(validTrace)},
		{"UTF-16", encodeUTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16, compressed", compressGzip(encodeUTF16(unicode.BigEndian, unicode.UseBOM))},
		{"array", "[" + lineA + "," + lineB + "]"},
		{"pretty", replaceText(",", " ,\n  ", "{", "{\n", ":", " : ", "[", "[\n")},
		{
			"numbers",
			replaceText("600", `"600"`, ":2,", ":2.0,", ":20,", ":2e1,", "[7,8]", `["7",8.0]`, "1.001",
				"1.0009999999999999"),
		},
		{"signed id", replaceText("18446744073709551615", "-1")},
		{"letter case", replaceText("timestamp", "TimeStamp", `"id"`, `"ID"`)},
		{"escapes", replaceText(`"a"`, `"\u0061"`, "output", `\u006futput`)},
		{
			"defaults",
			replaceText("}", `,"priority":0,"cache_salt":"","after":[],"session_id":null,"trace_block_size":512}`),
		},
		{"no adapter", replaceText("}", `,"lora":"","lora_id":"none","lora_path":"p","mm":[],"prompt_embeds":null}`)},
		{"unknown fields", replaceText("{", `{"note":{"x":["}",1]},`)},
	} {
		name, text := testCase.name, testCase.text
		if got, err := loadTrace(text, trace.Options{}); err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v and %v, expected %+v", name, got, err, expected)
		}
	}
}

func TestEveryFieldChangesTheDigest(t *testing.T) {
	editByDigest := map[string]string{}
	for _, edit := range [][2]string{
		{"", ""}, {`"a"`, `"c"`}, {"1.001", "1.002"}, {"600", "601"}, {":2,", ":3,"}, {"[1,", "[2,"},
		{"615]", "614]"}, {"7,8", "8,7"},
		{"7,8", "7,4294967304"}, {"{", `{"session_id":"s",`}, {"{", `{"cache_salt":"s",`}, {"{", `{"priority":1,`},
		{"{", `{"delay":0,`},
		{"{", `{"after":["b"],`}, {"{", `{"output_token_ids":[1],`}, {"{", `{"cached_tokens":0,`},
		{"{", `{"trace_block_size":300,`},
		{"{", `{"parent_session_id":"s",`}, {"{", `{"continues":"s",`}, {"{", `{"private_tokens":1,`},
		{"{", `{"system_tokens":1,`}, {"{", `{"unit":"bytes",`},
		{"{", `{"lora":"s",`}, {"{", `{"lora":"s","lora_id":1,`}, {"{", `{"lora":"s","lora_path":"s",`},
		{"{", `{"mm":[{"hash":"s","offset":1,"length":1}],`}, {"{", `{"mm":[{"hash":"t","offset":1,"length":1}],`},
		{"{", `{"mm":[{"hash":"s","offset":2,"length":1}],`}, {"{", `{"mm":[{"hash":"s","offset":1,"length":2}],`},
		{"8]", `8],"prompt_embeds":{"row_bytes":1,"hex":"0001"}`},
		{"8]", `8],"prompt_embeds":{"row_bytes":1,"hex":"0002"}`},
	} {
		digest := mustLoad(t, strings.Replace(validTrace, edit[0], edit[1], 1), trace.Options{}).Digest
		if otherEdit, ok := editByDigest[digest]; ok {
			t.Errorf("%q has the digest of %q", edit[1], otherEdit)
		}
		editByDigest[digest] = edit[1]
	}
}

func TestDirectoryFilesAreReadInOrder(t *testing.T) {
	directoryPath := t.TempDir()
	for name, text := range map[string]string{
		"B.gz": compressGzip(lineA), "a.jsonl": lineB, "b": "", ".DS_Store": "\x00",
	} {
		if err := os.WriteFile(filepath.Join(directoryPath, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var readBytes, totalBytes int64
	reader, err := trace.Open([]string{directoryPath},
		trace.Options{OnProgress: func(byteCount, sizeBytes int64) { readBytes, totalBytes = byteCount, sizeBytes }})
	if err != nil {
		t.Fatal(err)
	}
	loadedTrace, err := trace.Load(t.Context(), reader)
	if err != nil || loadedTrace.Summary().Digest != mustLoad(t, validTrace, trace.Options{}).Digest ||
		readBytes != totalBytes || readBytes == 0 {
		t.Errorf("got %+v and %v after %d of %d bytes", loadedTrace.Summary(), err, readBytes, totalBytes)
	}
}

func TestMooncakeRequestIDsDefaultToIndex(t *testing.T) {
	const line = `{"timestamp": 7, "input_length": 5, "output_length": 1, "hash_ids": [0]}` + "\n\n"
	reader := trace.NewReader(strings.NewReader(line+line), "m", trace.Options{})
	for _, id := range []string{"0", "1"} {
		if request, err := reader.Next(); err != nil || request.ID != id || request.TimestampMicros != 7000 ||
			request.TraceBlockSize != 512 {
			t.Fatalf("got %+v and %v", request, err)
		}
	}
	if _, err := reader.Next(); !errors.Is(err, io.EOF) || mustLoad(t, line, trace.Options{}).Format != "mooncake" {
		t.Errorf("got %v", err)
	}
}

func TestWriterRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tokenGenerator, microsGenerator := rapid.SliceOf(rapid.Int64Min(0)), rapid.Int64Range(0, 1<<53-1)
		expected := trace.Request{
			ID: rapid.String().Draw(t, "id"), SessionID: rapid.String().Draw(t, "session"),
			CacheSalt:    rapid.String().Draw(t, "salt"),
			HasTimestamp: true, TimestampMicros: microsGenerator.Draw(t, "timestamp"), HasDelay: true,
			DelayMicros:    microsGenerator.Draw(t, "delay"),
			After:          append([]string(nil), rapid.SliceOf(rapid.String()).Draw(t, "after")...),
			Priority:       rapid.Int64().Draw(t, "priority"),
			OutputLength:   rapid.IntRange(0, 99).Draw(t, "output"),
			OutputTokenIDs: append([]int64(nil), tokenGenerator.Draw(t, "reply")...),
			Replica:        rapid.String().Draw(t, "replica"), HasCachedTokens: true,
			CachedTokens:   rapid.IntRange(0, 99).Draw(t, "cached"),
			PromptTokenIDs: append([]int64(nil), tokenGenerator.Draw(t, "prompt")...),
		}
		expected.InputLength = len(expected.PromptTokenIDs)
		if expected.InputLength == 0 {
			expected.HashIDs, expected.TraceBlockSize = rapid.SliceOfN(rapid.Uint64(), 1, 50).Draw(t, "ids"), 3
			expected.InputLength = 3*len(expected.HashIDs) - 1
		} else {
			expected.Embeds = hashchain.Embeds{Data: bytes.Repeat([]byte{0, 0xab}, expected.InputLength), RowBytes: 2}
		}
		nameGenerator := rapid.StringN(1, -1, -1)
		expected.Continues = rapid.String().Draw(t, "continues")
		expected.ParentSessionID, expected.Bytes = rapid.String().Draw(t, "parent"), rapid.Bool().Draw(t, "bytes")
		expected.SystemTokens = rapid.IntRange(0, expected.InputLength).Draw(t, "system")
		expected.PrivateTokens = rapid.IntRange(0, 1).Draw(t, "private")
		expected.LoRA = hashchain.LoRA{
			Name: nameGenerator.Draw(
				t,
				"lora",
			),
			ID:   rapid.Int64().Draw(t, "lora id"),
			Path: rapid.String().Draw(t, "path"),
		}
		for offset := range min(expected.InputLength, rapid.IntRange(0, 3).Draw(t, "media")) {
			expected.Media = append(
				expected.Media,
				hashchain.Media{
					ID:     nameGenerator.Draw(t, "item"),
					Offset: offset,
					Length: expected.InputLength - offset,
				},
			)
		}
		var text bytes.Buffer
		if err := trace.NewWriter(&text).Write(&expected); err != nil {
			t.Fatal(err)
		}
		got, err := trace.NewReader(&text, "w", trace.Options{}).Next()
		if err != nil || !reflect.DeepEqual(*got, expected) {
			t.Fatalf("got %+v and %v", got, err)
		}
		// Convert buffers requests in a compact form, which must also be lossless.
		expected.After = nil
		_ = trace.NewWriter(&text).Write(&expected) // the first Write has succeeded
		convertedText, _, err := convertTrace(text.String(), trace.Options{}, trace.Target{})
		if err != nil || convertedText != text.String() {
			t.Fatalf("got %s and %v", convertedText, err)
		}
	})
}

// FuzzLoad checks that any input results in either an error with a position, or a trace whose digest is unchanged by
// conversion.
func FuzzLoad(f *testing.F) {
	for _, testCase := range invalidTraces {
		f.Add([]byte(testCase.text), true)
	}
	for _, formatSample := range loadSamples(f) {
		f.Add([]byte(formatSample.input), false)
	}
	f.Add([]byte(validTrace), false)
	f.Add([]byte(formatRequest("x", `"lora":"a","lora_id":1,"lora_path":"p","mm":[{"hash":"a","offset":0,`+
		`"length":1}],"prompt_embeds":{"row_bytes":1,"hex":"00"}`)), false)
	f.Fuzz(func(t *testing.T, data []byte, isLenient bool) {
		options := trace.Options{
			SkipBadLines: isLenient, AllowMissingIDs: isLenient, MarkerIsEnd: isLenient, ReuseOutput: isLenient,
			StableHistory: isLenient,
		}
		expected, err := loadTrace(string(data), options)
		if err != nil {
			if contentErr, ok := errors.AsType[*trace.Error](err); !ok || contentErr.File == "" {
				t.Fatalf("the error has no position: %v", err)
			}
			return
		}
		text := mustConvert(t, string(data), options)
		hasDroppedDependency := slices.ContainsFunc(expected.Warnings,
			func(warning trace.Warning) bool { return warning.Code == "unknown_links" })
		if got := mustLoad(t, text, trace.Options{}); got.Digest != expected.Digest && !hasDroppedDependency {
			t.Fatalf("the digest changed with\n%s", text)
		}
	})
}
