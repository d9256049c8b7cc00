package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/tools/docgen"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// An aggregateResult is the result of a closed-loop benchmark that has no per-request data.
type aggregateResult struct {
	Model, GPU   string
	GPUCount     int `json:"tp"`
	Concurrency  int
	InputTokens  int     `json:"input_length"`
	OutputTokens int     `json:"output_length"`
	TPOTMillis   float64 `json:"tpot_ms"`
}

// resolveModel returns the architecture of a.Model. Of the benchmarked models, only gpt-oss is in the catalog under
// the name that the benchmark uses.
func (a *aggregateResult) resolveModel() (catalog.Model, error) {
	switch a.Model {
	case "deepseek-ai/DeepSeek-R1":
		return catalog.FindModel("deepseek-v3")
	case "moonshotai/Kimi-K2.5":
		model, err := catalog.FindModel("kimi-k2")
		model.Quantization, model.QuantizesExpertsOnly = catalog.INT4, true
		return model, err
	case "MiniMaxAI/MiniMax-M2.5":
		return catalog.Model{
			Name:       "minimax-m2.5",
			NumLayers:  62,
			HiddenSize: 3072,
			NumHeads:   48,
			NumKVHeads: 8,
			HeadSize:   128,
			VocabSize:  200064,
			MoEConfig: catalog.MoEConfig{
				NumExperts:       256,
				NumActiveExperts: 8,
				ExpertSize:       1536,
			},
			Quantization: catalog.FP8,
		}, nil
	}
	return catalog.FindModel(a.Model)
}

// buildConfig returns the simulation config of the benchmark, with a block pool that never fills.
func (a *aggregateResult) buildConfig() (simulate.Config, error) {
	model, err := a.resolveModel()
	if err != nil {
		return simulate.Config{}, err
	}
	config, err := simulate.ConfigFor(catalog.DefaultModel, a.GPU, 1)
	if err != nil {
		return simulate.Config{}, err
	}
	hardware := *costmodel.Unwrap(config.Hardware)
	hardware.Model, hardware.TensorParallelSize = model, a.GPUCount
	config.Hardware = costmodel.Wrap[simulate.Hardware](hardware)
	config.NumGPUBlocks, config.Load.Concurrency = limits.MaxBlocks, a.Concurrency
	return config, nil
}

// generateTrace returns a native trace with five requests per concurrency slot, and at least 20. Input and output
// lengths are uniformly distributed from 80% to 100% of the nominal lengths.
func (a *aggregateResult) generateTrace() *bytes.Buffer {
	var buffer bytes.Buffer
	writer, random := trace.NewWriter(&buffer), rand.New(rand.NewPCG(1, 1))
	sampleLength := func(nominalTokens int) int {
		return nominalTokens - int(random.Uint64()%uint64(nominalTokens/5+1))
	}
	for i := range max(5*a.Concurrency, 20) {
		request := trace.Request{
			ID:           strconv.Itoa(i),
			HasTimestamp: true,
			InputLength:  sampleLength(a.InputTokens),
			OutputLength: sampleLength(a.OutputTokens),
		}
		_ = writer.Write(&request) // a write to a bytes.Buffer never fails
	}
	return &buffer
}

// predictTPOTMillis simulates the benchmark and returns the mean time per output token.
func (a *aggregateResult) predictTPOTMillis(ctx context.Context) (float64, error) {
	config, err := a.buildConfig()
	if err != nil {
		return 0, err
	}
	requests, err := trace.Load(ctx, trace.NewReader(a.generateTrace(), "generated trace", trace.Options{}))
	if err != nil {
		return 0, err
	}
	result, err := simulate.Run(ctx, requests, config)
	if err != nil {
		return 0, err
	}
	return *report.NewSimulation(requests.Summary(), result).TPOT.Mean, nil
}

// evaluateAggregates simulates each benchmark in the gzipped JSONL file at path, and returns a Markdown table of the
// absolute error in time per output token, by model.
func evaluateAggregates(ctx context.Context, path string) (string, error) {
	compressedData, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressedData))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	var allErrorPercents []float64
	errorPercentsByModel := map[string][]float64{}
	for decoder := json.NewDecoder(reader); decoder.More(); {
		var benchmark aggregateResult
		if err := decoder.Decode(&benchmark); err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		predictedMillis, err := benchmark.predictTPOTMillis(ctx)
		if err != nil {
			return "", fmt.Errorf("%s: %+v: %w", path, benchmark, err)
		}
		errorPercent := 100 * math.Abs(predictedMillis/benchmark.TPOTMillis-1)
		errorPercentsByModel[benchmark.Model] = append(errorPercentsByModel[benchmark.Model], errorPercent)
		allErrorPercents = append(allErrorPercents, errorPercent)
	}
	table := docgen.FormatHeader("model", "benchmarks", "median", "p90", "max")
	for _, modelName := range slices.Sorted(maps.Keys(errorPercentsByModel)) {
		table += formatAggregateRow(modelName, errorPercentsByModel[modelName])
	}
	return table + formatAggregateRow("all", allErrorPercents), nil
}

func formatAggregateRow(label string, errorPercents []float64) string {
	distribution := stats.ComputeDistribution(errorPercents, stats.UnitCount)
	return docgen.FormatRow(
		label,
		strconv.Itoa(len(errorPercents)),
		fmt.Sprintf("%.0f", *distribution.P50),
		fmt.Sprintf("%.0f", *distribution.P90),
		fmt.Sprintf("%.0f", *distribution.Max),
	)
}
