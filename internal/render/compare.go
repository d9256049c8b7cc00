package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// maxComparedColumns is the maximum number of settings, excluding the baseline, in one table of the table format.
const maxComparedColumns = 3

func (g Grid) addComparison(p *page) {
	if len(g.Settings) == 0 {
		return
	}
	labels := g.buildSettingLabels(p)
	if slices.ContainsFunc(g.Settings, func(setting sweep.Setting) bool { return len(setting.RunIndexes) > 1 }) {
		seedsText := humanize.FormatCount(len(g.Settings[0].RunIndexes), "seed")
		p.addWrappedProperty("Seeds", "each metric is the mean of "+seedsText+", +- their standard deviation")
	}
	columnCount := len(g.Settings)
	if p.format == Table {
		columnCount = maxComparedColumns
	}
	for startIndex := 1; startIndex == 1 || startIndex < len(g.Settings); startIndex += columnCount {
		settingIndexes := []int{0}
		for i := startIndex; i < min(startIndex+columnCount, len(g.Settings)); i++ {
			settingIndexes = append(settingIndexes, i)
		}
		g.addMetricTable(p, settingIndexes, labels)
	}
	g.addSlowestRequests(p, labels)

	var replays []namedReplay
	for i, setting := range g.Settings {
		if runs := g.listSettingRuns(&setting); len(runs) > 0 {
			replays = append(replays, namedReplay{labels[i], runs[0].Report})
			if len(runs) > 1 {
				replays[len(replays)-1].name += ", first seed"
			}
		}
	}
	addReplayCharts(p, replays...)
	for i, setting := range g.Settings {
		if setting.BaselineDelta != nil {
			p.addHeading(labels[i] + " against " + labels[0])
			addBaselineDelta(p, setting.BaselineDelta)
		}
	}
}

func (g Grid) listSettingRuns(setting *sweep.Setting) (runs []*sweep.Run) {
	for _, i := range setting.RunIndexes {
		if i >= 0 && i < len(g.Runs) && g.Runs[i].Report != nil {
			runs = append(runs, &g.Runs[i])
		}
	}
	return runs
}

// buildSettingLabels returns the column header of each setting. If a setting's name exceeds maxLabelLength, the headers
// are the values of the only varied flag. If those values are also too long or several flags vary, the headers are
// numbered, and buildSettingLabels adds a legend to p.
func (g Grid) buildSettingLabels(p *page) (labels []string) {
	const maxLabelLength = 24
	var values []string
	for _, setting := range g.Settings {
		labels = append(labels, setting.Name)
		if len(setting.Vary) == 1 && setting.Name == setting.Vary.FormatRunName() {
			values = append(values, setting.Vary[0].Value.String())
		}
	}
	isTooLong := func(label string) bool { return len(label) > maxLabelLength }
	if len(values) == len(labels) && slices.ContainsFunc(labels, isTooLong) {
		labels = values
	}
	if !slices.ContainsFunc(labels, isTooLong) {
		return labels
	}
	for i, setting := range g.Settings {
		labels[i] = "setting " + strconv.Itoa(i+1)
		p.addProperty("Setting "+strconv.Itoa(i+1), "", setting.Name)
	}
	return labels
}

// addMetricTable adds a table with a column for each of settingIndexes, the first of which is the baseline.
func (g Grid) addMetricTable(p *page, settingIndexes []int, labels []string) {
	header, rows := []string{"Metric"}, [][]string{}
	for _, i := range settingIndexes {
		header = append(header, labels[i])
	}
	hasTier := slices.ContainsFunc(g.Runs, func(r sweep.Run) bool { return r.Report != nil && r.Report.Tier != nil })
	addRow := func(name string, formatCell func(*sweep.Setting) string) {
		row := []string{name}
		for _, i := range settingIndexes {
			row = append(row, formatCell(&g.Settings[i]))
		}
		if slices.ContainsFunc(row[1:], func(cell string) bool { return cell != "" && cell != missingValueText }) {
			rows = append(rows, row)
		}
	}
	for _, metric := range sweep.SelectSummaryMetrics(g.Runs) {
		isPositive := func(setting sweep.Setting) bool {
			return derefOrZero(derefOrZero(findMetricSummary(&setting, metric.Field)).Max) > 0
		}
		if (hasTier || !metric.NeedsTier) && (!metric.OmitZero || slices.ContainsFunc(g.Settings, isPositive)) {
			addRow(p.expandUnit(metric.Label), func(setting *sweep.Setting) string {
				return formatMetricCell(setting, metric)
			})
		}
	}
	addRow("Overloaded", func(setting *sweep.Setting) string {
		return g.formatRunCount(setting, "yes", "", func(r *sweep.Run) bool { return r.Report.Overloaded })
	})
	if len(g.Runs) > 0 && g.Runs[0].MeetsSLO != nil {
		addRow("Objective", func(setting *sweep.Setting) string {
			return g.formatRunCount(setting, "met", "missed", (*sweep.Run).SatisfiesSLO)
		})
	}
	p.addTable(header, rows)
}

// formatRunCount returns trueText if predicate is true for every run of setting, falseText if predicate is false for
// every run, and otherwise trueText with the number of matching runs.
func (g Grid) formatRunCount(
	setting *sweep.Setting,
	trueText, falseText string,
	predicate func(*sweep.Run) bool,
) string {
	runs := g.listSettingRuns(setting)
	runCount := len(runs)
	falseCount := len(slices.DeleteFunc(runs, predicate))
	switch falseCount {
	case 0:
		return trueText
	case runCount:
		return falseText
	default:
		return fmt.Sprintf("%s in %d of %d", trueText, runCount-falseCount, runCount)
	}
}

// findMetricSummary returns the entry of setting.Metrics for field, or nil if a stored report has no such entry.
func findMetricSummary(setting *sweep.Setting, field string) *sweep.MetricSummary {
	hasField := func(summary sweep.MetricSummary) bool { return summary.Field == field }
	if i := slices.IndexFunc(setting.Metrics, hasField); i >= 0 {
		return &setting.Metrics[i]
	}
	return nil
}

func formatMetricCell(setting *sweep.Setting, metric sweep.SummaryMetric) string {
	summary, format := derefOrZero(findMetricSummary(setting, metric.Field)), formattersByUnit[metric.Unit]
	text := formatOptional(summary.Mean, format)
	if derefOrZero(summary.StandardDeviation) > 0 {
		text += " +-" + format(*summary.StandardDeviation)
	}
	switch delta := derefOrZero(summary.Delta); {
	case delta == 0:
	case metric.Unit == sweep.UnitFraction:
		text += " (" + strings.TrimSuffix(formatPercentChange(100*delta), "%") + " pt)"
	case summary.DeltaPercent == nil || metric.Unit == sweep.UnitCount:
		text += " (" + newSignedFormatter(format)(delta) + ")"
	default:
		text += " (" + formatPercentChange(*summary.DeltaPercent) + ")"
	}
	return text
}

func (g Grid) addSlowestRequests(p *page, labels []string) {
	var rows [][]string
	for i, setting := range g.Settings {
		if request := setting.SlowestRequest; request != nil {
			rows = append(rows, []string{
				labels[i], humanize.FormatMillis(request.TTFTMillis), humanize.FormatMillis(request.QueueMillis),
				humanize.FormatInt(request.UncachedTokens), humanize.FormatInt(request.Turn),
				formatRequestID(request.ID),
			})
		}
	}
	if len(rows) > 0 {
		header := []string{"Longest wait", "TTFT", "queue time", "uncached " + p.pluralUnitName(), "turn", "request"}
		p.addTableWithTextColumn(header, rows)
	}
}

func addBaselineDelta(p *page, delta *sweep.BaselineDelta) {
	if len(delta.EqualityReasons) > 0 {
		p.addProperty("Same", "", "nothing differs: every request has the same times and hits")
		for _, reason := range delta.EqualityReasons {
			p.addWrappedProperty("Reason", reason)
		}
		return
	}
	formatRequestCount := func(requestCount int) string {
		percentText := formatRatio(float64(requestCount), float64(delta.RequestCount))
		return fmt.Sprintf("%s (%s)", humanize.FormatInt(requestCount), percentText)
	}
	p.addProperty("TTFT", ", ", "of "+humanize.FormatCount(delta.RequestCount, "request")+" in both",
		formatRequestCount(delta.ImprovedCount)+" gained", formatRequestCount(delta.RegressedCount)+" lost",
		formatRequestCount(delta.RequestCount-delta.ImprovedCount-delta.RegressedCount)+" unchanged")
	addRequestChange := func(label string, change *sweep.RequestChange) {
		if change != nil {
			p.addProperty(
				label,
				", ",
				fmt.Sprintf(
					"%s to %s",
					humanize.FormatMillis(change.BaselineTTFTMillis),
					humanize.FormatMillis(change.TTFTMillis),
				),
				"request "+formatRequestID(change.ID),
				"with "+humanize.FormatCount(change.UncachedTokens, "uncached "+p.unitName()),
			)
		}
	}
	addRequestChange("Best gain", delta.LargestImprovement)
	addRequestChange("Worst loss", delta.LargestRegression)
	addChangeGroups(p, "By uncached "+p.pluralUnitName(), delta.ByUncachedTokens, 1)
	addChangeGroups(p, "By turn", delta.ByTurn, 2)
}

// addChangeGroups adds a table of the groups that have requests, if there are at least minRowCount such groups.
func addChangeGroups(p *page, title string, groups []sweep.TTFTChangeGroup, minRowCount int) {
	var rows [][]string
	for _, group := range groups {
		requestCount, baselineMillis := float64(group.RequestCount), derefOrZero(group.BaselineMeanMillis)
		if baselineMillis > 0 {
			rows = append(rows, []string{
				formatGroupRange(group.From, group.To), humanize.FormatInt(group.RequestCount),
				formatRatio(float64(group.ImprovedCount), requestCount),
				formatRatio(float64(group.RegressedCount), requestCount), humanize.FormatMillis(baselineMillis),
				formatOptionalMillis(group.MeanMillis),
				formatPercentChange(100 * (derefOrZero(group.MeanMillis) - baselineMillis) / baselineMillis),
			})
		}
	}
	if len(rows) >= minRowCount {
		p.addTable([]string{title, "requests", "gained", "lost", "mean TTFT was", "is", "change"}, rows)
	}
}
