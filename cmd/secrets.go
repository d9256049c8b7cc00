package cmd

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

const showTextFlagName = "show-text"

// addShowTextFlag defines --show-text for a command that can output prompt text only in errors and warnings.
func addShowTextFlag(cmd *cobra.Command) {
	addFlags(cmd, []flagvalue.Flag{{
		Group: outputGroup, Name: showTextFlagName, Value: flagvalue.NewBool(new(bool)),
		Usage: "quote input text in messages even if standard error is not a terminal",
	}})
}

// canShowText reports whether messages may quote prompt text.
func (l *commandLine) canShowText() bool {
	return l.hasShowTextFlag() || term.IsTerminal(int(os.Stderr.Fd()))
}

func (l *commandLine) hasShowTextFlag() bool {
	flag := l.command.Flags().Lookup(showTextFlagName)
	return flag != nil && flag.Value.String() == "true"
}

// isPrivateValue reports whether value, the argument of flag, may contain a prompt or a credential. It treats
// --vary NAME=VALUES as an argument of the flag NAME.
func isPrivateValue(flags *pflag.FlagSet, flag *pflag.Flag, value string) bool {
	if variedFlagName, _, _ := strings.Cut(value, "="); flag.Name == "vary" {
		flag = cmp.Or(flags.Lookup(variedFlagName), flag)
	}
	return flagvalue.IsPrivate(flag, value)
}

// hasPrivateArg reports whether any flag value in args may contain a prompt or a credential.
func hasPrivateArg(args config.Args, flags *pflag.FlagSet) bool {
	return slices.ContainsFunc(args, func(arg config.Arg) bool {
		return arg.FlagName != "" && isPrivateValue(flags, flags.Lookup(arg.FlagName), arg.Value)
	})
}

// stripSecrets returns a copy of args with flagvalue.StripSecrets applied to each element. stripSecrets must be called
// before any argument is split, truncated or stored.
func stripSecrets(args []string, flags *pflag.FlagSet) []string {
	strippedArgs := slices.Clone(args)
	var flag *pflag.Flag // the flag that arg belongs to, as its name or as its value
	for i, arg := range args {
		flagName, isFlag := strings.CutPrefix(arg, "--")
		flagName, _, hasValue := strings.Cut(flagName, "=")
		if isFlag {
			flag = flags.Lookup(flagName)
		}
		strippedArgs[i] = flagvalue.StripSecrets(flag, arg)
		if !isFlag || hasValue {
			flag = nil
		}
	}
	return strippedArgs
}
