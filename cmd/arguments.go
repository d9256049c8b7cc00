package cmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const traceArgumentHelp = `TRACE is a file, a directory, or - for standard input. ` +
	`Its format is detected from its content.`

var requireTraces = requireFiles("missing TRACE argument; specify a file, a directory, or - for standard input; " +
	"'kvlens trace generate' writes a synthetic trace")

// requireFiles returns a validator that fails with missingMessage if there is no positional argument.
func requireFiles(missingMessage string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New(missingMessage)
		}
		return rejectBooleanArgs(cmd, args)
	}
}

// rejectPositionalArgs is the argument validator of a command that accepts only flags.
func rejectPositionalArgs(cmd *cobra.Command, args []string) error {
	if err := rejectBooleanArgs(cmd, args); err != nil || len(args) == 0 {
		return err
	}
	return fmt.Errorf("unexpected argument %s; this command accepts only flags; see '%s --help'",
		humanize.QuoteInput(args[0]), cmd.CommandPath())
}

// rejectBooleanArgs rejects "--NAME false" and "--NAME true", in which the value would be parsed as a file name.
func rejectBooleanArgs(_ *cobra.Command, args []string) error {
	if i := slices.IndexFunc(args, func(arg string) bool { return arg == "true" || arg == "false" }); i >= 0 {
		return fmt.Errorf("unexpected argument %[1]q; "+
			"the value of a boolean flag requires an equals sign: --NAME=%[1]s", args[i])
	}
	return nil
}

// rewriteFlagError rewrites the flag parsing error err. For an unknown flag, the result names a similar flag or the
// commands that define the flag. The result omits any value that may contain a prompt or a credential.
func rewriteFlagError(cmd *cobra.Command, err error) error {
	valueErr, ok := errors.AsType[*pflag.InvalidValueError](err)
	if ok && isPrivateValue(cmd.Flags(), valueErr.GetFlag(), valueErr.GetValue()) {
		return fmt.Errorf("invalid argument for --%s: %w", valueErr.GetFlag().Name, valueErr.Unwrap())
	}
	if syntaxErr, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return fmt.Errorf("invalid flag syntax: %s", omitFlagValue(syntaxErr.GetSpecifiedFlag()))
	}
	unknownFlagErr, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	flagName := unknownFlagErr.GetSpecifiedName()
	if shorthands := unknownFlagErr.GetSpecifiedShortnames(); shorthands != "" {
		return fmt.Errorf("unknown shorthand flag: '%s' in -%s; a long flag begins with --; see '%s --help'",
			flagName, omitFlagValue(shorthands), cmd.CommandPath())
	}
	flagName = omitFlagValue(flagName)
	err = fmt.Errorf("unknown flag: --%s", flagName)
	var commandsWithFlag []string
	for _, otherCmd := range listCommands(cmd.Root()) {
		if otherCmd.Flags().Lookup(flagName) != nil {
			commandsWithFlag = append(commandsWithFlag, formatCommandName(otherCmd))
		}
	}
	switch suggestion := flagvalue.SuggestFlag(cmd.Flags(), flagName); {
	case suggestion != "":
		return fmt.Errorf("%w%s", err, suggestion)
	case len(commandsWithFlag) > 0:
		return fmt.Errorf("%w; it is a flag of %s; see '%s --help'",
			err, humanize.JoinWithAnd(commandsWithFlag), cmd.CommandPath())
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}

// omitFlagValue returns the flag name at the start of arg, with "..." in place of any attached value.
func omitFlagValue(arg string) string {
	if nameEnd := strings.IndexAny(arg, "=: \t"); nameEnd >= 0 {
		return arg[:nameEnd] + "..."
	}
	return arg
}

var longFlagPattern = regexp.MustCompile(`^(--[A-Za-z][\w.-]*)(?:=|$)`)

// checkMissingValues rejects a flag that would consume the next flag as its value, which happens when a shell variable
// is empty. Otherwise the parse error for the consumed flag, or for the next argument, could quote a credential.
func checkMissingValues(args []string, flags *pflag.FlagSet) error {
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		flagName, isFlag := strings.CutPrefix(args[i], "--")
		if args[i] == "-o" {
			flagName, isFlag = "output", true
		}
		flag := flags.Lookup(flagName)
		if !isFlag || flag == nil || flag.NoOptDefVal != "" {
			continue
		}
		i++
		if match := longFlagPattern.FindStringSubmatch(args[i]); match != nil && flag.Value.Type() != "TEXT" {
			return fmt.Errorf("--%s requires a value, but is followed by the flag %s", flagName, match[1])
		}
	}
	return nil
}

// formatCommandName returns the command path of cmd without the program name, such as "trace convert".
func formatCommandName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), "kvlens ")
}
