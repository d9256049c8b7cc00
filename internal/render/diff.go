package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// maxDiffRows is the maximum number of rows in a table of a diff, so that the output fits in a pull request comment.
const maxDiffRows = 40

// A Diff is the report of kvlens diff.
type Diff struct{ *diff.Report }

// ListWarnings implements View.
func (d Diff) ListWarnings() []trace.Warning { return d.Warnings }

func (d Diff) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, d.Report) }

func (d Diff) writeCSV(w io.Writer) error {
	var fields rowwriter.Fields[diff.Change]
	newValueCell := func(text json.RawMessage) rowwriter.Cell {
		node, _ := document.ParseJSON(text)
		if node.HasKind(document.String) {
			return rowwriter.NewTextCell(node.Text)
		}
		return rowwriter.NewTextCell(string(node.JSON())).NullUnless(!node.IsNull())
	}
	fields.Add("old", rowwriter.Text, func(change *diff.Change) rowwriter.Cell { return newValueCell(change.OldValue) })
	fields.Add("new", rowwriter.Text, func(change *diff.Change) rowwriter.Cell { return newValueCell(change.NewValue) })
	fields = slices.Insert(rowwriter.DeriveFields[diff.Change](), 2, fields...)
	writer := newRecordWriter(w, rowwriter.CSV, []rowwriter.Column{{Name: "part", Type: rowwriter.Text}}, fields)
	writeChanges := func(part string, changes []diff.Change) error {
		return writer.WriteRecords([]rowwriter.Cell{rowwriter.NewTextCell(part)}, changes)
	}
	return cmp.Or(writeChanges("input", d.InputChanges), writeChanges("config", d.ConfigChanges),
		writeChanges("result", d.Changes), writer.Close())
}

func (d Diff) buildPage(p *page) {
	p.title = "kvlens diff: passed"
	if d.GateFailed {
		p.title = "kvlens diff: failed"
	}
	addComparabilityWarning(p)
	if d.ComparedCount != nil {
		addSettingChanges(p, "Input", d.InputChanges, len("blake3:12345678"))
		addSettingChanges(p, "Config", d.ConfigChanges, 80)
		p.addProperty("Metrics", "",
			fmt.Sprintf("%s of %s changed", humanize.FormatInt(len(d.Changes)), humanize.FormatInt(*d.ComparedCount)))
		addTruncatedList(p, "Only in old", d.RemovedPaths)
		addTruncatedList(p, "Only in new", d.AddedPaths)
		d.addChanges(p)
	}
	d.addRules(p)
	p.closePropertyList()
	d.addImplicitChecks(p)
	p.addWrappedProperty("Result", d.describeResult())
}

func formatRunSuffix(runName *string) string {
	if runName == nil {
		return ""
	}
	return "in " + humanize.TruncateText(*runName, 80)
}

func (d Diff) describeResult() string {
	switch {
	case !d.GateFailed && len(d.RuleResults) == 0:
		return "passed: no metric differs"
	case !d.GateFailed:
		return "passed: no rule is true"
	case len(d.RuleResults) == 0 && len(d.Changes) > 0:
		return "failed: metrics differ, and with no --fail-on rule any difference fails"
	case slices.ContainsFunc(d.RuleResults, func(ruleResult diff.RuleResult) bool { return ruleResult.IsViolated }):
		return "failed: a --fail-on rule is true"
	}
	return d.describeImplicitFailure()
}

// addSettingChanges adds a property that lists each changed field once, even if the field changed in several runs. It
// lists at most maxDiffRows fields, followed by the number of omitted fields. Values are truncated to maxLength.
func addSettingChanges(p *page, label string, changes []diff.Change, maxLength int) {
	var items []string
	changedFields := map[string]bool{}
	for _, change := range changes {
		if !changedFields[change.Field] && len(items) < maxDiffRows {
			items = append(items, fmt.Sprintf("%s (%s to %s)", humanize.TruncateText(change.Field, 60),
				formatJSONValue(change.OldValue, maxLength), formatJSONValue(change.NewValue, maxLength)))
		}
		changedFields[change.Field] = true
	}
	if omittedCount := len(changedFields) - len(items); omittedCount > 0 {
		items = append(items, "and "+humanize.FormatInt(omittedCount)+" more")
	}
	if len(items) == 0 {
		p.addProperty(label, "", "the same")
		return
	}
	items[0] = "differs: " + items[0]
	p.addProperty(label, ", ", items...)
}

func addTruncatedList(p *page, label string, items []string) {
	const maxItemCount = 6
	var visibleItems []string
	for _, item := range items[:min(len(items), maxItemCount)] {
		visibleItems = append(visibleItems, humanize.TruncateText(item, 120))
	}
	if len(items) > maxItemCount {
		visibleItems = append(visibleItems, "and "+humanize.FormatInt(len(items)-maxItemCount)+" more")
	}
	if len(visibleItems) > 0 {
		p.addProperty(label, ", ", visibleItems...)
	}
}

func formatJSONValue(text json.RawMessage, maxLength int) string {
	switch node, _ := document.ParseJSON(text); {
	case node.IsNull():
		return "null"
	case node.HasKind(document.Number):
		number, _ := strconv.ParseFloat(node.Text, 64)
		return formatPrecise(number)
	default:
		return humanize.TruncateText(node.String(), maxLength)
	}
}

// computeSortRank returns the sort key of change. Metrics that failedRules name come first, then the summary metrics,
// then other scalars, and last the list elements and the lists.
func computeSortRank(change diff.Change, failedRules []string) int {
	referencesField := func(ruleText string) bool { return strings.Contains(ruleText, change.Field) }
	switch {
	case slices.ContainsFunc(failedRules, referencesField):
		return 0
	case sweep.IsSummaryField(change.Field),
		slices.Contains([]string{"ran", "meets_slo", "search.best", "overloaded"}, change.Field):
		return 1
	case strings.HasPrefix(string(change.OldValue), "[") || strings.HasPrefix(string(change.NewValue), "["):
		return 4
	case strings.Contains(change.Field, "["):
		return 3
	}
	return 2
}

func (d Diff) addChanges(p *page) {
	failedRulesByRun := map[string][]string{}
	for _, ruleResult := range d.RuleResults {
		if runName := derefOrZero(ruleResult.RunName); ruleResult.IsViolated {
			failedRulesByRun[runName] = append(failedRulesByRun[runName], ruleResult.Rule)
		}
	}
	var changesByRank [5][]diff.Change
	for _, change := range d.Changes {
		rank := computeSortRank(change, failedRulesByRun[derefOrZero(change.RunName)])
		changesByRank[rank] = append(changesByRank[rank], change)
	}
	changes := slices.Concat(changesByRank[:]...)
	var rows [][]string
	var runNames []*string
	for _, change := range changes[:min(len(changes), maxDiffRows)] {
		runNames = append(runNames, change.RunName)
		rows = append(rows, []string{
			humanize.TruncateText(change.Field, 80),
			formatJSONValue(change.OldValue, 28),
			formatJSONValue(change.NewValue, 28),
			formatOptional(change.Delta, newSignedFormatter(formatPrecise)),
			formatOptional(change.DeltaPercent, formatPercentChange),
		})
	}
	addRunTable(p, []string{"Metric", "old", "new", "change", "of old"}, rows, runNames, len(changes))
}

func (d Diff) addRules(p *page) {
	ruleResults := slices.Clone(d.RuleResults)
	outcomeLabels := map[bool]string{true: "FAILS", false: "passes"}
	slices.SortStableFunc(ruleResults, func(a, b diff.RuleResult) int {
		return strings.Compare(outcomeLabels[a.IsViolated], outcomeLabels[b.IsViolated])
	})
	var rows [][]string
	var runNames []*string
	for _, ruleResult := range ruleResults[:min(len(ruleResults), maxDiffRows)] {
		valueText := "from 0"
		if ruleResult.Value != nil {
			valueText = formatPrecise(*ruleResult.Value)
			if strings.HasSuffix(ruleResult.Rule, "%") {
				valueText += "%"
			}
		}
		runNames = append(runNames, ruleResult.RunName)
		rows = append(
			rows,
			[]string{humanize.TruncateText(ruleResult.Rule, 100), valueText, outcomeLabels[ruleResult.IsViolated]},
		)
	}
	addRunTable(p, []string{"Fail on", "value", "verdict"}, rows, runNames, len(ruleResults))
}

// addRunTable adds a table of rows, which are the first of totalCount rows. It adds a run column if any element of
// runNames is not nil.
func addRunTable(p *page, header []string, rows [][]string, runNames []*string, totalCount int) {
	switch {
	case totalCount == 0:
		return
	case slices.ContainsFunc(runNames, func(runName *string) bool { return runName != nil }):
		for i, runName := range runNames {
			rows[i] = append(rows[i], humanize.TruncateText(derefOrZero(runName), 80))
		}
		p.addTableWithTextColumn(append(header, "run"), rows)
	default:
		p.addTable(header, rows)
	}
	if totalCount > len(rows) {
		p.addProperty("Not shown", "", humanize.FormatInt(totalCount-len(rows))+" more; --format json lists them all")
	}
}
