package report

import (
	"strings"

	"github.com/kvlens/kvlens/internal/explain/overload"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// overloadFactor is the ratio of mean waiting time to mean prefill time above which a replay is overloaded. A stable
// queue reaches this ratio at a utilization of about 90%. A ratio makes the threshold independent of the engine's
// speed.
const overloadFactor = 10

// listOverloadWarnings returns one warning if the replay was overloaded, and nil otherwise.
func listOverloadWarnings(
	measuredRequests []*simulate.Request, result *simulate.Result, cluster *Cluster, input trace.Summary,
) []trace.Warning {
	var waitMicros, serviceMicros, totalRouterMicros, totalDecodeMicros float64
	tokenBudget := result.Config.MaxNumBatchedTokens
	for _, r := range measuredRequests {
		waitMicros += float64(computeQueueMicros(r) - r.TierMicros - r.IntakeMicros)
		// With LongPrefillTokenThreshold, most of a prefill's duration is work for other requests. Count only the steps
		// that the prefill would span without the threshold.
		stepCount := (r.UncachedTokens()+tokenBudget-1)/tokenBudget + 1
		maxPrefillMicros := float64(stepCount) * float64(result.Usage.LongestStepMicros)
		serviceMicros += float64(r.TierMicros) + min(float64(computePrefillMicros(r)), maxPrefillMicros)
		if r.Route != nil {
			fixedMicros, routerMicros, decodeMicros := splitClusterWait(r.Route, result.Config.Cluster)
			waitMicros = waitMicros + decodeMicros - fixedMicros
			totalRouterMicros += routerMicros
			totalDecodeMicros += decodeMicros
		}
	}
	if waitMicros <= overloadFactor*serviceMicros {
		return nil
	}
	subject := "engine"
	waitStats := overload.WaitStats{
		RouterFraction: totalRouterMicros / waitMicros, DecodeFraction: totalDecodeMicros / waitMicros,
	}
	if cluster != nil {
		subject, waitStats.WorkImbalance = "cluster", valueOrZero(cluster.WorkImbalance)
	}
	formatMean := func(totalMicros float64) string {
		return humanize.FormatMillis(totalMicros / (1000 * float64(len(measuredRequests))))
	}
	return []trace.Warning{newWarning("overloaded",
		"the %s is overloaded: the mean waiting time is %s and the mean prefill time is %s, so the latencies "+
			"reflect the backlog. %s",
		subject, formatMean(waitMicros), formatMean(serviceMicros),
		formatRecommendation(result, waitStats)+formatTimestampUnitHint(result, input))}
}

// splitClusterWait returns the routing latency of an idle cluster, the additional time that a request waited in the
// router, and the time that the request waited in the decode queue.
func splitClusterWait(
	route *simulate.Route, cluster *simulate.Cluster,
) (fixedMicros, routerMicros, decodeMicros float64) {
	idleLatency := cluster.Routing.SelectionLatency + cluster.Routing.ProbeLatency
	latencyMicros := min(idleLatency.Microseconds(), route.RoutingMicros)
	// Waiting at a fill gate is intended, and does not indicate overload.
	if handoff := route.Handoff; handoff != nil && cluster.Disaggregation.Gate.Size == 0 {
		decodeMicros = float64(handoff.DecodeQueueMicros)
	}
	return float64(latencyMicros), float64(route.RoutingMicros - latencyMicros), decodeMicros
}

// formatTimestampUnitHint returns an additional sentence if the overload may be caused by timestamps in seconds that
// were parsed as milliseconds. Otherwise the result is "".
func formatTimestampUnitHint(result *simulate.Result, input trace.Summary) string {
	if load := &result.Config.Load; !input.TimestampsMayBeSeconds || load.Concurrency > 0 || load.SessionRate > 0 {
		return ""
	}
	return ". If the trace's timestamps are in seconds instead of milliseconds, pass --timestamp-unit s"
}

// formatRecommendation describes the bottleneck, and the flags that would reduce the load or increase the capacity.
func formatRecommendation(result *simulate.Result, waitStats overload.WaitStats) string {
	waitStats.PrefillUsage = &extractReplicaPoolResult(result, 0).Usage
	if len(result.Pools) > 1 {
		waitStats.DecodeUsage = &extractReplicaPoolResult(result, 1).Usage
	}
	bottleneck := overload.FindBottleneck(result, waitStats)
	recommendation := bottleneck.Cause
	if change, ok := overload.SuggestLoadReduction(result); ok {
		recommendation += ". To reduce the load, try " + change.String()
	}
	var arguments []string
	for _, change := range bottleneck.Changes {
		arguments = append(arguments, change.String())
	}
	if len(arguments) == 0 {
		return recommendation
	}
	separator := " or "
	if bottleneck.RequiresAllChanges {
		separator = " "
	}
	return recommendation + ". To increase the capacity, try " + strings.Join(arguments, separator)
}
