package render

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// missingValueText is displayed in place of a null value.
const missingValueText = "-"

// formatOptional returns format(*value), or missingValueText if value is nil.
func formatOptional[T any](value *T, format func(T) string) string {
	if value == nil {
		return missingValueText
	}
	return format(*value)
}

// formatOptionalInt formats *value with thousands separators, or returns missingValueText if value is nil.
func formatOptionalInt[T int | int64](value *T) string {
	return formatOptional(value, humanize.FormatInt[T])
}

func formatOptionalMillis(millis *float64) string {
	return formatOptional(millis, humanize.FormatMillis)
}

func formatOptionalPercent(fraction *float64) string {
	return formatOptional(fraction, humanize.FormatPercent)
}

// derefOrZero returns *pointer, or the zero value if pointer is nil. Any pointer field of an edited report can be nil.
func derefOrZero[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }

// formatRatio formats numerator/denominator as a percentage, or returns missingValueText if denominator is 0.
func formatRatio(numerator, denominator float64) string {
	if denominator == 0 {
		return missingValueText
	}
	return humanize.FormatPercent(numerator / denominator)
}

// newTrimmedFormatter returns a formatter that removes the trailing decimal zeros from the result of format, so that
// "2.50 ms" becomes "2.5 ms".
func newTrimmedFormatter(format func(float64) string) func(float64) string {
	return func(value float64) string {
		text := format(value)
		isNonNumeric := func(r rune) bool { return !strings.ContainsRune("-0123456789.,", r) }
		numberEndIndex := strings.IndexFunc(text+" ", isNonNumeric)
		if numberText := text[:numberEndIndex]; strings.Contains(numberText, ".") {
			return strings.TrimSuffix(strings.TrimRight(numberText, "0"), ".") + text[numberEndIndex:]
		}
		return text
	}
}

// formatPrecise formats value with six significant digits, or as an integer if value is integral or at least 100,000.
func formatPrecise(value float64) string {
	if magnitude := math.Abs(value); magnitude < 1e18 && (magnitude >= 1e5 || value == math.Round(value)) {
		return humanize.FormatInt(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

// newSignedFormatter returns a formatter that prefixes the result of format with + or -.
func newSignedFormatter(format func(float64) string) func(float64) string {
	return func(value float64) string {
		if value < 0 {
			return "-" + format(-value)
		}
		return "+" + format(value)
	}
}

// formatPercentChange formats percent with a sign. A magnitude below 0.1 has one significant digit, so that the text is
// distinguishable from 0.
func formatPercentChange(percent float64) string {
	if magnitude := math.Abs(percent); magnitude < 0.1 && magnitude > 0 {
		return fmt.Sprintf("%+.1g%%", percent)
	}
	return fmt.Sprintf("%+.1f%%", percent)
}

func formatGroupRange(lowerBound int, upperBound *int) string {
	switch {
	case upperBound == nil:
		return humanize.FormatInt(lowerBound) + " or more"
	case *upperBound > lowerBound:
		return humanize.FormatInt(lowerBound) + " to " + humanize.FormatInt(*upperBound)
	}
	return humanize.FormatInt(lowerBound)
}

func formatRequestID(id string) string { return strconv.Quote(humanize.TruncateText(id, 20)) }

// addConfig adds a collapsed table of config to p in the HTML format, so that a shared HTML file includes the settings
// of its report.
func addConfig(p *page, config *document.Node) {
	if p.format != HTML {
		return
	}
	var rows [][]string
	for _, setting := range config.ListChildren() {
		valueText := reportconfig.RedactPrompts(setting.Name, setting).String()
		rows = append(rows, []string{setting.Name, humanize.TruncateText(valueText, 120)})
	}
	if len(rows) > 0 {
		configTable := p.addTable([]string{"Config", "value"}, rows)
		configTable.isLastColumnText, configTable.IsCollapsed = true, true
	}
}
