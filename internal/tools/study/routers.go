package main

import (
	"fmt"
	"strings"

	"github.com/kvlens/kvlens/internal/tools/docgen"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
)

// buildRouterTable returns a table with one row per router: its metrics without a KV tier, then with a shared tier.
func (r *comparisonRunner) buildRouterTable(workload *workloadSpec) string {
	var routerNames []string
	for _, router := range simulate.Routers() {
		if router != simulate.Recorded { // the public traces do not record a replica
			routerNames = append(routerNames, string(router))
		}
	}
	varyFlag := "--vary router=" + strings.Join(routerNames, ",")
	noTierResults := r.runComparison(workload, workload.referenceLoad, varyFlag)
	sharedTierResults := r.runComparison(workload, workload.referenceLoad, varyFlag+" "+workload.tierFlags)
	table := docgen.FormatHeader("router", "hit rate", "mean TTFT", "p50", "p99", "work imbalance", "duplicated blocks",
		"hit rate, shared tier", "mean TTFT, shared tier")
	for i := range min(len(noTierResults), len(sharedTierResults)) {
		noTierResult, sharedTierResult := noTierResults[i], sharedTierResults[i]
		table += docgen.FormatRow(
			"`"+routerNames[i]+"`",
			humanize.FormatPercent(findMean(noTierResult, "cache.hit_rate")),
			formatMeanTTFT(noTierResult),
			humanize.FormatMillis(findMean(noTierResult, "ttft_ms.p50")),
			humanize.FormatMillis(findMean(noTierResult, "ttft_ms.p99")),
			fmt.Sprintf("%.2f", findMean(noTierResult, "cluster.work_imbalance")),
			humanize.FormatPercent(findMean(noTierResult, "cluster.duplicated_share")),
			humanize.FormatPercent(findMean(sharedTierResult, "cache.hit_rate")),
			formatMeanTTFT(sharedTierResult),
		)
	}
	return table
}
