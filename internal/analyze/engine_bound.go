package analyze

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// countMaxHitBlocks returns an upper bound on the blocks that a replay of w hits, for any admission order.
//
// A request can hit the blocks before its last prompt token, and computes all blocks before its last output token. At
// least one request must compute each block. One hit per block is therefore subtracted, unless the block contains the
// output or the last prompt token of some request, which computes the block regardless of the cache.
func countMaxHitBlocks(w *workload.Workload, blockSize int) (hitBlocks int64) {
	keys := w.Prefixes.NewKeys(blockSize)
	// Every span of a chain starts at the chain's first block, so hittableSpans stores only the longest span of each
	// chain.
	hittableSpans := map[prefix.Chain]prefix.Span{}
	var computeOnlySpans []prefix.Span
	for i := range w.Requests {
		request := &w.Requests[i]
		if request.PromptTokens == 0 { // the engine rejects an empty prompt
			continue
		}
		hitEndDepth := int(request.PromptTokens-1) / blockSize
		computeEndDepth := int(request.PromptTokens+request.OutputTokens-1) / blockSize
		for span := range keys.BuildPath(i).SharedSpans(computeEndDepth) {
			if subspan, ok := span.Clip(0, hitEndDepth); ok {
				hitBlocks += int64(subspan.EndDepth - subspan.StartDepth)
				subspan.EndDepth = max(subspan.EndDepth, hittableSpans[subspan.Chain].EndDepth)
				hittableSpans[subspan.Chain] = subspan
			}
			if subspan, ok := span.Clip(hitEndDepth, computeEndDepth); ok {
				computeOnlySpans = append(computeOnlySpans, subspan)
			}
		}
	}
	for _, span := range hittableSpans {
		hitBlocks -= int64(span.EndDepth - span.StartDepth)
	}
	slices.SortFunc(
		computeOnlySpans,
		func(left, right prefix.Span) int { return cmp.Compare(left.StartDepth, right.StartDepth) },
	)
	for _, span := range computeOnlySpans {
		uncountedSpan := hittableSpans[span.Chain]
		if subspan, ok := span.Clip(uncountedSpan.StartDepth, uncountedSpan.EndDepth); ok {
			hitBlocks += int64(subspan.EndDepth - subspan.StartDepth)
			uncountedSpan.StartDepth = subspan.EndDepth
			hittableSpans[span.Chain] = uncountedSpan
		}
	}
	return hitBlocks
}

func (a *analyzer) addEngineBound(blockSize int) {
	hitTokens := countMaxHitBlocks(a.workload, blockSize) * int64(blockSize)
	reuse := &a.report.Reuse
	reuse.EngineHitRate = a.computeHitRate(hitTokens)
	reuse.EngineHitTokens, reuse.EngineBlockSize = &hitTokens, &blockSize
}
