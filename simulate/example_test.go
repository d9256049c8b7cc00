package simulate_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func Example() {
	const records = `
{"id":"first","session_id":"s","timestamp":0,"input_length":1024,"output_length":10,"hash_ids":[1,2]}
{"id":"second","session_id":"s","delay":500,"input_length":1500,"output_length":10,"hash_ids":[1,2,3]}`

	ctx := context.Background()
	loadedTrace, err := trace.Load(ctx, trace.NewReader(strings.NewReader(records), "example", trace.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulate.Run(ctx, loadedTrace, simulate.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range result.Requests {
		fmt.Printf("%s: %d tokens cached, first token after %d us\n", r.ID, r.LocalHitTokens, r.TTFTMicros())
	}
	// Output:
	// first: 0 tokens cached, first token after 26480 us
	// second: 1024 tokens cached, first token after 15520 us
}

func ExampleConfigFor() {
	config, err := simulate.ConfigFor("llama-3.1-70b", "h100", 4)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	const record = `{"timestamp":0,"input_length":4000,"output_length":100}`
	loadedTrace, err := trace.Load(ctx, trace.NewReader(strings.NewReader(record), "example", trace.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulate.Run(ctx, loadedTrace, config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d blocks, first token after %d ms\n", result.Config.NumGPUBlocks, result.Requests[0].TTFTMicros()/1000)
	// Output: 29693 blocks, first token after 295 ms
}

func ExampleNewCluster() {
	const records = `
{"timestamp":0,"input_length":1024,"output_length":10,"hash_ids":[1,2]}
{"timestamp":500,"input_length":1500,"output_length":10,"hash_ids":[1,2,3]}`

	ctx := context.Background()
	loadedTrace, err := trace.Load(ctx, trace.NewReader(strings.NewReader(records), "example", trace.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	config := simulate.DefaultConfig()
	config.Cluster = simulate.NewCluster(4)
	for _, router := range []simulate.Router{simulate.RoundRobin, simulate.KVAware} {
		config.Cluster.Routing.Router = router
		result, err := simulate.Run(ctx, loadedTrace, config)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %d tokens cached\n", router, result.Requests[1].LocalHitTokens)
	}
	// Output:
	// round_robin: 0 tokens cached
	// kv_aware: 1024 tokens cached
}

func ExampleConfig_MooncakeStore() {
	const records = `
{"timestamp":0,"input_length":1024,"output_length":1,"hash_ids":[1,2]}
{"timestamp":500,"input_length":1536,"output_length":1,"hash_ids":[3,4,5]}
{"timestamp":1000,"input_length":1500,"output_length":1,"hash_ids":[1,2,6]}`

	ctx := context.Background()
	loadedTrace, err := trace.Load(ctx, trace.NewReader(strings.NewReader(records), "example", trace.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	config := simulate.DefaultConfig()
	config.NumGPUBlocks = 98 // so small that the second prompt evicts the first
	for _, numBlocks := range []int{0, 1000} {
		config.Tiers = []simulate.Tier{config.MooncakeStore(numBlocks)}
		result, err := simulate.Run(ctx, loadedTrace, config)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d blocks: %d tokens loaded\n", numBlocks, result.Requests[2].ExternalHitTokens)
	}
	// Output:
	// 0 blocks: 0 tokens loaded
	// 1000 blocks: 1008 tokens loaded
}
