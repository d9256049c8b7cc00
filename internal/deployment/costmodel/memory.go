package costmodel

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const bytesPerGiB = 1 << 30

// WeightBytes returns the size of the weights on one GPU.
func (s *Setup) WeightBytes() float64 {
	model := &s.Model
	expertWeights := model.CountExpertWeights(model.NumExperts)
	expertBytes := expertWeights * s.WeightType().BytesPerWeight() / float64(s.countEngines())
	nonExpertBytes := float64(model.NonExpertWeights() * s.nonExpertWeightType().BytesPerWeight())
	return (nonExpertBytes + expertBytes + float64(2*model.EmbeddingWeights())) / float64(s.TensorParallelSize)
}

// computeLayerKVBytes returns the KV size of one token in one layer, on one of gpuCount GPUs.
func (s *Setup) computeLayerKVBytes(gpuCount int) float64 {
	return s.Model.CountKVValues(gpuCount) * s.KVValueBytes()
}

// computeKVBytes returns the KV size of one token on one of gpuCount GPUs. It excludes the sliding window layers,
// whose KV is small, unless the model has no full attention layer.
func (s *Setup) computeKVBytes(gpuCount int) int64 {
	layerCount := cmp.Or(s.Model.FullAttentionLayers(), s.Model.NumWindowLayers)
	return int64(s.computeLayerKVBytes(gpuCount) * float64(layerCount))
}

// KVBytesPerGPU returns the KV size of one token on one GPU.
func (s *Setup) KVBytesPerGPU() int64 { return s.computeKVBytes(s.TensorParallelSize) }

// TotalKVBytes returns the KV size of one token, summed over the GPUs of an engine.
func (s *Setup) TotalKVBytes() int64 { return s.KVBytesPerGPU() * int64(s.TensorParallelSize) }

// reservedBytes returns the memory that vLLM reserves on each GPU for activations, CUDA graphs and communication.
func (s *Setup) reservedBytes() float64 {
	if s.GPUCount() > 1 {
		return 4.5 * bytesPerGiB
	}
	return 1.5 * bytesPerGiB
}

func (s *Setup) usableBytes() float64 { return float64(s.GPU.MemoryGiB * bytesPerGiB * s.Utilization) }
func (s *Setup) availableKVBytes() float64 {
	return s.usableBytes() - s.WeightBytes() - s.reservedBytes()
}

// EstimateBlockCount returns the block count of the block pool, including the null block. The count is less than 2 if
// the model does not fit.
func (s *Setup) EstimateBlockCount(blockSize int) int {
	return int(min(max(s.availableKVBytes(), 0)/(float64(s.KVBytesPerGPU())*float64(blockSize)), limits.MaxBlocks))
}

// EstimateTokenCapacity returns the capacity of the block pool in tokens.
func (s *Setup) EstimateTokenCapacity(blockSize int) int64 {
	return int64(max(s.EstimateBlockCount(blockSize)-1, 0)) * int64(blockSize)
}

// HasCapacity reports whether vLLM can start, with a block pool whose capacity is at least tokenCount.
func (s *Setup) HasCapacity(tokenCount, blockSize int) bool {
	return s.Model.SupportsTensorParallelSize(s.TensorParallelSize) &&
		s.EstimateTokenCapacity(blockSize) >= int64(max(tokenCount, 1))
}

// CheckTensorParallelSize returns an error if the model cannot be partitioned across s.TensorParallelSize GPUs.
func (s *Setup) CheckTensorParallelSize() error {
	if s.Model.SupportsTensorParallelSize(s.TensorParallelSize) {
		return nil
	}
	var supportedSizes []string
	for gpuCount := 1; gpuCount <= 16; gpuCount++ {
		if s.Model.SupportsTensorParallelSize(gpuCount) {
			supportedSizes = append(supportedSizes, fmt.Sprint(gpuCount))
		}
	}
	return fmt.Errorf("--tensor-parallel-size %d cannot divide the attention heads of %s; use %s",
		s.TensorParallelSize, s.Model.Name, humanize.JoinWithOr(supportedSizes))
}

// CheckCapacity returns a [*DoesNotFitError] if the capacity of the block pool is less than tokenCount, or the error of
// [Setup.CheckTensorParallelSize].
func (s *Setup) CheckCapacity(tokenCount, blockSize int) error {
	switch {
	case s.HasCapacity(tokenCount, blockSize):
		return nil
	case !s.Model.SupportsTensorParallelSize(s.TensorParallelSize):
		return s.CheckTensorParallelSize()
	}
	return &DoesNotFitError{Setup: *s, RequiredTokens: tokenCount, BlockSize: blockSize}
}

// A DoesNotFitError reports that GPU memory is too small for the weights and a block pool of RequiredTokens.
type DoesNotFitError struct {
	Setup                     Setup
	RequiredTokens, BlockSize int
}

// Error returns a message with the additional memory that each GPU needs, and the flags with which the model would fit.
func (e *DoesNotFitError) Error() string {
	setup, tokenCount, blockSize := &e.Setup, e.RequiredTokens, e.BlockSize
	switch {
	case setup.availableKVBytes() <= 0:
		return fmt.Sprintf("%s does not fit on %s: each GPU needs %s more memory, because the weights use %s and "+
			"vLLM reserves %s of the %s that --gpu-memory-utilization %v allows. %s",
			setup.Model.Name, setup.formatGPUs(),
			humanize.FormatBytes(-setup.availableKVBytes()),
			humanize.FormatBytes(setup.WeightBytes()), humanize.FormatBytes(setup.reservedBytes()),
			humanize.FormatBytes(setup.usableBytes()), setup.Utilization, setup.formatFitHints(tokenCount, blockSize))
	case tokenCount <= 1:
		return fmt.Sprintf("%s leaves %s on each GPU for the KV cache, less than two blocks of --block-size %d. %s",
			setup, humanize.FormatBytes(setup.availableKVBytes()), blockSize,
			setup.formatFitHints(tokenCount, blockSize))
	}
	blockPoolTokens := setup.EstimateTokenCapacity(blockSize)
	return fmt.Sprintf("--max-model-len %d exceeds the %s tokens of KV cache of %s: each GPU needs %s more memory. "+
		"Decrease it to %d or less. %s",
		tokenCount, humanize.FormatInt(blockPoolTokens), setup,
		humanize.FormatBytes(float64(int64(tokenCount)-blockPoolTokens)*float64(setup.KVBytesPerGPU())),
		blockPoolTokens,
		setup.formatFitHints(tokenCount, blockSize))
}

// formatFitHints returns a sentence that lists, for the GPU count, the weight type and the GPU type, the smallest
// change after which the block pool has capacity for tokenCount tokens.
func (s *Setup) formatFitHints(tokenCount, blockSize int) string {
	var hints []string
	addHintIfFits := func(flagText string, candidate Setup) bool {
		hasCapacity := candidate.HasCapacity(tokenCount, blockSize)
		if hasCapacity {
			hints = append(hints,
				fmt.Sprintf("%s (a block pool of %s tokens)", flagText,
					humanize.FormatInt(candidate.EstimateTokenCapacity(blockSize))))
		}
		return hasCapacity
	}
	// Larger GPU counts are listed until the block pool has capacity for the model's context length.
	for candidate := *s; candidate.TensorParallelSize < 64; {
		candidate.TensorParallelSize++
		gpuCount := candidate.TensorParallelSize
		if isPowerOfTwo := gpuCount&(gpuCount-1) == 0; !isPowerOfTwo {
			continue
		}
		hasCapacity := addHintIfFits(fmt.Sprint("--tensor-parallel-size ", gpuCount), candidate)
		if hasCapacity &&
			(tokenCount > 1 || len(hints) > 1 || candidate.HasCapacity(s.Model.ContextTokens, blockSize)) {
			break
		}
	}
	if quantizedSetup := *s; s.WeightType() == catalog.Unquantized {
		quantizedSetup.Quantization = catalog.FP8
		addHintIfFits("--quantization fp8", quantizedSetup)
	}
	for _, gpu := range listCandidateGPUs() {
		largerGPUSetup := *s
		largerGPUSetup.GPU = gpu
		hasCapacity := addHintIfFits("--gpu "+gpu.Name, largerGPUSetup)
		if hasCapacity {
			break
		}
	}
	if len(hints) == 0 {
		return "No single change of the GPU type, GPU count or weight type makes it fit"
	}
	return "It fits with " + strings.Join(hints, ", or ")
}

// listCandidateGPUs returns the GPU types that kvlens chooses from if --gpu is unset, from the smallest to the largest.
func listCandidateGPUs() (gpus []catalog.GPU) {
	for _, name := range []string{catalog.DefaultGPU, "h200", "b200", "gb300"} {
		gpu, _ := catalog.FindGPU(name) // these GPUs are built in
		gpus = append(gpus, gpu)
	}
	return gpus
}
