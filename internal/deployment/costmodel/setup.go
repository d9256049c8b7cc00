package costmodel

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
)

// A Setup is a model on its GPUs.
type Setup struct {
	Model catalog.Model
	GPU   catalog.GPU
	Parallelism
	Quantization catalog.Quantization
	KVType       catalog.KVType
	// Utilization is the fraction of each GPU's memory that vLLM may use.
	Utilization float64
}

// Parallelism describes the partitioning of a model across GPUs.
type Parallelism struct {
	// TensorParallelSize is the number of GPUs across which each layer of one engine is sharded.
	TensorParallelSize int
	// DataParallelSize, if above 1, is the number of engines that partition the experts, and therefore run their steps
	// together. DataParallelSize is set only for measured runs.
	DataParallelSize int
}

// GPUCount returns the number of GPUs of all ranks.
func (p Parallelism) GPUCount() int { return p.TensorParallelSize * p.countEngines() }

func (p Parallelism) countEngines() int { return max(p.DataParallelSize, 1) }

// NewSetup returns a setup with vLLM's defaults.
func NewSetup(model catalog.Model, gpu catalog.GPU, gpuCount int) Setup {
	return Setup{
		Model: model, GPU: gpu, TensorParallelSize: gpuCount, Quantization: catalog.AutoQuantization,
		KVType: catalog.AutoKVType, Utilization: 0.92,
	}
}

// String returns the model name with the GPU count and type, such as "llama-3.1-70b on 4 x h100".
func (s *Setup) String() string { return s.Model.Name + " on " + s.formatGPUs() }

func (s *Setup) formatGPUs() string { return fmt.Sprintf("%d x %s", s.GPUCount(), s.GPU.Name) }

// WeightType returns the weight type that s.Quantization sets, or the checkpoint's weight type if s.Quantization is
// auto.
func (s *Setup) WeightType() catalog.Quantization {
	if s.Quantization == catalog.AutoQuantization {
		return s.Model.Quantization.CanonicalType()
	}
	return s.Quantization.CanonicalType()
}

// KVValueBytes returns the size of a value in the KV cache.
func (s *Setup) KVValueBytes() float64 {
	if s.KVType == catalog.AutoKVType && s.Model.HasFP8KV {
		return 1
	}
	return s.KVType.BytesPerValue()
}

// nonExpertWeightType returns the type of the weights outside the experts.
func (s *Setup) nonExpertWeightType() catalog.Quantization {
	if s.Model.QuantizesExpertsOnly {
		return catalog.Unquantized
	}
	return s.WeightType()
}

// DefaultBatchLimits returns vLLM's defaults of --max-num-batched-tokens and --max-num-seqs for the GPU.
func (s *Setup) DefaultBatchLimits() (tokenBudget, maxNumSeqs int) {
	if s.GPU.MemoryGiB >= 70 && !strings.Contains(strings.ToLower(s.GPU.Name), "a100") {
		return 8192, 1024
	}
	return 2048, 256
}

// A Deployment has all inputs of the step time model.
type Deployment struct {
	Setup
	// Calibration is nil for the default parameters.
	Calibration *Calibration
	// IsMeasuredAtClient adds the client's overhead to the latencies that the server measures.
	IsMeasuredAtClient bool
}

// Parameters returns the parameters of d.Calibration, or the default parameters.
func (d *Deployment) Parameters() Parameters {
	return cmp.Or(d.Calibration, &Calibration{Parameters: DefaultParameters()}).Parameters
}

// FrontEndLatency returns a function that computes the microseconds from a request's arrival until the scheduler
// receives it.
func (d *Deployment) FrontEndLatency() func(promptTokens int) int64 {
	parameters := d.Parameters()
	if !d.IsMeasuredAtClient {
		parameters.ClientMillis, parameters.ClientTokenMicros = 0, 0
	}
	return func(promptTokens int) int64 {
		fixedMicros := float64(1e3 * (parameters.RequestMillis + parameters.ClientMillis))
		return roundMicros(fixedMicros + float64(parameters.ClientTokenMicros*float64(promptTokens)))
	}
}
