package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/explain"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

var missCategoryLabels = map[explain.MissCategory]string{
	explain.MissNew:            "never seen before",
	explain.MissRewritten:      "history rewritten",
	explain.MissOtherReplica:   "cached only on another replica",
	explain.MissEvicted:        "evicted",
	explain.MissNotYetComputed: "not yet computed",
	explain.MissLastBlock:      "the last-block rule",
	explain.MissUnexplained:    "unexplained",
}

// addWaterfall adds a waterfall chart that starts at the prompt tokens, subtracts each category of cache misses, and
// ends at the hit tokens.
func addWaterfall(p *page, r *report.Simulation) {
	cache, unit := r.Cache, p.pluralUnitName()
	if cache.Losses == nil || cache.HitRate == nil {
		return
	}
	var bars []bar
	remainingTokens, totalTokens := cache.PromptTokens, float64(cache.PromptTokens)
	formatTokens := func(tokens int64) string {
		return fmt.Sprintf("%s  %6s", humanize.FormatInt(tokens), formatRatio(float64(tokens), totalTokens))
	}
	addTotalBar := func(name string) {
		bars = append(bars, bar{
			Label: name, Value: formatTokens(remainingTokens), Length: float64(remainingTokens) / totalTokens,
		})
	}
	addMissBar := func(miss explain.MissCount) {
		nextTokens := remainingTokens - miss.Tokens
		bars = append(bars, bar{
			Label: missCategoryLabels[miss.Category], Value: formatTokens(-miss.Tokens),
			Start:  float64(min(remainingTokens, nextTokens)) / totalTokens,
			Length: float64(max(miss.Tokens, -miss.Tokens)) / totalTokens, IsChange: true,
		})
		remainingTokens = nextTokens
	}
	addTotalBar("All prompt " + unit)
	for _, miss := range explain.ListMissCounts(cache.Losses) {
		addMissBar(miss)
	}
	addTotalBar("Simulated hits")
	if observed := r.Observed; observed != nil && observed.UnexplainedTokens != nil {
		addMissBar(explain.MissCount{Category: explain.MissUnexplained, Tokens: *observed.UnexplainedTokens})
		addTotalBar("Observed hits")
	}
	p.addBarChart("From all prompt "+unit+" to hits", bars)
}

// addRecommendations adds each of recommendations with its command. formatArgs is Simulation.FormatArgs, or nil if the
// page must not show the arguments of the run.
func addRecommendations(p *page, recommendations []report.Remedy, formatArgs func(extraFlags []string) []string) {
	if formatArgs == nil {
		formatArgs = func(extraFlags []string) []string {
			return append([]string{"TRACE", "--config", "REPORT.json"}, extraFlags...)
		}
	}
	for _, recommendation := range recommendations {
		name := cmp.Or(missCategoryLabels[explain.MissCategory(recommendation.Loss)], recommendation.Loss, " ")
		p.closePropertyList()
		p.addWrappedProperty("Remedy", strings.ToUpper(name[:1])+name[1:]+". "+recommendation.Message)
		if len(recommendation.CompareFlags) > 0 {
			args := slices.Concat([]string{"kvlens", "compare"}, formatArgs(recommendation.CompareFlags))
			p.addCommand(escapeControlCharacters(humanize.FormatShellCommand(args...)))
		}
	}
}

// addObserved adds the metrics that the servers reported, next to the predicted metrics.
func addObserved(p *page, r *report.Simulation) {
	observed := r.Observed
	if observed == nil {
		return
	}
	if observed.Source != "metrics" {
		p.closePropertyList()
		p.addProperty("Observed", " ", formatOptionalPercent(observed.HitRate), "of the prompt tokens of the",
			humanize.FormatCount(derefOrZero(observed.Requests), "request"), "that report their hits")
		return
	}
	promptLabel := "Prompt tokens"
	if p.isByteUnit {
		promptLabel = "Prompt bytes, and tokens"
	}
	rows := [][]string{
		{"Requests", humanize.FormatInt(r.Requests.Measured), formatOptionalInt(observed.Requests)},
		{promptLabel, humanize.FormatInt(r.Cache.PromptTokens), humanize.FormatInt(observed.PromptTokens)},
	}
	addRow := func(name string, predictedValue, observedValue *float64, format func(float64) string) {
		rows = append(rows, []string{
			name, formatOptional(predictedValue, format), formatOptional(observedValue, format),
		})
	}
	addRow("Hit rate", r.Cache.HitRate, observed.HitRate, humanize.FormatPercent)
	if r.Tier != nil || derefOrZero(observed.ExternalHitTokens) > 0 {
		addRow("Hit rate on the GPU", r.Cache.LocalHitRate, observed.LocalHitRate, humanize.FormatPercent)
		addRow("Hit rate of tiers", r.Cache.ExternalHitRate, observed.ExternalHitRate, humanize.FormatPercent)
	}
	addRow("TTFT mean", r.TTFT.Mean, observed.TTFT.Mean, humanize.FormatMillis)
	addRow("TTFT p50", r.TTFT.P50, observed.TTFT.P50, humanize.FormatMillis)
	addRow("TTFT p90", r.TTFT.P90, observed.TTFT.P90, humanize.FormatMillis)
	addRow("TTFT p99", r.TTFT.P99, observed.TTFT.P99, humanize.FormatMillis)
	p.addTable([]string{"Server metrics", "predicted", "observed"}, rows)
}
