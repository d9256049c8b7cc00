package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A runState is the input of the conditions flagInfo.isReported and flagInfo.isAssumed, for one engine of a replay.
type runState struct {
	// config has every default filled in.
	config *simulate.Config
	engine *Engine
	reader *ReaderOptions
	// provenance and blockPoolSizeFlagName describe the flags without the prefix of a replica pool.
	provenance            Provenance
	blockPoolSizeFlagName string
	// reportedSizeFlagName names the flag of a block pool size in tokens or bytes that the config contains in addition
	// to the block count, or "".
	reportedSizeFlagName string
}

func isAlwaysTrue(*runState) bool             { return true }
func hasHardware(run *runState) bool          { return run.config.Hardware != nil }
func hasExternalStore(run *runState) bool     { return run.engine.Store.Blocks > 0 }
func isBlockPoolSizeUnset(run *runState) bool { return run.blockPoolSizeFlagName == "" }

func hasLinearStepTimes(run *runState) bool {
	return run.config.StepBase != 0 || run.config.StepPerToken != 0
}

// isLoadPerTokenReported reports whether the config contains --external-load-per-token. It omits the flag if no store
// uses the value and the value is the default for the hardware.
func isLoadPerTokenReported(run *runState) bool {
	return !hasHardware(run) || hasExternalStore(run) ||
		run.engine.Store.LoadPerToken != run.engine.Hardware.StoreTimePerToken()
}

// bindReportedFlags returns the flags of table that the config of run contains, with their values stored in target.
func bindReportedFlags[S any](table flagTable[S], target *S, run *runState) []flagvalue.Flag {
	flags := table.bindIf(target, func(info *flagInfo) bool { return info.isReported == nil || info.isReported(run) })
	return dropOmittedZeros(table, flags)
}

// dropOmittedZeros removes each flag whose value is zero and whose row in table has the trait omittedWhenZero.
func dropOmittedZeros[S any](table flagTable[S], flags []flagvalue.Flag) []flagvalue.Flag {
	omissibleNames := table.listNames(omittedWhenZero)
	return slices.DeleteFunc(flags, func(flag flagvalue.Flag) bool {
		isOmissible := slices.Contains(omissibleNames, flag.Name)
		return isOmissible && slices.Contains([]string{"false", "0", "0s"}, flag.Value.String())
	})
}

// newRunState returns the state of one of r's engines. config is the engine's config after the replay.
func (r *Resolved) newRunState(engine *ResolvedEngine, config *simulate.Config) *runState {
	reportedEngine := engine.effectiveOptions
	reportedEngine.Replay = *config
	reportedEngine.blockPoolTokens = cmp.Or(engine.Deployment.ConvertedBlockPoolTokens, reportedEngine.blockPoolTokens)
	run := &runState{
		config: config, engine: &reportedEngine, reader: &r.options.Reader,
		provenance: r.provenance, blockPoolSizeFlagName: r.provenance.findBlockPoolSizeFlag(),
	}
	// With a size in tokens or bytes in the config, the block count is recomputed when a later layer changes the
	// hardware. A size in tokens is redundant if the other settings already imply a measured block pool.
	hasMetrics := r.Metrics != nil && r.Metrics.BlockPool != nil
	if engine.blockPoolSizeFlagName != kvCacheTokensFlagName ||
		!engine.impliesMeasuredBlockPool(config.NumGPUBlocks, hasMetrics) {
		run.reportedSizeFlagName = engine.blockPoolSizeFlagName
	}
	return run
}

// ListReportedFlags returns the flags that the result of a replay depends on, with the values that the trace and the
// replay filled in. config is the Config of the replay's result.
func (r *Resolved) ListReportedFlags(input trace.Summary, config *simulate.Config) []flagvalue.Flag {
	options, run := r.options, r.newRunState(&r.ResolvedEngine, config)
	options.Reader, options.Replay = options.ReaderOptions().resolve(input), *config
	flags := bindReportedFlags(engineFlags, run.engine, run)
	workloadValues := bindReportedFlags(workloadFlags, &options, run)
	if config.Cluster == nil {
		return append(flags, workloadValues...)
	}
	disaggregation := config.Cluster.Disaggregation
	if disaggregation != nil {
		decodeRun := r.newRunState(r.decode, &disaggregation.Decode)
		prefillPool := replicaPoolOptions{*run.engine, r.Config.Cluster.Replicas}
		decodePool := replicaPoolOptions{*decodeRun.engine, r.Config.Cluster.Disaggregation.Replicas}
		flags = mergeReplicaPoolFlags(
			bindReportedFlags(replicaPoolFlags, &prefillPool, run),
			bindReportedFlags(replicaPoolFlags, &decodePool, decodeRun))
	}
	clusterValues := clusterFlags.bindIf(&options, func(info *flagInfo) bool {
		isPerReplicaPool := disaggregation != nil &&
			(info.name == replicasFlagName || replicaFlags.findInfo(info.name) != nil)
		return !isPerReplicaPool && options.findMissingPrerequisite(info) == "" &&
			(info.isReported == nil || info.isReported(run))
	})
	return slices.Concat(flags, dropOmittedZeros(clusterFlags, clusterValues), workloadValues)
}

// mergeReplicaPoolFlags returns prefillFlags and decodeFlags as one list. A flag whose value differs between the two
// lists has the prefix of its replica pool.
func mergeReplicaPoolFlags(prefillFlags, decodeFlags []flagvalue.Flag) (mergedFlags []flagvalue.Flag) {
	for i := range replicaPoolFlags {
		row := &replicaPoolFlags[i]
		var prefixedFlags []flagvalue.Flag
		for roleIndex, flags := range [][]flagvalue.Flag{prefillFlags, decodeFlags} {
			flagIndex := slices.IndexFunc(flags, func(flag flagvalue.Flag) bool { return flag.Name == row.name })
			if flagIndex >= 0 && flags[flagIndex].Value.String() != "" {
				name := addRolePrefix(replicaPoolRoles[roleIndex], row.name)
				prefixedFlags = append(prefixedFlags, flagvalue.Flag{Name: name, Value: flags[flagIndex].Value})
			}
		}
		isCommon := len(prefixedFlags) > 0 && row.hasTrait(commonToReplicaPools) ||
			len(prefixedFlags) == 2 && !row.hasTrait(replicaEvent) &&
				prefixedFlags[0].Value.JSON() == prefixedFlags[1].Value.JSON()
		if isCommon {
			mergedFlags = append(mergedFlags, flagvalue.Flag{Name: row.name, Value: prefixedFlags[0].Value})
		} else {
			mergedFlags = append(mergedFlags, prefixedFlags...)
		}
	}
	return mergedFlags
}

// ListAssumptions returns --FLAG=VALUE for each of reportedFlags whose value is an assumption about the user's
// deployment. reportedFlags is the result of [Resolved.ListReportedFlags] for config.
func (r *Resolved) ListAssumptions(reportedFlags []flagvalue.Flag, config *simulate.Config) (assumptions []string) {
	run := r.newRunState(&r.ResolvedEngine, config)
	for _, flag := range reportedFlags {
		baseName := BaseName(flag.Name)
		isAssumed := replayFlags.findInfo(baseName).isAssumed
		isSet := r.provenance.IsSet(flag.Name, baseName) || r.provenance.isSetForBothRoles(baseName)
		if isAssumed != nil && isAssumed(run) && !isSet {
			assumptions = append(assumptions, fmt.Sprintf("--%s=%s", flag.Name, flag.Value))
		}
	}
	return assumptions
}

// EncodeFlags returns flags as a JSON config file. It omits the flags that have no value.
func EncodeFlags(flags []flagvalue.Flag) json.RawMessage {
	var object jsonwriter.Object
	for _, flag := range flags {
		if flag.Value.String() != "" {
			object.AddKey(flag.Name).AddRaw(flag.Value.JSON())
		}
	}
	return object.FinishLine()
}
