// Command importer imports the public packages of kvlens from an external module.
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

const traceText = `{"timestamp":0,"input_length":1024,"output_length":10,"hash_ids":[1,2]}
{"timestamp":500,"input_length":1500,"output_length":10,"hash_ids":[1,2,3]}`

func main() {
	root := must(hashchain.SeededRoot(hashchain.SHA256, "0"))
	engine := must(hashchain.New(hashchain.Config{Profile: hashchain.VLLM019, BlockSize: 4, Root: root}))
	fmt.Println(must(engine.Chain([]int64{1, 300, 70000, 4}, hashchain.Extras{CacheSalt: "ab"}))[0])

	ctx := context.Background()
	loadedTrace := must(trace.Load(ctx, trace.NewReader(strings.NewReader(traceText), "lines", trace.Options{})))
	result := must(simulate.Run(ctx, loadedTrace, simulate.DefaultConfig()))
	fmt.Println(result.Requests[1].LocalHitTokens, "tokens cached")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
