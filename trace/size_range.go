package trace

import (
	"fmt"
	"math/bits"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// A blockSizeRange is the trace block sizes from minTokens to maxTokens, inclusive. The range is empty if minTokens
// exceeds maxTokens.
type blockSizeRange struct{ minTokens, maxTokens int }

// findFittingSizes returns the block sizes at which tokenCount tokens need exactly idCount hash ids.
func findFittingSizes(idCount, tokenCount int) blockSizeRange {
	switch {
	case idCount == 0 && tokenCount == 0:
		return blockSizeRange{1, limits.MaxRequestTokens}
	case idCount == 0 || tokenCount == 0:
		return blockSizeRange{1, 0}
	case idCount == 1:
		return blockSizeRange{tokenCount, limits.MaxRequestTokens}
	}
	return blockSizeRange{(tokenCount + idCount - 1) / idCount, (tokenCount - 1) / (idCount - 1)}
}

func (r blockSizeRange) intersect(otherRange blockSizeRange) blockSizeRange {
	return blockSizeRange{max(r.minTokens, otherRange.minTokens), min(r.maxTokens, otherRange.maxTokens)}
}

// findPowerOfTwo returns the smallest power of two in the range.
func (r blockSizeRange) findPowerOfTwo() (blockSize int, ok bool) {
	blockSize = 1 << bits.Len(uint(r.minTokens-1))
	return blockSize, blockSize <= r.maxTokens
}

// formatSuggestion returns a hint that names a power of two in the range, the only size in the range, or the range
// itself. It returns "" if the range is empty.
func (r blockSizeRange) formatSuggestion() string {
	blockSize, ok := r.findPowerOfTwo()
	switch {
	case r.minTokens > r.maxTokens:
		return ""
	case r.minTokens == r.maxTokens:
		blockSize = r.minTokens
	case !ok:
		return fmt.Sprintf(
			"a --trace-block-size from %d to %d would fit the lines already read",
			r.minTokens,
			r.maxTokens,
		)
	}
	return fmt.Sprintf("--trace-block-size %d would fit", blockSize)
}
