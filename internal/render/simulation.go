package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A Simulation is the report of a replay, with the additional data that only the table format shows.
type Simulation struct {
	Report *report.Simulation
	// AssumedFlags lists the name and default value of each unset flag that affects the result.
	AssumedFlags []string
	Origins      []reportconfig.Origin
	// FormatArgs, if not nil, returns the arguments of the command, with extraFlags replacing any conflicting flags.
	FormatArgs func(extraFlags []string) []string
}

// ListWarnings implements View.
func (s Simulation) ListWarnings() []trace.Warning { return s.Report.Warnings }

func (s Simulation) writeJSON(w io.Writer) error { return s.Report.WriteJSON(w) }

func (s Simulation) writeCSV(w io.Writer) error {
	return writeRecordFile(w, rowwriter.CSV, listMetricFields(s.Report), []report.Simulation{*s.Report})
}

func (s Simulation) buildPage(p *page) {
	r := s.Report
	p.title = "kvlens " + r.Kind
	config := parseConfig(r.Config)
	addSummary(p, r, config)
	addCache(p, r)
	addObserved(p, r)
	addWaterfall(p, r)
	if p.format != Table {
		s.FormatArgs = nil // the arguments contain file names
	}
	addRecommendations(p, r.Remedies, s.FormatArgs)
	p.addTable(newDistributionHeader("Latency"), [][]string{
		newLatencyRow("Time to first token (TTFT)", r.TTFT), newLatencyRow("Queue time", r.Queue),
		newLatencyRow("Time per output "+p.unitName(), r.TPOT), newLatencyRow("Inter-token latency", r.ITL),
		newLatencyRow("End to end", r.E2E),
	})
	addHistogram(p, derefOrZero(r.TTFTHistogram))
	addReplayCharts(p, namedReplay{Simulation: r})
	addGroups(p, "TTFT by uncached "+p.pluralUnitName(), r.TTFTByUncached)
	addGroups(p, "TTFT by turn", r.TTFTByTurn)
	addCluster(p, r)
	addUsage(p, r)
	addOrigins(p, s.Origins)
	if len(s.AssumedFlags) > 0 && p.format == Table {
		p.flushWarnings()
		p.addProperty("Assumed", " ", s.AssumedFlags...)
	}
	addConfig(p, config)
}

func addSummary(p *page, r *report.Simulation, config *document.Node) {
	if rejectedCount := r.Requests.Rejected; rejectedCount > 0 {
		var maxModelLens []int
		for _, replicaPool := range listReplicaPools(r) {
			maxModelLen, _ := strconv.Atoi(lookupReplicaSetting(config, replicaPool.Role, "max-model-len").String())
			maxModelLens = append(maxModelLens, maxModelLen)
		}
		limitText := "--max-model-len"
		if effectiveLimit := slices.Min(maxModelLens); effectiveLimit > 0 { // a report from the Go API has no config
			limitText += " " + humanize.FormatInt(effectiveLimit)
		}
		countText := fmt.Sprintf("%s of %s (%s),", humanize.FormatInt(rejectedCount),
			humanize.FormatCount(r.Input.Requests, "request"),
			formatRatio(float64(rejectedCount), float64(r.Input.Requests)))
		p.addProperty("Rejected", " ", countText,
			"excluded from all metrics below:", "a prompt is empty, or reaches "+limitText)
	}
	addSetup(p, r, config)
	requestItems := []string{
		humanize.FormatInt(r.Requests.Finished) + " finished", humanize.FormatInt(r.Requests.Rejected) + " rejected",
	}
	addNonzeroCount := func(requestCount int, status string) {
		if requestCount > 0 {
			requestItems = append(requestItems, humanize.FormatInt(requestCount)+" "+status)
		}
	}
	addNonzeroCount(r.Requests.Truncated, "truncated")
	addNonzeroCount(r.Requests.Failed, "failed")
	addNonzeroCount(r.Requests.Cancelled, "cancelled")
	addNonzeroCount(r.Requests.Abandoned, "abandoned")
	requestItems = append(requestItems, humanize.FormatCount(r.Requests.Preemptions, "preemption"))
	if r.Requests.Measured != r.Requests.Finished {
		requestItems = append(requestItems, humanize.FormatInt(r.Requests.Measured)+" measured after the warm-up")
	}
	p.addProperty("Requests", ", ", requestItems...)
	subject := "engine"
	if r.Cluster != nil {
		subject = "cluster"
	}
	if r.Overloaded {
		p.addProperty("Overloaded", "",
			"the "+subject+" cannot keep up with this load, so latencies measure its backlog")
	}
}

func addCache(p *page, r *report.Simulation) {
	cache, counters := r.Cache, r.VLLMCounters
	formatCounter := func(rate *float64, queryCount int64) string {
		if rate == nil {
			return missingValueText
		}
		return fmt.Sprintf("%s of %s queried", humanize.FormatPercent(*rate), humanize.FormatInt(queryCount))
	}
	rows := [][]string{
		{
			"GPU", humanize.FormatInt(cache.LocalHitTokens), formatOptionalPercent(cache.LocalHitRate),
			formatCounter(counters.HitRate, counters.Queries),
		},
	}
	if r.Tier != nil {
		tiersLabel, totalLabel := "Tier", "Both"
		if len(r.Tiers) > 1 {
			tiersLabel, totalLabel = "All tiers", "Total"
			for _, tier := range r.Tiers {
				rows = append(rows, []string{
					"Tier " + tier.Kind, humanize.FormatInt(tier.HitTokens), formatOptionalPercent(tier.HitRate), "",
				})
			}
		}
		rows = append(rows,
			[]string{
				tiersLabel, humanize.FormatInt(cache.ExternalHitTokens), formatOptionalPercent(cache.ExternalHitRate),
				formatCounter(counters.ExternalHitRate, counters.ExternalQueries),
			},
			[]string{
				totalLabel, humanize.FormatInt(cache.LocalHitTokens + cache.ExternalHitTokens),
				formatOptionalPercent(cache.HitRate), "",
			})
	}
	p.addTable([]string{"Prefix cache", "hit " + p.pluralUnitName(), "hit rate", "as vLLM counts it"}, rows)
}

func newDistributionHeader(title string) []string {
	return []string{title, "mean", "p50", "p90", "p95", "p99", "max"}
}

func newDistributionRow(name string, distribution report.Distribution, format func(float64) string) []string {
	row := []string{name}
	values := []*float64{
		distribution.Mean, distribution.P50, distribution.P90, distribution.P95, distribution.P99, distribution.Max,
	}
	for _, value := range values {
		row = append(row, formatOptional(value, format))
	}
	return row
}

func newLatencyRow(name string, latencyMillis report.Distribution) []string {
	return newDistributionRow(name, latencyMillis, humanize.FormatMillis)
}

// addGroups adds a table of the groups that have requests, if there are at least two such groups.
func addGroups(p *page, title string, groups []report.Group) {
	var rows [][]string
	for _, group := range groups {
		if group.Requests == 0 {
			continue
		}
		rows = append(rows, []string{
			formatGroupRange(group.From, group.To), humanize.FormatInt(group.Requests),
			formatOptionalPercent(group.HitRate), formatOptionalMillis(group.TTFT.Mean),
			formatOptionalMillis(group.TTFT.P50), formatOptionalMillis(group.TTFT.P90),
			formatOptionalMillis(group.TTFT.P99),
		})
	}
	if len(rows) > 1 {
		p.addTable([]string{title, "requests", "hit rate", "mean", "p50", "p90", "p99"}, rows)
	}
}

func addUsage(p *page, r *report.Simulation) {
	// The times of a cluster are sums over its replicas, so the fractions are means over the replicas.
	elapsedSeconds, engineCount := r.Engine.ElapsedSeconds, float64(max(derefOrZero(r.Cluster).Replicas, 1))
	linkCount := float64(max(countJoinedReplicas(&listReplicaPools(r)[0]), 1))
	addSimulateMetrics(p, r)
	p.addProperty("Steps", ", ", humanize.FormatInt(r.Engine.Steps),
		fmt.Sprintf("busy for %s of %s",
			formatRatio(r.Engine.BusySeconds, elapsedSeconds*engineCount), formatSeconds(elapsedSeconds)))
	p.addProperty("GPU pool", ", ", formatOccupancy(r.Pool.Occupancy, "in use"),
		humanize.FormatCount(r.Pool.EvictedBlocks, "block")+" evicted")
	for _, tier := range r.Tiers {
		p.addProperty("Tier", ", ", tier.Kind, formatOccupancy(tier.Occupancy, "full"),
			humanize.FormatCount(tier.Loads, "load"),
			"link busy for "+formatRatio(tier.LinkBusySeconds, elapsedSeconds*linkCount)+" of the time")
	}
}

func formatOccupancy(usage report.Occupancy, state string) string {
	formatFraction := func(blockCount float64) string { return formatRatio(blockCount, float64(usage.CapacityBlocks)) }
	return fmt.Sprintf("%s %s on average, %s at the peak", formatOptional(usage.MeanBlocks, formatFraction), state,
		formatFraction(float64(usage.PeakBlocks)))
}
