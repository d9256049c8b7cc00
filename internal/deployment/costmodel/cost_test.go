package costmodel

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 1000) }

func newTestSetup(t *testing.T, modelName, gpuName string, gpuCount int) Setup {
	t.Helper()
	model, err := catalog.FindModel(modelName)
	if err != nil {
		t.Fatal(err)
	}
	gpu, err := catalog.FindGPU(gpuName)
	if err != nil {
		t.Fatal(err)
	}
	return NewSetup(model, gpu, gpuCount)
}

func TestStepMicrosMatchesKnownDurations(t *testing.T) {
	for _, testCase := range []struct {
		modelName, gpuName                                string
		gpuCount, requestCount, tokenCount, contextTokens int
		expectedMillis                                    float64
	}{
		{"llama-3.1-8b", "h100", 1, 1, 1, 1000, 6.45},
		{"llama-3.1-8b", "h100", 1, 1, 2048, 0, 48.74},
		{"llama-3.1-8b", "h100", 1, 1, 2048, 65536, 184.37},
		{"llama-3.1-70b", "h100", 4, 64, 1, 4000, 25.23},
		{"qwen3-30b-a3b", "h200", 1, 16, 1, 2000, 15.04},
		{"deepseek-v3", "b200", 8, 1, 8192, 32768, 389.19},
	} {
		deployment := Deployment{Setup: newTestSetup(t, testCase.modelName, testCase.gpuName, testCase.gpuCount)}
		request := ScheduledRequest{testCase.tokenCount, testCase.contextTokens, true}
		batch := slices.Repeat([]ScheduledRequest{request}, testCase.requestCount)
		asyncMicros := deployment.NewStepModel(true).StepMicros(Batch{OtherRequests: batch})
		syncMicros := deployment.NewStepModel(false).StepMicros(Batch{OtherRequests: batch})
		if math.Abs(float64(asyncMicros)/1e3-testCase.expectedMillis) > 0.0055 ||
			syncMicros-asyncMicros != int64(500+20*testCase.requestCount) {
			t.Errorf("%+v: got %d us, and %d us with the CPU time, expected %v ms",
				testCase, asyncMicros, syncMicros, testCase.expectedMillis)
		}
	}
}

func TestModelsMatchPublishedSizes(t *testing.T) {
	for name, expected := range map[string]struct {
		totalBillions, activeBillions float64 // activeBillions is 0 for a dense model
		kvBytesPerToken               int64
	}{
		"llama-3.1-8b": {8.0, 0, 131072}, "llama-3.1-70b": {70.6, 0, 327680}, "qwen3-8b": {8.2, 0, 147456},
		"qwen3-32b":     {32.8, 0, 262144},
		"qwen3-30b-a3b": {30.5, 3.0, 98304}, "qwen3-235b-a22b": {235.1, 21.6, 192512},
		"deepseek-v3": {671.0, 36.6, 70272},
		"kimi-k2":     {1026.4, 31.7, 70272}, "gpt-oss-120b": {116.8, 5.1, 36864},
	} {
		setup := newTestSetup(t, name, "h100", 1)
		totalBillions := math.Round(setup.Model.TotalWeights()/1e8) / 10
		activeBillions := math.Round(setup.Model.ActiveWeights()/1e8) / 10
		if totalBillions != expected.totalBillions || expected.activeBillions > 0 &&
			activeBillions != expected.activeBillions || setup.KVBytesPerGPU() != expected.kvBytesPerToken {
			t.Errorf("%s: got %v and %v billion weights and %d bytes a token, expected %v",
				name, totalBillions, activeBillions, setup.KVBytesPerGPU(), expected)
		}
	}
}

func TestEstimatedBlockCountMatchesKnownSizes(t *testing.T) {
	for _, testCase := range []struct {
		modelName, gpuName string
		expectedBlocks     int
	}{{"codellama-34b", "h100", 2610}, {"llama-2-7b", "h100", 7417}, {"llama-3.1-8b", "rtx-4090", 2633}} {
		setup := newTestSetup(t, testCase.modelName, testCase.gpuName, 1)
		setup.Utilization = 0.9
		if setup.EstimateBlockCount(16) != testCase.expectedBlocks {
			t.Errorf("%+v: got %d blocks, expected %d", testCase, setup.EstimateBlockCount(16), testCase.expectedBlocks)
		}
	}
}

func TestTierCapacityAndLoadTimeDependOnKind(t *testing.T) {
	setup := newTestSetup(t, "deepseek-v3", "b200", 8)
	const tierBytes = 200 * bytesPerGiB
	cpuTokens, mooncakeTokens := tierBytes/setup.TierBytesPerToken(CPU), tierBytes/setup.TierBytesPerToken(Mooncake)
	if cpuTokens != 381_994 || mooncakeTokens != 3_055_959 {
		t.Errorf("got %d cpu and %d mooncake tokens in 200 GiB, expected 381994 and 3055959", cpuTokens, mooncakeTokens)
	}
	// Each GPU has a separate link to the host, and all GPUs share one drive.
	expectedMicrosByKind := map[TierKind]int64{CPU: 13_000 + 16_342, Mooncake: 400 + 39_040, NVMe: 1000 + 1_124_352}
	for kind, expected := range expectedMicrosByKind {
		link := setup.DefaultLink(kind)
		transfer := Transfer{Linear{Base: link.Latency}, setup.ComputeLoadRate(kind, link.BytesPerSecond)}
		if actual := transfer.ComputeMicros(10_000); actual != expected {
			t.Errorf("load of 10,000 tokens from %s: got %d us, expected %d", kind, actual, expected)
		}
	}
	if setup := newTestSetup(t, "llama-3.1-8b", "h100", 1); setup.StoreTimePerToken() != 7282*time.Nanosecond {
		t.Errorf("got %v per token, expected 7.282us", setup.StoreTimePerToken())
	}
}

// computeReferenceMicros evaluates the formula of docs/simulate.md for each term and each request separately.
func computeReferenceMicros(setup *Setup, batch []ScheduledRequest) float64 {
	parameters, model, gpu, gpuCount := DefaultParameters(), &setup.Model, &setup.GPU, float64(setup.TensorParallelSize)
	peakFLOPS := parameters.ComputeScale * gpu.BF16TFLOPS * 1e12
	bandwidth := parameters.MemoryScale * gpu.MemoryGBps * 1e9 * gpu.Memory
	gemmFLOPS, layerCount, hiddenSize := peakFLOPS*gpu.GEMM, float64(model.NumLayers), float64(model.HiddenSize)
	if setup.nonExpertWeightType() == catalog.FP8 && gpu.FP8TFLOPS > 0 {
		gemmFLOPS = parameters.ComputeScale * gpu.FP8TFLOPS * 1e12 * gpu.FP8GEMM
	}
	var tokenCount, sampleCount, seconds float64
	isTiled := model.KVRank == 0 && slices.ContainsFunc(batch, func(request ScheduledRequest) bool {
		return request.Tokens > 1
	})
	for _, request := range batch {
		newTokens, contextTokens := float64(request.Tokens), float64(request.ContextTokens)
		windowTokens := float64(model.SlidingWindowTokens)
		pairFLOPs, decodePairFLOPs := model.PairFLOPs()
		if request.Tokens == 1 {
			pairFLOPs = decodePairFLOPs
		}
		fullLayerCount, windowLayerCount := float64(model.FullAttentionLayers()), float64(model.NumWindowLayers)
		queryCount := newTokens
		if isTiled {
			queryCount = max(newTokens, float64(gpu.QueryTile))
		}
		meanKeyCount, totalTokens := contextTokens+newTokens/2, contextTokens+newTokens
		pairCount := queryCount * (fullLayerCount*meanKeyCount + windowLayerCount*min(meanKeyCount, windowTokens))
		readTokens := fullLayerCount*totalTokens + windowLayerCount*min(totalTokens, windowTokens+newTokens)
		seconds += max(pairFLOPs*pairCount/(gpuCount*peakFLOPS*gpu.Attention),
			setup.computeLayerKVBytes(setup.TensorParallelSize)*readTokens/bandwidth)
		tokenCount += newTokens
		if request.SamplesToken {
			sampleCount++
		}
	}
	seconds += math.Hypot(2*model.NonExpertWeights()*tokenCount/gemmFLOPS,
		model.NonExpertWeights()*setup.nonExpertWeightType().BytesPerWeight()/bandwidth) / gpuCount
	seconds += tokenCount*(20*layerCount*hiddenSize+6*model.CountActivations()/gpuCount)/bandwidth +
		layerCount*parameters.LayerMicros/1e6
	if sampleCount > 0 {
		seconds += math.Hypot(2*model.HeadWeights()*sampleCount/(peakFLOPS*gpu.GEMM),
			2*model.HeadWeights()/bandwidth) / gpuCount
	}
	if model.NumExperts > 0 {
		expertWeights := model.CountExpertWeights(model.NumExperts)
		activeFraction := float64(model.NumActiveExperts) / float64(model.NumExperts)
		readFraction := 1 - math.Pow(1-activeFraction, tokenCount)
		seconds += math.Hypot(2*expertWeights*activeFraction*tokenCount/(peakFLOPS*parameters.ExpertEfficiency),
			expertWeights*setup.WeightType().BytesPerWeight()*readFraction/bandwidth) / gpuCount
		seconds += layerCount * parameters.ExpertLayerMicros / 1e6
	}
	bandwidthGBps, latencyMicros := gpu.PairGBps, gpu.PairMicros
	if setup.TensorParallelSize > 2 {
		bandwidthGBps, latencyMicros = gpu.GroupGBps, gpu.GroupMicros
	}
	if setup.TensorParallelSize > 1 {
		seconds += 2 * layerCount *
			(latencyMicros/1e6 + tokenCount*2*hiddenSize*2*(gpuCount-1)/gpuCount/(bandwidthGBps*1e9))
	}
	return 1e6*seconds + 1e3*(parameters.StepMillis+parameters.SequenceMillis*float64(len(batch)))
}

func drawDeployment(t *rapid.T) Deployment {
	setup := NewSetup(rapid.SampledFrom(catalog.ListModels()).Draw(t, "model"),
		rapid.SampledFrom(catalog.ListGPUs()).Draw(t, "gpu"), 1<<rapid.IntRange(0, 3).Draw(t, "gpus"))
	setup.Quantization = rapid.SampledFrom(catalog.ListQuantizations()).Draw(t, "weights")
	setup.KVType = rapid.SampledFrom(catalog.ListKVTypes()).Draw(t, "kv")
	return Deployment{Setup: setup}
}

func drawBatch(t *rapid.T, tokenGenerator *rapid.Generator[int]) []ScheduledRequest {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) ScheduledRequest {
		tokenCount := tokenGenerator.Draw(t, "tokens")
		return ScheduledRequest{
			tokenCount, rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(0, 200_000)).Draw(t, "context"),
			tokenCount == 1 || rapid.Bool().Draw(t, "samples"),
		}
	}), 1, 40).Draw(t, "batch")
}

func TestRooflineMatchesReferenceFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deployment, batch := drawDeployment(t), drawBatch(t, rapid.OneOf(rapid.Just(1), rapid.IntRange(1, 8192)))
		// The roofline sums the decodes before it takes the maximum, so its result can differ from expected by the cost
		// of half a context token for each decode.
		expected := computeReferenceMicros(&deployment.Setup, batch)
		actual := deployment.NewStepModel(false).StepMicros(Batch{OtherRequests: batch})
		if math.Abs(float64(actual)-expected) > 0.5+0.2*float64(len(batch)) {
			t.Fatalf("got %d us, expected %v", actual, expected)
		}
	})
}

func TestAppendDecodeMicrosMatchesSingleSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deployment, batch := drawDeployment(t), drawBatch(t, rapid.Just(1))
		maxSteps := rapid.IntRange(1, 300).Draw(t, "steps")
		deployment.DataParallelSize = rapid.IntRange(0, 3).Draw(t, "engines")
		model := deployment.NewStepModel(rapid.Bool().Draw(t, "async"))
		stepMicros, isConstant := model.AppendDecodeMicros(nil, Batch{OtherRequests: batch}, maxSteps)
		if isConstant || len(stepMicros) == 0 || len(stepMicros) > maxSteps || !slices.IsSorted(stepMicros) {
			t.Fatalf("got %v and isConstant %v, expected 1 to %d non-decreasing durations and false",
				stepMicros, isConstant, maxSteps)
		}
		for stepIndex, actual := range stepMicros {
			if expected := model.StepMicros(Batch{OtherRequests: batch}); actual != expected {
				t.Fatalf("step %d: got %d us, expected %d", stepIndex, actual, expected)
			}
			for i := range batch {
				batch[i].ContextTokens++
			}
		}
	})
}
