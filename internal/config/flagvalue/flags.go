package flagvalue

import (
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// These are the keys of pflag annotations. GroupKey stores a flag's group heading, RarelyUsedKey marks a rarely used
// flag, and nameConflictKey marks a flag whose name conflicts with a vLLM flag.
const (
	GroupKey      = "kvlens-group"
	RarelyUsedKey = "kvlens-rare"

	nameConflictKey = "kvlens-namesake"
)

// A Flag is the definition of a flag: its group heading, name, value and help text.
type Flag struct {
	Group string
	Name  string
	Value Value
	Usage string
	// IsRarelyUsed moves the flag to the end of the help, and Hidden omits the flag from the help.
	IsRarelyUsed, Hidden bool
	// HasVLLMNameConflict reports that vLLM has a flag of this name, with another meaning.
	HasVLLMNameConflict bool
}

// A List collects flag definitions in groups.
type List struct {
	// Group and IsRarelyUsed apply to the flags of subsequent Add calls.
	Group        string
	IsRarelyUsed bool
	Flags        []Flag
}

// Add appends a flag to the current group.
func (l *List) Add(name string, value Value, usage string) {
	l.Flags = append(l.Flags, Flag{
		Group: l.Group, Name: name, Value: value, Usage: usage, IsRarelyUsed: l.IsRarelyUsed,
	})
}

// HasVLLMNameConflict reports whether flag was defined with Flag.HasVLLMNameConflict set.
func HasVLLMNameConflict(flag *pflag.Flag) bool { return flag.Annotations[nameConflictKey] != nil }

// DefineFlags adds flags to flagSet. It also adds a hidden --no-NAME flag for each boolean flag.
func DefineFlags(flagSet *pflag.FlagSet, flags []Flag) {
	for _, definition := range flags {
		flag := flagSet.VarPF(definition.Value, definition.Name, "", definition.Usage)
		flag.Annotations, flag.Hidden = map[string][]string{GroupKey: {definition.Group}}, definition.Hidden
		if definition.IsRarelyUsed {
			flag.Annotations[RarelyUsedKey] = []string{"true"}
		}
		if definition.HasVLLMNameConflict {
			flag.Annotations[nameConflictKey] = []string{"true"}
		}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // the help omits a default of "0"
		}
		if definition.Value.Type() == "bool" {
			negatedFlag := flagSet.VarPF(negatedValue{flagSet, definition.Name}, "no-"+definition.Name, "", "")
			flag.NoOptDefVal, negatedFlag.NoOptDefVal, negatedFlag.Hidden = "true", "true", true
		}
	}
}

// ResolveNegation returns --NAME if flag is --no-NAME, and flag otherwise.
func ResolveNegation(flag *pflag.Flag) *pflag.Flag {
	if negation, ok := flag.Value.(negatedValue); ok {
		return negation.flagSet.Lookup(negation.flagName)
	}
	return flag
}

// A negatedValue is the value of --no-NAME. Its Set method assigns the negated value to the flag flagName of flagSet.
type negatedValue struct {
	flagSet  *pflag.FlagSet
	flagName string
}

func (negatedValue) Type() string   { return "bool" }
func (negatedValue) String() string { return "false" }

func (n negatedValue) Set(text string) error {
	isEnabled, err := parseBool(text)
	if err != nil {
		return err
	}
	return n.flagSet.Set(n.flagName, strconv.FormatBool(!isEnabled))
}

// NormalizeName returns the canonical form of a flag name: it replaces underscores and resolves aliases.
func NormalizeName(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	name = strings.ReplaceAll(name, "_", "-")
	name = strings.Replace(name, "num-gpu-blocks-override", "num-gpu-blocks", 1) // vLLM's name
	switch name {
	case "tp":
		name = "tensor-parallel-size"
	case "dp":
		name = "data-parallel-size"
	case "kv-cache-memory": // the name in vLLM's log messages
		name = "kv-cache-memory-bytes"
	}
	if role, baseName, ok := strings.Cut(name, "."); ok {
		if baseName == "replicas" {
			name = role + "-replicas"
		} else if positiveName, ok := strings.CutPrefix(baseName, "no-"); ok {
			name = "no-" + role + "." + positiveName
		}
	}
	return pflag.NormalizedName(name)
}

// SuggestFlag returns a hint to append to the error for unknownName, such as "; did you mean --NAME?". It returns "" if
// flagSet has no flag with a similar name.
func SuggestFlag(flagSet *pflag.FlagSet, unknownName string) string {
	role, baseName, hasPrefix := strings.Cut(unknownName, ".")
	if hasPrefix && flagSet.Lookup(role+"-replicas") != nil && flagSet.Lookup(baseName) != nil {
		return "; --" + baseName + " applies to both replica pools, so specify it without the prefix"
	}
	var names []string
	flagSet.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, ok := humanize.SuggestName(string(NormalizeName(flagSet, unknownName)), names); ok {
		return "; did you mean --" + name + "?"
	}
	return ""
}
