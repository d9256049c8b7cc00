package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/dateparse"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// validateChoices returns an error if an enumerated option has an unknown value.
func (o *Options) validateChoices() error {
	validateChoice := func(optionName, value string, allowedValues []string) error {
		if value == "" || slices.Contains(allowedValues, value) {
			return nil
		}
		return fmt.Errorf(
			"unknown %s %s; use one of %s",
			optionName,
			humanize.QuoteInput(value),
			humanize.JoinNames(allowedValues),
		)
	}
	return cmp.Or(
		validateChoice("trace format", o.Format, Formats()),
		validateChoice("timestamp unit", o.TimestampUnit, infile.TimeUnitNames()),
		validateChoice("date order", o.DateOrder, dateparse.OrderNames()),
		validateChoice("decimal separator", o.DecimalSeparator, infile.DecimalSeparatorNames()),
	)
}

// addUnusedOptionWarnings adds a warning for each option that is set and did not apply to the input. The result
// depends only on the option values, so that a report's config reproduces the warnings.
func (f *fileSource) addUnusedOptionWarnings(warnings *warningList) {
	options := f.options
	warnIf := func(isUnused bool, flagName, reason string) {
		if isUnused {
			warnings.Add(format.CodeNoEffect, "%s has no effect, since %s", flagName, reason)
		}
	}
	usedUnit := f.TimeParser.HasUnit && f.TimeParser.HasNumbers
	warnIf(options.TimestampUnit != "" && !usedUnit, "--timestamp-unit", "no timestamp of the trace is a number")
	warnIf(options.DateOrder != "" && !f.TimeParser.DateParser.NeedsOrder(), "--date-order",
		"the trace has no date such as 01/02/2024")
	warnIf(options.DecimalSeparator != "" && !f.records.HasAmbiguousNumbers(), "--decimal-separator",
		"the trace has no CSV cell such as 1.234 or 1,234")
	warnIf(options.AllowMissingIDs && (!f.blockSizes.hasHashIDs || f.format == &format.Weka), "--allow-missing-ids",
		"the trace has no hash ids that must cover their prompt")
	warnIf(options.TraceBlockSize != 0 && options.TraceBlockSize != f.blockSizes.defaultBlockSize() &&
		!f.blockSizes.hasHashIDs &&
		f.historyExpander.ExpandedCount == 0,
		"--trace-block-size", "the trace has no hash ids")
	warnIf(options.Additions && f.historyExpander.ExpandedCount == 0, "--additions",
		"the trace has no Mooncake or native session of two or more rows with input_length")
	if expander := f.historyExpander; expander.ExpandedCount > 0 && expander.LiteralCount > 0 {
		warnings.Add(format.CodeNoEffect, "--additions has no effect on %s with text or token ids, "+
			"whose rows are read as complete prompts",
			humanize.FormatCount(expander.LiteralCount, "session"))
	}
	if usedUnit && f.timestamps.hasDelay && options.TimestampUnit != format.UnitMillis {
		warnings.Add(format.CodeNoEffect, "--timestamp-unit has no effect on the field delay, which is read as "+
			"milliseconds")
	}
}

// isLimitReached reports whether Limit is set and requestCount is at least Limit.
func (o *Options) isLimitReached(requestCount int) bool {
	return o.Limit > 0 && requestCount >= o.Limit
}
