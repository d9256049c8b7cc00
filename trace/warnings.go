package trace

import (
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace/internal/format"
)

const codeMedia = "media_not_counted"

// listContentWarnings returns the warnings, except the warnings that apply only to a replay.
func (s Summary) listContentWarnings() []Warning {
	return slices.DeleteFunc(slices.Clone(s.Warnings),
		func(warning Warning) bool { return workload.IsReplayOnlyWarning(warning.Code) })
}

// A warningList implements format.WarningSink, and has the same restrictions on the content of messages.
type warningList []Warning

func (w *warningList) Add(code, messageFormat string, args ...any) {
	*w = append(*w, Warning{Code: code, Message: fmt.Sprintf(messageFormat, args...)})
}

// addWarning adds a warning to l.summary, after the files have been read.
func (l *loader) addWarning(code, messageFormat string, args ...any) {
	(*warningList)(&l.summary.Warnings).Add(code, messageFormat, args...)
}

// listWarnings returns the warnings about the input.
func (l *loader) listWarnings(files *fileSource) []Warning {
	warnings := files.listWarnings()
	if l.lengthsOnlyCount > 0 {
		warnings.Add("lengths_only", "reuse is unknown for %s with only lengths, and no hash ids, tokens or text; "+
			"these prompts are treated as unshared",
			humanize.FormatCount(l.lengthsOnlyCount, "request"))
	}
	if tokenRequestCount := len(l.requests) - l.textCount; l.textCount > 0 && tokenRequestCount > 0 {
		warnings.Add(
			"mixed_units",
			"text is counted in bytes and %s without text in tokens, so totals mix the two units",
			humanize.FormatCount(tokenRequestCount, "request"),
		)
	} else if l.textCount > 0 {
		warnings.Add("counted_in_bytes", "text is counted in bytes of UTF-8, not in tokens: "+
			"every metric or size that is labelled as tokens is in bytes")
	}
	if l.zeroOutputCount > 0 {
		warnings.Add(workload.CodeZeroOutput, "an output length that is missing or 0 was set to 1 in %s",
			humanize.FormatCount(l.zeroOutputCount, "request"))
	}
	files.addSecondsWarning(&warnings)
	if l.timestampCount == 0 {
		warnings.Add(workload.CodeNoTimestamps, "the trace has no timestamps, so its sessions all start at once "+
			"unless --concurrency or --session-rate spreads them")
	}
	if files.options.MarkerIsEnd && files.format != &format.Weka {
		warnings.Add(format.CodeNoEffect, "--marker-is-end has no effect, since the trace format is not weka")
	}
	if files.options.SplitByModel && !files.hasModels() {
		warnings.Add(format.CodeNoEffect,
			"--split-by-model has no effect, since the trace is neither weka nor a log with model names")
	}
	return warnings
}
