package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// formatRequestsWithStatus returns the number of requests that ended with status, followed by the first five IDs.
func formatRequestsWithStatus(requests []simulate.Request, status simulate.Status) string {
	const maxListedIDs = 5
	var ids []string
	requestCount := 0
	for i := range requests {
		if requests[i].Status != status {
			continue
		}
		requestCount++
		if requestCount <= maxListedIDs {
			ids = append(ids, humanize.QuoteInput(requests[i].ID))
		}
	}
	if requestCount > maxListedIDs {
		ids = append(ids, humanize.FormatInt(requestCount-maxListedIDs)+" more, listed by --requests-out")
	}
	return fmt.Sprintf("%s (%s)", humanize.FormatCount(requestCount, "request"), humanize.JoinWithAnd(ids))
}

// listClusterWarnings returns the warnings about requests that a cluster did not finish, and about cluster settings
// that had no effect.
func listClusterWarnings(s *Simulation, result *simulate.Result, input trace.Summary) (warnings []trace.Warning) {
	if s.Cluster == nil {
		return nil
	}
	if s.Requests.Abandoned > 0 {
		warnings = append(warnings, newWarning("abandoned", "abandoned %s: %s",
			formatRequestsWithStatus(result.Requests, simulate.Abandoned), explainAbandonment(s.Cluster)))
	}
	if s.Requests.Failed > 0 {
		warnings = append(warnings, newWarning("failed", "%s failed because a replica failed or their KV was lost; "+
			"failed requests are not retried, and are excluded from TTFT and hit rates",
			formatRequestsWithStatus(result.Requests, simulate.Failed)))
	}
	if s.Requests.Cancelled > 0 {
		warnings = append(warnings, newWarning("cancelled",
			"cancelled %s; TTFT and hit rates exclude cancelled requests, "+
				"so both metrics can look better than what clients observed",
			formatRequestsWithStatus(result.Requests, simulate.Cancelled)))
	}
	if transfer := s.Cluster.Transfer; transfer != nil {
		warnings = append(warnings, listHandoffWarnings(transfer, result)...)
	}
	if missedEventCount := countMissedEvents(result); missedEventCount > 0 {
		warnings = append(warnings, newWarning("schedule_missed",
			"the replay ended after %s, before %s (a replica join, leave or failure)",
			humanize.FormatMillis(1000*s.Engine.ElapsedSeconds),
			humanize.FormatCount(missedEventCount, "scheduled event")))
	}
	if missedIDs := listMissedCancellations(result); len(missedIDs) > 0 {
		warnings = append(warnings, newWarning("cancel_missed",
			"--cancel-request had no effect on %s (first %s): at the cancellation time the request had not arrived "+
				"or had already ended",
			humanize.FormatCount(len(missedIDs), "request"), humanize.QuoteInput(missedIDs[0])))
	}
	hasSession := func(r simulate.Request) bool { return r.SessionID != "" }
	if s.Cluster.Router == string(simulate.SessionAffinity) && !slices.ContainsFunc(result.Requests, hasSession) {
		warnings = append(warnings, newWarning("router_no_effect", "no request has a session id, so session_affinity "+
			"has no effect; use a prompt-aware router, such as kv_aware"))
	}
	unrecordedRequestCount := input.Requests - input.WithReplica
	if s.Cluster.Router == string(simulate.Recorded) && unrecordedRequestCount > 0 {
		warnings = append(warnings, newWarning("replica_not_recorded",
			"the trace records no replica for %s; the router used power_of_two instead",
			humanize.FormatCount(unrecordedRequestCount, "request")))
	}
	return warnings
}

func explainAbandonment(cluster *Cluster) string {
	for _, replicaPool := range cluster.Pools {
		if !slices.ContainsFunc(replicaPool.Replicas, func(r Replica) bool { return r.State == stateServing }) {
			rolePrefix := strings.TrimPrefix(replicaPool.Role+" ", string(simulate.Aggregated)+" ")
			return "every " + rolePrefix + "replica had left or failed, and no replica was scheduled to join"
		}
	}
	return "under --router-legacy a routing task exited while it owned a request, so the later turns of that session " +
		"never arrived"
}

// countMissedEvents counts the replica joins, leaves and failures scheduled after the end of the replay.
func countMissedEvents(result *simulate.Result) (missedEventCount int) {
	replicaPools := []*simulate.Replicas{&result.Config.Cluster.Replicas}
	if disaggregation := findDisaggregation(&result.Config); disaggregation != nil {
		replicaPools = append(replicaPools, &disaggregation.Replicas)
	}
	isWithinReplay := func(offset time.Duration) bool { return offset.Microseconds() <= result.Usage.ElapsedMicros }
	for _, replicaPool := range replicaPools {
		eventTimes := slices.Clone(replicaPool.Joins)
		for _, event := range slices.Concat(replicaPool.Leaves, replicaPool.Failures) {
			eventTimes = append(eventTimes, event.At)
		}
		missedEventCount += len(slices.DeleteFunc(eventTimes, isWithinReplay))
	}
	return missedEventCount
}

// listMissedCancellations returns the IDs of the requests that have a cancellation but were not cancelled.
func listMissedCancellations(result *simulate.Result) (ids []string) {
	hasCancellation := map[string]bool{}
	for _, cancellation := range result.Config.Cluster.Cancellations {
		hasCancellation[cancellation.ID] = true
	}
	for i := 0; len(hasCancellation) > 0 && i < len(result.Requests); i++ {
		if r := &result.Requests[i]; hasCancellation[r.ID] && r.Status != simulate.Cancelled {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// extractReplicaPoolResult returns result restricted to the replica pool at replicaPoolIndex. Only the fields that the
// warnings read are restricted.
func extractReplicaPoolResult(result *simulate.Result, replicaPoolIndex int) *simulate.Result {
	if len(result.Pools) < 2 {
		return result
	}
	replicaPoolResult := *result
	replicaPoolResult.Config = *selectReplicaPoolConfig(result, result.Pools[replicaPoolIndex].Role)
	replicaPoolResult.Usage = simulate.Usage{Loads: result.Usage.Loads, EvictedBlocks: result.Usage.EvictedBlocks}
	for i := range result.Pools[replicaPoolIndex].Replicas {
		sum, usage := &replicaPoolResult.Usage, &result.Pools[replicaPoolIndex].Replicas[i]
		sum.BusyMicros += usage.BusyMicros
		sum.HeldByBudgetMicros += usage.HeldByBudgetMicros
		sum.HeldBySeqsMicros += usage.HeldBySeqsMicros
		sum.HeldByBlocksMicros += usage.HeldByBlocksMicros
		sum.PeakStepTokens = max(sum.PeakStepTokens, usage.PeakStepTokens)
		sum.PeakStepRequests = max(sum.PeakStepRequests, usage.PeakStepRequests)
	}
	return &replicaPoolResult
}

// listEngineWarnings returns the warnings about the engine settings of the first replica pool, followed by the decode
// pool's warnings that have a different code.
func listEngineWarnings(result *simulate.Result, input trace.Summary) []trace.Warning {
	firstPoolResult := extractReplicaPoolResult(result, 0)
	warnings := slices.Concat(
		listSettingWarnings(firstPoolResult, input),
		listModelWarnings(&firstPoolResult.Config),
		listTimingWarnings(firstPoolResult),
	)
	if len(result.Pools) < 2 {
		return warnings
	}
	decodePoolResult := extractReplicaPoolResult(result, 1)
	decodeWarnings := slices.Concat(
		listSchedulerWarnings(&decodePoolResult.Config),
		listModelWarnings(&decodePoolResult.Config),
		listTimingWarnings(decodePoolResult),
	)
	for _, warning := range decodeWarnings {
		hasSameCode := func(existingWarning trace.Warning) bool { return existingWarning.Code == warning.Code }
		if !slices.ContainsFunc(warnings, hasSameCode) {
			warnings = append(warnings, newWarning(warning.Code, "in the decode pool: %s", warning.Message))
		}
	}
	return warnings
}
