package config

import (
	"slices"
	"strings"
)

// An Arg is a flag name with its unparsed command-line value. If FlagName is empty, Value is the path of a trace.
type Arg struct {
	FlagName, Value string
	IsSwitch        bool
}

// Args are the arguments of a command that affect its result.
type Args []Arg

// FormatWithFlags returns a as shell words, followed by extraArgs, which alternates between flags and their values. It
// omits the elements of a that extraArgs replace.
func (a Args) FormatWithFlags(extraArgs []string) (words []string) {
	var replacedFlagNames []string
	for pair := range slices.Chunk(extraArgs, 2) {
		name := strings.TrimPrefix(pair[0], "--")
		if name == "vary" {
			name, _, _ = strings.Cut(pair[len(pair)-1], "=")
		}
		replacedFlagNames = slices.Concat(replacedFlagNames, []string{name, "no-" + name}, listEquivalentFlags(name))
		if name == tierFlagName {
			replacedFlagNames = append(replacedFlagNames, offloadingSizeFlagName)
		}
	}
	for _, arg := range a {
		switch {
		case arg.FlagName == "":
			words = append(words, arg.Value)
		case slices.Contains(replacedFlagNames, arg.FlagName):
		case arg.IsSwitch && arg.Value == "true":
			words = append(words, "--"+arg.FlagName)
		case arg.IsSwitch:
			words = append(words, "--"+arg.FlagName+"="+arg.Value)
		default:
			words = append(words, "--"+arg.FlagName, arg.Value)
		}
	}
	return append(words, extraArgs...)
}
