package flagvalue

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A RangeError reports a count that has valid syntax, but is outside the range of its flag.
type RangeError string

func (e RangeError) Error() string { return string(e) }

// NewCount returns a Value for an integer from minCount to maxCount. It accepts vLLM's suffixes: 128k is 128,000 and
// 128K is 131,072.
func NewCount(target *int, minCount, maxCount int) Value {
	return typedValue[int]{target: target, typeName: "N", format: strconv.Itoa, parse: func(text string) (int, error) {
		count, err := parseCount(text)
		switch {
		case errors.Is(err, jsonscan.ErrTooLarge) || count > int64(maxCount):
			return 0, RangeError("the value exceeds the limit of " + humanize.FormatInt(maxCount))
		case err != nil:
			return 0, errors.New("expected an integer, such as 4096, 4K (4,096) or 4k (4,000)")
		case count < int64(minCount):
			return 0, RangeError("the value must be at least " + strconv.Itoa(minCount))
		}
		return int(count), nil
	}}
}

func parseCount(text string) (int64, error) {
	shiftBits := 0
	if lastIndex := len(text) - 1; lastIndex > 0 {
		if i := strings.IndexByte("kmgt", text[lastIndex]); i >= 0 {
			text = text[:lastIndex] + "e" + strconv.Itoa(3*(i+1))
		} else if i := strings.IndexByte("KMGT", text[lastIndex]); i >= 0 {
			text, shiftBits = text[:lastIndex], 10*(i+1)
		}
	}
	if strings.HasPrefix(text, `"`) { // ParseInt would accept a JSON string
		return 0, jsonscan.ErrNotNumber
	}
	count, err := jsonscan.Value(strings.ReplaceAll(text, "_", "")).ParseInt()
	if count<<shiftBits>>shiftBits != count {
		return 0, jsonscan.ErrTooLarge
	}
	return count << shiftBits, err
}

// NewSeed returns a Value for an unsigned 64-bit integer.
func NewSeed(target *uint64) Value {
	format := func(seed uint64) string { return strconv.FormatUint(seed, 10) }
	return typedValue[uint64]{target: target, typeName: "N", format: format, parse: func(text string) (uint64, error) {
		seed, err := jsonscan.Value(text).ParseBits64()
		if err != nil || strings.ContainsAny(text, `-"`) {
			return 0, errors.New("expected an integer from 0 to 2^64-1")
		}
		return seed, nil
	}}
}

// NewPositiveFloat returns a Value for a finite number above 0.
func NewPositiveFloat(target *float64) Value {
	return newFloatValue(target, "a number above 0", func(value float64) bool {
		return value > 0 && value <= math.MaxFloat64
	})
}

// NewGiB returns a Value for a non-negative number of gibibytes, written without a unit.
func NewGiB(target *float64) Value {
	return newFloatValue(target, "a number of GiB, 0 or more, without a unit", func(value float64) bool {
		return value >= 0 && value <= math.MaxFloat64
	})
}

// NewNonNegativeFloat returns a Value for a finite, non-negative number.
func NewNonNegativeFloat(target *float64) Value {
	return newFloatValue(target, "a number, 0 or more", func(value float64) bool {
		return value >= 0 && value <= math.MaxFloat64
	})
}

// NewFraction returns a Value for a number from 0 to 1.
func NewFraction(target *float64) Value {
	return newFloatValue(target, "a number from 0 to 1", func(value float64) bool { return value >= 0 && value <= 1 })
}

func newFloatValue(target *float64, expectedText string, isValid func(float64) bool) Value {
	parse := func(text string) (float64, error) {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || !isValid(value) {
			return 0, errors.New("expected " + expectedText)
		}
		return value, nil
	}
	return typedValue[float64]{target: target, typeName: "X", parse: parse, format: formatNumber}
}

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }
