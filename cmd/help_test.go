package cmd

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// maxHelpLines limits the output of --help to the height of one screen.
const maxHelpLines = 40

// captureOutput runs cmd with args, which must request help or completions, and returns the standard output.
func captureOutput(t *testing.T, cmd *cobra.Command, args ...string) string {
	t.Helper()
	var stdout bytes.Buffer
	root := newRootCommand(environment{})
	root.SetArgs(append(splitCommandPath(cmd), args...))
	root.SetOut(&stdout)
	root.SetErr(new(bytes.Buffer))
	if err := root.Execute(); err != nil {
		t.Fatalf("%s %v: %v", cmd.CommandPath(), args, err)
	}
	return stdout.String()
}

// listLeafCommands returns the commands that have no subcommands, except for cobra's built-in commands.
func listLeafCommands() []*cobra.Command {
	return slices.DeleteFunc(listCommands(newRootCommand(environment{})), func(cmd *cobra.Command) bool {
		return cmd.HasSubCommands() || !cmd.HasExample()
	})
}

func TestHelpIsWithinLineAndColumnLimits(t *testing.T) {
	for _, cmd := range listCommands(newRootCommand(environment{})) {
		lines := strings.Split(strings.TrimSuffix(captureOutput(t, cmd, "--help"), "\n"), "\n")
		if len(lines) > maxHelpLines {
			t.Errorf("%s --help: got %d lines, expected at most %d", cmd.CommandPath(), len(lines), maxHelpLines)
		}
		lastLine, hasShortHelp := lines[len(lines)-1], formatHelp(cmd, false) != formatHelp(cmd, true)
		if hasShortHelp != strings.Contains(lastLine, "--help-all") {
			t.Errorf("%s --help: got last line %q, expected it to mention --help-all: %v",
				cmd.CommandPath(), lastLine, hasShortHelp)
		}
		for _, line := range append(lines, strings.Split(formatHelp(cmd, true), "\n")...) {
			if len(line) > maxHelpColumns {
				t.Errorf("%s: got a help line of %d columns, expected at most %d: %s",
					cmd.CommandPath(), len(line), maxHelpColumns, line)
			}
		}
	}
}

func TestEveryFlagHasHelpAndCompletion(t *testing.T) {
	for _, cmd := range listLeafCommands() {
		fullHelp := captureOutput(t, cmd, "--help-all")
		completions := captureOutput(t, cmd.Root(), slices.Concat([]string{"__complete"}, splitCommandPath(cmd),
			[]string{"--"})...)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden {
				return
			}
			if !strings.HasPrefix(flag.Name, "help") && !strings.Contains(fullHelp, "  "+formatFlagSyntax(flag)+"  ") {
				t.Errorf("%s: --%s is missing from --help-all", cmd.CommandPath(), flag.Name)
			}
			if !strings.Contains(completions, "--"+flag.Name+"\t") {
				t.Errorf("%s: --%s is missing from the completions", cmd.CommandPath(), flag.Name)
			}
		})
		if strings.Contains(fullHelp, "\nFlags:") {
			t.Errorf("%s has a flag without a group", cmd.CommandPath())
		}
		shortHelpNames := cmd.Annotations[describedFlagsKey] + " " + cmd.Annotations[listedFlagsKey]
		for flagName := range strings.FieldsSeq(shortHelpNames) {
			if cmd.Flags().Lookup(flagName) == nil {
				t.Errorf("%s: the short help selects the undefined flag --%s", cmd.CommandPath(), flagName)
			}
		}
	}
}
