package render

import (
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// A Grid is the report of a comparison or a sweep.
type Grid struct {
	*sweep.Report
	// Origins are shown only in the table format.
	Origins []reportconfig.Origin
}

// ListWarnings implements View.
func (g Grid) ListWarnings() []trace.Warning { return g.Warnings }

func (g Grid) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, g.Report) }

func (g Grid) buildPage(p *page) {
	p.title = "kvlens " + g.Kind
	addComparabilityWarning(p)
	g.addCommonProperties(p)
	if g.Kind == sweep.Compare {
		g.addComparison(p)
	} else {
		g.addSweep(p)
	}
	g.addErrors(p)
	p.closePropertyList()
	addOrigins(p, g.Origins)
	addConfig(p, parseConfig(g.Config))
}

// addCommonProperties adds the properties that all runs have in common, and a summary of the grid.
func (g Grid) addCommonProperties(p *page) {
	var commonProperties []property
	isFirstRun, configs := true, g.ParseRunConfigs()
	for i, run := range g.Runs {
		if run.Report == nil {
			continue
		}
		p.isByteUnit = isByteInput(run.Report.Input) && (isFirstRun || p.isByteUnit)
		var runPage page
		addSetup(&runPage, run.Report, configs[i])
		if properties := runPage.blocks[0].Properties; isFirstRun {
			commonProperties, isFirstRun = properties, false
		} else {
			commonProperties = intersectProperties(commonProperties, properties)
		}
	}
	for _, entry := range commonProperties {
		p.addProperty(entry.Label, entry.separator, entry.items...)
	}
	runItems := []string{humanize.FormatInt(len(g.Runs))}
	if g.Shard != nil {
		runItems[0] += " of " + humanize.FormatInt(g.PointCount) + ", as shard " + g.Shard.String()
	}
	if flagNames := g.ListVariedFlags(); len(flagNames) > 0 {
		runItems = append(runItems, "varying "+humanize.JoinWithAnd(flagNames))
	}
	p.addProperty("Runs", ", ", runItems...)
	g.addDifferingSettings(p, configs)
	if checks := g.findSLOChecks(); checks != nil {
		var rules []string
		for _, check := range checks {
			rules = append(rules, check.Rule)
		}
		violatesSLO := func(run sweep.Run) bool { return !run.SatisfiesSLO() }
		metCount := len(slices.DeleteFunc(slices.Clone(g.Runs), violatesSLO))
		countText := humanize.FormatInt(metCount) + " of " + humanize.FormatCount(len(g.Runs), "run")
		p.addProperty("Objective", ", ", append(rules, "and every request finishes: met by "+countText)...)
	}
}

// intersectProperties returns the items of properties that otherProperties has under the same label.
func intersectProperties(properties, otherProperties []property) (intersection []property) {
	for _, entry := range properties {
		i := slices.IndexFunc(otherProperties, func(otherEntry property) bool {
			return otherEntry.Label == entry.Label
		})
		entry.items = slices.DeleteFunc(entry.items, func(item string) bool {
			return i < 0 || !slices.Contains(otherProperties[i].items, item)
		})
		if len(entry.items) > 0 {
			intersection = append(intersection, entry)
		}
	}
	return intersection
}

func (g Grid) addErrors(p *page) {
	p.closePropertyList()
	for _, run := range g.Runs {
		if run.Error != nil {
			p.addWrappedProperty("Error", run.Name+": "+*run.Error)
		}
	}
}
