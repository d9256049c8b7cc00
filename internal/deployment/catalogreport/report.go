// Package catalogreport builds the report of kvlens catalog: the models and GPUs, with their block pool sizes.
package catalogreport

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A Report is the JSON document of a catalog.
type Report struct {
	Schema    string `json:"schema"`
	Kind      string `json:"kind"`
	BlockSize int    `json:"block_size"`
	// Models has the block pool of each model on one GPU type. GPUs has the block pool of one model on each GPU type.
	Models   []Model         `json:"models"`
	GPUs     []GPU           `json:"gpus"`
	Warnings []trace.Warning `json:"warnings"`
}

// A Model is an element of Report.Models.
type Model struct {
	Name             string `json:"name"`
	Parameters       int64  `json:"parameters"`
	ActiveParameters int64  `json:"active_parameters"`
	// ContextTokens is nil if the context length is unknown.
	ContextTokens *int   `json:"context_tokens"`
	WeightType    string `json:"weight_type"`
	// WeightBytes and KVBytes are for a tensor-parallel size of 1.
	WeightBytes int64 `json:"weight_bytes"`
	KVBytes     int64 `json:"kv_bytes_per_token"`
	Pool        Pool  `json:"pool"`
	// Config is a valid file for --model.
	Config catalog.Model `json:"config"`
}

// A GPU is an element of Report.GPUs.
type GPU struct {
	Name string `json:"name"`
	Pool Pool   `json:"pool"`
	// Config is a valid file for --gpu.
	Config catalog.GPU `json:"config"`
}

// A Pool is the block pool of a model on TensorParallelSize GPUs.
type Pool struct {
	Model              string `json:"model"`
	GPU                string `json:"gpu"`
	TensorParallelSize int    `json:"tensor_parallel_size"`
	KVBytes            int64  `json:"kv_bytes_per_token_per_gpu"`
	// Blocks and Tokens are nil if the model does not fit. Tokens excludes the null block.
	Blocks *int   `json:"num_gpu_blocks"`
	Tokens *int64 `json:"tokens"`
}

// New returns the report of the built-in models and GPUs, preceded by baseSetup.Model and baseSetup.GPU if they are
// user-defined. If the tensor-parallel size is unset, each block pool uses the fewest GPUs that fit the model's context
// length.
func New(baseSetup costmodel.Setup, blockSize int) *Report {
	catalogReport := &Report{Schema: report.Schema, Kind: "catalog", BlockSize: blockSize, Warnings: []trace.Warning{}}
	catalogReport.Warnings = append(catalogReport.Warnings, catalog.ListWarnings[trace.Warning](&baseSetup.Model)...)
	defaultModel, _ := catalog.FindModel(catalog.DefaultModel) // the defaults are built in
	defaultGPU, _ := catalog.FindGPU(catalog.DefaultGPU)
	baseSetup.Model, baseSetup.GPU = cmp.Or(baseSetup.Model, defaultModel), cmp.Or(baseSetup.GPU, defaultGPU)

	setup := baseSetup
	for _, setup.Model = range prependIfMissing(catalog.ListModels(), baseSetup.Model) {
		singleGPUSetup := setup
		singleGPUSetup.TensorParallelSize = 1
		entry := Model{
			Name: setup.Model.Name, Parameters: int64(setup.Model.TotalWeights()),
			ActiveParameters: int64(setup.Model.ActiveWeights()), WeightType: string(setup.WeightType()),
			WeightBytes: int64(singleGPUSetup.WeightBytes()), KVBytes: singleGPUSetup.KVBytesPerGPU(),
			Pool: computeBlockPool(setup, blockSize), Config: setup.Model,
		}
		if setup.Model.ContextTokens > 0 {
			entry.ContextTokens = new(setup.Model.ContextTokens)
		}
		catalogReport.Models = append(catalogReport.Models, entry)
	}
	setup = baseSetup
	for _, setup.GPU = range prependIfMissing(catalog.ListGPUs(), baseSetup.GPU) {
		entry := GPU{setup.GPU.Name, computeBlockPool(setup, blockSize), setup.GPU}
		catalogReport.GPUs = append(catalogReport.GPUs, entry)
	}
	return catalogReport
}

func prependIfMissing[T comparable](builtInEntries []T, entry T) []T {
	if slices.Contains(builtInEntries, entry) {
		return builtInEntries
	}
	return slices.Insert(builtInEntries, 0, entry)
}

func computeBlockPool(setup costmodel.Setup, blockSize int) Pool {
	setup = setup.WithSmallestGPUs(setup.Model.ContextTokens, blockSize)
	blockPool := Pool{
		Model: setup.Model.Name, GPU: setup.GPU.Name, TensorParallelSize: setup.TensorParallelSize,
		KVBytes: setup.KVBytesPerGPU(),
	}
	if setup.HasCapacity(1, blockSize) {
		blockPool.Blocks = new(setup.EstimateBlockCount(blockSize))
		blockPool.Tokens = new(setup.EstimateTokenCapacity(blockSize))
	}
	return blockPool
}
