package simulate_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/trace"
)

// computeTokenID returns the token of record at tokenIndex. Literal tokens are non-negative, the tokens of small hash
// ids are negative and odd, and private tokens are negative and even.
func computeTokenID(record *trace.Request, recordIndex, tokenIndex int) int64 {
	hasContent := len(record.PromptTokenIDs)+len(record.HashIDs) > 0
	switch outputIndex := tokenIndex - record.InputLength; {
	case outputIndex < 0 && len(record.PromptTokenIDs) > 0:
		return record.PromptTokenIDs[tokenIndex]
	case outputIndex < 0 && hasContent:
		return -1 - 2*int64(record.HashIDs[tokenIndex/record.TraceBlockSize])
	case hasContent && outputIndex < len(record.OutputTokenIDs):
		return record.OutputTokenIDs[outputIndex]
	}
	return -2 - 2*int64(recordIndex)
}

// computeBlockHashes returns the vllm-0.31 block hashes of the prompt and the output of record.
func computeBlockHashes(record *trace.Request, recordIndex, blockSize int) []hashchain.Hash {
	tokenIDs := make([]int64, record.InputLength+record.OutputLength)
	for tokenIndex := range tokenIDs {
		tokenIDs[tokenIndex] = computeTokenID(record, recordIndex, tokenIndex)
	}
	root := mustSucceed(hashchain.UnseededRoot(hashchain.VLLM031, hashchain.SHA256))
	chain := mustSucceed(hashchain.New(hashchain.Config{Profile: hashchain.VLLM031, BlockSize: blockSize, Root: root}))
	return mustSucceed(mustSucceed(chain.NewHasher(record.Extras())).Append(nil, tokenIDs...))
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// drawMedia returns 1 to 5 media items within the first numTokens tokens. The items often overlap.
func drawMedia(rng randomSource, numTokens int) (media []hashchain.Media) {
	for range rng.drawInt(1, 5) {
		offset := rng.IntN(numTokens)
		media = append(media, hashchain.Media{
			ID:     drawChoice(rng, "a", "b"),
			Offset: offset,
			Length: rng.drawInt(1, min(drawChoice(rng, 3, numTokens), numTokens-offset)),
		})
	}
	return media
}

// drawExtraKeys adds each item of media to r with probability 15/16, and randomly alters some items, so that records
// are nearly identical. The same strings are used as names, paths and ids.
func drawExtraKeys(rng randomSource, r *trace.Request, media []hashchain.Media) {
	if rng.drawOneIn(5) {
		r.LoRA = hashchain.LoRA{
			Name: drawChoice(rng, "a", "b"),
			ID:   drawChoice[int64](rng, 1, 2),
			Path: drawChoice(rng, "a", "a", "b"),
		}
	}
	for _, item := range media {
		switch rng.IntN(16) {
		case 0:
			continue
		case 1:
			item.ID = "c"
		case 2:
			item.Offset++
		case 3, 4, 5:
			item.Length = max(1, item.Length+rng.drawInt(-2, 2))
		}
		if item.Offset+item.Length <= r.InputLength {
			r.Media = append(r.Media, item)
		}
	}
	if len(r.PromptTokenIDs) > 0 && rng.drawOneIn(5) {
		r.Embeds.RowBytes = 2
		r.Embeds.Data = make([]byte, 2*r.InputLength)
		r.Embeds.Data[rng.IntN(len(r.Embeds.Data))] = drawChoice[byte](rng, 0, 1)
	}
}

// Each request runs alone in a block pool that never evicts, so the request hits exactly the blocks whose hashes an
// earlier request has computed.
func TestBlocksAreSharedExactlyWhenHashesAreEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := randomSource{rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))}
		const maxPromptTokens = 24
		blockSize, media := rng.drawInt(1, 6), drawMedia(rng, maxPromptTokens-8)
		scenario := newSmallScenario(blockSize, 2000)
		for i := range 24 {
			tokenSequence := make([]int64, maxPromptTokens+6)
			tokenSequence[rng.IntN(len(tokenSequence))] = drawChoice[int64](rng, 0, 0, 1)
			promptTokens := rng.drawInt(maxPromptTokens-8, maxPromptTokens)
			r := trace.Request{
				ID:              strconv.Itoa(i),
				HasTimestamp:    true,
				TimestampMicros: int64(i) * 1e6,
				CacheSalt:       drawChoice(rng, "", "", "", "a"),
				InputLength:     promptTokens,
				PromptTokenIDs:  tokenSequence[:promptTokens],
				OutputLength:    6,
				OutputTokenIDs:  tokenSequence[promptTokens:][:6],
			}
			drawExtraKeys(rng, &r, media)
			scenario.records = append(scenario.records, r)
		}

		var computedHashes []hashchain.Hash
		for i, r := range scenario.mustRun(t).Requests {
			hashes := computeBlockHashes(&scenario.records[i], i, blockSize)
			expectedBlocks := 0
			for expectedBlocks < (r.PromptTokens-1)/blockSize &&
				slices.Contains(computedHashes, hashes[expectedBlocks]) {
				expectedBlocks++
			}
			if r.LocalHitTokens != expectedBlocks*blockSize {
				t.Fatalf("request %d: got %d hit tokens, expected %d, in %#v", i, r.LocalHitTokens,
					expectedBlocks*blockSize, scenario)
			}
			computedHashes = append(computedHashes, hashes[:(r.PromptTokens+r.OutputTokens-1)/blockSize]...)
		}
	})
}
