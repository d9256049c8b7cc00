package deployment

import (
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// ChooseGPUs returns the GPU type and count for all of requirements whose GPU or TensorParallelSize is unset.
func ChooseGPUs(requirements []costmodel.Requirement) *costmodel.GPUChoice {
	maxGPUCount := 1 // vLLM's default, which applies if the GPU type is set
	isUnset := func(requirement costmodel.Requirement) bool {
		return requirement.Setup.GPU.Name == "" && requirement.Setup.TensorParallelSize == 0
	}
	if slices.ContainsFunc(requirements, isUnset) {
		maxGPUCount = costmodel.GPUsPerNode
	}
	return new(costmodel.ChooseGPUs(requirements, maxGPUCount))
}

// ChooseGridGPUs is like [ChooseGPUs], except that it chooses more than the default GPU count if requirements have
// different setups, and one setup cannot start with the default count.
func ChooseGridGPUs(requirements []costmodel.Requirement) *costmodel.GPUChoice {
	defaultChoice := ChooseGPUs(requirements)
	largerChoice := costmodel.ChooseGPUs(requirements, costmodel.GPUsPerNode)
	hasOtherSetup := func(requirement costmodel.Requirement) bool { return requirement.Setup != requirements[0].Setup }
	needsLargerChoice := func(requirement costmodel.Requirement) bool {
		return !new(defaultChoice.Apply(requirement.Setup)).HasCapacity(1, requirement.BlockSize) &&
			new(largerChoice.Apply(requirement.Setup)).HasCapacity(1, requirement.BlockSize)
	}
	if slices.ContainsFunc(requirements, hasOtherSetup) && slices.ContainsFunc(requirements, needsLargerChoice) {
		return &largerChoice
	}
	return defaultChoice
}
