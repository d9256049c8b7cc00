package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/workload/generate"
)

func newTraceCommand(env environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "trace",
		Short:      "Convert or generate a trace",
		SuggestFor: []string{"convert", "generate"},
		Example: `  kvlens trace generate --seed 1 -o agents.jsonl
  kvlens trace convert traces/ -o native.jsonl.zst`,
	}
	cmd.AddCommand(newConvertCommand(env), newGenerateCommand(env))
	return cmd
}

func newConvertCommand(env environment) *cobra.Command {
	options := config.DefaultConversion()
	var outputPath string
	var layers *config.Layers
	cmd := &cobra.Command{
		Use:   "convert TRACE...",
		Short: "Convert a trace to the native format, or to Mooncake's for a load generator",
		Long: `Write a trace in the native format, which preserves every metric, or in Mooncake's,
which load generators read. Warnings list the data that Mooncake's format cannot store.
--tokenizer converts text to token ids. --anonymize converts all prompts to block ids.
` + traceArgumentHelp,
		Example: `  kvlens trace convert traces/ -o native.jsonl.zst
  kvlens trace convert requests.jsonl --copies 8 --to mooncake -o load.jsonl
  kvlens trace convert gateway.jsonl --tokenizer Qwen/Qwen3-8B --anonymize -o shared.jsonl`,
		Args: requireTraces,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Reader.Text.RequireTemplate(layers.ListWarnings())
			return command.RunConvert(cmd.Context(), env.Env, options, args, outputPath)
		},
	}
	addFlags(cmd, options.Flags())
	addJSONLinesOutputFlag(cmd, &outputPath)
	addShowTextFlag(cmd)
	layers = addConfigFlag(cmd, env)
	setShortHelpFlags(cmd, "to anonymize block-size tokenizer limit copies output",
		"trace-format trace-block-size skip-bad-lines chat-template now config")
	return cmd
}

func newGenerateCommand(env environment) *cobra.Command {
	options := generate.DefaultOptions()
	var outputPath string
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Generate a synthetic agentic workload from a seed",
		Long: `Write a synthetic agentic workload in the native format: sessions that share system
prompts and grow with each turn, with tool delays, bursts of sub-agents, very long
documents and short chats.`,
		Example: `  kvlens trace generate --seed 1 -o agents.jsonl
  kvlens trace generate --sessions 20 --literal-tokens -o tokens.jsonl.zst
  kvlens trace generate --sessions 500 --turns 30 | kvlens simulate - --concurrency 8`,
		Args:              rejectPositionalArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addFlags(cmd, options.Flags())
	addJSONLinesOutputFlag(cmd, &outputPath)
	layers := addConfigFlag(cmd, env)
	cmd.RunE = func(*cobra.Command, []string) error {
		return command.RunGenerate(env.Env, options, layers.Provenance, outputPath)
	}
	setShortHelpFlags(cmd,
		"seed sessions session-rate chat-share turns turn-tokens output-tokens literal-tokens output",
		`system-prompts system-tokens tool-delay long-share long-tokens max-context subagent-share subagents
		trace-block-size config`)
	return cmd
}
