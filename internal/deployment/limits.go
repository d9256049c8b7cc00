package deployment

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// Limits are the engine limits whose defaults depend on the hardware and on each other. 0 means unset.
type Limits struct {
	NumGPUBlocks, MaxNumBatchedTokens, MaxNumSeqs, MaxModelLen int
}

// The defaults without hardware resemble Llama 3.1 8B on one H100.
const (
	DefaultTokenBudget     = 8192
	defaultBlockPoolTokens = 464_000
	defaultMaxModelLen     = 131_072
	defaultMaxNumSeqs      = 1024
)

// WithDefaults returns l with NumGPUBlocks, MaxNumSeqs and MaxModelLen filled in. hardware may be nil.
// It is separate from [Resolve] because validation and calibration distinguish an explicit limit from a derived one.
func (l Limits) WithDefaults(hardware *costmodel.Deployment, blockSize int, traceStats TraceStats) Limits {
	maxNumSeqs, contextTokens := defaultMaxNumSeqs, 0
	if hardware != nil {
		_, maxNumSeqs = hardware.DefaultBatchLimits()
		contextTokens = hardware.Model.ContextTokens
		l.NumGPUBlocks = cmp.Or(l.NumGPUBlocks, hardware.EstimateBlockCount(blockSize))
	}
	l.MaxNumSeqs = cmp.Or(l.MaxNumSeqs, min(maxNumSeqs, l.MaxNumBatchedTokens))
	if l.MaxModelLen == 0 {
		l.MaxModelLen = cmp.Or(contextTokens, max(defaultMaxModelLen, traceStats.MaxRequestTokens))
		if l.NumGPUBlocks != 0 {
			l.MaxModelLen = int(min(int64(l.MaxModelLen), int64(l.NumGPUBlocks-1)*int64(blockSize)))
		}
	}
	l.NumGPUBlocks = cmp.Or(l.NumGPUBlocks,
		costmodel.CountBlocks(max(defaultBlockPoolTokens, l.MaxModelLen), blockSize))
	return l
}
