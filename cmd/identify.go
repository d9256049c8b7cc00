package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/blockhash/identify"
	"github.com/kvlens/kvlens/internal/command"
)

func newIdentifyCommand(env environment) *cobra.Command {
	var options identify.Options
	var output command.ReportOutput
	cmd := &cobra.Command{
		Use:   "identify FILE...",
		Short: "Find the hash settings that an engine is using",
		Long: `Find the profile, algorithm, block size and seed that reproduce the hashes that an
engine reported. If none match, show where the closest match diverges, and exit with code 1.

FILE, or - for standard input, has one JSON object per line: vLLM's BlockStored events,
or requests with their hashes, in hex or as event integers:

  {"prompt_token_ids":[5,6,7,8],"block_hashes":["9bd9..."]}

The candidate seeds are unset, empty, random, 0 to 1000, and each value of --hash-seed.`,
		Example: `  kvlens identify events.jsonl
  kvlens identify events.jsonl --hash-seed 20260305 --lora-path /adapters/sql --format json`,
		Args: requireFiles("missing FILE argument; specify a file of KV events or of requests with their hashes, " +
			"or - for standard input"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return command.RunIdentify(cmd.Context(), env.Env, options, args, output)
		},
	}
	addFlags(cmd, options.Flags())
	addReportFlags(cmd, &output)
	addShowTextFlag(cmd)
	return cmd
}
