package prefix

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 1000) }

func TestKeysAreEqualIfAndOnlyIfPrefixesAreEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tokensPerID := rapid.IntRange(1, 5).Draw(t, "tokens per id")
		blockSize := rapid.IntRange(1, 4).Draw(t, "block size")
		var builder Builder
		var sequences [][]int64 // the scope, and then one element per token, negative for a hash id
		for range rapid.IntRange(2, 12).Draw(t, "request count") {
			salt := rapid.SampledFrom([]string{"", "", "salt"}).Draw(t, "salt")
			ids := rapid.SliceOfN(rapid.Uint64Range(0, 1), 0, 6).Draw(t, "ids")
			hashedTokenCount := max(len(ids)*tokensPerID-rapid.IntRange(0, tokensPerID).Draw(t, "unused tokens"), 0)
			literalTokens := rapid.SliceOfN(rapid.Int64Range(0, 1), 0, 8).Draw(t, "literal tokens")
			prefix := builder.ExtendIDs(builder.InternRoot(Scope{Salt: salt}), ids, tokensPerID, hashedTokenCount)
			builder.AddRequest(builder.ExtendTokens(prefix, literalTokens))

			sequence := []int64{int64(len(salt))}
			for offset := range hashedTokenCount {
				sequence = append(sequence, -1-int64(ids[offset/tokensPerID]))
			}
			sequences = append(sequences, append(sequence, literalTokens...))
		}
		keys := builder.BuildIndex().NewKeys(blockSize)
		for i, left := range sequences {
			expectedSharedBlocks := 0
			for j, right := range sequences {
				for depth := 0; depth < 40 && i != j; depth++ {
					length := 1 + (depth+1)*blockSize
					isPrefixEqual := length <= min(len(left), len(right)) && slices.Equal(left[:length], right[:length])
					isKeyEqual := keys.BuildPath(i).ChainAt(depth) == keys.BuildPath(j).ChainAt(depth)
					if isKeyEqual != isPrefixEqual {
						t.Fatalf("key equality of block %d of %v and %v: got %v, expected %v",
							depth, left, right, isKeyEqual, isPrefixEqual)
					}
					if isPrefixEqual {
						expectedSharedBlocks = max(expectedSharedBlocks, depth+1)
					}
				}
			}
			if sharedBlocks := keys.BuildPath(i).NumSharedBlocks(); sharedBlocks != expectedSharedBlocks {
				t.Fatalf("request %d: got %d shared blocks, expected %d", i, sharedBlocks, expectedSharedBlocks)
			}
		}
	})
}

func TestSpanCountIsIndependentOfSessionLength(t *testing.T) {
	const turnCount = 500
	var builder Builder
	var historyIDs []uint64
	for turnIndex := range uint64(turnCount) {
		// As in recorded traces, the partial last block has a unique id.
		ids := append(slices.Clip(historyIDs), turnCount+turnIndex)
		builder.AddRequest(builder.ExtendIDs(builder.InternRoot(Scope{}), ids, 4, 4*len(historyIDs)+2))
		historyIDs = append(historyIDs, turnIndex)
	}
	path := builder.BuildIndex().NewKeys(1).BuildPath(turnCount - 1)
	if len(path) != 2 || path.NumSharedBlocks() != 4*(turnCount-2) {
		t.Errorf("got %v, expected one shared span and one private span", path)
	}
}

func TestPrefixesThatEndInsideOneHashIDShareOneNode(t *testing.T) {
	var builder Builder
	for tokenCount := 1; tokenCount <= 500; tokenCount++ {
		builder.AddRequest(builder.ExtendIDs(builder.InternRoot(Scope{}), []uint64{7}, 512, tokenCount))
	}
	if len(builder.nodes) != 2 {
		t.Errorf("got %d nodes, expected 2: the root and the hash id", len(builder.nodes))
	}
	keys := builder.BuildIndex().NewKeys(1)
	if keys.BuildPath(9).NumSharedBlocks() != 10 || keys.BuildPath(499).NumSharedBlocks() != 499 {
		t.Errorf("got %v and %v, expected 10 and 499 shared blocks", keys.BuildPath(9), keys.BuildPath(499))
	}
}
