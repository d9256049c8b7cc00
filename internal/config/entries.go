package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// An objectValue is a flag value that a config file can define as an object with fixed keys.
type objectValue interface{ readObject(*document.Fields) }

// A mappingValue is a flag value that a config file can define as a mapping with arbitrary keys.
type mappingValue interface{ ReadMapping([]*document.Node) error }

// ApplyEntries sets the flags of flagSet from the entries of a config file. It skips each flag whose Changed field is
// already true.
func ApplyEntries(flagSet *pflag.FlagSet, entries []*document.Node) error {
	lineNumberByFlag := map[string]int{}
	for _, entry := range flattenReplicaPools(entries) {
		flag := flagSet.Lookup(entry.Name)
		if flag == nil || slices.Contains([]string{"config", "help", "help-all"}, flag.Name) {
			hint := "; keys are the names of flags, without the dashes"
			if suggestion := flagvalue.SuggestFlag(flagSet, entry.Name); flag == nil && suggestion != "" {
				hint = suggestion
			}
			return fmt.Errorf("line %d: unknown setting %s%s", entry.Line, humanize.QuoteInput(entry.RedactedName()),
				hint)
		}
		target := flagvalue.ResolveNegation(flag)
		if previousLineNumber, ok := lineNumberByFlag[target.Name]; ok {
			return fmt.Errorf("line %d: duplicate setting %s, also set on line %d; remove one", entry.Line, target.Name,
				previousLineNumber)
		}
		lineNumberByFlag[target.Name] = entry.Line
		if _, isAccumulating := flag.Value.(interface{ Accumulates() }); target.Changed && !isAccumulating {
			continue
		}
		if err := applyEntry(flag, entry); err != nil {
			return err
		}
	}
	return nil
}

func applyEntry(flag *pflag.Flag, entry *document.Node) error {
	object, isObject := flag.Value.(objectValue)
	mapping, isMapping := flag.Value.(mappingValue)
	var err error
	switch {
	case entry.Kind == document.Object && isObject:
		fields := entry.Fields()
		object.readObject(fields)
		err = fields.Err()
	case entry.Kind == document.Object && isMapping:
		err = mapping.ReadMapping(entry.CloneChildren())
	default:
		if err := setScalars(flag, entry); err != nil {
			return fmt.Errorf("line %d: %s: %w", entry.Line, flag.Name, err)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", entry.Name, err)
	}
	flag.Changed = true
	return nil
}

// setScalars sets flag from an entry that is null, a scalar or a list of scalars.
func setScalars(flag *pflag.Flag, entry *document.Node) error {
	if connectors, ok := flag.Value.(connectorValue); ok && entry.Kind == document.List {
		flag.Changed = true
		return connectors.readList(entry.CloneChildren())
	}
	values := []*document.Node{entry}
	if entry.Kind == document.List && flagvalue.IsList(flag.Value) {
		values = entry.CloneChildren()
	}
	// null disables an optional setting, and leaves any other setting unchanged.
	flag.Changed = flagvalue.IsOptional(flag.Value)
	if flag.Changed {
		_ = flag.Value.Set(flagvalue.None) // an optional value always accepts None
	}
	if list, ok := flag.Value.(clearableValue); ok && entry.Kind != document.Null {
		list.clear()
		flag.Changed = true
	}
	for _, value := range values {
		switch {
		case value.IsNull():
		case value.IsScalar():
			text := flagvalue.StripSecrets(flag, value.Text)
			if err := flag.Value.Set(text); err != nil {
				return fmt.Errorf("invalid value %s: %w", flagvalue.QuoteValue(flag, text), err)
			}
			flag.Changed = true
		default:
			return errors.New("expected a single value, got a list or an object")
		}
	}
	return nil
}
