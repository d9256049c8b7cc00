package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/trace"
)

// addComparabilityWarning moves the warning with sweep.DifferentRequestsCode or sweep.LowOverlapCode from p.warnings to
// a property that precedes all metrics. It does nothing in HTML, where all warnings precede the metrics.
func addComparabilityWarning(p *page) {
	index := slices.IndexFunc(p.warnings, func(warning trace.Warning) bool {
		return warning.Code == sweep.DifferentRequestsCode || warning.Code == sweep.LowOverlapCode
	})
	if index < 0 || p.format == HTML {
		return
	}
	p.addWrappedProperty("Warning", p.warnings[index].Message)
	p.closePropertyList()
	p.warnings = slices.Delete(slices.Clone(p.warnings), index, index+1)
}

// addImplicitChecks lists d.UnfinishedIncreases and d.DroppedInput, which fail the gate even if no rule is violated.
func (d Diff) addImplicitChecks(p *page) {
	addTruncatedList(p, "Unfinished", describeCountChanges(d.UnfinishedIncreases))
	addTruncatedList(p, "Input lost", describeCountChanges(d.DroppedInput))
}

func describeCountChanges(changes []diff.Change) (descriptions []string) {
	for _, change := range changes {
		noun, direction := "requests", "up"
		switch change.Field {
		case "input.skipped_lines":
			noun = "skipped lines"
		case "input.requests":
			direction = "down"
		case "requests.measured":
			noun = "requests measured"
			if derefOrZero(change.Delta) < 0 {
				direction = "down"
			}
		}
		text := formatJSONValue(change.NewValue, 28) + " " + noun
		if change.Delta != nil {
			text += fmt.Sprintf(", %s from %s", direction, formatJSONValue(change.OldValue, 28))
		}
		descriptions = append(descriptions, strings.TrimSpace(text+" "+formatRunSuffix(change.RunName)))
	}
	return descriptions
}

// describeImplicitFailure returns the cause of a failed implicit check, and the field that a --fail-on rule must
// reference to replace that check.
func (d Diff) describeImplicitFailure() string {
	changes := slices.Concat(d.UnfinishedIncreases, d.DroppedInput)
	if len(changes) == 0 {
		return "failed"
	}
	cause, field := "some requests are unfinished", changes[0].Field
	switch {
	case field == "input.requests":
		cause = "the new report has fewer than half of the old report's requests"
	case field == "requests.measured":
		cause = "the reports measure different requests after the warm-up"
	case field == "input.skipped_lines":
		cause = "lines of the trace were skipped"
	case changes[0].Delta != nil:
		cause = "more requests are unfinished than before"
	}
	if field == "requests" {
		field = "requests.rejected (or .truncated, .failed, .cancelled, .abandoned)"
	}
	return fmt.Sprintf("failed: %s; to allow that, limit %s with a --fail-on rule", cause, field)
}
