package identify

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
)

// A blockLayout describes how an engine splits tokens into blocks.
type blockLayout struct {
	blockSize, lookahead int
	isBigram             bool
}

func newBlockLayout(config hashchain.Config) blockLayout {
	return blockLayout{config.BlockSize, config.Lookahead, config.Bigram}
}

const (
	// defaultBlockSize is vLLM's default block size.
	defaultBlockSize = 16
	// maxLookahead is an upper bound on the number of draft tokens in practice.
	maxLookahead = 8
	// maxGuessedBlockSize is the largest block size that is tried without evidence from the input.
	maxGuessedBlockSize = 4096
	// likelySizeCount is the number of block sizes consistent with a record that are tried in the first stage.
	likelySizeCount = 8
)

// listLayoutStages returns the layouts to try for samples, in stages of decreasing likelihood. Each layout is tried
// with about a thousand seeds, so trying likely layouts first reduces the run time.
func listLayoutStages(samples []*observation, explicitBlockSize int) [][]blockLayout {
	var likelyLayouts, commonLayouts, lookaheadLayouts, remainingLayouts []blockLayout
	addLayouts := func(stage *[]blockLayout, blockSizes []int) {
		for _, blockSize := range blockSizes {
			*stage = append(*stage, blockLayout{blockSize: blockSize},
				blockLayout{blockSize: blockSize, isBigram: true})
		}
	}
	for _, observedChain := range samples {
		consistentSizes := observedChain.listConsistentSizes()
		likelySizes := consistentSizes[:min(len(consistentSizes), likelySizeCount)]
		if explicitBlockSize > 0 {
			likelySizes = append([]int{explicitBlockSize}, likelySizes...)
		}
		if observedChain.lookahead > 0 {
			blockSize := cmp.Or(observedChain.blockSize, len(observedChain.tokens)/len(observedChain.hashes), 1)
			likelyLayouts = append(likelyLayouts, blockLayout{blockSize: blockSize, lookahead: observedChain.lookahead})
		}
		addLayouts(&likelyLayouts, likelySizes)
		addLayouts(&commonLayouts, observedChain.listFallbackSizes())
		for _, blockSize := range append(slices.Clip(likelySizes), defaultBlockSize) {
			for lookahead := 1; lookahead <= maxLookahead; lookahead++ {
				lookaheadLayouts = append(lookaheadLayouts, blockLayout{blockSize: blockSize, lookahead: lookahead})
			}
		}
		addLayouts(&remainingLayouts, consistentSizes)
	}
	return [][]blockLayout{likelyLayouts, commonLayouts, lookaheadLayouts, remainingLayouts}
}

// listConsistentSizes returns o.blockSize if the record specifies one. Otherwise it returns the block sizes at which
// o.tokens yield exactly len(o.hashes) hashes, with or without lookahead. A size that leaves no remainder is first,
// followed by the remaining sizes in decreasing order of their power-of-two factor.
func (o *observation) listConsistentSizes() (blockSizes []int) {
	if o.blockSize > 0 {
		return []int{o.blockSize}
	}
	maxBlockSize := len(o.tokens) / len(o.hashes)
	for blockSize := max(len(o.tokens)-maxLookahead, 0)/(len(o.hashes)+1) + 1; blockSize <= maxBlockSize; blockSize++ {
		if blockSize <= maxGuessedBlockSize || blockSize%maxGuessedBlockSize == 0 || blockSize == maxBlockSize {
			blockSizes = append(blockSizes, blockSize)
		}
	}
	computeSizeRank := func(blockSize int) int {
		if blockSize*len(o.hashes) == len(o.tokens) {
			return bits.UintSize
		}
		return bits.TrailingZeros(uint(blockSize))
	}
	slices.SortStableFunc(blockSizes, func(left, right int) int {
		return computeSizeRank(right) - computeSizeRank(left)
	})
	return blockSizes
}

// listFallbackSizes returns the divisors of o.blockSize if the record specifies one, because a hybrid model may hash at
// a divisor. Otherwise it returns the powers of two, in case the hashes or tokens were truncated.
func (o *observation) listFallbackSizes() (blockSizes []int) {
	for blockSize := 1; blockSize <= min(cmp.Or(o.blockSize/2, len(o.tokens)), maxGuessedBlockSize); blockSize++ {
		if o.blockSize > 0 && o.blockSize%blockSize == 0 || o.blockSize == 0 && blockSize&(blockSize-1) == 0 {
			blockSizes = append(blockSizes, blockSize)
		}
	}
	// Block sizes below defaultBlockSize are ordered last, because they are unlikely and the most expensive to try.
	defaultSizeIndex, _ := slices.BinarySearch(blockSizes, defaultBlockSize)
	slices.Reverse(blockSizes[:defaultSizeIndex])
	return slices.Concat(blockSizes[defaultSizeIndex:], blockSizes[:defaultSizeIndex])
}
