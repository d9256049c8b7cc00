package vllmmetrics

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A BlockPool describes the smallest GPU block pool among the engines.
type BlockPool struct {
	BlockSize  int `json:"block_size"`
	BlockCount int `json:"blocks"`
	// SummedEngineCount is the number of engines of one server that BlockCount may include. vLLM reports the sum
	// over the engines, but another exporter may not.
	SummedEngineCount    int  `json:"summed_over"`
	PrefixCachingEnabled bool `json:"prefix_caching"`
}

// readSmallestBlockPool returns the smallest block pool in s, or nil if s has no valid block pool size.
func readSmallestBlockPool(s *scrape) (smallestBlockPool *BlockPool, err error) {
	engineCountByServer := map[string]int{}
	for _, cacheConfig := range s.samples[cacheConfigMetric] {
		engineCountByServer[cacheConfig.formatSeriesKey("engine")]++
	}
	for _, cacheConfig := range s.samples[cacheConfigMetric] {
		parseIntLabel := func(label string) int {
			value, _ := strconv.Atoi(cacheConfig.labels[label]) // vLLM reports "None" until the value is known
			return value
		}
		isCachingEnabled, ok := document.ParseBool(strings.TrimSpace(cacheConfig.labels["enable_prefix_caching"]))
		blockPool := &BlockPool{
			BlockSize: parseIntLabel("block_size"), BlockCount: parseIntLabel("num_gpu_blocks"),
			SummedEngineCount:    engineCountByServer[cacheConfig.formatSeriesKey("engine")],
			PrefixCachingEnabled: isCachingEnabled || !ok,
		}
		if blockPool.BlockSize <= 0 || blockPool.BlockCount <= 0 {
			continue
		}
		tokensPerEngine := parseIntLabel("kv_cache_size_tokens")
		if tokensPerEngine > 0 && blockPool.SummedEngineCount > 1 {
			blockPool.BlockCount, blockPool.SummedEngineCount = tokensPerEngine/blockPool.BlockSize, 1
		}
		smallestBlockPool, err = selectSmallerBlockPool(smallestBlockPool, blockPool)
		if err != nil {
			return nil, err
		}
	}
	return smallestBlockPool, nil
}

// selectSmallerBlockPool returns the block pool with fewer blocks per engine. It ignores a nil argument, which
// represents an unknown block pool.
func selectSmallerBlockPool(firstBlockPool, secondBlockPool *BlockPool) (*BlockPool, error) {
	switch {
	case firstBlockPool == nil || secondBlockPool == nil:
		return cmp.Or(firstBlockPool, secondBlockPool), nil
	case firstBlockPool.BlockSize != secondBlockPool.BlockSize:
		return nil, fmt.Errorf("the engines have different block sizes, %d and %d tokens; "+
			"use scrapes of engines with the same block size",
			firstBlockPool.BlockSize, secondBlockPool.BlockSize)
	case secondBlockPool.BlockCount/secondBlockPool.SummedEngineCount <
		firstBlockPool.BlockCount/firstBlockPool.SummedEngineCount:
		return secondBlockPool, nil
	}
	return firstBlockPool, nil
}
