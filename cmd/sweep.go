package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/sweep"
)

func newSweepCommand(env environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep TRACE...",
		Short: "Replay a grid of settings, or search for a value that meets an objective",
		Long: `Replay every combination of the varied flags, or search for a value that meets an objective.
If no run meets --slo, the exit code is 1. The flags of simulate also apply.
` + traceArgumentHelp,
		Example: `  kvlens sweep agents.jsonl --vary rate-scale=0.5,1,2 --vary tier=none,cpu:200GiB -o sweep.html
  kvlens sweep agents.jsonl --slo 'ttft_ms.p99<3000' --maximize rate-scale=0.1..8
  kvlens sweep agents.jsonl --slo 'cache.hit_rate>0.89' --minimize tier=cpu:1GiB..1TiB`,
	}
	job := &command.GridJob{Kind: sweep.Sweep}
	shardFlag := flagvalue.Flag{
		Group: "Runs", Name: "shard", Value: &job.Shard,
		Usage: "run only shard I of N; 'kvlens render' merges the shards' reports",
	}
	configureGridCommand(cmd, env, job, append(job.Grid.SweepFlags(), shardFlag))
	return cmd
}
