package vllmargs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// Notes describes the settings of one source that are not kvlens flags. It contains their names, never their values.
type Notes struct {
	// IsServerConfig reports that the source has a setting that only vLLM has.
	IsServerConfig bool
	// IgnoredNames lists the vLLM arguments that do not affect the command. UnknownNames lists the names that are not
	// arguments of any known vLLM version.
	IgnoredNames, UnknownNames []string
	UnmodelledSettings         []UnmodelledSetting
	// DisabledSwitches lists the boolean flags that a server's config file sets to false, which vLLM may ignore.
	DisabledSwitches []string
}

// ClassifyEntries returns the entries of a config file that apply to flagSet, and notes about the other entries.
// flagEntries also includes each entry that is unknown to both vLLM and kvlens, for the caller to reject, unless the
// file is a server config and the entry's name is dissimilar to every flag of flagSet.
func (c Classifier) ClassifyEntries(
	entries []*document.Node, flagSet *pflag.FlagSet,
) (flagEntries []*document.Node, notes Notes, err error) {
	if err := validateEntries(entries); err != nil {
		return nil, notes, err
	}
	entries = c.nestDottedEntries(entries)
	notes.IsServerConfig = slices.ContainsFunc(entries, func(entry *document.Node) bool {
		return c.isVLLMOnly(normalizeName(entry.Name))
	})
	var impliedEntries []*document.Node
	mayBeServerConfig := notes.IsServerConfig || c.isValidServerConfig(entries)
	for _, entry := range entries {
		name := normalizeName(entry.Name)
		flag, reason := flagSet.Lookup(name), c.findUnmodelledReason(name, entry)
		switch {
		case flag != nil && (!notes.IsServerConfig || !flagvalue.HasVLLMNameConflict(flag)):
			isEnabled, isBool := document.ParseBool(entry.Text)
			if mayBeServerConfig && isBool && !isEnabled && slices.Contains(c.sharedSwitchNames, name) {
				notes.DisabledSwitches = append(notes.DisabledSwitches, name)
			}
			flagEntries = append(flagEntries, entry)
		case name == transferConfigName:
			impliedEntries, err = notes.translateTransferConfig(entry)
			if err != nil {
				return nil, notes, err
			}
		case reason != "" && !c.isShared(name):
			notes.UnmodelledSettings = append(notes.UnmodelledSettings, UnmodelledSetting{Name: name, Reason: reason})
		case c.isShared(name) || c.isVLLMOnly(name):
			if !slices.Contains(notes.IgnoredNames, name) {
				notes.IgnoredNames = append(notes.IgnoredNames, name)
			}
		case !notes.IsServerConfig || entry.Kind == document.Object && flagSet.Lookup(name+"-replicas") != nil ||
			flagvalue.SuggestFlag(flagSet, name) != "":
			flagEntries = append(flagEntries, entry)
		case entry.Kind == document.Null: // the name may be a fragment of a secret value
			notes.UnknownNames = append(notes.UnknownNames, fmt.Sprintf("the setting on line %d", entry.Line))
		default:
			notes.UnknownNames = append(notes.UnknownNames, entry.RedactedName())
		}
	}
	return appendImpliedEntries(flagEntries, impliedEntries, flagSet), notes, nil
}

// appendImpliedEntries appends each of impliedEntries that is a flag of flagSet and that flagEntries does not override.
func appendImpliedEntries(flagEntries, impliedEntries []*document.Node, flagSet *pflag.FlagSet) []*document.Node {
	for _, entry := range impliedEntries {
		setsSameFlag := func(explicitEntry *document.Node) bool {
			return strings.TrimPrefix(normalizeName(explicitEntry.Name), "no-") == entry.Name
		}
		if flagSet.Lookup(entry.Name) != nil && !slices.ContainsFunc(flagEntries, setsSameFlag) {
			flagEntries = append(flagEntries, entry)
		}
	}
	return flagEntries
}

func validateEntries(entries []*document.Node) error {
	if len(entries) > limits.MaxConfigKeys {
		return fmt.Errorf("the file has %s, which exceeds the limit of %s; it may not be a config file",
			humanize.FormatCount(len(entries), "setting"), humanize.FormatInt(limits.MaxConfigKeys))
	}
	for _, entry := range entries {
		if err := rejectSGLangName(normalizeName(entry.Name)); err != nil {
			return fmt.Errorf("line %d: %w", entry.Line, err)
		}
	}
	return nil
}

// isValidServerConfig reports whether vLLM could also start from entries: every entry is a flag of both vLLM and
// kvlens, and the entry "model" is a model id or a path.
func (c Classifier) isValidServerConfig(entries []*document.Node) bool {
	isNotShared := func(entry *document.Node) bool { return !c.isShared(normalizeName(entry.Name)) }
	isModelID := func(entry *document.Node) bool { return entry.Name == "model" && strings.Contains(entry.Text, "/") }
	return !slices.ContainsFunc(entries, isNotShared) && slices.ContainsFunc(entries, isModelID)
}

func normalizeName(name string) string { return string(flagvalue.NormalizeName(nil, name)) }

// nestDottedEntries merges the entries that set single fields of a JSON argument, such as kv-transfer-config.kv_role,
// into one object entry.
func (c Classifier) nestDottedEntries(entries []*document.Node) []*document.Node {
	return document.NestDottedNames(entries, func(baseName string) bool {
		return singleValueNames.contains(normalizeName(baseName)) ||
			slices.Contains(c.sharedValueFlagNames, normalizeName(baseName))
	})
}
