package config

import (
	"testing"

	"github.com/kvlens/kvlens/simulate"
)

func TestLayerPrecedence(t *testing.T) {
	layers := []Layer{
		defaultLayer, calibrationLayer, metricsLayer, newFileLayer(0), newFileLayer(1), CommandLineLayer, variantLayer,
		varyLayer, {kind: fileKind, isRoleOverride: true}, {kind: commandLineKind, isRoleOverride: true},
	}
	for i, layer := range layers {
		for j, otherLayer := range layers {
			if actual := layer.overrides(otherLayer); actual != (i > j) {
				t.Errorf("%+v.overrides(%+v): got %v, expected %v", layer, otherLayer, actual, i > j)
			}
		}
	}
}

func TestEveryReplicaPoolFlagCanBeOverridden(t *testing.T) {
	settings := DefaultSettings()
	settings.Provenance = Provenance{}
	for _, flag := range settings.Options.decode.bindFlags(simulate.Decode) {
		settings.Provenance[flag.Name] = CommandLineLayer
	}
	settings.Options.decode.Replay.MaxNumSeqs = 7
	// applyRoleOverrides panics if a row without the trait commonToReplicaPools has no copyValue.
	decode, _ := settings.Options.applyRoleOverrides(simulate.Decode, settings.Provenance)
	prefill, _ := settings.Options.applyRoleOverrides(simulate.Prefill, settings.Provenance)
	if decode.Replay.MaxNumSeqs != 7 || prefill.Replay.MaxNumSeqs != 0 {
		t.Errorf("got MaxNumSeqs %d for decode and %d for prefill, expected 7 and 0",
			decode.Replay.MaxNumSeqs, prefill.Replay.MaxNumSeqs)
	}
}
