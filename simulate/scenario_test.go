package simulate_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

const ms, us = time.Millisecond, time.Microsecond

// A testingT is a *testing.T or a *rapid.T.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A testScenario is a trace with its settings.
type testScenario struct {
	records []trace.Request
	config  simulate.Config
}

// GoString formats the settings and the trace, so that a failure can be reproduced.
func (s testScenario) GoString() string {
	return fmt.Sprintf("%+v\n%s\n%s", s.config, formatCluster(s.config.Cluster), s.encodeTrace())
}

func (s testScenario) encodeTrace() *bytes.Buffer {
	var buffer bytes.Buffer
	writer := trace.NewWriter(&buffer)
	for i := range s.records {
		_ = writer.Write(&s.records[i]) // writing to a buffer never fails
	}
	return &buffer
}

func (s testScenario) loadTrace(t testingT) *trace.Trace {
	t.Helper()
	loadedTrace, err := trace.Load(context.Background(), trace.NewReader(s.encodeTrace(), "scenario", trace.Options{}))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return loadedTrace
}

// mustRun fails the test on any error, including blocks that are still referenced at the end.
func (s testScenario) mustRun(t testingT) *simulate.Result {
	t.Helper()
	result, err := s.runReplay(t)
	if err != nil {
		t.Fatalf("%v", err)
	}
	result.Config.OnStep = nil
	return result
}

func (s testScenario) runReplay(t testingT) (*simulate.Result, error) {
	t.Helper()
	return simulate.Run(context.Background(), s.loadTrace(t), s.config)
}

func (s testScenario) runWithSteps(t testingT) (*simulate.Result, []simulate.Step) {
	t.Helper()
	var steps []simulate.Step
	s.config.OnStep = newStepCollector(&steps)
	return s.mustRun(t), steps
}

func newStepCollector(steps *[]simulate.Step) func(*simulate.Step) error {
	return func(step *simulate.Step) error {
		stepCopy := *step
		stepCopy.Scheduled, stepCopy.Preempted = slices.Clone(step.Scheduled), append([]string(nil), step.Preempted...)
		*steps = append(*steps, stepCopy)
		return nil
	}
}

// compareWithReference fails the test unless the engine matches the reference implementation, and returns the engine's
// result and steps.
func (s testScenario) compareWithReference(t testingT) (*simulate.Result, []simulate.Step) {
	t.Helper()
	recordedResult, recordedSteps := s.runWithSteps(t)
	expected, expectedSteps := runReference(s.records, recordedResult.Config)
	expectEqualSlices(t, "step", recordedSteps, expectedSteps)
	for _, actual := range []*simulate.Result{recordedResult, s.mustRun(t)} {
		expectEqualSlices(t, "request", actual.Requests, expected.Requests)
		expectEqualSlices(t, "inter-token latency", actual.TokenGaps, expected.TokenGaps)
		expectEqualSlices(t, "tier", actual.Tiers, expected.Tiers)
		expectEqualSlices(t, "timeline", []simulate.Timeline{actual.Timeline}, []simulate.Timeline{expected.Timeline})
		if actual.Usage != expected.Usage {
			t.Fatalf("usage:\n got %+v\nexpected %+v", actual.Usage, expected.Usage)
		}
	}
	return recordedResult, recordedSteps
}

func expectEqualSlices[T any](t testingT, label string, actual, expected []T) {
	t.Helper()
	for i := range min(len(actual), len(expected)) {
		if !reflect.DeepEqual(actual[i], expected[i]) {
			t.Fatalf("%s %d:\n got %+v\nexpected %+v", label, i, actual[i], expected[i])
		}
	}
	if len(actual) != len(expected) {
		t.Fatalf("%s count: got %d, expected %d", label, len(actual), len(expected))
	}
}

// A randomSource draws uniformly. The generators of rapid favor small values, which would leave most block pools
// unused.
type randomSource struct{ *rand.Rand }

func (s randomSource) drawInt(minValue, maxValue int) int {
	return minValue + s.IntN(maxValue-minValue+1)
}
func (s randomSource) drawOneIn(numOutcomes int) bool { return s.IntN(numOutcomes) == 0 }

func drawChoice[T any](rng randomSource, choices ...T) T { return choices[rng.IntN(len(choices))] }

// newScenarioGenerator generates scenarios that maximize contention: few token sequences over two symbols, outputs
// that continue those sequences, small block pools, and times in multiples of 1 ms, which make events simultaneous.
func newScenarioGenerator() *rapid.Generator[testScenario] {
	return rapid.Custom(func(t *rapid.T) testScenario {
		seed := rapid.SliceOfN(rapid.Uint64(), 4, 4).Draw(t, "seed")
		rng := randomSource{rand.New(rand.NewPCG(seed[0]*31+seed[1], seed[2]*31+seed[3]))}
		scenario := testScenario{config: drawConfig(rng)}
		numRecords := rng.drawInt(5, 44)
		if rng.drawOneIn(50) {
			numRecords = rng.drawInt(70, 100) // more than the ranked window of shortest_prefill_first
		}
		scenario.records = drawRecords(rng, numRecords, scenario.config.MaxModelLen)
		// A failing scenario shrinks by dropping records from the end.
		numDroppedRecords := rapid.SampledFrom(droppedEighths).Draw(t, "drop") * numRecords / 8
		scenario.records = scenario.records[:max(1, numRecords-numDroppedRecords)]
		return scenario
	})
}

// droppedEighths lists the eighths of a trace to drop, most often 0.
var droppedEighths = []int{7, 6, 4, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

func drawConfig(rng randomSource) simulate.Config {
	config := simulate.Config{
		BlockSize:                 rng.drawInt(1, 4),
		NumGPUBlocks:              rng.drawInt(10, 49),
		MaxNumBatchedTokens:       drawChoice(rng, 2, 4, 8, 12, 16, 32, 64),
		LongPrefillTokenThreshold: drawChoice(rng, 0, 0, 1, 3, 4, 8),
		SchedulingPolicy:          drawChoice(rng, simulate.Policies()...),
		EnablePrefixCaching:       !rng.drawOneIn(10),
		AsyncScheduling:           rng.drawOneIn(2),
		AdmitByChunk:              rng.drawOneIn(6),
		StepBase:                  drawChoice(rng, ms, ms, ms, 0),
		StepPerToken:              drawChoice(rng, 0, 0, 100*us, 250*us, 250*us+300),
	}
	if config.StepBase == 0 && config.StepPerToken == 0 {
		config.StepPerToken = 100 // a step is rounded up to one microsecond
	}
	config.MaxNumSeqs = min(drawChoice(rng, 1, 2, 3, 4, 8, 16, 16), config.MaxNumBatchedTokens)
	config.MaxModelLen = min((config.NumGPUBlocks-1)*config.BlockSize, drawChoice(rng, 16, 32, 64))
	drawTier := func() simulate.Tier {
		return simulate.Tier{
			Kind:          drawChoice(rng, "", simulate.MooncakeTier, simulate.MooncakeTier, simulate.CPUTier),
			Blocks:        drawChoice(rng, 3, 10, 30, 200),
			LookupLatency: drawChoice(rng, 0, 500*us, ms, 3*ms),
			LoadLatency:   drawChoice(rng, 0, ms, 4*ms),
			LoadPerToken:  drawChoice(rng, 0, 250*us, 1700),
			SaveLatency:   drawChoice(rng, 0, ms, 5*ms),
		}
	}
	if rng.drawOneIn(2) {
		for config.Tiers = []simulate.Tier{drawTier()}; len(config.Tiers) < 3 && rng.drawOneIn(4); {
			config.Tiers = append(config.Tiers, drawTier())
		}
	}
	if rng.drawOneIn(3) {
		config.StepBase, config.StepPerToken, config.Hardware = 0, 0, drawHardware(rng)
	}
	config.StarvationBound = drawChoice(rng, 0, 0, 0, us, 2*ms, 7*ms, 30*ms)
	return config
}

// drawHardware returns a small model on which a context token costs from a fraction of a microsecond to many
// microseconds, and whose sliding window is shorter than a request.
func drawHardware(rng randomSource) *simulate.Hardware {
	model := catalog.Model{
		Name:             "tiny",
		NumLayers:        4,
		HiddenSize:       32,
		NumHeads:         64,
		NumKVHeads:       drawChoice(rng, 1, 64),
		HeadSize:         128,
		IntermediateSize: 64,
		VocabSize:        100,
	}
	if rng.drawOneIn(2) {
		model.SlidingWindowTokens, model.NumWindowLayers = rng.drawInt(1, 30), drawChoice(rng, 2, 4)
	}
	if rng.drawOneIn(3) {
		model.MoEConfig = catalog.MoEConfig{NumExperts: 8, NumActiveExperts: 2, ExpertSize: 512}
	}
	gpu := catalog.ListGPUs()[0]
	gpu.MemoryGBps, gpu.BF16TFLOPS = 10, drawChoice(rng, 0.01, 1)
	deployment := costmodel.Deployment{Setup: costmodel.NewSetup(model, gpu, 1), IsMeasuredAtClient: rng.drawOneIn(2)}
	deployment.DataParallelSize = drawChoice(rng, 0, 0, 0, 2)
	deployment.Calibration = &costmodel.Calibration{Parameters: costmodel.DefaultParameters()}
	deployment.Calibration.Parameters.RequestMillis = drawChoice(rng, 0, 3.0)
	deployment.Calibration.Parameters.ClientTokenMicros = 100
	return costmodel.Wrap[simulate.Hardware](deployment)
}

func drawRecords(rng randomSource, numRecords, maxModelLen int) []trace.Request {
	tokenSequences := make([][]int64, rng.drawInt(1, 4))
	for i := range tokenSequences {
		tokenSequences[i] = slices.Clone(tokenSequences[0][:rng.IntN(len(tokenSequences[0])/4+1)])
		for len(tokenSequences[i]) < 3*maxModelLen {
			tokenSequences[i] = append(tokenSequences[i], rng.Int64N(2))
		}
	}
	meanIntervalMillis, traceBlockSize := drawChoice(rng, 0, 1, 3, 10), rng.drawInt(1, 6)
	hasHashIDs := rng.drawOneIn(3)
	hasSalts := rng.drawOneIn(6)
	hasDependencies := rng.drawOneIn(3)
	hasRejections := rng.drawOneIn(8)
	hasExtraKeys, media := rng.drawOneIn(4), drawMedia(rng, maxModelLen/2)

	records := make([]trace.Request, numRecords)
	for i := range records {
		tokenSequence := drawChoice(rng, tokenSequences...)
		r := trace.Request{
			ID:              strconv.Itoa(i),
			HasTimestamp:    true,
			TimestampMicros: 1000 * int64(rng.IntN(meanIntervalMillis*numRecords+1)),
			InputLength:     rng.drawInt(1, drawChoice(rng, maxModelLen/2, maxModelLen-1)),
			OutputLength:    rng.drawInt(1, drawChoice(rng, 3, 12, maxModelLen)),
			Priority:        int64(rng.drawInt(-1, 2)),
		}
		if hasRejections && rng.drawOneIn(4) {
			r.InputLength = drawChoice(rng, 0, maxModelLen)
		}
		numOutputIDs := drawChoice(rng, 0, r.OutputLength/2, r.OutputLength, r.OutputLength, r.OutputLength+1)
		r.OutputTokenIDs = tokenSequence[r.InputLength:][:numOutputIDs]
		switch {
		case !hasHashIDs || rng.drawOneIn(5):
			r.PromptTokenIDs = tokenSequence[:r.InputLength]
		case !rng.drawOneIn(10): // otherwise the record has only a length
			r.TraceBlockSize = traceBlockSize
			for _, symbol := range tokenSequence[:(r.InputLength+traceBlockSize-1)/traceBlockSize] {
				r.HashIDs = append(r.HashIDs, uint64(symbol))
			}
		}
		if hasSalts {
			r.CacheSalt = drawChoice(rng, "", "a")
		}
		if hasExtraKeys {
			drawExtraKeys(rng, &r, media)
		}
		if hasDependencies {
			drawDependencies(rng, &r, i)
		}
		records[i] = r
	}
	return records
}

func drawDependencies(rng randomSource, r *trace.Request, recordIndex int) {
	r.SessionID = drawChoice(rng, "", "s", "t", "u")
	r.HasDelay = rng.drawOneIn(2)
	if r.HasDelay {
		r.DelayMicros = drawChoice[int64](rng, 0, 1000, 2500)
	}
	for recordIndex > 0 && rng.drawOneIn(4) {
		r.After = append(r.After, strconv.Itoa(rng.IntN(recordIndex)))
	}
}
