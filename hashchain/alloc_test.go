//go:build !race

package hashchain

import (
	"slices"
	"testing"
)

// This file is excluded under the race detector, where crypto/sha256 has additional allocations.
func TestAppendDoesNotAllocate(t *testing.T) {
	tokens := slices.Repeat([]int64{1, 300, 70000, 4}, 64)
	extras := Extras{LoRA{"a", 1, "a"}, []Media{{"img", 0, 1 << 20}}, "salt", Embeds{make([]byte, 1<<16), 1}}
	for _, testCase := range []struct {
		config Config
		keys   Keys
	}{
		{Config{}, nil}, {Config{Algorithm: XXHashCBOR}, nil}, {Config{Profile: SGLang05, Bigram: true}, nil},
		{Config{Algorithm: XXHash, Lookahead: 2}, extras}, {Config{Algorithm: SHA256CBOR}, extras},
	} {
		testCase.config.BlockSize = 16
		if testCase.config.Profile != SGLang05 {
			testCase.config.Root = must(SeededRoot(SHA256, "0"))
		}
		hasher, hashes := must(must(New(testCase.config)).NewHasher(testCase.keys)), make([]Hash, 0, 16)
		allocationCount := testing.AllocsPerRun(20, func() { must(hasher.Append(hashes, tokens...)) })
		if allocationCount > 0 {
			t.Errorf("%+v: got %v allocations for 16 blocks, expected 0", testCase.config, allocationCount)
		}
	}
}
