package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
)

// Settings are the unresolved settings of one replay: the values of its flags, and the layer that set each value. A
// method that changes Settings returns a copy, so the runs of a grid can share a base.
type Settings struct {
	Options Options
	Layers
	// Vary has the values that distinguish this run from the other runs of its grid.
	Vary reportconfig.Choices
	// RangeErr is not nil if a value in Vary is outside the range of its flag. The run is then infeasible.
	RangeErr error

	// replacedFlags are the flags that a variant or an axis has set or unset.
	replacedFlagNames []string
	// variant is nil unless the run belongs to a --variant.
	variant *Source
	// measurementBase is the base of the grid, or the variant if the variant sets a measured block pool.
	measurementBase *Settings
}

// DefaultSettings returns the settings of a replay without flags.
func DefaultSettings() Settings { return Settings{Options: DefaultOptions()} }

// isVaried reports whether an axis or a search sets flagName.
func (s *Settings) isVaried(flagName string) bool { return s.Vary.Lookup(flagName) != nil }

// IsReplaced reports whether a variant or an axis has set or unset flagName.
func (s *Settings) IsReplaced(flagName string) bool {
	return slices.Contains(s.replacedFlagNames, flagName)
}

// isSetByVariant reports whether a variant has set or unset flagName, and no axis sets flagName.
func (s *Settings) isSetByVariant(flagName string) bool {
	return s.IsReplaced(flagName) && !s.isVaried(flagName)
}

// withGridLayer returns a copy of s with the flags that setFlags sets. isFromEarlierLayer reports whether a replica
// pool flag or a total replica count is from a layer that setFlags overrides.
func (s Settings) withGridLayer(
	setFlags func(*pflag.FlagSet) error, isFromEarlierLayer func(flagName string) bool,
) (Settings, error) {
	options := &s.Options
	for _, hardware := range []*Hardware{&options.Hardware, &options.prefill.Hardware, &options.decode.Hardware} {
		hardware.Files = slices.Clip(hardware.Files)
	}
	flagSet := NewFlagSet(options.Flags())
	err := setFlags(flagSet)
	provenance, replacedFlagNames := s.Provenance.clone(), slices.Clip(s.replacedFlagNames)
	flagSet.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			return
		}
		provenance[flag.Name] = maxLayer(s.Provenance.gridLayer(), s.Provenance[flag.Name])
		for _, equivalentName := range listEquivalentFlags(flag.Name) {
			if !flagSet.Changed(equivalentName) {
				delete(provenance, equivalentName)
			}
		}
		replacedFlagNames = append(replacedFlagNames, flag.Name)
	})
	for _, flagName := range slices.Sorted(maps.Keys(provenance)) {
		isOverridden := isOverriddenForBothRoles(flagName, flagSet.Changed) ||
			slices.Contains(replicaTotalFlagNames, flagName) && replicaCountsOverrideTotal(flagSet, flagSet.Changed)
		if isOverridden && !flagSet.Changed(flagName) && isFromEarlierLayer(flagName) {
			delete(provenance, flagName)
			replacedFlagNames = append(replacedFlagNames, flagName)
		}
	}
	s.Provenance, s.replacedFlagNames = provenance, replacedFlagNames
	return s, err
}

// withEntries returns a copy of s with the entries of a config file applied after all its layers.
func (s Settings) withEntries(entries []*document.Node) (Settings, error) {
	applyEntries := func(flagSet *pflag.FlagSet) error { return ApplyEntries(flagSet, entries) }
	return s.withGridLayer(applyEntries, func(string) bool { return true })
}

// WithVariant returns a copy of s with the variant applied. name identifies the variant in Vary.
func (s Settings) WithVariant(name string, variant *Source) (Settings, error) {
	settings, err := s.withEntries(variant.entries)
	settings.Vary = reportconfig.Choices{{FlagName: reportconfig.VariantKey, Value: document.FromValue(name)}}
	settings.variant = variant
	isMeasurement := func(flagName string) bool {
		return BaseName(flagName) == kvCacheTokensFlagName || flagName == metricsFlagName
	}
	if slices.ContainsFunc(settings.replacedFlagNames, isMeasurement) {
		settings.measurementBase = &settings
	}
	return settings, err
}

// WithVariedFlag returns a copy of s with the flag flagName set to text, and with that value appended to Vary. For a
// count outside the flag's range, it sets RangeErr and returns a nil error.
func (s Settings) WithVariedFlag(flagName, text string) (Settings, error) {
	var choice reportconfig.Choice
	setFlag := func(flagSet *pflag.FlagSet) (err error) {
		choice, err = setVariedFlag(flagSet, flagName, text)
		return err
	}
	settings, err := s.withGridLayer(setFlag, s.isSetByVariant)
	if _, ok := errors.AsType[flagvalue.RangeError](err); ok {
		if number, parseErr := document.ParseJSON([]byte(text)); parseErr == nil {
			choice.Value = number
		}
		settings.RangeErr, err = err, nil
	}
	if BaseName(choice.FlagName) == offloadingSizeFlagName { // it overrides the cpu tier size of every layer
		settings.Provenance[choice.FlagName] = varyLayer
	}
	settings.Vary = append(slices.Clip(settings.Vary), choice)
	return settings, err
}

// setVariedFlag sets the flag flagName of flagSet to text, and returns the value in the encoding of a report.
func setVariedFlag(flagSet *pflag.FlagSet, flagName, text string) (reportconfig.Choice, error) {
	flag, err := LookupReplayFlag(flagSet, flagName)
	if err != nil {
		return reportconfig.Choice{}, err
	}
	if list, ok := flag.Value.(clearableValue); ok {
		list.clear()
	}
	target := flagvalue.ResolveNegation(flag)
	choice := reportconfig.Choice{
		FlagName: target.Name, Value: document.FromValue(reportconfig.RedactVariedValue(target.Name, text)),
	}
	if err := flagSet.Set(flag.Name, text); err != nil {
		return choice, fmt.Errorf("--%s %s: %w", flag.Name, flagvalue.QuoteValue(flag, text), errors.Unwrap(err))
	}
	if value, ok := target.Value.(flagvalue.Value); ok && value.String() != "" {
		// An object, such as a model from a file or a calibration, keeps text as its label.
		if tree, err := document.ParseJSON([]byte(value.JSON())); err == nil && tree.Kind != document.Object {
			choice.Value = tree
		}
	} else if flagvalue.IsList(target.Value) {
		choice.Value = &document.Node{Kind: document.List}
	}
	return choice, nil
}

// ListExplicitFlags returns the explicitly set flags, in a form that has the same effect as a single config file.
func (s Settings) ListExplicitFlags() []flagvalue.Flag {
	options, provenance := &s.Options, s.Provenance.clone()
	// A single file has one layer, so it must omit the flags that a later layer overrides.
	if isLinear, err := options.chooseStepModel(provenance); err == nil && !isLinear {
		delete(provenance, stepBaseFlagName)
		delete(provenance, stepPerTokenFlagName)
	}
	sizeFlagNames, tierListFlagNames := listFlagNameForms(offloadingSizeFlagName), listFlagNameForms(tierFlagName)
	for i, engine := range []*Engine{&options.Engine, &options.prefill.Engine, &options.decode.Engine} {
		sizeLayer, tierLayer := provenance[sizeFlagNames[i]], provenance[tierListFlagNames[i]]
		if sizeLayer != defaultLayer && tierLayer != defaultLayer && sizeLayer != tierLayer {
			_ = engine.mergeOffloadingSize(sizeLayer, tierLayer) // fails only if sizeLayer == tierLayer
			delete(provenance, sizeFlagNames[i])
		}
	}
	flags := provenance.SelectSetFlags(options.Flags())
	// A report's config omits a calibration's server settings and empty lists, because its resolved values already
	// include their effects.
	for i, flag := range flags {
		switch value := flag.Value.(type) {
		case calibrationValue:
			flags[i].Value = calibrationWithServer{value}
		case clearableValue:
			flags[i].Value = explicitList{flag.Value}
		}
	}
	return flags
}

// An explicitList is a list value that is encoded even if it is empty, because an empty list in a variant or a replica
// pool removes the inherited items.
type explicitList struct{ flagvalue.Value }

func (l explicitList) String() string { return l.JSON() }

// WithExplicitTokenizer returns a copy of s in which the tokenizer that the model implies is explicitly set.
func (s Settings) WithExplicitTokenizer() Settings {
	directory := s.Options.ReaderOptions().Text.selectDirectory()
	if directory != nil && !s.Provenance.IsSet(tokenizerFlagName) {
		s.Provenance = s.Provenance.clone()
		s.Options.Reader.Text.tokenizerDirectory = directory
		s.Provenance[tokenizerFlagName] = s.Provenance[modelFlagName]
	}
	return s
}
