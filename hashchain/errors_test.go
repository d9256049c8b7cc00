package hashchain

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

func checkError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got %v, expected %q", err, expected)
	}
}

func extractError[T any](_ T, err error) error { return err }

func TestInvalidConfigReturnsDescriptiveError(t *testing.T) {
	root := must(SeededRoot(SHA256, "0"))
	for expected, config := range map[string]Config{
		"use one of vllm-0.10.2, vllm-0.11.1, vllm-0.19, vllm-0.29, vllm-0.31, sglang-0.5": {
			Profile: "vllm", BlockSize: 1,
		},
		`"blake3"; use one of sha256, sha256_cbor, xxhash, xxhash_cbor`: {Algorithm: "blake3", BlockSize: 1},

		"the block size is 0":                     {},
		"the block size is -16":                   {BlockSize: -16},
		"the block size is 9":                     {BlockSize: math.MaxInt},
		"the lookahead is -1":                     {BlockSize: 1, Lookahead: -1},
		"the lookahead is 9":                      {BlockSize: 1, Lookahead: math.MaxInt},
		"vllm-0.10.2 does not support xxhash":     {Profile: VLLM0102, Algorithm: XXHash, BlockSize: 1},
		"vllm-0.29 does not support lookahead":    {Profile: VLLM029, BlockSize: 1, Lookahead: 1},
		"vllm-0.31 does not support bigram":       {BlockSize: 1, Bigram: true},
		"sglang-0.5 does not support sha256_cbor": {Profile: SGLang05, Algorithm: SHA256CBOR, BlockSize: 1},
		"sglang-0.5 has no seed":                  {Profile: SGLang05, BlockSize: 1, Root: root},
	} {
		checkError(t, extractError(New(config)), expected)
	}
	checkError(t, extractError(SeededRoot("md5", "0")), "unknown algorithm")
	checkError(t, extractError(SeededRoot(SHA256, "\xff")), "not valid UTF-8")
	checkError(t, extractError(UnseededRoot(SGLang05, SHA256)), "has no seed")
	checkError(t, extractError(SharedRoot("vllm", SHA256)), "unknown profile")
}

func newTestEngine(profile Profile) *Engine {
	config := Config{Profile: profile, BlockSize: 2}
	if profile != SGLang05 {
		config.Root = must(SeededRoot(SHA256, "0"))
	}
	return must(New(config))
}

func TestInvalidRequestReturnsFieldError(t *testing.T) {
	newMediaExtras := func(id string, offset, length int) Extras { return Extras{Media: []Media{{id, offset, length}}} }
	newEmbedsExtras := func(dataBytes, rowBytes int) Extras {
		return Extras{Embeds: Embeds{make([]byte, dataBytes), rowBytes}}
	}
	for _, testCase := range []struct {
		profile  Profile
		keys     Keys
		expected string
	}{
		{
			VLLM031, newMediaExtras("a", 2, 2),
			"mm: item 0, at offset 2 with length 2, is outside the prompt of 3 tokens",
		},
		{VLLM031, newMediaExtras("a", -1, 2), "is outside the prompt"},
		{VLLM031, newMediaExtras("a", math.MaxInt, math.MaxInt), "is outside the prompt"},
		{VLLM031, newMediaExtras("a", 0, 0), "mm: item 0 has length 0"},
		{VLLM031, newMediaExtras("", 0, 1), "mm: item 0 has an empty hash"},
		{VLLM031, newEmbedsExtras(4, 2), "prompt_embeds: has 2 rows of 2 bytes, but the prompt has 3 tokens"},
		{VLLM031, newEmbedsExtras(7, 2), "not a multiple of the row size 2"},
		{VLLM031, newEmbedsExtras(3, 0), "not a multiple of the row size 0"},
		{VLLM031, newEmbedsExtras(0, -1), "not a multiple of the row size -1"},
		{VLLM031, Extras{LoRA: LoRA{Name: "a"}}, "lora_path: is required under vllm-0.31"},
		{VLLM031, Extras{CacheSalt: "\xff"}, "cache_salt: is empty or not valid UTF-8"},
		{VLLM019, Extras{LoRA: LoRA{ID: 1}}, "lora: is empty"},
		{VLLM0102, Extras{LoRA: LoRA{Name: "a"}}, "lora_id: is required under vllm-0.10.2"},
		{VLLM0102, newEmbedsExtras(3, 1), "prompt_embeds: is not supported under vllm-0.10.2"},
		{VLLM0111, newEmbedsExtras(3, 1), "prompt_embeds: is not supported under vllm-0.11.1"},
		{VLLM0111, EveryBlock{SaltKey("")}, "cache_salt: is empty"},
		{SGLang05, Extras{LoRA: LoRA{Name: "a"}}, "lora: is not supported under sglang-0.5"},
		{SGLang05, newMediaExtras("a", 0, 1), "mm: is not supported"},
		{SGLang05, newEmbedsExtras(3, 1), "prompt_embeds: is not supported"},
		{SGLang05, nil, "prompt_token_ids: entry 2 is -1"},
	} {
		hashes, err := newTestEngine(testCase.profile).Chain([]int64{1, 2, -1}, testCase.keys)
		if _, ok := errors.AsType[*FieldError](err); !ok || hashes != nil {
			t.Errorf("%q: got %v and a %T, expected no hashes and a *FieldError", testCase.expected, hashes, err)
		}
		checkError(t, err, testCase.expected)
	}
}

func TestAPIMisuseReturnsErrorWithoutPanic(t *testing.T) {
	engine, tokens := newTestEngine(VLLM031), []int64{1, 2}
	parent := must(engine.Chain(tokens, nil))[0]
	checkError(t, extractError(new(Engine).Chain(tokens, nil)), "hashchain.New")
	checkError(t, extractError((*Engine)(nil).NewHasher(nil)), "hashchain.New")
	checkError(t, extractError(new(Hasher).Append(nil, 1)), "hashchain.New")
	checkError(t, extractError((*Hasher)(nil).Append(nil, 1)), "hashchain.New")
	checkError(t, extractError(engine.Resume(Hash{}, 1, nil)), "the zero Hash")
	checkError(t, extractError(engine.Resume(parent, -1, nil)), "blockCount is -1")
	checkError(t, extractError(engine.Resume(parent, math.MaxInt, nil)), "it must be from 0")
	checkError(t, extractError(engine.Chain(tokens, EveryBlock{{}})), "the zero value")
	checkError(t, extractError(engine.Chain(tokens, (*EveryBlock)(nil))), "pass Extras, EveryBlock or ByBlock")
	checkError(t, extractError(newTestEngine(SGLang05).Chain(tokens, EveryBlock{SaltKey("a")})),
		"does not support extra keys")
	if zeroHash := (Hash{}); zeroHash.String() != "" || zeroHash.VLLMEvent() != 0 || zeroHash.SGLangEvent() != 0 {
		t.Error("the zero Hash has a non-zero string or event integer")
	}
}

func TestAppendErrorIsPermanent(t *testing.T) {
	hasher := must(newTestEngine(VLLM031).NewHasher(ByBlock(func(blockIndex int) []Key {
		return make([]Key, blockIndex%2)
	})))
	hashes, err := hasher.Append(nil, 1, 2, 3, 4)
	checkError(t, err, "the zero value")
	hashes, err = hasher.Append(hashes, 5, 6)
	if err == nil || len(hashes) != 1 {
		t.Errorf("got %v and %v, expected one hash and an error", hashes, err)
	}
}

func TestHashTextRoundTrip(t *testing.T) {
	expected := []Hash{{}, must(SeededRoot(SHA256, "0")), must(SeededRoot(XXHash, "0"))}
	var actual []Hash
	err := json.Unmarshal(must(json.Marshal(expected)), &actual)
	if err != nil || !slices.Equal(actual, expected) || must(HashFromBytes(expected[2].Bytes())) != expected[2] {
		t.Errorf("got %v and %v, expected %v", actual, err, expected)
	}
	checkError(t, new(Hash).UnmarshalText([]byte("abcd")), "16 or 32 bytes, not 2")
	checkError(t, new(Hash).UnmarshalText([]byte("xy")), "must be hexadecimal")
}
