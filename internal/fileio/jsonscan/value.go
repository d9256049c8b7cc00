package jsonscan

import (
	"bytes"
	"errors"
	"strconv"
)

// The errors for a value that is not a number of the requested kind.
var (
	ErrNotNumber  = errors.New("is not a number")
	ErrNotInteger = errors.New("is not an integer")
	ErrTooLarge   = errors.New("is too large")
	ErrNegative   = errors.New("is negative")
)

// ErrNotString is the error for a value that is not a string.
var ErrNotString = errors.New("is not a string")

// ErrUnpairedSurrogate is the error for a string that contains an unpaired UTF-16 surrogate.
var ErrUnpairedSurrogate = errors.New("has an unpaired UTF-16 surrogate, which is invalid Unicode")

// A Value is the text of one valid JSON value. It references the scanner's buffer, and is valid until the
// next record is read.
type Value []byte

// Text returns the content of a string or the source text of a number. It reports false for any other kind of value.
func (v Value) Text() (string, bool) {
	if len(v) == 0 || v[0] != '"' && v[0] != '-' && v[0]-'0' > 9 {
		return "", false
	}
	return string(v.unquote()), true
}

// ParseText returns the same text as [Value.Text], or ErrNotString if v is neither a string nor a number.
func (v Value) ParseText() (string, error) {
	text, ok := v.Text()
	if !ok {
		return "", ErrNotString
	}
	return text, nil
}

// ParseIdentifier returns the text of a string or a number for use as an identifier. It normalizes a number with an
// integer value, so 12.0 becomes "12".
func (v Value) ParseIdentifier() (string, error) {
	if !v.IsString() && bytes.ContainsAny(v, ".eE") {
		if number, err := v.ParseInt(); err == nil {
			return strconv.FormatInt(number, 10), nil
		}
	}
	return v.ParseText()
}

// IsString reports whether v is a JSON string.
func (v Value) IsString() bool { return len(v) > 0 && v[0] == '"' }

// AppendText appends the content of a string, or the source text of any other value, to text.
func (v Value) AppendText(text []byte) []byte { return append(text, v.unquote()...) }

// ScanWith calls parse with a scanner over v, and returns the scanner's error.
func (v Value) ScanWith(parse func(*Scanner)) error {
	scanner := Scanner{buf: v, isCompleteInput: true}
	parse(&scanner)
	return scanner.err
}

// ParseInt parses v as an integer. It accepts forms such as 12.0, 1e3 and "12".
func (v Value) ParseInt() (int64, error) {
	number, err := v.parseInteger()
	if err != nil {
		return 0, err
	}
	return number.toInt64()
}

// ParseBits64 parses v as an integer from -2^63 to 2^64-1, and returns its 64-bit two's complement representation.
func (v Value) ParseBits64() (uint64, error) {
	number, err := v.parseInteger()
	if err != nil || !number.isNegative {
		return number.magnitude, err
	}
	signedValue, err := number.toInt64()
	return uint64(signedValue), err
}

// ParseScaledInt returns v times 10^powerOfTen, rounded to the nearest integer. It operates on the decimal text,
// because in floating point 1.001 times 1000 is less than 1001.
func (v Value) ParseScaledInt(powerOfTen int) (int64, error) {
	number, err := parseDecimal(v.unquote(), powerOfTen)
	if err != nil {
		return 0, err
	}
	return number.toInt64()
}

func (v Value) parseInteger() (decimal, error) {
	number, err := parseDecimal(v.unquote(), 0)
	if err == nil && number.isRounded {
		err = ErrNotInteger
	}
	return number, err
}
