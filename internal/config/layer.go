package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/reportconfig"
)

// A layerKind is a kind of source of settings. A greater layerKind takes precedence.
type layerKind uint8

const (
	defaultKind layerKind = iota
	calibrationKind
	metricsKind
	fileKind
	commandLineKind
	variantKind
	varyKind
)

// A Layer identifies a source of settings, and its position in the order of precedence.
type Layer struct {
	kind layerKind
	// fileIndex is the index of a config file among the --config flags. A greater fileIndex takes precedence.
	fileIndex int
	// isRoleOverride marks a --prefill.FLAG or --decode.FLAG, which within its replica pool takes precedence over every
	// unprefixed flag. Provenance.dropOverriddenFlags removes the prefixed flag if a later layer sets the same
	// quantity.
	isRoleOverride bool
}

// These are the layers other than config files, in increasing order of precedence.
//
// The values of a variant replace those of the earlier layers, and the values of --vary replace those of a variant. If
// a value of a variant or of --vary conflicts with another flag, as --gpu does with --step-base, the value has the
// precedence of Provenance.gridLayer.
var (
	defaultLayer     = Layer{kind: defaultKind}
	calibrationLayer = Layer{kind: calibrationKind}
	metricsLayer     = Layer{kind: metricsKind}
	// CommandLineLayer is the layer of the command's arguments.
	CommandLineLayer = Layer{kind: commandLineKind}
	variantLayer     = Layer{kind: variantKind}
	varyLayer        = Layer{kind: varyKind}
)

func newFileLayer(fileIndex int) Layer { return Layer{kind: fileKind, fileIndex: fileIndex} }

// overrides reports whether l takes precedence over otherLayer.
func (l Layer) overrides(otherLayer Layer) bool {
	switch {
	case l.isRoleOverride != otherLayer.isRoleOverride:
		return l.isRoleOverride
	case l.kind != otherLayer.kind:
		return l.kind > otherLayer.kind
	}
	return l.fileIndex > otherLayer.fileIndex
}

// maxLayer returns secondLayer if it overrides firstLayer, and firstLayer otherwise.
func maxLayer(firstLayer, secondLayer Layer) Layer {
	if secondLayer.overrides(firstLayer) {
		return secondLayer
	}
	return firstLayer
}

// Provenance maps each explicitly set flag to the layer that set it. A nil Provenance is empty.
type Provenance map[string]Layer

// findLayer returns the layer with the highest precedence that sets one of flagNames, or defaultLayer.
func (p Provenance) findLayer(flagNames ...string) Layer {
	layer := defaultLayer
	for _, flagName := range flagNames {
		layer = maxLayer(layer, p[flagName])
	}
	return layer
}

// IsSet reports whether at least one of flagNames is explicitly set.
func (p Provenance) IsSet(flagNames ...string) bool { return p.findLayer(flagNames...) != defaultLayer }

// SelectSetFlags returns the elements of flags that are explicitly set. The result shares the backing array of flags.
func (p Provenance) SelectSetFlags(flags []flagvalue.Flag) []flagvalue.Flag {
	return slices.DeleteFunc(flags, func(flag flagvalue.Flag) bool { return !p.IsSet(flag.Name) })
}

// clone returns a copy of p that is never nil.
func (p Provenance) clone() Provenance {
	if p == nil {
		return Provenance{}
	}
	return maps.Clone(p)
}

// cloneWithout returns a copy of p in which flagName is unset.
func (p Provenance) cloneWithout(flagName string) Provenance {
	clone := p.clone()
	delete(clone, flagName)
	return clone
}

// recordChangedFlags assigns to layer each changed flag of flagSet that has no layer yet.
func (p Provenance) recordChangedFlags(flagSet *pflag.FlagSet, layer Layer) {
	flagSet.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !p.IsSet(flag.Name) {
			p[flag.Name] = layer
		}
	})
}

// dropOverriddenFlags unsets each flag for which a later layer sets an equivalent flag, or the same flag without the
// prefix of a replica pool.
func (p Provenance) dropOverriddenFlags() {
	for overridingFlagName, overridingLayer := range maps.Clone(p) {
		equivalentNames := append(listEquivalentFlags(overridingFlagName), overridingFlagName)
		maps.DeleteFunc(p, func(flagName string, layer Layer) bool {
			return overridingLayer.overrides(layer) &&
				(slices.Contains(equivalentNames, flagName) || slices.Contains(equivalentNames, BaseName(flagName)))
		})
	}
}

// gridLayer returns the layer that defines the grid of a comparison or a sweep.
func (p Provenance) gridLayer() Layer {
	return cmp.Or(p.findLayer("vary", reportconfig.VariantKey, "maximize", "minimize"), CommandLineLayer)
}

// findBlockPoolSizeFlag returns the name of the flag that sets the size of the block pool, or "".
func (p Provenance) findBlockPoolSizeFlag() string {
	layer := p.findLayer(blockPoolSizeFlagNames...)
	if layer == defaultLayer {
		return ""
	}
	isFromLayer := func(flagName string) bool { return p[flagName] == layer }
	return blockPoolSizeFlagNames[slices.IndexFunc(blockPoolSizeFlagNames, isFromLayer)]
}
