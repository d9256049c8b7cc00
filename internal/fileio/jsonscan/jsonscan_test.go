package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// FuzzObject compares the scanner with encoding/json.
func FuzzObject(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"a":1,"b":[1,{"c":"]"}],"\u0064":"\"","e":null}`, `{"a":01}`, `{"a":1,}`, `{"a" 1}`, `{"a":[}]}`,
		`{"a":"é"}`, "{\"a\":\"\xff\"}", "{\"a\":\"\t\"}", `{"a":nul}`, `{"a":-}`, `{"a":"\x"}`, `{"a":`,
		"{\"a\":\x00}", `{"a":[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scanner := Scanner{buf: data}
		actual := map[string]json.RawMessage{}
		for name := range scanner.Fields() {
			actual[string(name)] = json.RawMessage(scanner.ReadValue())
		}
		var expected map[string]json.RawMessage
		err := json.NewDecoder(bytes.NewReader(data)).Decode(&expected)
		switch isValid := err == nil && expected != nil; {
		case scanner.err == nil && !isValid:
			t.Fatalf("got no error, expected an error as from encoding/json: %v", err)
		case scanner.err != nil && isValid && utf8.Valid(data):
			t.Fatalf("got %v, expected no error for valid JSON", scanner.err)
		case scanner.err == nil &&
			!maps.EqualFunc(actual, expected, func(left, right json.RawMessage) bool {
				return bytes.Equal(left, right)
			}):
			t.Fatalf("got %s, expected %s", actual, expected)
		}
	})
}

// FuzzIntegers compares the word-at-a-time fast path with parsing one entry at a time.
func FuzzIntegers(f *testing.F) {
	for _, seed := range []string{
		`[]`, `[0,1,22,333,4444,55555,666666,7777777,88888888,999999999,0]`, `[1, 2,  3 ,4, 10, 200, 3000, 40000]`,
		`[1,null,2,3,4,5,6]`,
		`[01,2,3,4,5,6,7]`, `[1,,2,3,4,5,6]`, `[1,2,3,4,5,6,]`, `[1.0,"2",3e1,-4,5,6,7,8]`,
		`[18446744073709551615,18446744073709551616]`,
		"[" + strings.Repeat("0,12, 345,6789,1234567,", 9) + "1]", "[1," + strings.Repeat(" ", 70) + "2,3]",
		"[" + strings.Repeat("1,", 32) + " 2,03]", `[1,2],[3,4],`,
		"[12\xb0,3,4,5,6,7]", `[1:,2/,3,4,5,6]`,
	} {
		f.Add([]byte(seed + "         "))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scanner := Scanner{buf: data}
		actual := scanner.ReadIntegers(nil, 1<<20, Value.ParseBits64)

		var entries []json.RawMessage
		err := json.NewDecoder(bytes.NewReader(data)).Decode(&entries)
		var expected []uint64
		for _, entry := range entries {
			number, entryErr := Value(entry).ParseBits64()
			expected, err = append(expected, number), errors.Join(err, entryErr)
		}
		isValid := err == nil && entries != nil
		if isValid != (scanner.err == nil) || isValid && !slices.Equal(actual, expected) {
			t.Fatalf("got %v and %v, expected %v and %v", actual, scanner.err, expected, err)
		}
	})
}

// FuzzNumber compares decimal conversion with exact rational arithmetic.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{
		"0", "1.001", "0.0005", "0.00049", "-1.0005", "12.0", "1e3", "1.5E-2", "0.30000000000000004",
		"9223372036854775807",
		"9223372036854775808", "-9223372036854775808", "9223372036854775.8074", "9223372036854775.8075", "0e99", "1e99",
		"1e-99",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		integer, integerErr := Value(text).ParseInt()
		thousandths, thousandthsErr := Value(text).ParseScaledInt(3)
		exponentIndex := strings.IndexAny(text, "eE")
		if !json.Valid([]byte(text)) || exponentIndex >= 0 && len(text)-exponentIndex > 4 {
			return // parsing did not panic, and math/big is too slow for large exponents
		}
		exactValue, ok := new(big.Rat).SetString(text)
		if !ok {
			return
		}
		fitsInt64 := exactValue.IsInt() && exactValue.Num().IsInt64()
		if fitsInt64 != (integerErr == nil) || fitsInt64 && integer != exactValue.Num().Int64() {
			t.Fatalf("integer: got %d and %v, expected %v", integer, integerErr, exactValue)
		}
		expected, _ := new(big.Int).SetString(exactValue.Mul(exactValue, big.NewRat(1000, 1)).FloatString(0), 10)
		if expected.IsInt64() != (thousandthsErr == nil) || expected.IsInt64() && thousandths != expected.Int64() {
			t.Fatalf("thousandths: got %d and %v, expected %v", thousandths, thousandthsErr, expected)
		}
	})
}

func TestReadIntegersEnforcesMaxEntries(t *testing.T) {
	for maxEntries, expectsError := range map[int]bool{9: false, 8: true, 2: true} {
		scanner := Scanner{buf: []byte("[1,2,3,4,5,6,7,8,9]          ")}
		scanner.ReadIntegers(nil, maxEntries, Value.ParseInt)
		if (scanner.err != nil) != expectsError {
			t.Errorf("maxEntries %d: got %v, expected an error: %t", maxEntries, scanner.err, expectsError)
		}
	}
}

func skipFields(scanner *Scanner) {
	for range scanner.Fields() {
		scanner.ReadValue()
	}
}

func TestStreamFindsRecordsAndLines(t *testing.T) {
	longRecord := `{"a":"` + strings.Repeat("x", 3*initialBufferBytes) + `"}`
	text := "{}\r\n\n[\n {\n  \"a\": 1\n },\n" + longRecord + "]\r{}{}"
	for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		stream := NewStream(reader, 1<<20)
		var lineNumbers []int
		var err error
		for err = stream.Next(skipFields); err == nil; err = stream.Next(skipFields) {
			lineNumbers = append(lineNumbers, stream.Line())
		}
		if expected := []int{1, 4, 7, 8, 8}; !errors.Is(err, io.EOF) || !slices.Equal(lineNumbers, expected) {
			t.Errorf("got lines %v and %v, expected %v", lineNumbers, err, expected)
		}
	}
}

type infiniteReader byte

func (r infiniteReader) Read(buf []byte) (int, error) {
	for i := range buf {
		buf[i] = byte(r)
	}
	return len(buf), nil
}

func TestStreamRejectsInfiniteInput(t *testing.T) {
	for prefix, repeatedByte := range map[string]infiniteReader{`{"a":"`: 'x', `{"a":[`: '1', `{`: ' ', ``: '\n'} {
		err := NewStream(io.MultiReader(strings.NewReader(prefix), repeatedByte), 1<<20).Next(skipFields)
		if !errors.Is(err, ErrTooLong) {
			t.Errorf("%s%c...: got %v, expected ErrTooLong", prefix, repeatedByte, err)
		}
	}
	err := NewStream(io.MultiReader(strings.NewReader(`{"a":`), infiniteReader('[')), 1<<20).Next(skipFields)
	if err == nil || !strings.Contains(err.Error(), "nesting depth exceeds the limit") {
		t.Errorf("infinite nesting: got %v, expected a depth limit error", err)
	}
}

// FuzzRaw compares splitting records and scanning them later with scanning them in a single pass.
func FuzzRaw(f *testing.F) {
	for _, seed := range []string{
		"{\"a\":[1,2]}\n{\"a\":[\"]\"],\"b\":[[1],{}]}", "[{\"a\":[1}\n,{\"a\":[2]}]", `{"a":[1,x]} {}`, `{"a":[{]}`,
		"{}\n {\n\"a\":[1 2]}", `{"a":[1`, "title",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		referenceStream, rawStream := NewStream(bytes.NewReader(data), 1<<20), NewStream(bytes.NewReader(data), 1<<20)
		for {
			expected := referenceStream.Next(skipFields)
			record, actual := rawStream.NextRaw(skipFields)
			if actual == nil {
				actual = record.Scan(skipFields)
			}
			// An excerpt may extend past the end of the record, so only the error positions are compared.
			extractPosition := func(err error) string {
				text := fmt.Sprint(err)
				return text[max(strings.LastIndex(text, " at "), 0):]
			}
			if extractPosition(actual) != extractPosition(expected) || rawStream.Line() != referenceStream.Line() {
				t.Fatalf("got %v on line %d, expected %v on line %d", actual, rawStream.Line(), expected,
					referenceStream.Line())
			}
			if expected != nil {
				return
			}
		}
	})
}

// FuzzText compares the word-at-a-time fast path and the unescaping with encoding/json.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		`""`, `"a long text, then \"quotes\" and a \\"`, `"\/\b\f\n\r\t\u00e9\ud83d\ude42"`, `"\ud83d"`,
		`"\ude42\ud83d\u0041"`, `"\u12"`, `"\u+123"`,
		"\"eight by\ttes\"", "\"é and eight more\xff\"", `"ééééé\x"`, `"not closed\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !bytes.HasPrefix(data, []byte(`"`)) {
			return
		}
		scanner := Scanner{buf: data}
		value := scanner.ReadValue()
		var rawMessage json.RawMessage
		var expected string
		isValid := json.NewDecoder(bytes.NewReader(data)).Decode(&rawMessage) == nil &&
			json.Unmarshal(rawMessage, &expected) == nil && utf8.Valid(rawMessage)
		actual, isLossless := value.DecodeString()
		if isValid != (scanner.err == nil) || isValid && actual != expected ||
			!isLossless && !strings.Contains(actual, "\ufffd") {
			t.Fatalf("got %q, %v and %v, expected %q and %v", actual, isLossless, scanner.err, expected, isValid)
		}
	})
}
