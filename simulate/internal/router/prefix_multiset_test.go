package router

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// drawBranchingPath returns a path that starts in chain 0 and may branch into chain 1 at depth 3.
func drawBranchingPath(t *rapid.T) prefix.Path {
	sharedBlocks := rapid.IntRange(1, 8).Draw(t, "shared blocks")
	privateSpan := prefix.Span{Chain: 2, StartDepth: sharedBlocks, EndDepth: 100}
	if sharedBlocks > 3 && rapid.Bool().Draw(t, "has branch") {
		return prefix.Path{{EndDepth: 3}, {Chain: 1, StartDepth: 3, EndDepth: sharedBlocks}, privateSpan}
	}
	return prefix.Path{{EndDepth: sharedBlocks}, privateSpan}
}

type blockKey struct {
	chain prefix.Chain
	depth int
}

// A referenceMultiset is the reference implementation of prefixMultiset, with a positive count for each block.
type referenceMultiset map[blockKey]int

func (m referenceMultiset) addSpan(span prefix.Span, delta int) {
	for depth := span.StartDepth; depth < span.EndDepth; depth++ {
		key := blockKey{span.Chain, depth}
		m[key] += delta
		if m[key] == 0 {
			delete(m, key)
		}
	}
}

func (m referenceMultiset) matchPrefix(path prefix.Path, maxBlocks int) (matchedBlocks int) {
	for matchedBlocks < maxBlocks && m[blockKey{path.ChainAt(matchedBlocks), matchedBlocks}] > 0 {
		matchedBlocks++
	}
	return matchedBlocks
}

func TestPrefixMultisetMatchesReferenceImplementation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var multiset prefixMultiset
		reference := referenceMultiset{}
		var paths []prefix.Path
		addPath := func(path prefix.Path, delta int) {
			for span := range path.SharedSpans(100) {
				multiset.addSpan(span, delta)
				reference.addSpan(span, delta)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				paths = append(paths, drawBranchingPath(t))
				addPath(paths[len(paths)-1], 1)
			},
			"remove": func(t *rapid.T) {
				if len(paths) == 0 {
					t.Skip("the multiset is empty")
				}
				i := rapid.IntRange(0, len(paths)-1).Draw(t, "path index")
				addPath(paths[i], -1)
				paths = slices.Delete(paths, i, i+1)
			},
			"": func(t *rapid.T) {
				path, maxBlocks := drawBranchingPath(t), rapid.IntRange(0, 9).Draw(t, "max blocks")
				expected := [2]int{len(reference), reference.matchPrefix(path, maxBlocks)}
				actual := [2]int{multiset.distinctBlocks, multiset.matchPrefix(path, maxBlocks)}
				if actual != expected {
					t.Fatalf("distinct and matched blocks: got %v, expected %v", actual, expected)
				}
			},
		})
	})
}
