package deployment

import (
	"fmt"
	"math"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A BlockPoolUnit is the unit of a [BlockPoolSize].
type BlockPoolUnit int

// These are the units of a block pool size. The zero BlockPoolUnit means that the size is unset.
const (
	UnitTokens BlockPoolUnit = iota + 1
	UnitBytesPerGPU
)

// A BlockPoolSize is the size of the block pool in tokens or bytes. If Unit is set, the size replaces
// Limits.NumGPUBlocks.
type BlockPoolSize struct {
	Unit   BlockPoolUnit
	Amount int
	// MeasurementSetup is the hardware on which a size in tokens was measured, or nil for the hardware being resolved.
	MeasurementSetup *costmodel.Setup
}

// applyBlockPoolSize converts blockPoolSize to r.Limits.NumGPUBlocks. A size in bytes requires r.Setup to be complete.
func (r *Resolved) applyBlockPoolSize(blockPoolSize BlockPoolSize, blockSize int) error {
	var flagName string
	var blockCount int64
	switch {
	case blockPoolSize.Unit == UnitTokens && blockPoolSize.MeasurementSetup != nil && r.Requirement != nil:
		return r.convertMeasuredBlockPool(blockPoolSize, blockSize)
	case blockPoolSize.Unit == UnitTokens:
		flagName, blockCount = "kv-cache-size-tokens", int64(blockPoolSize.Amount/blockSize)
	case blockPoolSize.Unit == UnitBytesPerGPU:
		flagName, blockCount = "kv-cache-memory-bytes", int64(blockPoolSize.Amount/blockSize)/r.Setup.KVBytesPerGPU()
	default:
		return nil
	}
	if blockCount < 2 || blockCount > limits.MaxBlocks {
		return fmt.Errorf("--%s results in a block pool of %s of %s; the block count must be from 2 to %s", flagName,
			humanize.FormatCount(blockCount, "block"), humanize.FormatCount(blockSize, "token"),
			humanize.FormatInt(limits.MaxBlocks))
	}
	r.Limits.NumGPUBlocks = int(blockCount)
	return nil
}

// convertMeasuredBlockPool sets the block count to the measured size, converted from blockPoolSize.MeasurementSetup to
// r.Setup.
func (r *Resolved) convertMeasuredBlockPool(blockPoolSize BlockPoolSize, blockSize int) error {
	tokenCount := min(r.Setup.ConvertBlockPoolTokens(blockPoolSize.Amount, blockPoolSize.MeasurementSetup), math.MaxInt)
	if blockCount := tokenCount / int64(blockSize); blockCount >= 2 {
		r.ConvertedBlockPoolTokens, r.Limits.NumGPUBlocks = int(tokenCount), int(min(blockCount, limits.MaxBlocks))
		return nil
	}
	if err := r.Setup.CheckCapacity(1, blockSize); err != nil {
		return err
	}
	return fmt.Errorf("the block pool of %s that was measured with %s converts to fewer than 2 blocks with %s; "+
		"set --num-gpu-blocks auto to use the estimate",
		humanize.FormatCount(blockPoolSize.Amount, "token"), blockPoolSize.MeasurementSetup, &r.Setup)
}
