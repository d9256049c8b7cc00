package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

// configureGridCommand makes cmd run job, which is a comparison or a sweep. It defines gridFlags before the flags of a
// replay.
func configureGridCommand(cmd *cobra.Command, env environment, job *command.GridJob, gridFlags []flagvalue.Flag) {
	job.Base.Options = config.DefaultOptions()
	addFlags(cmd, append(gridFlags, job.Base.Options.Flags()...))
	addReportFlags(cmd, &job.Report)
	addRowFlags(cmd, &job.Rows)
	addShowTextFlag(cmd)
	layers := addConfigFlag(cmd, env)
	describedNames := "format output"
	for _, flag := range gridFlags {
		describedNames += " " + flag.Name
	}
	setShortHelpFlags(cmd, describedNames,
		`model gpu tensor-parallel-size scheduling-policy block-size num-gpu-blocks calibration step-base step-per-token
		tier lookup-async replicas router prefill-replicas decode-replicas kv-connector limit copies rate-scale
		session-rate concurrency warmup seed trace-format tokenizer requests-out steps-out config`)
	cmd.Args = requireTraces
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.TracePaths, job.Base.Layers = args, *layers
		return job.Run(cmd.Context(), env.Env)
	}
}
