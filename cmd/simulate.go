package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
)

func newSimulateCommand(env environment) *cobra.Command {
	job := command.SimulateJob{Settings: config.DefaultSettings()}
	cmd := &cobra.Command{
		Use:   "simulate TRACE...",
		Short: "Replay a trace through vLLM's scheduler",
		Long: `Replay a trace through vLLM's scheduler and prefix cache, and report hit rates and latencies.
` + traceArgumentHelp,
		Example: `  kvlens simulate agents.jsonl --model qwen3-32b --gpu h200 --tier cpu:200GiB -o report.html
  kvlens simulate agents.jsonl --config vllm.yaml --gpu h100 --explain`,
		Args: requireTraces,
	}
	addFlags(cmd, job.Settings.Options.Flags())
	addReportFlags(cmd, &job.Report)
	addRowFlags(cmd, &job.Rows)
	addOutputPathFlag(cmd, &job.PerfettoPath, "perfetto-out",
		"write a timeline for ui.perfetto.dev to a .json or .json.gz `FILE`")
	addShowTextFlag(cmd)
	layers := addConfigFlag(cmd, env)
	setShortHelpFlags(cmd, "model gpu scheduling-policy tier replicas rate-scale explain format output config",
		`tensor-parallel-size block-size num-gpu-blocks max-num-batched-tokens max-num-seqs max-model-len
		long-prefill-token-threshold enable-prefix-caching async-scheduling calibration step-base step-per-token
		lookup-async external-blocks router prefill-replicas decode-replicas kv-connector limit copies session-rate
		concurrency warmup seed trace-format tokenizer now requests-out steps-out perfetto-out`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.TracePaths, job.Settings.Layers, job.Args = args, *layers, env.commandLine.listInputArgs(cmd, args)
		// The report prints job.Args on standard output, so this condition tests standard output, and canShowText does
		// not apply.
		if hasPrivateArg(job.Args, cmd.Flags()) && !env.IsStdoutTerminal && !env.commandLine.hasShowTextFlag() {
			job.Args = nil
		}
		return job.Run(cmd.Context(), env.Env)
	}
	return cmd
}
