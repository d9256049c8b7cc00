package analyze_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/trace"
)

// The reference implementation processes one block at a time. The key of a block is the text of its entire prefix.

// computeBlockKeys returns the keys of the full blocks of request that have known content.
func computeBlockKeys(request *trace.Request, blockSize int, includeSalt bool) (keys []string) {
	var prefix strings.Builder
	if includeSalt {
		prefix.WriteString(request.CacheSalt + "/" + request.LoRA.Name)
	}
	for offset := range request.InputLength - request.PrivateTokens {
		if len(request.HashIDs) > 0 {
			fmt.Fprint(&prefix, " id", request.HashIDs[offset/request.TraceBlockSize])
		} else {
			fmt.Fprint(&prefix, " ", request.PromptTokenIDs[offset])
		}
		if (offset+1)%blockSize == 0 {
			keys = append(keys, prefix.String())
		}
	}
	return keys
}

func sortByTime(requests []trace.Request) []trace.Request {
	return slices.SortedStableFunc(slices.Values(requests), func(left, right trace.Request) int {
		return cmp.Compare(left.TimestampMicros, right.TimestampMicros)
	})
}

// computeKeyChains returns the block keys of each request, in time order.
func computeKeyChains(requests []trace.Request, blockSize int, includeSalt bool) (chains [][]string) {
	for _, request := range sortByTime(requests) {
		chains = append(chains, computeBlockKeys(&request, blockSize, includeSalt))
	}
	return chains
}

func countLeadingHits(chain, cache []string) (hitBlocks int64) {
	for int(hitBlocks) < len(chain) && slices.Contains(cache, chain[hitBlocks]) {
		hitBlocks++
	}
	return hitBlocks
}

// An evictionPolicy returns the index of the block to evict from cache, which is ordered most recently used first.
type evictionPolicy func(cache []string, futureChains [][]string) int

// simulateCache returns the hit blocks of each chain in a cache of capacityBlocks.
func simulateCache(chains [][]string, capacityBlocks int, selectVictim evictionPolicy) (hitBlocks []int64) {
	var cache []string
	for i, chain := range chains {
		hitBlocks = append(hitBlocks, countLeadingHits(chain, cache))
		isInChain := func(key string) bool { return slices.Contains(chain, key) }
		cache = slices.Concat(chain, slices.DeleteFunc(cache, isInChain))
		for len(cache) > capacityBlocks {
			victimIndex := selectVictim(cache, chains[i+1:])
			cache = slices.Delete(cache, victimIndex, victimIndex+1)
		}
	}
	return hitBlocks
}

func simulateLRUCache(chains [][]string, capacityBlocks int) (hitBlocks []int64) {
	return simulateCache(chains, capacityBlocks, func(cache []string, _ [][]string) int { return len(cache) - 1 })
}

func simulateUnlimitedCache(chains [][]string) (hitBlocks []int64) {
	return simulateCache(chains, math.MaxInt, nil)
}

// selectBeladyVictim is the evictionPolicy that selects the block with the latest next use, deepest first.
func selectBeladyVictim(cache []string, futureChains [][]string) int {
	findNextUse := func(key string) int {
		containsKey := func(chain []string) bool { return slices.Contains(chain, key) }
		if i := slices.IndexFunc(futureChains, containsKey); i >= 0 {
			return i
		}
		return len(futureChains)
	}
	return slices.Index(cache, slices.MaxFunc(cache, func(left, right string) int {
		return cmp.Or(findNextUse(left)-findNextUse(right), len(left)-len(right)) // a deeper block has a longer key
	}))
}

// simulateTTLCache returns the total hit blocks of a cache in which a block expires ttlMicros after its last use.
func simulateTTLCache(requests []trace.Request, blockSize int, ttlMicros int64) (hitBlocks int64) {
	lastUseByKey := map[string]int64{}
	for _, request := range sortByTime(requests) {
		isHit := true
		for _, key := range computeBlockKeys(&request, blockSize, true) {
			lastUseMicros, ok := lastUseByKey[key]
			isHit = isHit && ok && request.TimestampMicros-lastUseMicros <= ttlMicros
			if isHit {
				hitBlocks++
			}
			lastUseByKey[key] = request.TimestampMicros
		}
	}
	return hitBlocks
}

func sumCounts(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}
