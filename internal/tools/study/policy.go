package main

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/tools/docgen"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// buildLoadTable returns a table with one row per engine variant and one column per load of workload.
func (r *comparisonRunner) buildLoadTable(workload *workloadSpec) string {
	table := docgen.FormatHeader(append([]string{"`" + workload.loadFlag + "`"}, workload.loads...)...)
	for _, variant := range engineVariants {
		// shortest_prefill_first was proposed for prefill replicas that have a KV tier.
		if workload.replicaPoolPrefix != "" && variant.lookupLatency == "" {
			continue
		}
		cells := []string{variant.name}
		for _, load := range workload.loads {
			if settings := r.runComparison(workload, load, workload.buildPolicyFlags(variant)); settings != nil {
				baseline, candidate := settings[0], settings[1]
				cells = append(cells, fmt.Sprintf("%s: **%s**, %s", formatMeanTTFT(baseline),
					formatChange(candidate, "ttft_ms.mean"), formatChange(candidate, "ttft_ms.max")))
			}
		}
		table += docgen.FormatRow(cells...)
	}
	return table
}

// buildEndToEndTable returns a table of the effect of shortest_prefill_first on TTFT, TPOT, end-to-end latency and
// throughput.
func (r *comparisonRunner) buildEndToEndTable() string {
	fieldPaths := []string{"ttft_ms.mean", "tpot_ms.mean", "e2e_ms.mean", "throughput.requests_per_s"}
	table := docgen.FormatHeader("workload", "load", "TTFT", "TPOT", "E2E", "throughput")
	for _, workload := range singleEngineWorkloads {
		label := workload.name
		for _, load := range workload.loads {
			settings := r.runComparison(workload, load, workload.buildPolicyFlags(asyncTier))
			cells := []string{label, load}
			for i := 0; settings != nil && i < len(fieldPaths); i++ {
				cells = append(cells, formatChange(settings[1], fieldPaths[i]))
			}
			table, label = table+docgen.FormatRow(cells...), ""
		}
	}
	return table
}

// comparePerRequest returns the per-request comparison of fcfs and shortest_prefill_first at the reference load of
// workload.
func (r *comparisonRunner) comparePerRequest(workload *workloadSpec, variant engineVariant) *sweep.BaselineDelta {
	settings := r.runComparison(workload, workload.referenceLoad, workload.buildPolicyFlags(variant))
	if settings == nil {
		return &sweep.BaselineDelta{}
	}
	return settings[1].BaselineDelta
}

// formatGroupCell returns the size of group relative to totalRequests, the change in its mean TTFT, and the
// percentage of its requests whose TTFT increased.
func formatGroupCell(group sweep.TTFTChange, totalRequests int) string {
	if group.RequestCount == 0 {
		return "none"
	}
	return fmt.Sprintf("%s of requests: **%s**, %.0f%% slower",
		humanize.FormatPercent(float64(group.RequestCount)/float64(totalRequests)),
		formatSignedPercent(computeChangePercent(group)),
		100*float64(group.RegressedCount)/float64(group.RequestCount))
}

// buildGroupTable returns a table with one row per request group that selectGroups returns, and one column per
// workload.
func (r *comparisonRunner) buildGroupTable(
	groupColumnName string,
	selectGroups func(*sweep.BaselineDelta) []sweep.TTFTChangeGroup,
	workloads ...*workloadSpec,
) string {
	columnNames := []string{groupColumnName}
	var rows [][]string
	for _, workload := range workloads {
		columnNames = append(columnNames, workload.name)
		comparison := r.comparePerRequest(workload, asyncTier)
		for i, group := range selectGroups(comparison) {
			if i == len(rows) {
				rows = append(rows, []string{"from " + humanize.FormatInt(group.From)})
			}
			rows[i] = append(rows[i], formatGroupCell(group.TTFTChange, comparison.RequestCount))
		}
	}
	table := docgen.FormatHeader(columnNames...)
	for _, row := range rows {
		table += docgen.FormatRow(row...)
	}
	return table
}

func (r *comparisonRunner) buildUncachedTokensTable() string {
	selectGroups := func(comparison *sweep.BaselineDelta) []sweep.TTFTChangeGroup { return comparison.ByUncachedTokens }
	return r.buildGroupTable("uncached tokens", selectGroups, singleEngineWorkloads...)
}

// buildTurnTable covers only the agent workload, because the conversation trace has no session ids.
func (r *comparisonRunner) buildTurnTable() string {
	selectGroups := func(comparison *sweep.BaselineDelta) []sweep.TTFTChangeGroup { return comparison.ByTurn }
	return r.buildGroupTable("turn", selectGroups, singleEngineAgents)
}

func (r *comparisonRunner) buildStarvationBoundTable() string {
	conversations, agents := recordedConversations, singleEngineAgents
	maxConversationLoad := conversations.loads[len(conversations.loads)-1]
	return docgen.FormatHeader("workload", "`--starvation-bound`", "mean TTFT", "p50", "p99", "max") +
		r.buildStarvationBoundRows(conversations, conversations.referenceLoad, conversations.starvationBounds) +
		r.buildStarvationBoundRows(conversations, maxConversationLoad, "6m,3m,1m") +
		r.buildStarvationBoundRows(agents, agents.referenceLoad, agents.starvationBounds)
}

// buildStarvationBoundRows returns a row with the TTFT under fcfs, then rows with the change under
// shortest_prefill_first: one without a bound, and one for each of the comma-separated bounds.
func (r *comparisonRunner) buildStarvationBoundRows(workload *workloadSpec, load, bounds string) (rows string) {
	fieldPaths := []string{"ttft_ms.mean", "ttft_ms.p50", "ttft_ms.p99", "ttft_ms.max"}
	flags := workload.buildPolicyFlags(asyncTier) + " --vary starvation-bound=none," + bounds
	for i, setting := range r.runComparison(workload, load, flags) {
		switch {
		case i == 0:
			cells := []string{workload.name + ", load " + load, "`fcfs`"}
			for _, fieldPath := range fieldPaths {
				cells = append(cells, humanize.FormatMillis(findMean(setting, fieldPath)))
			}
			rows += docgen.FormatRow(cells...)
		case setting.Vary.Lookup("scheduling-policy").String() != "fcfs": // a bound has no effect under fcfs
			cells := []string{"", setting.Vary.Lookup("starvation-bound").String()}
			for _, fieldPath := range fieldPaths {
				cells = append(cells, formatChange(setting, fieldPath))
			}
			rows += docgen.FormatRow(cells...)
		}
	}
	return rows
}

// buildPolicyChart returns an SVG image of the change in mean TTFT by uncached tokens, on engines with a KV tier.
func (r *comparisonRunner) buildPolicyChart() string {
	var panels []chart.Chart
	for _, workload := range []*workloadSpec{recordedConversations, singleEngineAgents} {
		panel := chart.Chart{
			Title: workload.name,
			X:     chart.Axis{Label: "uncached tokens, lower bound"},
			Y:     chart.Axis{Label: "change in mean TTFT from fcfs", Format: formatSignedPercent},
		}
		for _, variant := range []engineVariant{asyncTier, asyncTierWithThreshold, blockingTier} {
			series := chart.Series{Name: variant.name, ShowMarkers: true}
			panel.X.Ticks = nil
			for i, group := range r.comparePerRequest(workload, variant).ByUncachedTokens {
				tick := chart.Tick{Value: float64(i), Label: humanize.FormatInt(group.From)}
				panel.X.Ticks = append(panel.X.Ticks, tick)
				if group.RequestCount > 0 {
					point := chart.Point{X: float64(i), Y: computeChangePercent(group.TTFTChange)}
					series.Points = append(series.Points, point)
				}
			}
			panel.Series = append(panel.Series, series)
		}
		panels = append(panels, panel)
	}
	if r.err != nil {
		return ""
	}
	return chart.RenderDocument(panels...)
}
