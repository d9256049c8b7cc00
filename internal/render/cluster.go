package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/render/chart"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
)

// listReplicaPools returns the replica pools of r. For a single engine it returns one replica pool whose Role and
// Replicas are empty.
func listReplicaPools(r *report.Simulation) []report.ReplicaPool {
	if r.Cluster == nil || len(r.Cluster.Pools) == 0 {
		return []report.ReplicaPool{{Timing: r.Timing, Hardware: r.Hardware, CapacityBlocks: r.Pool.CapacityBlocks}}
	}
	return r.Cluster.Pools
}

// roleLabels maps the role of a replica pool in a disaggregated cluster to its label in tables.
var roleLabels = map[string]string{string(simulate.Prefill): "Prefill", string(simulate.Decode): "Decode"}

// countJoinedReplicas returns the number of replicas that joined replicaPool at any time during the replay.
func countJoinedReplicas(replicaPool *report.ReplicaPool) int {
	isAbsent := func(replica report.Replica) bool { return replica.State == "absent" }
	return len(slices.DeleteFunc(slices.Clone(replicaPool.Replicas), isAbsent))
}

func addTopology(p *page, cluster *report.Cluster) {
	var items []string
	for _, replicaPool := range cluster.Pools {
		noun := "replica"
		if roleLabels[replicaPool.Role] != "" {
			noun = replicaPool.Role + " replica"
		}
		items = append(items, humanize.FormatCount(countJoinedReplicas(&replicaPool), noun))
	}
	if cluster.GPUs != nil {
		items = append(items, humanize.FormatCount(*cluster.GPUs, "GPU"))
	}
	items = append(items, cluster.Router+" router")
	if cluster.Connector != nil {
		items = append(items, *cluster.Connector+" connector")
	}
	p.addProperty("Cluster", ", ", items...)
}

func formatMultiplier(ratio float64) string { return strconv.FormatFloat(ratio, 'f', 2, 64) + "x" }

func formatSeconds(seconds float64) string { return humanize.FormatMillis(1000 * seconds) }

func addCluster(p *page, r *report.Simulation) {
	cluster := r.Cluster
	if cluster == nil {
		return
	}
	addTTFTParts(p, &cluster.TTFTParts)
	for i := range cluster.Pools {
		addReplicas(p, &cluster.Pools[i], r)
	}
	if transfer := cluster.Transfer; transfer != nil {
		p.addProperty("Transfer", ", ",
			humanize.FormatCount(transfer.TransferredTokens, p.unitName())+" moved and "+
				humanize.FormatInt(transfer.DecodeHitTokens)+" found on decode (neither is a cache hit)",
			"links busy for "+formatOptionalPercent(transfer.LinkBusyShare)+" of the time",
			newTrimmedFormatter(humanize.FormatNumber)(transfer.PinnedBlockSeconds)+" block-seconds pinned on prefill")
	}
	if gate := cluster.FillGate; gate != nil {
		keepalive := "off"
		if gate.Keepalive {
			keepalive = "on, and delayed the first step by " + formatSeconds(gate.DrainSeconds)
		}
		p.addProperty("Fill gate", ", ", "closed for "+formatSeconds(gate.FillSeconds),
			"a decode GPU idles for "+formatSeconds(gate.IdleWithoutKeepaliveSeconds)+" without the keepalive",
			formatSeconds(gate.IdleWithKeepaliveSeconds)+" with it")
		p.addProperty("Keepalive", ", ", keepalive,
			"a monitor shows "+formatSeconds(gate.ReportedSeconds)+" of activity",
			"of which "+formatSeconds(gate.UsefulSeconds)+" is useful")
	}
	p.addLineCharts(buildReplicaCharts(p, cluster)...)
}

func addTTFTParts(p *page, parts *report.TTFTParts) {
	rows := [][]string{
		newLatencyRow("Routing", parts.Routing), newLatencyRow("Queue", parts.Queue),
		newLatencyRow("Prefill", parts.Prefill),
	}
	if parts.Transfer.Mean != nil {
		rows = append(rows, newLatencyRow("Waiting for decode", parts.DecodeQueue),
			newLatencyRow("Transfer", parts.Transfer))
		if derefOrZero(parts.Gate.Max) > 0 {
			rows = append(rows, newLatencyRow("Behind the fill gate", parts.Gate))
		}
		rows = append(rows, newLatencyRow("First decode", parts.FirstDecode))
	}
	p.addTable(newDistributionHeader("TTFT in parts"), rows)
}

// maxVisibleReplicas is the maximum number of replicas that the table format lists for one replica pool. HTML
// collapses a longer table.
const maxVisibleReplicas = 16

func addReplicas(p *page, replicaPool *report.ReplicaPool, r *report.Simulation) {
	isDecodePool, elapsedSeconds := replicaPool.Role == string(simulate.Decode), r.Engine.ElapsedSeconds
	name := "Replica"
	if label := roleLabels[replicaPool.Role]; label != "" {
		name = label + " replica"
	}
	header := []string{name, "requests", "hit rate", "TTFT mean", "p99", "busy", "GPU pool", "duplicated", "link busy"}
	var rows [][]string
	for _, replica := range replicaPool.Replicas {
		replicaLabel := strconv.Itoa(replica.Replica)
		linkBusyText := formatRatio(replica.TierLinkBusySeconds, elapsedSeconds*float64(len(r.Tiers)))
		if replica.State != "serving" {
			replicaLabel += " (" + replica.State + ")"
		}
		if isDecodePool {
			linkBusyText = formatRatio(replica.TransferLinkBusySeconds, elapsedSeconds)
		}
		duplicatedText := missingValueText
		if len(replicaPool.Replicas) > 1 && replicaPool.DuplicatedShare != nil {
			duplicatedText = formatRatio(replica.DuplicatedBlocks, replica.OccupiedBlocks)
		}
		rows = append(rows, []string{
			replicaLabel, humanize.FormatInt(replica.Requests), formatOptionalPercent(replica.HitRate),
			formatOptionalMillis(replica.TTFT.Mean), formatOptionalMillis(replica.TTFT.P99),
			formatRatio(replica.Engine.BusySeconds, elapsedSeconds),
			formatRatio(derefOrZero(replica.Pool.MeanBlocks), float64(replicaPool.CapacityBlocks)), duplicatedText,
			linkBusyText,
		})
	}
	hiddenCount := 0
	if p.format == Table && len(rows) > maxVisibleReplicas {
		rows, hiddenCount = rows[:maxVisibleReplicas], len(rows)-maxVisibleReplicas
	}
	header, rows = removeEmptyColumns(header, rows)
	p.addTable(header, rows).IsCollapsed = len(rows) > maxVisibleReplicas
	if hiddenCount > 0 {
		p.addProperty("Not shown", "",
			humanize.FormatCount(hiddenCount, "more replica")+"; the other formats list them all")
	}
	if len(replicaPool.Replicas) > 1 {
		requestImbalance := formatOptional(replicaPool.RequestImbalance, formatMultiplier)
		items := []string{
			"the busiest replica has " + requestImbalance + " the mean of requests",
			formatOptional(replicaPool.WorkImbalance, formatMultiplier) + " that of computed " + p.pluralUnitName(),
		}
		if replicaPool.DuplicatedShare != nil {
			items = append(items,
				humanize.FormatPercent(*replicaPool.DuplicatedShare)+" of blocks are on another replica too")
		}
		p.addProperty("Balance", ", ", items...)
	}
	if routing := replicaPool.Routing; routing.TurnedBack+routing.Fallbacks+routing.Stranded > 0 {
		p.addProperty("Router", ", ", humanize.FormatCount(routing.Attempts, "selection"),
			humanize.FormatInt(routing.Fallbacks)+" in an outage",
			humanize.FormatCount(routing.TurnedBack, "request")+" turned back by a full replica",
			humanize.FormatInt(routing.Stranded)+" stranded")
	}
}

func removeEmptyColumns(header []string, rows [][]string) ([]string, [][]string) {
	for i := len(header) - 1; i > 0; i-- {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[i] != missingValueText }) {
			header = slices.Delete(header, i, i+1)
			for j := range rows {
				rows[j] = slices.Delete(rows[j], i, i+1)
			}
		}
	}
	return header, rows
}

func buildReplicaCharts(p *page, cluster *report.Cluster) (charts []chart.Chart) {
	if p.format != HTML || cluster.Replicas == len(cluster.Pools) {
		return nil
	}
	addChart := func(title string, yAxis chart.Axis, readValue func(*report.Replica) *float64) {
		lineChart := chart.Chart{Title: title, X: chart.Axis{Label: "replica"}, Y: yAxis}
		maxReplicaCount := 0
		for _, replicaPool := range cluster.Pools {
			series := chart.Series{Name: cmp.Or(roleLabels[replicaPool.Role], "replicas"), ShowMarkers: true}
			for i := range replicaPool.Replicas {
				if value := readValue(&replicaPool.Replicas[i]); value != nil {
					series.Points = append(series.Points, chart.Point{X: float64(i), Y: *value})
				}
			}
			maxReplicaCount = max(maxReplicaCount, len(replicaPool.Replicas))
			if len(series.Points) > 0 {
				lineChart.Series = append(lineChart.Series, series)
			}
		}
		for i := 0; i < maxReplicaCount; i += (maxReplicaCount + 7) / 8 {
			lineChart.X.Ticks = append(lineChart.X.Ticks, chart.Tick{Value: float64(i), Label: fmt.Sprint(i)})
		}
		charts = append(charts, lineChart)
	}
	addChart("Requests by replica", newNumberAxis("requests"), func(r *report.Replica) *float64 {
		return new(float64(r.Requests))
	})
	addChart("Hit rate by replica", newPercentAxis("of prompt "+p.pluralUnitName()), func(r *report.Replica) *float64 {
		return r.HitRate
	})
	return charts
}
