package cmd

import (
	"bytes"
	"context"
	"errors"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
)

// version is set at link time by the Makefile.
var version string

// An environment contains the state that all commands share.
type environment struct {
	command.Env
	commandLine *commandLine
}

// executeCommand runs the command that args select. args exclude the program name.
func executeCommand(ctx context.Context, env command.Env, args []string) error {
	cmdLine := new(commandLine)
	env.CanShowText = cmdLine.canShowText
	root := newRootCommand(environment{env, cmdLine})
	if err := cmdLine.preprocess(root, args); err != nil {
		return err
	}
	if err := checkOutputGlob(cmdLine.args, env.Files); err != nil {
		return err
	}
	root.SetArgs(cmdLine.args)
	// Cobra ignores write errors when it prints help, so its output is buffered and then written through env.Files.
	var cobraOutput bytes.Buffer
	root.SetOut(&cobraOutput)
	err := root.ExecuteContext(ctx)
	if err == nil || errors.Is(err, command.ErrCheckFailed) {
		for _, warning := range cmdLine.warnings {
			env.PrintWarning(warning)
		}
	}
	if err != nil || cobraOutput.Len() == 0 {
		return env.AddExcerpt(err)
	}
	stdout, err := env.Files.Create(outfile.StdoutPath)
	if err == nil {
		_, err = cobraOutput.WriteTo(stdout)
	}
	if err != nil {
		return err
	}
	return env.Files.Commit()
}

func newRootCommand(env environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "kvlens",
		Short: "Simulate an LLM engine's prefix cache and scheduler on your traffic",
		Long: `kvlens replays request traces through vLLM's scheduler and prefix cache, step by
step and without a GPU, and reports hit rates and latencies. It also computes the
upper bound on the hit rate of any cache for a trace.`,
		Example: `  kvlens trace generate --seed 1 -o agents.jsonl
  kvlens analyze agents.jsonl
  kvlens simulate agents.jsonl
  kvlens simulate agents.jsonl --model qwen3-32b --gpu h200 --tier cpu:200GiB
  kvlens compare agents.jsonl --vary tier=none,cpu:200GiB -o tiers.html
  kvlens --version`,
		Version:       resolveVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newAnalyzeCommand(env), newSimulateCommand(env), newCompareCommand(env), newSweepCommand(env),
		newDiffCommand(env), newRenderCommand(env), newCalibrateCommand(env), newCatalogCommand(env),
		newHashCommand(env), newIdentifyCommand(env), newTraceCommand(env),
	)
	root.SetGlobalNormalizationFunc(flagvalue.NormalizeName)
	root.SetFlagErrorFunc(rewriteFlagError)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		cmd.Print(formatHelp(cmd, cmd.Flags().Changed(helpAllFlagName)))
	})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range listCommands(root) {
		addHelpFlags(cmd)
		switch {
		case cmd.Name() == "help":
			cmd.Args = rejectUnknownHelpTopic
		case cmd.HasSubCommands() && cmd != root:
			rejectUnknownSubcommands(cmd)
		}
	}
	return root
}

// listCommands returns cmd and all its descendants.
func listCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, subcommand := range cmd.Commands() {
		commands = append(commands, listCommands(subcommand)...)
	}
	return commands
}

// rejectUnknownHelpTopic is the argument validator of the help command. It returns an error for an unknown command.
func rejectUnknownHelpTopic(cmd *cobra.Command, args []string) error {
	_, _, err := cmd.Root().Find(args)
	return err
}

// resolveVersion returns the version set at link time, or else the module version, or else "devel".
func resolveVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// rejectUnknownSubcommands makes an unknown subcommand of parent an error. For any parent except the root command,
// cobra's default is to print the help and succeed.
func rejectUnknownSubcommands(parent *cobra.Command) {
	parent.Args = cobra.NoArgs
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}
