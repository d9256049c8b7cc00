package costmodel

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
)

// A Requirement is a setup whose block pool must have a capacity of at least Tokens. Setup.GPU and
// Setup.TensorParallelSize may be unset.
type Requirement struct {
	Setup             Setup
	Tokens, BlockSize int
}

// A GPUChoice is the GPU type and count for the setups in which GPU or TensorParallelSize is unset.
type GPUChoice struct {
	GPU   catalog.GPU
	Count int
}

// Apply returns setup with its unset GPU type and count filled in.
func (c GPUChoice) Apply(setup Setup) Setup {
	setup.GPU, setup.TensorParallelSize = cmp.Or(setup.GPU, c.GPU), cmp.Or(setup.TensorParallelSize, c.Count)
	return setup
}

// ChooseGPUs returns the smallest GPU type, and the smallest count up to maxCount, that satisfy all requirements. If no
// choice satisfies all requirements, ChooseGPUs maximizes the number of setups that can start, and then the number of
// satisfied requirements.
func ChooseGPUs(requirements []Requirement, maxCount int) (bestChoice GPUChoice) {
	bestStartableCount, bestSatisfiedCount := -1, -1
	for _, gpu := range listCandidateGPUs() {
		for gpuCount := 1; gpuCount <= maxCount; gpuCount *= 2 {
			choice, startableCount, satisfiedCount := GPUChoice{gpu, gpuCount}, 0, 0
			for _, requirement := range requirements {
				setup := choice.Apply(requirement.Setup)
				if setup.HasCapacity(1, requirement.BlockSize) {
					startableCount++
				}
				if setup.HasCapacity(requirement.Tokens, requirement.BlockSize) {
					satisfiedCount++
				}
			}
			isBetter := startableCount > bestStartableCount ||
				startableCount == bestStartableCount && satisfiedCount > bestSatisfiedCount
			if isBetter {
				bestChoice, bestStartableCount, bestSatisfiedCount = choice, startableCount, satisfiedCount
			}
		}
	}
	return bestChoice
}

// GPUsPerNode is the maximum GPU count that kvlens chooses if --tensor-parallel-size is unset.
const GPUsPerNode = 8

// WithSmallestGPUs returns s with its unset GPU type and count set to the smallest that have capacity for tokenCount
// tokens.
func (s Setup) WithSmallestGPUs(tokenCount, blockSize int) Setup {
	return ChooseGPUs([]Requirement{{s, tokenCount, blockSize}}, GPUsPerNode).Apply(s)
}
