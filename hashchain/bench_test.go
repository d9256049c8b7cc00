package hashchain

import (
	"math/rand/v2"
	"testing"
)

// BenchmarkBlocks is for CPU profiling. make bench checks the throughput against its targets.
func BenchmarkBlocks(b *testing.B) {
	const blockCount = 1 << 14
	random, tokens := rand.New(rand.NewPCG(1, 2)), make([]int64, 16*blockCount)
	for i := range tokens {
		tokens[i] = random.Int64N(1 << (6 + random.IntN(13)))
	}
	for _, algorithm := range Algorithms() {
		for name, keys := range map[string]Keys{
			"no-keys": nil, "lora": Extras{LoRA: LoRA{Name: "sql", Path: "adapters/sql"}},
		} {
			b.Run(string(algorithm)+"/"+name, func(b *testing.B) {
				engine := must(New(Config{Algorithm: algorithm, BlockSize: 16, Root: must(SeededRoot(algorithm, "0"))}))
				hasher, hashes := must(engine.NewHasher(keys)), make([]Hash, 0, blockCount)
				for b.Loop() {
					must(hasher.Append(hashes, tokens...))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*blockCount), "ns/block")
			})
		}
	}
}
