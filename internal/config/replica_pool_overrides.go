package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/simulate"
)

// replicaPoolOptions are the options of the prefill or the decode pool.
type replicaPoolOptions struct {
	Engine
	replicas simulate.Replicas
}

// replicaPoolFlags defines the flags of one replica pool, without the prefix. Rows with the trait commonToReplicaPools
// cannot be overridden.
var replicaPoolFlags = slices.Concat(
	nestTable(engineFlags, func(p *replicaPoolOptions) *Engine { return &p.Engine }),
	nestTable(replicaFlags, func(p *replicaPoolOptions) *simulate.Replicas { return &p.replicas }),
)

var replicaPoolRoles = []simulate.Role{simulate.Prefill, simulate.Decode}

func addRolePrefix(role simulate.Role, flagName string) string { return string(role) + "." + flagName }

// BaseName returns flagName without the prefix of a replica pool.
func BaseName(flagName string) string { return flagName[strings.IndexByte(flagName, '.')+1:] }

// listPrefixedFlagNames returns flagName with the prefix of the prefill pool, and with the prefix of the decode pool.
func listPrefixedFlagNames(flagName string) []string {
	return []string{addRolePrefix(simulate.Prefill, flagName), addRolePrefix(simulate.Decode, flagName)}
}

// listFlagNameForms returns flagName, followed by the result of listPrefixedFlagNames.
func listFlagNameForms(flagName string) []string {
	return append([]string{flagName}, listPrefixedFlagNames(flagName)...)
}

// bindFlags returns the hidden flags that set p, with the prefix of role.
func (p *replicaPoolOptions) bindFlags(role simulate.Role) []flagvalue.Flag {
	flags := make([]flagvalue.Flag, 0, len(replicaPoolFlags))
	for i := range replicaPoolFlags {
		if row := &replicaPoolFlags[i]; !row.hasTrait(commonToReplicaPools) {
			flags = append(flags, flagvalue.Flag{
				Group: clusterGroup, Name: addRolePrefix(role, row.name), Value: row.value.newValue(p), Hidden: true,
			})
		}
	}
	return flags
}

// selectOverrides returns the overrides of the replica pool that role identifies.
func (o *Options) selectOverrides(role simulate.Role) *replicaPoolOptions {
	if role == simulate.Prefill {
		return &o.prefill
	}
	return &o.decode
}

// applyRoleOverrides returns the common options with the overrides of role's replica pool applied, and the provenance
// of the result.
func (o *Options) applyRoleOverrides(role simulate.Role, provenance Provenance) (replicaPoolOptions, Provenance) {
	overrides, replicaPool := o.selectOverrides(role), replicaPoolOptions{o.Engine, o.cluster.Replicas}
	replicaPool.Replay.Load, replicaPool.replicas.Count = simulate.Load{}, overrides.replicas.Count
	replicaPool.measurementSetup = cmp.Or(overrides.measurementSetup, replicaPool.measurementSetup)
	mergedProvenance := provenance.clone()
	for i := range replicaPoolFlags {
		row := &replicaPoolFlags[i]
		layer, isOverridden := provenance[addRolePrefix(role, row.name)]
		if !isOverridden {
			continue
		}
		row.value.copyValue(&replicaPool, overrides)
		layer.isRoleOverride = true
		if row.name == gpuFlagName { // a replica pool's GPU must not override linear step times
			layer = maxLayer(provenance[gpuFlagName], calibrationLayer)
		}
		mergedProvenance[row.name] = layer
	}
	return replicaPool, mergedProvenance
}

// flattenReplicaPools converts a config file's `prefill: {gpu: h200}` to `prefill.gpu: h200`.
func flattenReplicaPools(entries []*document.Node) (flatEntries []*document.Node) {
	for _, entry := range entries {
		if entry.Kind != document.Object || !slices.Contains(replicaPoolRoles, simulate.Role(entry.Name)) {
			flatEntries = append(flatEntries, entry)
			continue
		}
		for _, child := range entry.Children {
			flatEntries = append(flatEntries, child.WithName(entry.Name+"."+child.Name))
		}
	}
	return flatEntries
}

// isOverriddenForBothRoles reports whether flagName has the prefix of a replica pool, and isSet returns true for the
// unprefixed name or for an equivalent flag.
func isOverriddenForBothRoles(flagName string, isSet func(flagName string) bool) bool {
	baseName := BaseName(flagName)
	return baseName != flagName && (isSet(baseName) || slices.ContainsFunc(listEquivalentFlags(baseName), isSet))
}

// isSetForBothRoles reports whether flagName is set with both the prefill and the decode prefix.
func (p Provenance) isSetForBothRoles(flagName string) bool {
	return p.IsSet(addRolePrefix(simulate.Prefill, flagName)) && p.IsSet(addRolePrefix(simulate.Decode, flagName))
}
