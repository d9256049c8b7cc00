package extent

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

func TestReplaceRangeMatchesSlicesReplace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := new(freeLists).newChain(0)
		var expected []*Extent
		for range 100 {
			startIndex := rapid.IntRange(0, len(expected)).Draw(t, "start index")
			endIndex := rapid.IntRange(startIndex, min(startIndex+2, len(expected))).Draw(t, "end index")
			replacements := []*Extent{{}, {}, {}}[:rapid.IntRange(0, 3).Draw(t, "replacement count")]
			c.replaceRange(startIndex, endIndex, replacements...)
			expected = slices.Replace(expected, startIndex, endIndex, replacements...)
			if !slices.Equal(c.extents, expected) {
				t.Fatalf("got %v, expected %v", c.extents, expected)
			}
		}
	})
}

func TestAcquireMergesExtentsOfReferencedPrefix(t *testing.T) {
	set := NewSet()
	set.Insert(nil, prefix.Span{EndDepth: 1000})[0].RefCount++
	for hitBlocks := 1; hitBlocks < 1000; hitBlocks++ {
		extents := set.Acquire(prefix.Span{EndDepth: hitBlocks})
		if len(extents) != 1 {
			t.Fatalf("hit of %d blocks: got %d extents, expected 1", hitBlocks, len(extents))
		}
		extents[0].RefCount--
	}
}

func TestUnreferencedDuplicatesDoNotFragmentPrefix(t *testing.T) {
	const numBlocks = 1000
	set := NewSet()
	numCopies := 0
	set.OnChange = func(span prefix.Span, copyDelta int) { numCopies += copyDelta * (span.EndDepth - span.StartDepth) }
	set.Enqueue(set.Insert(nil, prefix.Span{EndDepth: numBlocks})[0])
	for depth := 1; depth < numBlocks; depth += 2 {
		set.Enqueue(set.Insert(nil, prefix.Span{StartDepth: depth, EndDepth: depth + 1})[0])
	}
	extents := set.Acquire(prefix.Span{EndDepth: numBlocks})
	if len(extents) != 1 {
		t.Fatalf("got %d extents, expected 1", len(extents))
	}
	numIndexedBlocks, numEvictableBlocks := set.CountBlocks()
	if numIndexedBlocks != numCopies || numEvictableBlocks != numBlocks/2 {
		t.Errorf("got %d indexed and %d evictable blocks, expected %d and %d",
			numIndexedBlocks, numEvictableBlocks, numCopies, numBlocks/2)
	}
}

func TestDuplicateMatchesAfterOldestCopyIsEvicted(t *testing.T) {
	set := NewSet()
	set.Enqueue(set.Insert(nil, prefix.Span{EndDepth: 4})[0])
	set.Enqueue(set.Insert(nil, prefix.Span{StartDepth: 3, EndDepth: 4})[0])
	set.Acquire(prefix.Span{EndDepth: 3})
	for _, expected := range []int{4, 3} {
		set.Evict(1)
		if numMatchedBlocks, _ := set.MatchPrefix(prefix.Path{{EndDepth: 4}}, 4); numMatchedBlocks != expected {
			t.Errorf("got %d matched blocks, expected %d", numMatchedBlocks, expected)
		}
	}
}
