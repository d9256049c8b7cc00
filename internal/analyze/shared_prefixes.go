package analyze

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// maxExampleCount is the maximum number of example request ids for a shared prefix.
const maxExampleCount = 3

// A sharedSpan is consecutive blocks that a constant number of sessions reused from other sessions.
type sharedSpan struct {
	prefix.Span
	reuseCount int
}

func (s sharedSpan) savedBlocks() int64 { return int64(s.reuseCount) * int64(s.EndDepth-s.StartDepth) }

// A spanBoundary is the start (delta 1) or the end (delta -1) of a span that a request reuses from another session.
type spanBoundary struct {
	chain                   prefix.Chain
	chainRank, depth, delta int
}

// listSpanBoundaries returns the boundaries of all reuse across sessions, sorted by chain rank and then by depth.
func (a *analyzer) listSpanBoundaries() (boundaries []spanBoundary) {
	blockSize := int64(a.reuse.blockSize)
	// Chain numbers depend on the record order of the trace, so chains are ranked by their first reuse instead.
	chainRanks := map[prefix.Chain]int{}
	for _, i := range a.timeOrder {
		request := &a.requests[i]
		if request.WithinSessionTokens >= request.ReusableTokens {
			continue
		}
		startDepth, endDepth := int(request.WithinSessionTokens/blockSize), int(request.ReusableTokens/blockSize)
		for _, span := range a.reuse.keys.BuildPath(int(i)) {
			if span, ok := span.Clip(startDepth, endDepth); ok {
				rank := cmp.Or(chainRanks[span.Chain], len(chainRanks)+1)
				chainRanks[span.Chain] = rank
				boundaries = append(
					boundaries,
					spanBoundary{
						span.Chain,
						rank,
						span.StartDepth,
						1,
					},
					spanBoundary{span.Chain, rank, span.EndDepth, -1},
				)
			}
		}
	}
	slices.SortFunc(boundaries, func(left, right spanBoundary) int {
		return cmp.Or(cmp.Compare(left.chainRank, right.chainRank), cmp.Compare(left.depth, right.depth))
	})
	return boundaries
}

// findSharedSpans partitions the reuse across sessions into maximal spans with a constant reuse count.
func (a *analyzer) findSharedSpans() (spans []sharedSpan) {
	boundaries, reuseCount := a.listSpanBoundaries(), 0
	for i, boundary := range boundaries {
		reuseCount += boundary.delta
		if reuseCount == 0 || boundaries[i+1].depth == boundary.depth {
			continue
		}
		span := prefix.Span{Chain: boundary.chain, StartDepth: boundary.depth, EndDepth: boundaries[i+1].depth}
		if len(spans) > 0 {
			lastSpan := &spans[len(spans)-1]
			if lastSpan.Chain == span.Chain && lastSpan.EndDepth == span.StartDepth &&
				lastSpan.reuseCount == reuseCount {
				lastSpan.EndDepth = span.EndDepth
				continue
			}
		}
		spans = append(spans, sharedSpan{span, reuseCount})
	}
	return spans
}

// addSharedPrefixes adds the shared spans that save the most blocks to the report.
func (a *analyzer) addSharedPrefixes() {
	topSpans := a.findSharedSpans()
	slices.SortStableFunc(topSpans, func(left, right sharedSpan) int {
		return cmp.Compare(right.savedBlocks(), left.savedBlocks())
	})
	topSpans = topSpans[:min(len(topSpans), maxListLength)]
	if len(topSpans) == 0 {
		return
	}
	sharedPrefixes, exampleSessionIndexes := make([]SharedPrefix, len(topSpans)), make([][]int32, len(topSpans))
	for _, i := range a.timeOrder {
		request, sessionIndex := &a.requests[i], a.sessions.SessionByRequest[i]
		cacheableBlocks := countCacheableBlocks(request.Request, a.reuse.blockSize)
		for span := range a.reuse.keys.BuildPath(int(i)).SharedSpans(cacheableBlocks) {
			for j, topSpan := range topSpans {
				if span.Chain != topSpan.Chain || span.EndDepth < topSpan.EndDepth {
					continue
				}
				sharedPrefix := &sharedPrefixes[j]
				if sharedPrefix.RequestCount == 0 {
					*sharedPrefix = a.newSharedPrefix(topSpan, i)
				}
				sharedPrefix.RequestCount++
				if len(exampleSessionIndexes[j]) < maxExampleCount &&
					!slices.Contains(exampleSessionIndexes[j], sessionIndex) {
					exampleSessionIndexes[j] = append(exampleSessionIndexes[j], sessionIndex)
					sharedPrefix.ExampleIDs = append(sharedPrefix.ExampleIDs, request.ID)
				}
			}
		}
	}
	a.report.SharedPrefixes = sharedPrefixes
}

// newSharedPrefix returns the report entry of span, with an excerpt from the request at requestIndex.
// The caller sets the request count and the example ids.
func (a *analyzer) newSharedPrefix(span sharedSpan, requestIndex int32) SharedPrefix {
	startOffset, endOffset := span.StartDepth*a.reuse.blockSize, span.EndDepth*a.reuse.blockSize
	excerptEnd := min(startOffset+a.chooseExcerptLength(requestIndex), endOffset)
	return SharedPrefix{
		LengthTokens:      endOffset,
		StartOffsetTokens: startOffset,
		SessionCount:      span.reuseCount + 1,
		SavedTokens:       a.countTokens(span.savedBlocks()),
		Text:              a.extractExcerpt(requestIndex, startOffset, excerptEnd),
	}
}
