package simulate

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// Hardware is a model deployed on GPUs, from which the step times and the block pool size are derived. [ConfigFor]
// creates a Hardware, which is immutable and safe for concurrent use.
type Hardware costmodel.Handle

func (h *Hardware) unwrap() *costmodel.Deployment { return costmodel.Unwrap(h) }

// ConfigFor returns vLLM's server defaults for model on tensorParallelSize GPUs, with roofline step times. As for
// --model and --gpu, model and gpu are each a name that "kvlens catalog" lists, or a file path.
func ConfigFor(model, gpu string, tensorParallelSize int) (Config, error) {
	modelSpec, _, modelErr := catalog.OpenModel(model)
	gpuSpec, _, gpuErr := catalog.OpenGPU(gpu)
	sizeErr := checkCount("tensor-parallel-size", tensorParallelSize, 1, limits.MaxGPUs)
	if err := cmp.Or(modelErr, gpuErr, sizeErr); err != nil {
		return Config{}, err
	}
	config := DefaultConfig()
	setup := costmodel.NewSetup(modelSpec, gpuSpec, tensorParallelSize)
	settings := deployment.Settings{Setup: setup, BlockSize: config.BlockSize}
	resolved, err := deployment.Resolve(settings, deployment.TraceStats{})
	if err != nil {
		return Config{}, err
	}
	config.Hardware = (*Hardware)(resolved.Hardware)
	config.MaxNumBatchedTokens = resolved.Limits.MaxNumBatchedTokens
	config.StepBase, config.StepPerToken, config.AsyncScheduling = 0, 0, resolved.AsyncScheduling
	return config, config.Validate()
}

// rooflineDeployment returns the deployment from which the step times are computed, or nil if the step times are
// linear.
func (c *Config) rooflineDeployment() *costmodel.Deployment {
	if c.StepBase != 0 || c.StepPerToken != 0 {
		return nil
	}
	return c.Hardware.unwrap()
}
