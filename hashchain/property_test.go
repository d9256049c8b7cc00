package hashchain

import (
	"bytes"
	"crypto/sha256"
	"math"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// A hashCase is an engine configuration and a request that is valid for that configuration.
type hashCase struct {
	Config Config
	Tokens []int64
	Extras Extras
}

func newHashCaseGenerator() *rapid.Generator[hashCase] {
	return rapid.Custom(func(t *rapid.T) (testCase hashCase) {
		config, extras := &testCase.Config, &testCase.Extras
		config.Profile = rapid.SampledFrom(Profiles()).Draw(t, "profile")
		config.Algorithm = rapid.SampledFrom(Algorithms()).Draw(t, "algorithm")
		features, err := lookupFeatures(config.Profile, config.Algorithm)
		if err != nil {
			features, config.Algorithm = featuresByProfile[config.Profile], SHA256
		}
		config.BlockSize = rapid.IntRange(1, 6).Draw(t, "block size")
		testCase.Tokens = rapid.SliceOfN(rapid.Int64Range(0, math.MaxUint32), 8, 40).Draw(t, "tokens")
		extras.CacheSalt = rapid.SampledFrom([]string{"", "a", "team"}).Draw(t, "salt")
		if features.isSGLang {
			config.Bigram = rapid.Bool().Draw(t, "bigram")
			return testCase
		}
		config.Root = must(SeededRoot(config.Algorithm, "0"))
		extras.LoRA = rapid.SampledFrom([]LoRA{{}, {"a", 1, "adapters/a"}}).Draw(t, "lora")
		for range rapid.IntRange(0, 5).Draw(t, "media") {
			offset := rapid.IntRange(0, len(testCase.Tokens)-1).Draw(t, "offset")
			id := rapid.SampledFrom([]string{"a", "img"}).Draw(t, "id")
			length := rapid.IntRange(1, len(testCase.Tokens)-offset).Draw(t, "length")
			extras.Media = append(extras.Media, Media{id, offset, length})
		}
		if features.supportsLookahead {
			config.Lookahead = rapid.IntRange(0, 8).Draw(t, "lookahead")
		}
		if features.supportsEmbeds && rapid.Bool().Draw(t, "embeds") {
			extras.Embeds = Embeds{
				rapid.SliceOfN(rapid.Byte(), 2*len(testCase.Tokens), 2*len(testCase.Tokens)).Draw(t, "rows"), 2,
			}
		}
		return testCase
	})
}

func TestAppendEqualsChainForAnySplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testCase := newHashCaseGenerator().Draw(t, "case")
		engine := must(New(testCase.Config))
		hasher := must(engine.NewHasher(testCase.Extras))
		var actual []Hash
		for remainingTokens := testCase.Tokens; len(remainingTokens) > 0; {
			chunk := slices.Clone(remainingTokens[:rapid.IntRange(0, len(remainingTokens)).Draw(t, "chunk length")])
			actual, remainingTokens = must(hasher.Append(actual, chunk...)), remainingTokens[len(chunk):]
			clear(chunk) // the caller may reuse its buffer
		}
		if expected := must(engine.Chain(testCase.Tokens, testCase.Extras)); !slices.Equal(actual, expected) {
			t.Fatalf("got %v, expected %v", actual, expected)
		}
	})
}

func TestResumeEqualsChainFromAnyBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testCase := newHashCaseGenerator().Draw(t, "case")
		engine := must(New(testCase.Config))
		expected := must(engine.Chain(testCase.Tokens, testCase.Extras))
		for i, parent := range expected {
			hasher := must(engine.Resume(parent, i+1, testCase.Extras))
			actual := must(hasher.Append(nil, testCase.Tokens[(i+1)*testCase.Config.BlockSize:]...))
			if !slices.Equal(actual, expected[i+1:]) {
				t.Fatalf("after block %d got %v, expected %v", i, actual, expected[i+1:])
			}
		}
	})
}

func TestConcurrentChainsAreEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testCase := newHashCaseGenerator().Draw(t, "case")
		engine, media := must(New(testCase.Config)), slices.Clone(testCase.Extras.Media)
		chains := make([][]Hash, 4)
		var waitGroup sync.WaitGroup
		for i := range chains {
			waitGroup.Go(func() { chains[i] = must(engine.Chain(testCase.Tokens, testCase.Extras)) })
		}
		waitGroup.Wait()
		if len(slices.CompactFunc(chains, slices.Equal)) != 1 || !slices.Equal(media, testCase.Extras.Media) {
			t.Fatalf("the chains differ, or the caller's media were reordered: %v", chains)
		}
	})
}

func TestExplicitKeysEqualExtras(t *testing.T) {
	tokens, lora := []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, LoRA{"sql", 3, "adapters/sql"}
	keysByBlock := [][]Key{{LoRAKey(lora), MediaKey("img", 3), SaltKey("team")}, {LoRAKey(lora), MediaKey("img", -1)}}
	for _, profile := range Profiles()[:5] {
		engine := must(New(Config{Profile: profile, BlockSize: 4, Root: must(SeededRoot(SHA256, "0"))}))
		for _, equivalentKeys := range [][2]Keys{
			{EveryBlock{LoRAKey(lora)}, &Extras{LoRA: lora}},
			{
				ByBlock(func(i int) []Key { return keysByBlock[i] }),
				Extras{LoRA: lora, Media: []Media{{"img", 3, 2}}, CacheSalt: "team"},
			},
			{EveryBlock{}, nil}, {ByBlock(nil), (*Extras)(nil)},
		} {
			actual := must(engine.Chain(tokens, equivalentKeys[0]))
			expected := must(engine.Chain(tokens, equivalentKeys[1]))
			if len(actual) != 2 || !slices.Equal(actual, expected) {
				t.Errorf("%s: keys %v: got %v; keys %v: expected %v", profile, equivalentKeys[0], actual,
					equivalentKeys[1], expected)
			}
		}
	}
}

// A referenceEncoder writes integers one at a time, without the fast path.
type referenceEncoder struct{ encoder }

func (r referenceEncoder) writeInts(values []int64) {
	for _, value := range values {
		r.writeInt(value)
	}
}

func TestFastPathsEqualReferenceEncoder(t *testing.T) {
	boundaryTokens := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.SampledFrom([]int64{1, 24, 1 << 5, 1 << 8, 1 << 16, 1 << 31, 1 << 32}).Draw(t, "boundary") +
			rapid.Int64Range(-2, 1).Draw(t, "delta")
	})
	rapid.Check(t, func(t *rapid.T) {
		algorithm := rapid.SampledFrom(Algorithms()).Draw(t, "algorithm")
		parent := must(SeededRoot(rapid.SampledFrom(Algorithms()).Draw(t, "root algorithm"), "0"))
		tokens := rapid.SliceOfN(rapid.OneOf(boundaryTokens, rapid.Int64Range(0, 200_000)), 1, 8).Draw(t, "tokens")
		// The block sizes cross the boundaries of a token batch and of a pickle frame.
		blockSize := rapid.OneOf(
			rapid.IntRange(1, 2*maxBatchTokens+1), rapid.IntRange(1, 16), rapid.IntRange(13090, 13110),
		).Draw(t, "block size")
		tokens = slices.Repeat(tokens, 4*blockSize)[:4*blockSize]
		actual := must(must(New(Config{Algorithm: algorithm, BlockSize: blockSize, Root: parent})).Chain(tokens, nil))
		for i := range 4 {
			encodedBlock := encodeBlock(referenceEncoder{algorithm.newEncoder()}, &profileFeatures{}, &parent,
				tokens[i*blockSize:][:blockSize], nil, nil)
			parent.computeDigest(encodedBlock, algorithm.usesXXHash())
			if actual[i] != parent {
				t.Fatalf("block %d is %s, expected %s", i, actual[i], parent)
			}
		}
	})
}

func TestPaddedSHAEqualsSum256(t *testing.T) {
	sha := newPaddedSHA()
	for dataBytes := range 300 {
		data := bytes.Repeat([]byte{byte(dataBytes)}, dataBytes+maxPaddingBytes)[:dataBytes]
		if actual := sha.computeDigest(data); actual == nil || *actual != sha256.Sum256(data) {
			t.Fatalf("%d bytes: got %x, expected %x", dataBytes, actual, sha256.Sum256(data))
		}
	}
}
