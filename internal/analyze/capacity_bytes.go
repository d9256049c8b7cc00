package analyze

import (
	"math"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/trace"
)

// AddCapacityBytes converts the report's capacities to KV cache bytes, summed over the GPUs of setup. If the trace is
// not measured in tokens, AddCapacityBytes adds a warning instead.
func (r *Report) AddCapacityBytes(setup *costmodel.Setup) {
	if r.Input.Unit != "tokens" {
		r.Warnings = append(r.Warnings, trace.Warning{
			Code:    "option_no_effect",
			Message: "--model has no effect, since the trace is counted in bytes of text and not in tokens",
		})
		return
	}
	r.Warnings = append(r.Warnings, catalog.ListWarnings[trace.Warning](&setup.Model)...)
	bytesPerToken := setup.TotalKVBytes()
	r.Blocks.KVBytesPerToken = &bytesPerToken
	convertToBytes := func(blockCount int64) *int64 {
		return new(min(blockCount*int64(*r.Blocks.BlockSize), math.MaxInt64/bytesPerToken) * bytesPerToken)
	}
	for i := range r.Curve {
		r.Curve[i].CapacityBytes = convertToBytes(r.Curve[i].CapacityBlocks)
	}
	for i := range r.RequiredCapacities {
		r.RequiredCapacities[i].CapacityBytes = convertToBytes(r.RequiredCapacities[i].CapacityBlocks)
	}
}
