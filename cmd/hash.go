package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/blockhash/hashwriter"
	"github.com/kvlens/kvlens/internal/command"
)

func newHashCommand(env environment) *cobra.Command {
	job := command.HashJob{Options: hashwriter.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "hash [FILE...]",
		Short: "Compute the engine's block hashes for each request",
		Long: `Compute the same block hashes as vLLM or SGLang, bit for bit, and write one JSON
line per request, in input order.

FILE is a native trace with prompt_token_ids; the default is standard input. The fields
lora, lora_id, lora_path, mm, cache_salt and prompt_embeds are hashed as in the engine.
With --tokenizer, FILE may be a request log, or any other trace that contains text.`,
		Example: `  echo '{"id":"a","prompt_token_ids":[1,2,3,4]}' | kvlens hash --block-size 2
  kvlens hash prompts.jsonl --engine vllm-0.19 --hash-seed 0 --event-hashes
  kvlens hash prompts.jsonl --store-keys Qwen/Qwen3-8B --tp-rank 1 -o keys.jsonl.zst
  kvlens hash requests.jsonl --tokenizer Qwen/Qwen3-8B`,
		Args: rejectBooleanArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			job.InputPaths = args
			if len(args) == 0 {
				job.InputPaths = []string{"-"}
			}
			return job.Run(cmd.Context(), env.Env)
		},
	}
	addFlags(cmd, append(job.Options.Flags(), job.TextOptions.Flags()...))
	addJSONLinesOutputFlag(cmd, &job.OutputPath)
	addShowTextFlag(cmd)
	setShortHelpFlags(cmd, "engine prefix-caching-hash-algo block-size hash-seed event-hashes store-keys output",
		"lookahead bigram cache-prefix tp-rank pp-rank tokenizer chat-template now group-block-size")
	return cmd
}
