package simulate_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
)

func TestSingleReplicaClusterMatchesEngine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := newScenarioGenerator().Draw(t, "scenario")
		scenario.config.Load = rapid.SampledFrom([]simulate.Load{{}, {SessionRate: 200}, {Concurrency: 4}}).
			Draw(t, "load")
		expected := scenario.mustRun(t)
		scenario.config.Cluster = simulate.NewCluster(1)
		scenario.config.Cluster.Routing.Router = rapid.SampledFrom(simulate.Routers()).Draw(t, "router")
		actual := scenario.mustRun(t)
		for i := range actual.Requests {
			actual.Requests[i].Route = nil
		}
		actual.Pools = nil
		expectEqualResults(t, actual, expected)
	})
}

func expectEqualResults(t testingT, actual, expected *simulate.Result) {
	t.Helper()
	for i, r := range actual.Requests {
		if expectedRequest := expected.Requests[i]; !reflect.DeepEqual(r, expectedRequest) {
			t.Fatalf("request %d:\n got %s\nexpected %s", i, formatRequest(r), formatRequest(expectedRequest))
		}
	}
	expectEqualSlices(t, "cache misses", actual.Losses, expected.Losses)
	expectEqualSlices(t, "inter-token latency", actual.TokenGaps, expected.TokenGaps)
	expectEqualSlices(t, "tier", actual.Tiers, expected.Tiers)
	for i, replicaPool := range actual.Pools {
		expectEqualSlices(t, string(replicaPool.Role)+" replica", replicaPool.Replicas, expected.Pools[i].Replicas)
	}
	expectEqualSlices(t, "replica pool", actual.Pools, expected.Pools)
	expectEqualSlices(t, "usage", []simulate.Usage{actual.Usage}, []simulate.Usage{expected.Usage})
	expectEqualSlices(t, "timeline", []simulate.Timeline{actual.Timeline}, []simulate.Timeline{expected.Timeline})
}

func formatRequest(r simulate.Request) string {
	if r.Route == nil {
		return fmt.Sprintf("%+v", r)
	}
	return fmt.Sprintf("%+v %+v %+v", r, r.Route, r.Route.Handoff)
}

// Recording steps disables fast-forwarding, and makes routers use KV cache events instead of searching the caches. Run
// returns an error unless every router slot and block is free at the end.
func TestRandomClusterSatisfiesInvariantsWithAndWithoutFastPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := newClusterGenerator().Draw(t, "cluster")
		fastResult, fastErr := scenario.runReplay(t)
		var steps []simulate.Step
		scenario.config.OnStep = newStepCollector(&steps)
		referenceResult, err := scenario.runReplay(t)
		if fmt.Sprint(fastErr) != fmt.Sprint(err) {
			t.Fatalf("got error %v with fast paths, expected %v", fastErr, err)
		}
		if _, isGateError := errors.AsType[*cluster.GateError](err); isGateError {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		expectEqualResults(t, fastResult, referenceResult)
		stepsByID := groupStepsByRequest(t, steps)
		for i, r := range referenceResult.Requests {
			if violation := scenario.findViolation(i, r, stepsByID[r.ID]); violation != "" {
				t.Fatalf("%s: %s", violation, formatRequest(r))
			}
		}
		checkReplicaPools(t, referenceResult)
	})
}

func TestRandomClusterIsDeterministic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := newClusterGenerator().Draw(t, "cluster")
		scenario.records = scenario.records[:min(len(scenario.records), 12)]
		scenario.config.Cluster.Cancellations = nil
		firstResult, firstErr := scenario.runReplay(t)
		secondResult, err := scenario.runReplay(t)
		if fmt.Sprint(firstErr) != fmt.Sprint(err) {
			t.Fatalf("got error %v in the first replay and %v in the second", firstErr, err)
		}
		if err == nil {
			expectEqualResults(t, secondResult, firstResult)
		}
	})
}

// stageSteps contains the steps that scheduled one request, in its prefill stage and in its decode stage.
type stageSteps struct{ prefill, decode []simulate.Step }

func groupStepsByRequest(t testingT, steps []simulate.Step) map[string]stageSteps {
	stepsByID := map[string]stageSteps{}
	for i, step := range steps {
		if i > 0 && step.EndMicros < steps[i-1].EndMicros {
			t.Fatalf("step %+v is reported after the later step %+v", step, steps[i-1])
		}
		for _, entry := range step.Scheduled {
			requestSteps := stepsByID[entry.ID]
			if step.Role == simulate.Prefill {
				requestSteps.prefill = append(requestSteps.prefill, step)
			} else {
				requestSteps.decode = append(requestSteps.decode, step)
			}
			stepsByID[entry.ID] = requestSteps
		}
	}
	return stepsByID
}

// findViolation returns the invariant that the result of a request violates, or "".
func (s testScenario) findViolation(recordIndex int, r simulate.Request, requestSteps stageSteps) string {
	settings, maxModelLen := s.config.Cluster, s.config.MaxModelLen
	replicaPools, minRejectedTokens := []simulate.Replicas{settings.Replicas}, maxModelLen
	if disaggregation := settings.Disaggregation; disaggregation != nil {
		replicaPools = append(replicaPools, disaggregation.Replicas)
		maxModelLen = disaggregation.Decode.MaxModelLen
		minRejectedTokens = min(minRejectedTokens, disaggregation.Decode.MaxModelLen)
	}
	switch {
	case r.Route.NeverArrived:
		return selectMessageIf(r.Status != simulate.Abandoned ||
			len(requestSteps.prefill)+len(requestSteps.decode) > 0,
			"the request never arrived, but has steps or is not abandoned")
	case (r.Status == simulate.Rejected) != (r.PromptTokens == 0 || r.PromptTokens >= minRejectedTokens):
		return "the status is inconsistent with the prompt length"
	case slices.ContainsFunc(requestSteps.decode, func(step simulate.Step) bool {
		return step.Replica != r.Route.Replica || step.StartMicros > r.Route.EndMicros
	}):
		return "the request ran on another replica, or after its end time"
	case settings.RequestTimeout > 0 && r.Route.EndMicros > r.ArrivalMicros+toMicros(settings.RequestTimeout):
		return "the request ended after its timeout"
	}
	switch r.Status {
	case simulate.Finished:
		if r.OutputTokens != min(s.records[recordIndex].OutputLength, maxModelLen-r.PromptTokens) {
			return "the output token count is wrong"
		}
		return findFinishedViolation(r, requestSteps)
	case simulate.Cancelled:
		hasCancellation := slices.ContainsFunc(
			settings.Cancellations,
			func(cancellation simulate.Cancellation) bool { return cancellation.ID == r.ID },
		)
		return selectMessageIf(!hasCancellation &&
			r.Route.EndMicros != r.ArrivalMicros+toMicros(settings.RequestTimeout),
			"the request was cancelled without a cancellation or timeout")
	case simulate.Failed:
		isKVLost := r.Route.Handoff != nil && r.Route.Handoff.LoadFailed && !settings.Disaggregation.Recompute
		return selectMessageIf(!isKVLost && !hasFailure(replicaPools[len(replicaPools)-1], r.Route.Replica) &&
			(r.Route.Handoff == nil || !hasFailure(replicaPools[0], r.Route.Handoff.PrefillReplica)),
			"the request failed without a replica failure or lost KV")
	case simulate.Abandoned:
		return selectMessageIf(!settings.Routing.Legacy &&
			!slices.ContainsFunc(replicaPools, isPermanentlyEmptied),
			"the request was abandoned while replicas remained")
	default:
		return selectMessageIf(r.Status != simulate.Rejected, "the request did not end")
	}
}

func selectMessageIf(isViolated bool, message string) string {
	if isViolated {
		return message
	}
	return ""
}

func hasFailure(replicaPool simulate.Replicas, replicaIndex int) bool {
	return slices.ContainsFunc(
		replicaPool.Failures,
		func(event simulate.ReplicaEvent) bool { return event.Replica == replicaIndex },
	)
}

func isPermanentlyEmptied(replicaPool simulate.Replicas) bool {
	removalTimes := map[int]time.Duration{}
	for _, event := range slices.Concat(replicaPool.Leaves, replicaPool.Failures) {
		removalTimes[event.Replica] = event.At
	}
	return len(removalTimes) == replicaPool.Count+len(replicaPool.Joins)
}

func findFinishedViolation(r simulate.Request, requestSteps stageSteps) string {
	firstStep, handoff := slices.Concat(requestSteps.prefill, requestSteps.decode)[0], r.Route.Handoff
	switch {
	case r.FinishMicros != requestSteps.decode[len(requestSteps.decode)-1].EndMicros ||
		r.FinishMicros != r.Route.EndMicros:
		return "the finish time is not the end of the last step"
	case r.Route.RoutingMicros < 0 || r.ArrivalMicros+r.Route.RoutingMicros+r.IntakeMicros > r.FirstScheduledMicros:
		return "routing and front-end time exceed the queue time"
	case r.FirstScheduledMicros > firstStep.StartMicros:
		return "the first step precedes FirstScheduledMicros"
	case r.UncachedTokens() < 1:
		return "every prompt token counts as cached"
	case handoff == nil:
		return ""
	}
	prefillEndMicros := r.FirstScheduledMicros + handoff.PrefillMicros
	decodeReadyMicros := prefillEndMicros + handoff.DecodeQueueMicros + handoff.TransferMicros + handoff.GateMicros
	switch {
	case min(handoff.PrefillMicros-1, handoff.DecodeQueueMicros, handoff.TransferMicros, handoff.GateMicros,
		handoff.FirstDecodeMicros-1) < 0:
		return "a handoff duration is below its minimum"
	case decodeReadyMicros+handoff.FirstDecodeMicros != r.FirstTokenMicros:
		return "the handoff durations do not sum to the TTFT"
	case prefillEndMicros != requestSteps.prefill[len(requestSteps.prefill)-1].EndMicros ||
		firstStep.Replica != handoff.PrefillReplica:
		return "the prefill time or replica differs from the steps"
	case requestSteps.decode[0].StartMicros < decodeReadyMicros:
		return "decode started without the KV, or while the gate was closed"
	}
	return selectMessageIf(handoff.DecodeHitTokens+handoff.TransferredTokens > r.PromptTokens,
		"decode received more tokens than the prompt length")
}

func checkReplicaPools(t testingT, result *simulate.Result) {
	settings := result.Config.Cluster
	for _, replicaPool := range result.Pools {
		maxOngoingRequests, routedCounts := settings.Replicas.MaxOngoing, map[int]int{}
		if replicaPool.Role == simulate.Decode {
			maxOngoingRequests = settings.Disaggregation.Replicas.MaxOngoing
		}
		for _, r := range result.Requests {
			if replicaPool.Role == simulate.Prefill {
				routedCounts[r.Route.Handoff.PrefillReplica]++
			} else {
				routedCounts[r.Route.Replica]++
			}
		}
		for replicaIndex, usage := range replicaPool.Replicas {
			if usage.Routed != routedCounts[replicaIndex] ||
				maxOngoingRequests > 0 && usage.PeakOngoing > maxOngoingRequests ||
				usage.DuplicatedBlocks > usage.OccupiedBlocks ||
				max(usage.BusyMicros, usage.TransferBusyMicros, usage.ServiceMicros) > usage.ElapsedMicros ||
				usage.TransferBusyMicros < 0 {
				t.Fatalf("%s replica %d: %d routed requests and MaxOngoing %d, but got usage %+v", replicaPool.Role,
					replicaIndex, routedCounts[replicaIndex], maxOngoingRequests, usage)
			}
		}
	}
}
