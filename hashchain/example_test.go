package hashchain_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/kvlens/kvlens/hashchain"
)

// checkError is a placeholder for the caller's error handling.
func checkError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// This example matches vLLM 0.19 started with PYTHONHASHSEED=0 and --block-size 4.
func Example() {
	root, err := hashchain.SeededRoot(hashchain.SHA256, "0")
	checkError(err)
	engine, err := hashchain.New(hashchain.Config{Profile: hashchain.VLLM019, BlockSize: 4, Root: root})
	checkError(err)

	// The last two tokens do not fill a block, so they have no hash.
	hashes, err := engine.Chain([]int64{1, 300, 70000, 4, 5, 6}, hashchain.Extras{CacheSalt: "ab"})
	checkError(err)
	for _, hash := range hashes {
		fmt.Println(hash)
		fmt.Println("in KV events:", hash.VLLMEvent())
	}
	// Output:
	// 04e597e931acfba498171eccb7641929d832d7a26a0c9f10c7c3f557bd050faa
	// in KV events: 14394618591188422570
}

// This example hashes a prompt, and then each generated token.
func ExampleHasher() {
	root, err := hashchain.SeededRoot(hashchain.XXHashCBOR, "0")
	checkError(err)
	engine, err := hashchain.New(hashchain.Config{Algorithm: hashchain.XXHashCBOR, BlockSize: 4, Root: root})
	checkError(err)
	hasher, err := engine.NewHasher(nil)
	checkError(err)

	var hashes []hashchain.Hash
	for _, tokens := range [][]int64{{1, 2, 3, 4, 5, 6}, {7}, {8}} {
		hashes, err = hasher.Append(hashes, tokens...)
		checkError(err)
		fmt.Println("after", tokens, "the chain has", len(hashes))
	}
	// Output:
	// after [1 2 3 4 5 6] the chain has 1
	// after [7] the chain has 1
	// after [8] the chain has 2
}

// Two prompts with the same placeholder tokens diverge at the block that contains their image.
func ExampleExtras() {
	root, err := hashchain.UnseededRoot(hashchain.VLLM031, hashchain.SHA256)
	checkError(err)
	engine, err := hashchain.New(hashchain.Config{BlockSize: 4, Root: root})
	checkError(err)

	for _, imageID := range []string{"cat", "dog"} {
		hashes, err := engine.Chain([]int64{1, 2, 3, 4, 5, 9, 9, 9}, hashchain.Extras{
			LoRA:  hashchain.LoRA{Name: "sql", Path: "adapters/sql"},
			Media: []hashchain.Media{{ID: imageID, Offset: 5, Length: 3}},
		})
		checkError(err)
		fmt.Printf("%s: %.8s\n", imageID, hashes)
	}
	// Output:
	// cat: [e6e6db50 abdaaac0]
	// dog: [e6e6db50 690dc6ca]
}

// A KV event contains a parent hash and the extra keys of each following block.
func ExampleByBlock() {
	root, err := hashchain.SeededRoot(hashchain.SHA256, "0")
	checkError(err)
	engine, err := hashchain.New(hashchain.Config{BlockSize: 2, Root: root})
	checkError(err)
	fullChain, err := engine.Chain([]int64{1, 2, 3, 9, 9, 4},
		hashchain.Extras{Media: []hashchain.Media{{ID: "cat", Offset: 3, Length: 2}}})
	checkError(err)

	eventKeys := [][]hashchain.Key{{hashchain.MediaKey("cat", 1)}, {hashchain.MediaKey("cat", -1)}}
	hasher, err := engine.Resume(fullChain[0], 1,
		hashchain.ByBlock(func(blockIndex int) []hashchain.Key { return eventKeys[blockIndex-1] }))
	checkError(err)
	resumedChain, err := hasher.Append(nil, 3, 9, 9, 4)
	checkError(err)
	fmt.Println(resumedChain[0] == fullChain[1], resumedChain[1] == fullChain[2])
	// Output: true true
}

func ExampleUnseededRoot() {
	_, err := hashchain.UnseededRoot(hashchain.VLLM019, hashchain.SHA256)
	fmt.Println(errors.Is(err, hashchain.ErrRandomRoot))
	// Output: true
}

func ExampleMooncake() {
	root, err := hashchain.SeededRoot(hashchain.XXHash, "0")
	checkError(err)
	engine, err := hashchain.New(hashchain.Config{Algorithm: hashchain.XXHash, BlockSize: 4, Root: root})
	checkError(err)
	hashes, err := engine.Chain([]int64{1, 2, 3, 4}, nil)
	checkError(err)

	prefix, err := hashchain.Mooncake{Model: "Qwen/Qwen3-8B", TPRank: 1}.Prefix()
	checkError(err)
	fmt.Println(prefix + hashes[0].String())
	// Output:
	// Qwen3-8B@tp_rank:1@pcp0@dcp0@pp_rank:0@group:0@f3856cedd7e636094750c4546e855397
}

func Example_sglang() {
	engine, err := hashchain.New(hashchain.Config{Profile: hashchain.SGLang05, BlockSize: 2})
	checkError(err)
	pages, err := engine.Chain([]int64{1, 2, 3, 4}, nil)
	checkError(err)
	fmt.Println(pages[0].SGLangEvent(), pages[1].SGLangEvent())
	// Output:
	// 3817746824117602890 -4216701448867210342
}
