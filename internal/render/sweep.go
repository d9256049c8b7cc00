package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

func (g Grid) addSweep(p *page) {
	if len(g.Runs) == 0 {
		return
	}
	hasSearch := g.Runs[0].Search != nil
	if hasSearch {
		g.addSearchResults(p)
	}
	switch {
	case p.format != HTML:
	case hasSearch:
		p.addLineCharts(g.buildSearchCharts()...)
	default:
		p.addLineCharts(g.buildSweepCharts(p)...)
	}
	g.addRuns(p)
}

// addRuns adds the table that has a row for each run.
func (g Grid) addRuns(p *page) {
	flagNames, hasSLO := g.ListVariedFlags(), g.Runs[0].MeetsSLO != nil
	header, metrics := slices.Clone(flagNames), g.selectColumnMetrics()
	for _, metric := range metrics {
		header = append(header, p.expandUnit(metric.SweepColumn))
	}
	if hasSLO {
		header = append(header, "objective", "headroom")
	}
	hasNotes := slices.ContainsFunc(g.Runs, func(r sweep.Run) bool { return len(listRunNotes(r.Report)) > 0 })
	if hasNotes {
		header = append(header, "note")
	}
	var rows [][]string
	for i := range g.Runs {
		run, row := &g.Runs[i], []string{}
		for _, flagName := range flagNames {
			row = append(row, run.Vary.Lookup(flagName).String())
		}
		for _, metric := range metrics {
			row = append(row, formatMetric(metric, run.Report))
		}
		if hasSLO {
			row = append(row, formatVerdict(run), formatHeadroom(run))
		}
		if hasNotes {
			row = append(row, strings.Join(listRunNotes(run.Report), ", "))
		}
		rows = append(rows, row)
	}
	p.addTable(header, rows).isLastColumnText = hasNotes
}

// addSearchResults adds a property with the result of each search.
func (g Grid) addSearchResults(p *page) {
	p.closePropertyList()
	for i := range g.Runs {
		run := &g.Runs[i]
		search, label := derefOrZero(run.Search), "Highest"
		if search.Goal == sweep.Minimize {
			label = "Lowest"
		}
		var items []string
		if otherChoices := run.Vary.WithoutFlags(search.Flag); len(otherChoices) > 0 {
			items = append(items, "with "+otherChoices.FormatRunName())
		}
		if search.InconclusiveReason != "" {
			p.addWrappedProperty(label, strings.Join(append(items, search.InconclusiveReason), ", "))
			continue
		}
		if search.BestValue == nil {
			countText := humanize.FormatCount(len(search.Probes), "value")
			items = append(items, "none of the "+countText+" of "+search.Flag+" that were tried meets the objective")
			p.addProperty(label, ", ", items...)
			continue
		}
		items = append(items, search.Flag+" "+run.Vary.Lookup(search.Flag).String()+" meets the objective",
			"at the end of the range")
		if search.IsAtFlagLimit {
			items[len(items)-1] = "and is the " + strings.ToLower(label) + " possible value"
		}
		if search.NearestFailingValue != nil {
			outcome := " does not"
			if derefOrZero(search.FindProbe(*search.NearestFailingValue)).Error != nil {
				outcome = " is impossible"
			}
			items[len(items)-1] = "and " + selectScaleFormatter(search.Scale)(*search.NearestFailingValue) + outcome
		}
		p.addProperty(label, ", ", items...)
		for _, check := range run.SLO {
			if check.Headroom != nil {
				percentText := strings.TrimPrefix(formatOptional(check.HeadroomPercent, formatPercentChange), "+")
				p.addProperty("Headroom", "", fmt.Sprintf("%s is %s, which is %s (%s) from its limit of %s",
					check.Field, formatOptional(check.Value, formatPrecise),
					formatPrecise(*check.Headroom), percentText, formatPrecise(check.Limit)))
			}
		}
	}
}

func selectScaleFormatter(scale sweep.Scale) func(float64) string {
	switch scale {
	case sweep.ByteScale:
		return newTrimmedFormatter(humanize.FormatBytes[float64])
	case sweep.MillisScale:
		return newTrimmedFormatter(humanize.FormatMillis)
	default:
		return formatPrecise
	}
}

// listRunNotes returns the caveats that apply to the metrics of r, which is nil for an infeasible run.
func listRunNotes(r *report.Simulation) (notes []string) {
	if r == nil {
		return []string{"impossible"}
	}
	if unfinishedCount := sweep.CountUnfinished(r); unfinishedCount > 0 {
		notes = append(notes, humanize.FormatInt(unfinishedCount)+" unfinished")
	}
	if r.Overloaded {
		notes = append(notes, "overloaded")
	}
	return notes
}

func formatVerdict(run *sweep.Run) string {
	if run.SatisfiesSLO() {
		return "met"
	}
	return "missed"
}

// formatHeadroom formats the minimum relative headroom of the SLO rules of run.
func formatHeadroom(run *sweep.Run) string {
	var minPercent *float64
	for _, check := range run.SLO {
		if percent := check.HeadroomPercent; percent != nil && (minPercent == nil || *percent < *minPercent) {
			minPercent = percent
		}
	}
	return formatOptional(minPercent, formatPercentChange)
}
