package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
)

func newCatalogCommand(env environment) *cobra.Command {
	options, output := config.DefaultCatalog(), command.ReportOutput{}
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "List the built-in models and GPUs, with bytes per token and block pool sizes",
		Long: `List the block pool size of every model on one GPU type, and of one model on every GPU type.
Unless --tensor-parallel-size is set, each size is for the minimum number of GPUs, up to eight,
that fits the model's context length. A model or GPU from a file is listed first.`,
		Example: `  kvlens catalog
  kvlens catalog --model deepseek-v3 --gpu b200 --kv-cache-dtype fp8
  kvlens catalog --model ./my-model/config.json --gpu my-gpu.yaml --format json`,
		Args: rejectPositionalArgs,
	}
	addFlags(cmd, options.Flags())
	addReportFlags(cmd, &output)
	layers := addConfigFlag(cmd, env)
	cmd.RunE = func(*cobra.Command, []string) error {
		return command.RunCatalog(env.Env, options, *layers, output)
	}
	return cmd
}
