package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/sweep"
)

func newCompareCommand(env environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare TRACE...",
		Short: "Replay a trace under several settings, and show which requests improve or regress",
		Long: `Replay a trace under two or more settings, of which the first is the baseline. Without --vary or
--variant, compare fcfs with shortest_prefill_first. The flags of simulate also apply.
` + traceArgumentHelp,
		Example: `  kvlens compare agents.jsonl --tier mooncake:500GiB --lookup-async
  kvlens compare agents.jsonl --vary tier=none,cpu:100GiB,cpu:100GiB+nvme:2TB -o tiers.html
  kvlens compare agents.jsonl --variant today=today.yaml --variant planned=planned.yaml
  kvlens compare agents.jsonl --session-rate 0.5 --vary gpu=h100,h200 --vary seed=1,2,3`,
	}
	job := &command.GridJob{Kind: sweep.Compare}
	configureGridCommand(cmd, env, job, job.Grid.Flags())
	return cmd
}
