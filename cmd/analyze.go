package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
)

func newAnalyzeCommand(env environment) *cobra.Command {
	job := command.AnalyzeJob{Options: config.DefaultAnalysis()}
	var layers *config.Layers
	cmd := &cobra.Command{
		Use:   "analyze TRACE...",
		Short: "Compute a trace's maximum cache hit rate, and classify its cache misses",
		Long: `Report the upper bound on a replay's hit rate, the hit rate of an LRU cache at each capacity, the
most reused prefixes, and the causes of cache misses. Timing affects only the request order.
` + traceArgumentHelp,
		Example: `  kvlens analyze requests.jsonl
  kvlens analyze gateway.jsonl --tokenizer Qwen/Qwen3-8B
  kvlens analyze traces/ --block-size 16 --capacity-blocks 32K,256K,1M --full -o report.html`,
		Args: requireTraces,
		RunE: func(cmd *cobra.Command, args []string) error {
			job.TracePaths, job.Layers = args, *layers
			return job.Run(cmd.Context(), env.Env)
		},
	}
	addFlags(cmd, job.Options.Flags())
	addReportFlags(cmd, &job.Report)
	addRequestsOutFlag(cmd, &job.RequestsPath)
	layers = addConfigFlag(cmd, env)
	setShortHelpFlags(cmd, "block-size capacity-blocks full show-text tokenizer format output",
		`limit copies trace-format trace-block-size skip-bad-lines chat-template now model tensor-parallel-size
		kv-cache-dtype requests-out config`)
	return cmd
}
