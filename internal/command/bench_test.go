package command

import (
	"os"
	"testing"
	"time"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/sweep"
)

// BenchmarkSweep is for profiling. The performance target of a sweep is checked by make bench.
func BenchmarkSweep(b *testing.B) {
	job := GridJob{
		Kind: sweep.Sweep, TracePaths: []string{testenv.RequirePublicData(b, "traces/mooncake-conversation.jsonl.gz")},
		Base: config.Settings{
			Options: config.DefaultOptions(), Provenance: config.Provenance{"step-base": config.CommandLineLayer},
		},
	}
	replayConfig := &job.Base.Options.Replay
	replayConfig.StepBase, replayConfig.StepPerToken = 10*time.Millisecond, 18*time.Microsecond
	replayConfig.MaxNumSeqs, replayConfig.MaxModelLen = 256, 196608
	for _, axis := range []string{
		"scheduling-policy=fcfs,shortest_prefill_first", "num-gpu-blocks=16385,32769,65537,131073", "rate-scale=0.5,1",
	} {
		if err := job.Grid.AddAxis(axis); err != nil {
			b.Fatal(err)
		}
	}
	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for b.Loop() {
		if err := job.Run(b.Context(), Env{Files: &outfile.Set{}, PrintWarning: func(string) {}}); err != nil {
			b.Fatal(err)
		}
	}
}
