package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
)

func newCalibrateCommand(env environment) *cobra.Command {
	job := command.CalibrateJob{Options: config.DefaultEngine()}
	cmd := &cobra.Command{
		Use:   "calibrate [RUN...]",
		Short: "Fit step times to measured runs of your server",
		Long: `Fit step times to measured runs, and validate the fit on held-out requests. The JSON report is the
file that 'kvlens simulate --calibration' reads.

RUN is a directory with run.json and requests.jsonl, a directory of those, or a benchmark result.
For a benchmark result, also specify the server's model, GPU and engine flags. To create one, run:

` + wrapShellCommand(measurement.BenchmarkCommand),
		Example: `  kvlens calibrate run.json --model llama-3.1-8b --gpu h100 -o my-server.json
  kvlens calibrate runs/low runs/burst --check runs/high
  kvlens calibrate --check runs/`,
		Args: rejectBooleanArgs,
	}
	cmd.Flags().StringArrayVar(&job.ValidationPaths, "check", nil,
		"validate on this `RUN`, without fitting on it; repeatable (default: the last third of each run)")
	setFlagGroup(cmd, "Checks", "check")
	addFlags(cmd, job.Options.ServerFlags())
	addReportFlags(cmd, &job.Report)
	addShowTextFlag(cmd)
	layers := addConfigFlag(cmd, env)
	setShortHelpFlags(cmd, "check model gpu format output",
		`tensor-parallel-size quantization kv-cache-dtype block-size num-gpu-blocks max-num-batched-tokens max-num-seqs
		async-scheduling measured-at config`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.TrainingPaths, job.Layers = args, *layers
		return job.Run(cmd.Context(), env.Env)
	}
	return cmd
}
