package workload

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// minDistinctiveTokens is the minimum length of a match. A coincidental common prefix of two unrelated messages is
// shorter.
const minDistinctiveTokens = 32

// A depthRecord identifies the first request that reached depth in a chain.
type depthRecord struct {
	depth        int
	requestIndex int32
}

// linkSuffixRewrites updates predecessorIndexes for turns that rewrite the suffix of the previous prompt, for example
// when a client appends the time to the last message. Such a turn is longer than the previous prompt, and repeats
// tokens that first occurred in that prompt. A single match could be a second user of a prompt template, so a link
// requires two consecutive matches.
func (w *Workload) linkSuffixRewrites(timeOrder, predecessorIndexes []int32, hasSuccessor []bool) {
	if !slices.ContainsFunc(w.Requests, func(r Request) bool { return r.TokensPerID == 0 && r.KnownTokens > 0 }) {
		return
	}
	keys, recordsByChain := w.Prefixes.NewKeys(1), map[prefix.Chain][]depthRecord{}
	matchedTokens, successorIndexes := make([]int, len(w.Requests)), slices.Repeat([]int32{-1}, len(w.Requests))
	for _, i := range timeOrder {
		// sourceIndex is the request in which the last matched token first occurred.
		request, sourceIndex := &w.Requests[i], int32(-1)
		for span := range keys.BuildPath(int(i)).SharedSpans(int(request.KnownTokens)) {
			records := recordsByChain[span.Chain]
			recordIndex, _ := slices.BinarySearchFunc(records, span.EndDepth, func(record depthRecord, depth int) int {
				return cmp.Compare(record.depth, depth)
			})
			if len(records) > 0 {
				record := records[min(recordIndex, len(records)-1)]
				matchedTokens[i], sourceIndex = min(record.depth, span.EndDepth), record.requestIndex
			}
			if recordIndex == len(records) {
				recordsByChain[span.Chain] = append(records, depthRecord{span.EndDepth, i})
			}
		}
		if sourceIndex < 0 || predecessorIndexes[i] >= 0 || hasSuccessor[sourceIndex] || request.TokensPerID > 0 {
			continue
		}
		source, successorIndex := &w.Requests[sourceIndex], successorIndexes[sourceIndex]
		minMatchedTokens := max(matchedTokens[sourceIndex], int(source.SystemTokens)) + minDistinctiveTokens
		isLongestMatch := successorIndex < 0 || matchedTokens[i] > matchedTokens[successorIndex]
		if request.PromptTokens > source.PromptTokens && matchedTokens[i] >= minMatchedTokens && isLongestMatch {
			successorIndexes[sourceIndex] = i
		}
	}
	for i, successorIndex := range successorIndexes {
		if successorIndex >= 0 && successorIndexes[successorIndex] >= 0 {
			predecessorIndexes[successorIndex] = int32(i)
			predecessorIndexes[successorIndexes[successorIndex]] = successorIndex
		}
	}
}
