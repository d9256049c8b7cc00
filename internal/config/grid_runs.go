package config

import (
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
)

// The functions of this file keep the runs of one grid consistent. The parameter isVaried reports whether an axis or
// the search of the grid sets a flag.

// NewGridBase returns the copy of s from which the runs of a grid are derived.
func (s Settings) NewGridBase(isVaried func(flagName string) bool) Settings {
	gridLayer := s.Provenance.gridLayer()
	s.Provenance = s.Provenance.clone()
	maps.DeleteFunc(s.Provenance, func(flagName string, layer Layer) bool {
		return gridLayer.overrides(layer) && isOverriddenForBothRoles(flagName, isVaried)
	})
	s.measurementBase = &s
	return s
}

// ListGridFlags returns the flags of a config file that reproduces the runs, excluding the flags that define the grid.
// overriddenTotals is the result of [DropOverriddenTotals].
func (s Settings) ListGridFlags(isVaried func(flagName string) bool, overriddenTotals []string) []flagvalue.Flag {
	base := s.NewGridBase(isVaried)
	for _, totalFlagName := range overriddenTotals {
		delete(base.Provenance, totalFlagName)
	}
	for _, flagName := range []string{modelFlagName, gpuFlagName} {
		if isVaried(flagName) { // the axis can override the linear step times of a config file
			base.Provenance[flagName] = maxLayer(base.Provenance.gridLayer(), base.Provenance[flagName])
		}
	}
	return base.ListExplicitFlags()
}

// DropOverriddenTotals unsets a total replica count of base in all runs, if --prefill-replicas and --decode-replicas
// override the total in every run, and returns the names of the unset flags. applySearch returns its argument with the
// searched flag set, if the grid has a search. A total is unset in all runs or in none, because the config of the
// grid's report has a single layer.
func DropOverriddenTotals(base *Settings, runs []Settings, applySearch func(Settings) Settings) (flagNames []string) {
	for _, totalFlagName := range replicaTotalFlagNames {
		totalLayer := base.Provenance[totalFlagName]
		keepsTotal := func(run Settings) bool {
			run = applySearch(run)
			isFromLaterLayer := func(countFlagName string) bool {
				return run.Provenance[countFlagName].overrides(totalLayer)
			}
			flagSet := NewFlagSet(topologyFlags.bind(&run.Options))
			return !run.IsReplaced(totalFlagName) && !replicaCountsOverrideTotal(flagSet, isFromLaterLayer)
		}
		if totalLayer.kind != fileKind || slices.ContainsFunc(runs, keepsTotal) {
			continue
		}
		flagNames = append(flagNames, totalFlagName)
		for i := range runs {
			if !runs[i].IsReplaced(totalFlagName) {
				runs[i].Provenance = runs[i].Provenance.cloneWithout(totalFlagName)
			}
		}
	}
	return flagNames
}

// ShareRecordedReplicas makes the trace's replica count the default of all runs if any of runs has --router recorded,
// so that all routers are compared on the same number of replicas.
func ShareRecordedReplicas(runs []Settings) {
	hasRecordedRouter := slices.ContainsFunc(runs, func(run Settings) bool {
		return run.Options.cluster.Routing.Router == simulate.Recorded
	})
	for i := range runs {
		runs[i].Options.usesRecordedReplicas = hasRecordedRouter
	}
}

// ShareHardware assigns one GPU type and count to each of runs that has no explicit GPU type or count, and records the
// hardware on which a measured block pool was measured. maxRequestTokens is 0 if the trace is not read yet.
// dependsOnTrace reports whether the GPU choice depends on maxRequestTokens.
func ShareHardware(
	runs []Settings, isVaried func(flagName string) bool, maxRequestTokens int,
) (dependsOnTrace bool, err error) {
	var requirements []costmodel.Requirement
	for i := range runs {
		engines := runs[i].resolveEngines(maxRequestTokens)
		requirements = append(requirements, listRequirements(engines)...)
		for j := range engines {
			dependsOnTrace = dependsOnTrace || engines[j].Deployment.GPUsDependOnTrace
		}
	}
	choice := deployment.ChooseGridGPUs(requirements)
	for i := range runs {
		runs[i].Options.sharedGPUs = choice
	}
	if slices.ContainsFunc(listFlagNameForms(kvCacheTokensFlagName), isVaried) || isVaried(metricsFlagName) {
		return dependsOnTrace, nil // each run has a separate measurement
	}
	return dependsOnTrace, setMeasuredHardware(runs, choice)
}

// setMeasuredHardware records for each run the hardware on which its block pool was measured, so that the block pool
// size is converted if the grid changes the hardware.
func setMeasuredHardware(runs []Settings, choice *costmodel.GPUChoice) error {
	runsByBase := map[*Settings][]Settings{}
	for _, run := range runs {
		if run.findMeasuredBlockPoolLayer() != defaultLayer {
			runsByBase[run.measurementBase] = append(runsByBase[run.measurementBase], run)
		}
	}
	serverByBase := map[*Settings]serverCandidate{}
	for i := range runs {
		base := runs[i].measurementBase
		if runs[i].findMeasuredBlockPoolLayer() == defaultLayer {
			continue
		}
		server, isServerCached := serverByBase[base]
		if !isServerCached {
			var err error
			server, err = base.identifyServerFromRuns(runsByBase[base], choice)
			if err != nil {
				return err
			}
			serverByBase[base] = server
		}
		runs[i].Options.setMeasurementSetup(server)
	}
	return nil
}
