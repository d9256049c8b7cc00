package simulate_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/kvlens/kvlens/simulate"
)

// newGatedScenario returns a scenario with one request that reaches the decode replica at each of arrivalSeconds. A
// transfer takes 50 ms. A rejected request at time 0 starts the clock and the gate's polls.
func newGatedScenario(gate simulate.Gate, arrivalSeconds ...int) testScenario {
	scenario := newDisaggregatedScenario(simulate.NIXL)
	scenario.disaggregation().Gate, scenario.disaggregation().Latency = gate, 10*ms
	scenario.records[0] = newRecord("start", 0, "", "")
	for i, arrivalSecond := range arrivalSeconds {
		scenario.records = append(scenario.records,
			newRecord(strconv.Itoa(i), float64(1000*arrivalSecond-100), buildPrompt(0, strconv.Itoa(i)), ""))
	}
	return scenario
}

func newFourRequestScenario(gate simulate.Gate) testScenario {
	return newGatedScenario(gate, 1, 2, 3, 4)
}

// expectFirstTokenMillis checks the first token times, and returns the decode replica's usage and the first handoff.
func (s testScenario) expectFirstTokenMillis(
	t *testing.T, expectedMillis ...int64,
) (simulate.ReplicaUsage, simulate.Handoff) {
	t.Helper()
	result := s.mustRun(t)
	var actual []int64
	for _, r := range result.Requests[1:] {
		actual = append(actual, r.FirstTokenMicros/1000)
	}
	expectEqual(t, "first token times", fmt.Sprint(actual), fmt.Sprint(expectedMillis))
	return result.Pools[1].Replicas[0], *result.Requests[1].Route.Handoff
}

func TestGateOfSizeZeroHasNoEffect(t *testing.T) {
	for _, hasKeepalive := range []bool{false, true} {
		scenario := newFourRequestScenario(simulate.Gate{Keepalive: hasKeepalive})
		replica, _ := scenario.expectFirstTokenMillis(t, 1060, 2060, 3060, 4060)
		expectEqual(t, "gate statistics", replica.Fill, nil)
	}
}

func TestClosedGateBlocksEveryStep(t *testing.T) {
	scenario := newFourRequestScenario(simulate.Gate{Size: 4, SelfTest: 15 * time.Second})
	replica, firstHandoff := scenario.expectFirstTokenMillis(t, 4110, 4110, 4110, 4110)
	expectEqual(t, "gate statistics", *replica.Fill, simulate.Fill{Opened: true, ClosedMicros: 4_100_000})
	expectEqual(t, "the busy time", replica.BusyMicros, 10_000)
	expectEqual(t, "the first handoff", firstHandoff, simulate.Handoff{
		PrefillMicros:     100_000,
		TransferMicros:    50_000,
		GateMicros:        3_050_000,
		FirstDecodeMicros: 10_000,
		TransferredTokens: 160,
	})
}

func TestSpinKernelSlowsTransfersAndDelaysFirstStep(t *testing.T) {
	scenario := newFourRequestScenario(simulate.Gate{Size: 4, Keepalive: true})
	replica, firstHandoff := scenario.expectFirstTokenMillis(t, 4210, 4210, 4210, 4210)
	expectEqual(t, "gate statistics", *replica.Fill,
		simulate.Fill{Opened: true, ClosedMicros: 4_100_000, DrainMicros: 100_000, KeepaliveMicros: 4_100_000})
	expectEqual(t, "the busy time", replica.BusyMicros, 10_000)
	expectEqual(t, "transfer time", firstHandoff.TransferMicros, 53_000)
}

func TestFallbackAndLongSelfTestAddNoLatency(t *testing.T) {
	for gate, activeMicros := range map[simulate.Gate]int64{
		{Size: 4, Keepalive: true, Fallback: true}:             4_100_000 / 20,
		{Size: 4, Keepalive: true, SelfTest: 15 * time.Second}: 0,
	} {
		replica, firstHandoff := newFourRequestScenario(gate).expectFirstTokenMillis(t, 4110, 4110, 4110, 4110)
		expectEqual(t, "gate statistics", *replica.Fill,
			simulate.Fill{Opened: true, ClosedMicros: 4_100_000, KeepaliveMicros: activeMicros})
		expectEqual(t, "transfer time", firstHandoff.TransferMicros, 50_000)
	}
}

func TestSelfTestFailsAfterTwoMinutes(t *testing.T) {
	scenario := newGatedScenario(simulate.Gate{Size: 1, Keepalive: true, SelfTest: time.Hour}, 130)
	replica, _ := scenario.expectFirstTokenMillis(t, 130_110)
	expectEqual(t, "keepalive time", replica.Fill.KeepaliveMicros, 10_100_000/20)
}

func TestKeepaliveErrorFailsNoRequest(t *testing.T) {
	scenario := newFourRequestScenario(simulate.Gate{Size: 4, Keepalive: true, ErrorAfter: 2 * time.Second})
	replica, _ := scenario.expectFirstTokenMillis(t, 4110, 4110, 4110, 4110)
	expectEqual(t, "keepalive time", replica.Fill.KeepaliveMicros, 2_000_000)
}

func TestGateStaysOpen(t *testing.T) {
	newGatedScenario(simulate.Gate{Size: 4}, 1, 2, 3, 4, 9).expectFirstTokenMillis(t, 4110, 4110, 4110, 4110, 9060)
}

func TestGateQuotaDoublesUpToGateSize(t *testing.T) {
	// All five requests are prefilled together, from 0 to 100 ms. The polls at 100 ms and 200 ms admit two requests
	// each.
	scenario := newGatedScenario(simulate.Gate{Size: 4}, 0, 0, 0, 0, 0)
	scenario.disaggregation().Latency, scenario.disaggregation().PerToken = 0, 25*us
	for i := range scenario.records {
		scenario.records[i].TimestampMicros = 0
	}
	scenario.expectFirstTokenMillis(t, 310, 310, 310, 310, 320)
}

func TestGateErrorReportsCause(t *testing.T) {
	smallBlockPoolScenario := newFourRequestScenario(simulate.Gate{Size: 4})
	lowMaxOngoingScenario := newFourRequestScenario(simulate.Gate{Size: 4})
	lowConcurrencyScenario := newFourRequestScenario(simulate.Gate{Size: 4})
	smallBlockPoolScenario.disaggregation().Decode.NumGPUBlocks = 36
	lowMaxOngoingScenario.disaggregation().Replicas.MaxOngoing = 3
	lowConcurrencyScenario.config.Load.Concurrency = 3
	for message, scenario := range map[string]testScenario{
		"gate never opened: 3 of 4 requests on decode replica 0: no more requests can arrive": newGatedScenario(
			simulate.Gate{Size: 4}, 1, 2, 3),
		"2 of 4 requests on decode replica 0: " +
			"the gates require 4 requests in total, but the trace has 3": newGatedScenario(
			simulate.Gate{Size: 4, Timeout: time.Minute}, 1, 2),
		"3 of 4 requests on decode replica 0: insufficient KV memory": smallBlockPoolScenario,
		"limits a decode replica to 3":                                lowMaxOngoingScenario,
		"--concurrency is 3":                                          lowConcurrencyScenario,
		"3 of 4 requests on decode replica 0: the replica received no request or KV for 10m0s": newGatedScenario(
			simulate.Gate{Size: 4, Timeout: 10 * time.Minute}, 1, 2, 3, 604),
	} {
		_, err := scenario.runReplay(t)
		expectError(t, err, message)
	}
	newGatedScenario(simulate.Gate{Size: 2, Timeout: 10 * time.Minute}, 1, 601).expectFirstTokenMillis(t, 601_110,
		601_110)
}

func TestClosedGateReturnsErrorAfterRequestsTimeOut(t *testing.T) {
	scenario := newGatedScenario(simulate.Gate{Size: 4}, 1, 2, 3)
	scenario.config.Cluster.RequestTimeout = 30 * time.Second
	_, err := scenario.runReplay(t)
	expectError(t, err, "gate never opened: 3 of 4")
}

func TestHardwareSetsInitialQuotaAndLayerCount(t *testing.T) {
	modelConfig, err := simulate.ConfigFor("llama-3.1-70b", "h200", 4)
	if err != nil {
		t.Fatal(err)
	}
	// The quota of the poll at 100 ms is eight, so that poll admits all four requests.
	scenario := newGatedScenario(simulate.Gate{Size: 4}, 0, 0, 0, 0)
	scenario.disaggregation().Latency = 0
	scenario.disaggregation().PerToken = 25 * us
	scenario.disaggregation().Decode.Hardware = modelConfig.Hardware
	for i := range scenario.records {
		scenario.records[i].TimestampMicros = 0
	}
	scenario.expectFirstTokenMillis(t, 210, 210, 210, 210)

	scenario = newDisaggregatedScenario(simulate.Push)
	scenario.disaggregation().Layers, scenario.disaggregation().Decode.Hardware = 0, modelConfig.Hardware
	expectEqual(t, "the time of the last of 80 layers", scenario.mustRun(t).Requests[0].Route.Handoff.TransferMicros,
		500)
}

func TestReplicaJoiningAfterReplayEndHasNoGateTimeout(t *testing.T) {
	scenario := newDisaggregatedScenario(simulate.Pull)
	scenario.disaggregation().Gate = simulate.Gate{Size: 1, Timeout: time.Second}
	scenario.disaggregation().Replicas.Failures = newReplicaEvents(120 * ms)
	scenario.disaggregation().Replicas.Joins = []time.Duration{time.Minute}
	scenario.expectOutcome(t, requestOutcome{simulate.Failed, 120, 3_600_000})
}
