package cluster

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

func TestBlockMultisetMatchesPerBlockCounts(t *testing.T) {
	const maxDepth = 12
	rapid.Check(t, func(t *rapid.T) {
		var multiset blockMultiset
		var copyCounts [2][maxDepth]int
		var addedSpans []prefix.Span
		drawSpan := func(t *rapid.T) prefix.Span {
			startDepth := rapid.IntRange(0, maxDepth-1).Draw(t, "start depth")
			chain := prefix.Chain(rapid.IntRange(0, 1).Draw(t, "chain"))
			endDepth := rapid.IntRange(startDepth+1, maxDepth).Draw(t, "end depth")
			return prefix.Span{Chain: chain, StartDepth: startDepth, EndDepth: endDepth}
		}
		addCopies := func(span prefix.Span, copyDelta int) {
			multiset.addCopies(span, copyDelta)
			for depth := span.StartDepth; depth < span.EndDepth; depth++ {
				copyCounts[span.Chain][depth] += copyDelta
			}
		}
		countBlocks := func(span prefix.Span, minCopies int) (numBlocks int) {
			for _, numCopies := range copyCounts[span.Chain][span.StartDepth:span.EndDepth] {
				numBlocks += min(numCopies/minCopies, 1)
			}
			return numBlocks
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				addedSpans = append(addedSpans, drawSpan(t))
				addCopies(addedSpans[len(addedSpans)-1], 1)
			},
			"remove": func(t *rapid.T) {
				if len(addedSpans) == 0 {
					t.Skip("the multiset is empty")
				}
				addCopies(addedSpans[0], -1)
				addedSpans = addedSpans[1:]
			},
			"": func(t *rapid.T) {
				span, maxBlocks, numMatchedBlocks := drawSpan(t), rapid.IntRange(0, maxDepth).Draw(t, "max blocks"), 0
				for numMatchedBlocks < maxBlocks && copyCounts[span.Chain][numMatchedBlocks] > 0 {
					numMatchedBlocks++
				}
				actual := [...]int{
					multiset.countBlocks(span, 1),
					multiset.countBlocks(span, 2),
					multiset.matchPrefix(prefix.Path{{Chain: span.Chain, EndDepth: maxDepth}}, maxBlocks),
				}
				expected := [...]int{countBlocks(span, 1), countBlocks(span, 2), numMatchedBlocks}
				if actual != expected {
					t.Fatalf("distinct, duplicated and matched blocks: got %v, expected %v", actual, expected)
				}
			},
		})
	})
}
