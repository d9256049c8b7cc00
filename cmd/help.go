package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpAllFlagName = "help-all"
	maxHelpColumns  = 100
	// describedFlagsKey and listedFlagsKey are the keys of the command annotations that setShortHelpFlags sets.
	describedFlagsKey, listedFlagsKey = "kvlens-described-flags", "kvlens-listed-flags"
)

// setShortHelpFlags selects the flags that --help shows: describedNames with their usage text, and listedNames by name
// only. Both lists are separated by white space. Only --help-all shows the other flags of cmd.
func setShortHelpFlags(cmd *cobra.Command, describedNames, listedNames string) {
	cmd.Annotations = map[string]string{describedFlagsKey: describedNames, listedFlagsKey: listedNames}
}

// addHelpFlags defines --help and --help-all on cmd.
func addHelpFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolP("help", "h", false, "show the help")
	cmd.Flags().BoolFunc(helpAllFlagName, "show the help with every flag", func(string) error {
		return cmd.Flags().Set("help", "true")
	})
	setFlagGroup(cmd, helpGroup, "help", helpAllFlagName)
}

// formatHelp returns the output of --help, or of --help-all if showAllFlags is true.
func formatHelp(cmd *cobra.Command, showAllFlags bool) string {
	sections := []string{strings.TrimSpace(cmd.Long) + "\n", "Usage: " + cmd.UseLine() + "\n"}
	if cmd.Long == "" {
		sections[0] = cmd.Short + ".\n"
	}
	if cmd.HasAvailableSubCommands() {
		sections[1] = "Usage: " + cmd.CommandPath() + " COMMAND\n\n" + formatSubcommands(cmd)
	}
	if cmd.HasExample() {
		sections = append(sections, "Examples:\n"+cmd.Example+"\n")
	}
	hasShortHelp := cmd.Annotations[describedFlagsKey] != ""
	switch groups := listFlagGroups(cmd); {
	case cmd.HasAvailableSubCommands():
		sections = append(sections, fmt.Sprintf("Run '%s COMMAND --help' for a command's flags.\n", cmd.CommandPath()))
	case hasShortHelp && !showAllFlags:
		sections = append(sections, formatShortHelpFlags(cmd, groups),
			fmt.Sprintf("Run '%s --help-all' for a description of every flag.\n", cmd.CommandPath()))
	default:
		for _, group := range groups {
			sections = append(sections, group.heading+":\n"+describeFlags(group.flags, computeSyntaxWidth(group.flags)))
		}
		if hasShortHelp {
			sections = append(sections, describeValueSyntax(cmd))
		}
	}
	return strings.Join(sections, "\n")
}

func describeValueSyntax(cmd *cobra.Command) string {
	text := "Counts accept suffixes (128K is 131,072 and 128k is 128,000), durations and sizes require a unit, " +
		"flag names also accept underscores, and --no-NAME sets a boolean flag to false."
	if acceptsServerArgs(cmd) {
		text += " The arguments of vllm serve are accepted unchanged, and --config also accepts a vLLM config file " +
			"or a report."
	}
	return wrapText("", text)
}

func formatSubcommands(cmd *cobra.Command) string {
	text := "Commands:\n"
	for _, subcommand := range cmd.Commands() {
		if subcommand.IsAvailableCommand() {
			text += fmt.Sprintf("  %-12s%s\n", subcommand.Name(), subcommand.Short)
		}
	}
	return text
}

// formatShortHelpFlags returns the flag section of --help for a command that called setShortHelpFlags.
func formatShortHelpFlags(cmd *cobra.Command, groups []flagGroup) (text string) {
	selectFlags := func(group flagGroup, annotationKey string) []*pflag.Flag {
		flagNames := strings.Fields(cmd.Annotations[annotationKey])
		return slices.DeleteFunc(slices.Clone(group.flags), func(flag *pflag.Flag) bool {
			return !slices.Contains(flagNames, flag.Name)
		})
	}
	syntaxWidth := 0
	for _, group := range groups {
		syntaxWidth = max(syntaxWidth, computeSyntaxWidth(selectFlags(group, describedFlagsKey)))
	}
	for _, group := range groups {
		var listedNames []string
		for _, flag := range selectFlags(group, listedFlagsKey) {
			listedNames = append(listedNames, "--"+flag.Name)
		}
		nameList := strings.Join(listedNames, ", ")
		if describedFlags := selectFlags(group, describedFlagsKey); len(describedFlags) > 0 {
			text += group.heading + ":\n" + describeFlags(describedFlags, syntaxWidth) + wrapText("  also ", nameList)
		} else {
			text += wrapText(group.heading+": ", nameList)
		}
	}
	return text
}

// describeFlags returns the syntax of each of flags, padded to syntaxWidth columns, followed by its usage text.
func describeFlags(flags []*pflag.Flag, syntaxWidth int) (text string) {
	for _, flag := range flags {
		text += wrapText(fmt.Sprintf("  %-*s  ", syntaxWidth, formatFlagSyntax(flag)), formatFlagUsage(flag))
	}
	return text
}

func computeSyntaxWidth(flags []*pflag.Flag) (width int) {
	for _, flag := range flags {
		width = max(width, len(formatFlagSyntax(flag)))
	}
	return width
}

// wrapText returns prefix followed by body, wrapped at maxHelpColumns with continuation lines indented by the length
// of prefix. It returns "" if body has no words.
func wrapText(prefix, body string) (text string) {
	line := prefix
	for word := range strings.FieldsSeq(body) {
		if len(line) > len(prefix) && len(line)+len(word) > maxHelpColumns {
			text, line = text+strings.TrimRight(line, " ")+"\n", strings.Repeat(" ", len(prefix))
		}
		line += word + " "
	}
	if len(line) == len(prefix) {
		return ""
	}
	return text + strings.TrimRight(line, " ") + "\n"
}

// wrapShellCommand indents shellCommand and wraps it between flags, with backslash line continuations.
func wrapShellCommand(shellCommand string) (text string) {
	line := " "
	for segment := range strings.SplitSeq(strings.ReplaceAll(shellCommand, " --", "\n--"), "\n") {
		if len(line)+len(segment)+len(`  \`) > maxHelpColumns {
			text, line = text+line+" \\\n", "   "
		}
		line += " " + segment
	}
	return text + line
}
