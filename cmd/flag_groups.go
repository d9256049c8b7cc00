package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

// The headings of the flag groups that this package defines. The help omits the flags in helpGroup.
const outputGroup, settingsGroup, helpGroup = "Output", "Settings", "Help"

// A flagGroup is a heading of the help and its flags.
type flagGroup struct {
	heading string
	flags   []*pflag.Flag
}

// setFlagGroup assigns the flags in flagNames to the help group heading. addFlags does the same for the flags that it
// defines.
func setFlagGroup(cmd *cobra.Command, heading string, flagNames ...string) {
	for _, flagName := range flagNames {
		_ = cmd.Flags().SetAnnotation(flagName, flagvalue.GroupKey, []string{heading}) // fails only for an unknown flag
	}
}

// listFlagGroups returns the visible flags of cmd by group, in definition order, except that outputGroup and
// settingsGroup follow the commonly used groups, and the rarely used groups are last.
func listFlagGroups(cmd *cobra.Command) (groups []flagGroup) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		heading := cmp.Or(strings.Join(flag.Annotations[flagvalue.GroupKey], ""), "Flags")
		if flag.Hidden || heading == helpGroup {
			return
		}
		i := slices.IndexFunc(groups, func(group flagGroup) bool { return group.heading == heading })
		if i < 0 {
			i, groups = len(groups), append(groups, flagGroup{heading: heading})
		}
		groups[i].flags = append(groups[i].flags, flag)
	})
	slices.SortStableFunc(groups, func(a, b flagGroup) int { return a.computeSortKey() - b.computeSortKey() })
	return groups
}

func (g flagGroup) computeSortKey() int {
	trailingHeadings := []string{outputGroup, settingsGroup}
	if g.flags[0].Annotations[flagvalue.RarelyUsedKey] != nil {
		return len(trailingHeadings)
	}
	return slices.Index(trailingHeadings, g.heading)
}

// formatFlagSyntax returns the command-line syntax of flag, such as "-o, --output FILE".
func formatFlagSyntax(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	syntax := strings.TrimSpace("--" + flag.Name + " " + placeholder)
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand + ", " + syntax
	}
	return syntax
}

// formatFlagUsage returns the usage text of flag. It appends flag.DefValue, unless DefValue is a zero value or the
// usage text already includes a default.
func formatFlagUsage(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	if slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) || strings.Contains(usage, "(default") {
		return usage
	}
	return usage + " (default " + flag.DefValue + ")"
}
