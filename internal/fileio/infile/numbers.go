package infile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// The time units. Each value is the power of ten that converts the unit to microseconds.
const (
	UnitNanos   = -3
	UnitMicros  = 0
	UnitMillis  = 3
	UnitSeconds = 6
)

// TimeUnitNames returns the names that FindTimeUnit accepts. Each unit is one thousandth of the previous unit.
func TimeUnitNames() []string { return []string{"s", "ms", "us", "ns"} }

// FindTimeUnit returns the power of ten that converts the unit called name to microseconds.
func FindTimeUnit(name string) (unit int, ok bool) {
	i := slices.Index(TimeUnitNames(), name)
	return UnitSeconds - 3*i, i >= 0
}

// ParseTokenID parses value as a non-negative token id.
func ParseTokenID(value jsonscan.Value) (int64, error) { return requireNonNegative(value.ParseInt()) }

// ParseTokenCount parses value as a token count from 0 to limits.MaxRequestTokens.
func ParseTokenCount(value jsonscan.Value) (int, error) {
	number, err := requireNonNegative(value.ParseInt())
	if errors.Is(err, jsonscan.ErrTooLarge) || number > limits.MaxRequestTokens {
		return 0, fmt.Errorf("exceeds the limit of %s tokens", humanize.FormatInt(limits.MaxRequestTokens))
	}
	return int(number), err
}

// ParseMillis parses a non-negative number of milliseconds, and returns microseconds.
func ParseMillis(value jsonscan.Value) (int64, error) { return ParseNonNegativeTime(value, UnitMillis) }

// ParseSeconds parses a non-negative number of seconds, and returns microseconds.
func ParseSeconds(value jsonscan.Value) (int64, error) {
	return ParseNonNegativeTime(value, UnitSeconds)
}

// ParseNonNegativeTime parses a non-negative time in unit, and returns microseconds.
func ParseNonNegativeTime(value jsonscan.Value, unit int) (int64, error) {
	return requireNonNegative(ParseTime(value, unit))
}

// ParseTime parses value, a signed time in unit, and returns microseconds.
func ParseTime(value jsonscan.Value, unit int) (int64, error) {
	micros, err := value.ParseScaledInt(unit)
	if errors.Is(err, jsonscan.ErrTooLarge) || micros > limits.MaxTimestampMicros ||
		micros < -limits.MaxTimestampMicros {
		hints := map[int]string{
			UnitSeconds: ", so it may be in milliseconds or microseconds",
			UnitMillis:  ", so it may be in microseconds or nanoseconds",
			UnitMicros:  ", so it may be in nanoseconds",
		}
		return 0, errors.New("exceeds the limit of 285 years" + hints[unit])
	}
	return micros, err
}

func requireNonNegative(number int64, err error) (int64, error) {
	if err == nil && number < 0 {
		return 0, jsonscan.ErrNegative
	}
	return number, err
}
