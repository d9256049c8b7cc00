package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/vllmargs"
)

// A commandLine is the preprocessed command line of the process.
type commandLine struct {
	command *cobra.Command
	// args are the arguments, with vLLM's flags translated to those of kvlens.
	args []string
	// vllmNotes records the vLLM arguments that have no translation.
	vllmNotes vllmargs.Notes
	// warnings concern the sources of settings. executeCommand prints them only after the command has produced its
	// output.
	warnings []string
}

// preprocess finds the subcommand of root that args select, and stores args without credentials and with vLLM's flags
// translated.
func (l *commandLine) preprocess(root *cobra.Command, args []string) (err error) {
	cmd, commandArgs, err := root.Find(args)
	flags := cmd.Flags()
	args, commandArgs = stripSecrets(args, flags), stripSecrets(commandArgs, flags)
	l.command, l.args = cmd, args
	if err != nil {
		return nil // executing root returns the same error
	}
	if err := checkMissingValues(commandArgs, flags); err != nil || !acceptsServerArgs(cmd) {
		return err
	}
	commandArgs, l.vllmNotes, err = config.VLLMClassifier().TranslateArgs(commandArgs, flags)
	l.args = slices.Concat(splitCommandPath(cmd), commandArgs)
	return cmp.Or(err, checkMissingValues(commandArgs, flags)) // the translation expands vLLM's short flag names
}

// splitCommandPath returns the arguments that select cmd, such as "trace" and "convert".
func splitCommandPath(cmd *cobra.Command) []string { return strings.Fields(cmd.CommandPath())[1:] }

// acceptsServerArgs reports whether cmd has server settings, and therefore accepts the arguments of vllm serve.
func acceptsServerArgs(cmd *cobra.Command) bool {
	return cmd.Flags().Lookup("config") != nil && cmd.Flags().Lookup("model") != nil
}

// listInputArgs returns tracePaths and the flags on the command line, except for the flags that control the output.
// cmd must already have parsed its flags.
func (l *commandLine) listInputArgs(cmd *cobra.Command, tracePaths []string) (args config.Args) {
	for _, path := range tracePaths {
		args = append(args, config.Arg{Value: path})
	}
	// cmd has already parsed l.args without an error, so ParseAll cannot fail.
	_ = cmd.Flags().ParseAll(l.args[1:], func(flag *pflag.Flag, value string) error {
		controlsOutput := slices.Contains([]string{"explain", "format", "output"}, flag.Name) ||
			strings.HasSuffix(flag.Name, "-out")
		if !controlsOutput {
			args = append(args, config.Arg{FlagName: flag.Name, Value: value, IsSwitch: flag.NoOptDefVal != ""})
		}
		return nil
	})
	return args
}
