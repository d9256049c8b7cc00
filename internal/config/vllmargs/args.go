package vllmargs

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// TranslateArgs converts the vLLM arguments in args to the equivalent flags of flagSet, and removes the arguments that
// only vLLM has. notes describes the removed arguments.
func (c Classifier) TranslateArgs(args []string, flagSet *pflag.FlagSet) (kvlensArgs []string, notes Notes, err error) {
	var vllmEntries []*document.Node
	for len(args) > 0 && args[0] != "--" {
		arg := expandShortFlag(args[0])
		args = args[1:]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		baseName, _, isDotted := strings.Cut(name, ".")
		flag, baseName := flagSet.Lookup(name), normalizeName(baseName)
		isLongFlag := strings.HasPrefix(arg, "--")
		if err := rejectSGLangName(baseName); isLongFlag && err != nil {
			return nil, notes, fmt.Errorf("--%w", err)
		}
		isVLLMArgument := isLongFlag && flag == nil &&
			(c.isVLLMOnly(baseName) || isDotted && slices.Contains(c.sharedValueFlagNames, baseName))
		if !isVLLMArgument {
			kvlensArgs = append(kvlensArgs, arg)
			if isLongFlag && flag != nil && flag.NoOptDefVal == "" && !hasValue && len(args) > 0 {
				kvlensArgs, args = append(kvlensArgs, args[0]), args[1:]
			}
			continue
		}
		if !hasValue {
			value, args = c.consumeValues(baseName, args)
		}
		vllmEntries = append(vllmEntries, document.NewUntypedScalar(name, value))
	}
	impliedEntries, notes, err := c.ClassifyEntries(vllmEntries, flagSet)
	var impliedArgs []string // placed first, so that explicit flags override impliedArgs
	for _, entry := range impliedEntries {
		if entry.Kind == document.Object {
			entry.Text, err = entry.EncodeLimitedJSON()
			if err != nil {
				break
			}
		}
		impliedArgs = append(impliedArgs, "--"+entry.Name+"="+entry.Text)
	}
	return slices.Concat(impliedArgs, kvlensArgs, args), notes, err
}

// expandShortFlag returns arg with a short flag of vLLM, such as -tp, replaced by its long name.
func expandShortFlag(arg string) string {
	if len(arg) == len("-O3") && strings.HasPrefix(arg, "-O") {
		arg = "-O=" + arg[2:]
	}
	nameLength := strings.IndexAny(arg+"=", "=.")
	if longName, ok := longNameByShortName[arg[:nameLength]]; ok {
		return "--" + longName + arg[nameLength:]
	}
	return arg
}

// consumeValues returns the first value of the vLLM argument argName, and the args after its last value.
func (c Classifier) consumeValues(argName string, args []string) (value string, remainingArgs []string) {
	if c.isSwitch(argName) {
		return "true", args
	}
	isValue := func(arg string) bool {
		return !strings.HasPrefix(arg, "--") && expandShortFlag(arg) == arg && arg != "-" && arg != "-o"
	}
	if len(args) == 0 || !isValue(args[0]) {
		return "", args
	}
	// A list of values ends at the first existing path, which is a trace.
	value, args = args[0], args[1:]
	for ; multiValueNames.contains(argName) && len(args) > 0 && isValue(args[0]); args = args[1:] {
		if _, err := os.Stat(args[0]); err == nil {
			break
		}
	}
	return value, args
}
