package simulate_test

import (
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// BenchmarkMooncake is for profiling; make bench measures the complete program.
func BenchmarkMooncake(b *testing.B) {
	path := testenv.RequirePublicData(b, "traces/mooncake-conversation.jsonl.gz")
	loadTrace := func(b *testing.B) *trace.Trace {
		reader, err := trace.Open([]string{path}, trace.Options{})
		if err != nil {
			b.Fatal(err)
		}
		loadedTrace, err := trace.Load(b.Context(), reader)
		if err != nil {
			b.Fatal(err)
		}
		return loadedTrace
	}
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			loadTrace(b)
		}
	})

	config := simulate.DefaultConfig()
	config.NumGPUBlocks = 32769
	config.MaxNumSeqs = 256
	config.StepBase = 10 * time.Millisecond
	config.StepPerToken = 18 * time.Microsecond
	benchmarkReplay := func(b *testing.B) {
		for loadedTrace := loadTrace(b); b.Loop(); {
			if _, err := simulate.Run(b.Context(), loadedTrace, config); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.Run("replay", benchmarkReplay)
	config.SchedulingPolicy, config.LongPrefillTokenThreshold = simulate.ShortestPrefillFirst, 4096
	config.Tiers = []simulate.Tier{config.MooncakeStore(300_000)}
	config.Tiers[0].LookupLatency = 2 * time.Millisecond
	b.Run("tier", benchmarkReplay)
	config, err := simulate.ConfigFor("llama-3.1-8b", "h100", 1)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("roofline", benchmarkReplay)
}
