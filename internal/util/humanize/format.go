// Package humanize formats numbers, lists, quoted text and errors for messages and tables.
package humanize

import "strconv"

// FormatInt returns value in decimal with thousands separators: 12,031.
func FormatInt[T int | int32 | int64](value T) string {
	text := strconv.FormatInt(int64(value), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// FormatCount returns count followed by noun, which is pluralized unless count is 1: "1 request", "2,000 requests".
func FormatCount[T int | int32 | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return FormatInt(count) + " " + noun
}

// FormatPercent returns fraction as a percentage with one decimal: 37.4%.
func FormatPercent(fraction float64) string {
	return strconv.FormatFloat(100*fraction, 'f', 1, 64) + "%"
}

// FormatMillis formats a duration of millis milliseconds to about three significant digits, in ms, s, min or h.
func FormatMillis(millis float64) string {
	switch {
	case millis >= 3*3600e3:
		return FormatNumber(millis/3600e3) + " h"
	case millis >= 1000e3:
		return FormatNumber(millis/60e3) + " min"
	case millis >= 999.5:
		return FormatNumber(millis/1e3) + " s"
	}
	return FormatNumber(millis) + " ms"
}

// FormatNumber formats a non-negative value to about three significant digits.
func FormatNumber(value float64) string {
	switch {
	case value >= 99.95:
		return FormatInt(int64(value + 0.5))
	case value >= 9.995:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case value >= 0.1 || value == 0:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'g', 2, 64)
}

// FormatBytes formats byteCount to about three significant digits, in the largest binary unit that does not exceed
// byteCount.
func FormatBytes[T int64 | float64](byteCount T) string {
	scaledSize, units := float64(byteCount), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for ; scaledSize >= 1024 && len(units) > 1; units = units[1:] {
		scaledSize /= 1024
	}
	return FormatNumber(scaledSize) + " " + units[0]
}
