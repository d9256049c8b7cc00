package config

import (
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// The settings omit the hardware on which a block pool was measured. The functions of this file identify that hardware:
// they list serverCandidate values, and select the candidate whose estimated block pool matches the measurement.

// A serverCandidate is a possible description of the measured server: one engine, or a prefill and a decode engine.
type serverCandidate []ResolvedEngine

// newServerCandidate returns the engines of s, with the original, unconverted sizes of their measured block pools.
func (s Settings) newServerCandidate(choice *costmodel.GPUChoice) serverCandidate {
	s.Options.sharedGPUs = choice
	s.Options.setMeasurementSetup(nil)
	return s.resolveEngines(0)
}

func (c serverCandidate) hasHardware() bool { return len(c) > 0 && c[0].hasHardware() }

// canStart reports whether the weights and a block pool fit on the GPUs of the first engine.
func (c serverCandidate) canStart() bool {
	return c.hasHardware() && c[0].Deployment.Setup.HasCapacity(1, c[0].Config.BlockSize)
}

// selectClosestServer returns the element of candidates whose estimated block pool size is closest to the measured
// size, or nil if no estimate is within maxEstimateError.
func selectClosestServer(candidates ...serverCandidate) (closestServer serverCandidate) {
	minError := maxEstimateError
	for _, candidate := range candidates {
		if !candidate.hasHardware() {
			continue
		}
		engine := &candidate[0]
		estimateError := engine.computeEstimateError(engine.effectiveOptions.blockPoolTokens)
		if estimateError < minError {
			closestServer, minError = candidate, estimateError
		}
	}
	return closestServer
}

// identifyServerFromLayers returns the server on which the block pool of measurementLayer was measured.
//
// The config files up to measurementLayer describe the server. A flag that those files omit has vLLM's default on the
// server, or the value from a later layer. candidates[0] is selected if its estimate is within maxEstimateError.
func (s Settings) identifyServerFromLayers(measurementLayer Layer) serverCandidate {
	choice := deployment.ChooseGPUs(listRequirements(s.resolveEngines(0)))
	files := s.Sources.selectFilesUpTo(measurementLayer)
	completedServer, defaultSettings := s.withHardwareFrom(files).newServerCandidate(choice), s
	if len(files) > 0 {
		defaultSettings = s.withHardwareFrom(append(files, Source{entries: listFixedDefaults()}))
	}
	candidates := []serverCandidate{defaultSettings.newServerCandidate(choice), completedServer}
	fallbackServer := completedServer
	if measurementLayer == CommandLineLayer {
		fallbackServer = s.newServerCandidate(choice)
		candidates = []serverCandidate{completedServer, fallbackServer, candidates[0]}
	}
	for _, subset := range [][]serverCandidate{candidates[:1], candidates} {
		if server := selectClosestServer(subset...); server != nil {
			return server
		}
	}
	candidates = slices.Insert(candidates, 0, fallbackServer)
	return candidates[max(slices.IndexFunc(candidates, serverCandidate.canStart), 0)]
}

// listFixedDefaults returns the defaults of the hardware flags that have the same default on every vLLM server.
func listFixedDefaults() (entries []*document.Node) {
	for _, flag := range hardwareFlags.bindWithTrait(new(defaultHardware()), hasFixedDefault) {
		entries = append(entries, document.NewUntypedScalar(flag.Name, flag.Value.String()))
	}
	return entries
}

// identifyServerFromRuns returns the server on which the block pool of s, the base of runs, was measured. If s leaves a
// flag unset, the server may have the value of any run. The order of runs does not affect the result.
func (s *Settings) identifyServerFromRuns(runs []Settings, choice *costmodel.GPUChoice) (serverCandidate, error) {
	isSetByRunsOnly := func(flagName string) bool {
		isUnset := func(run Settings) bool { return !run.Provenance.IsSet(flagName) }
		return !s.Provenance.IsSet(flagName) && !slices.ContainsFunc(runs, isUnset)
	}
	// The default GPU and model of kvlens do not describe a measured server.
	baseServer := s.newServerCandidate(choice)
	hasKnownHardware := !isSetByRunsOnly(gpuFlagName) && !isSetByRunsOnly(modelFlagName)
	if hasKnownHardware && selectClosestServer(baseServer) != nil {
		return baseServer, nil
	}
	var candidates []serverCandidate
	describesServer := func(flagName string) bool {
		return hasTrait(flagName, affectsBlockPoolEstimate) && s.Provenance.IsSet(flagName)
	}
	for _, run := range runs {
		if !slices.ContainsFunc(run.replacedFlagNames, describesServer) {
			candidates = append(candidates, run.newServerCandidate(choice))
		}
	}
	if len(candidates) == 0 {
		candidates = append(candidates, baseServer)
	}
	if server := selectClosestServer(candidates...); server != nil {
		return server, nil
	}
	candidates = slices.DeleteFunc(candidates, func(candidate serverCandidate) bool { return !candidate.canStart() })
	// If candidates include the hardware of baseServer, baseServer is selected, so that the grid's results equal the
	// results of a single replay.
	isBaseServer := func(candidate serverCandidate) bool {
		baseSetup := baseServer[0].Deployment.Setup.ToStoredSetup()
		return candidate[0].Deployment.Setup.ToStoredSetup().IsEquivalent(baseSetup)
	}
	if len(candidates) == 0 ||
		baseServer.canStart() && (hasKnownHardware || slices.ContainsFunc(candidates, isBaseServer)) {
		return baseServer, nil
	}
	undeterminedFlags := s.listUndeterminedFlags(runs)
	if len(undeterminedFlags) == 0 {
		return candidates[0], nil
	}
	return nil, fmt.Errorf("the measured block pool of %s is not within 25%% of the estimate for any run, so its "+
		"hardware is unknown; also specify the measured server's %s, or set --num-gpu-blocks auto to use the estimates",
		humanize.FormatCount(candidates[0][0].effectiveOptions.blockPoolTokens, "token"),
		humanize.JoinWithAnd(undeterminedFlags))
}

// listUndeterminedFlags returns the hardware flags that s leaves unset, and for which runs have no common value.
func (s *Settings) listUndeterminedFlags(runs []Settings) (flagNames []string) {
	for _, flagName := range hardwareFlagNames {
		mayDiffer := func(run Settings) bool {
			return run.isSetByVariant(flagName) || !run.Vary.Lookup(flagName).Equal(runs[0].Vary.Lookup(flagName))
		}
		if !s.Provenance.IsSet(flagName) && slices.ContainsFunc(runs, mayDiffer) {
			flagNames = append(flagNames, "--"+flagName)
		}
	}
	return flagNames
}
