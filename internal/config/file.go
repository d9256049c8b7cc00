package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
)

// ErrNotMapping is the error for a config file or a variant that is not a mapping.
var ErrNotMapping = errors.New("expected a mapping from flag names to values, such as `block-size: 16`")

// ReadVariant reads the config file of a --variant.
func ReadVariant(path string) (Source, error) {
	return readSource(path, NewFlagSet(new(DefaultOptions()).Flags()), variantLayer)
}

// NewVariant returns a variant whose entries are inline in another config file.
func NewVariant(entries []*document.Node) Source {
	return Source{layer: variantLayer, entries: entries}
}

// readSource reads a config file for the flags of flagSet, without modifying flagSet.
func readSource(path string, flagSet *pflag.FlagSet, layer Layer) (Source, error) {
	file, reportJSON, err := document.ReadConfigOrReport(path, "the config file")
	if errors.Is(err, document.ErrEmpty) {
		err = fmt.Errorf("%w; %w", err, ErrNotMapping)
	}
	if err != nil {
		return Source{}, err
	}
	if flagSet.Lookup(calibrationFlagName) != nil && file.Fields().ReadString("kind") == "calibrate" {
		return Source{}, errors.New("the file is a calibration, and --config would ignore its fitted parameters; " +
			"pass it as --calibration")
	}
	entries, err := extractEntries(file)
	if err != nil {
		return Source{}, err
	}
	source := Source{Name: path, layer: layer}
	source.report, entries = readStoredReport(reportJSON, entries)
	source.entries, source.Notes, err = translateServerEntries(entries, flagSet)
	return source, err
}

// extractEntries returns the entries of a config file, or of the config object if file is a report.
func extractEntries(file *document.Node) ([]*document.Node, error) {
	if file.Kind != document.Object && file.Kind != document.Null {
		return nil, fmt.Errorf("line %d: %w", file.Line, ErrNotMapping)
	}
	entries := file.CloneChildren()
	findIndex := func(name string) int {
		return slices.IndexFunc(entries, func(entry *document.Node) bool { return entry.Name == name })
	}
	schemaIndex, configIndex := findIndex("schema"), findIndex("config")
	if schemaIndex < 0 {
		return entries, nil
	}
	switch err := checkSchemaEntry(entries[schemaIndex]); {
	case err != nil:
		return nil, err
	case configIndex >= 0 && entries[configIndex].Kind == document.Object:
		// A stored report's --show-text applies only to that report's trace, so the entry is removed.
		isShowText := func(entry *document.Node) bool { return entry.Name == showTextFlagName }
		return slices.DeleteFunc(entries[configIndex].CloneChildren(), isShowText), nil
	case findIndex("kind") >= 0:
		return nil, errors.New(`the report has no "config" object`)
	}
	return slices.Delete(entries, schemaIndex, schemaIndex+1), nil
}

func checkSchemaEntry(schema *document.Node) error {
	if err := reportconfig.CheckSchema(schema.Text); err != nil {
		return fmt.Errorf("line %d: %w", schema.Line, err)
	}
	return nil
}
