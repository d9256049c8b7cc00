package flagvalue

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// sizeUnits lists the units of a size, from the largest to the smallest.
var sizeUnits = []struct {
	name  string
	bytes int64
}{
	{"PiB", 1 << 50}, {"PB", 1e15}, {"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9},
	{"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
}

// ParseSize returns the byte count of a positive size with a unit, such as 64GiB or 1.5TB.
func ParseSize(text string) (int64, error) {
	for _, unit := range sizeUnits {
		digits, hasUnit := strings.CutSuffix(strings.ToLower(strings.TrimSpace(text)), strings.ToLower(unit.name))
		unitCount, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		switch sizeBytes := float64(unitCount * float64(unit.bytes)); {
		case !hasUnit || err != nil:
		case sizeBytes > limits.MaxTierBytes:
			return 0, fmt.Errorf("the size exceeds the limit of %s", humanize.FormatBytes(int64(limits.MaxTierBytes)))
		case sizeBytes >= 1:
			return int64(sizeBytes + 0.5), nil
		}
	}
	return 0, errors.New("expected a size above 0 with a unit, such as 64GiB or 2TB")
}

// FormatSize returns the shortest text that ParseSize converts to exactly sizeBytes, which must be positive.
func FormatSize(sizeBytes int64) (text string) {
	for _, unit := range sizeUnits {
		candidate := strconv.FormatFloat(float64(sizeBytes)/float64(unit.bytes), 'f', -1, 64) + unit.name
		parsedBytes, _ := ParseSize(candidate)
		if sizeBytes >= unit.bytes && parsedBytes == sizeBytes && (text == "" || len(candidate) < len(text)) {
			text = candidate
		}
	}
	return text
}

// NewBandwidth returns a Value for a rate in bytes per second, such as 25GB/s.
func NewBandwidth(target *int64) Value {
	format := func(bytesPerSecond int64) string { return FormatSize(bytesPerSecond) + "/s" }
	parse := func(text string) (int64, error) {
		sizeText := strings.TrimSuffix(text, "/s")
		// A unit that ends in a lower-case b means bits, and is rejected.
		if bytesPerSecond, err := ParseSize(sizeText); err == nil && strings.HasSuffix(sizeText, "B") {
			return bytesPerSecond, nil
		}
		return 0, errors.New("expected a rate in bytes per second, such as 25GB/s")
	}
	return typedValue[int64]{target: target, typeName: "RATE", parse: parse, format: format, isQuoted: true}
}
