package config

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

var replicaTotalFlagNames = replayFlags.listNames(setsReplicaTotal)

// countReplicas derives the total replica count and the count of each replica pool from the counts that are set.
// recordedReplicaCount is the number of replicas that the trace names, or nil if the trace is not read yet.
func (o *Options) countReplicas(provenance Provenance, recordedReplicaCount *int) error {
	if err := o.setReplicaTotal(provenance, recordedReplicaCount); err != nil {
		return err
	}
	totalCount := &o.cluster.Replicas.Count
	prefillCount, decodeCount := &o.prefill.replicas.Count, &o.decode.replicas.Count
	switch replicaCountSum := *prefillCount + *decodeCount; {
	case replicaCountSum == 0 || *totalCount == 0:
		*totalCount = cmp.Or(*totalCount, replicaCountSum, 1)
	case replicaCountSum <= *totalCount && !provenance.IsSet(decodeReplicasFlagName):
		*decodeCount = *totalCount - replicaCountSum
	case replicaCountSum <= *totalCount && !provenance.IsSet(prefillReplicasFlagName):
		*prefillCount = *totalCount - replicaCountSum
	case replicaCountSum != *totalCount:
		return fmt.Errorf("--replicas is %d, but --prefill-replicas is %d and --decode-replicas is %d; make the "+
			"sum equal to --replicas, set --replicas auto, or set both counts to 0 to disable disaggregation",
			*totalCount, *prefillCount, *decodeCount)
	}
	return nil
}

// setReplicaTotal sets the total replica count from a flag or from the trace, or to 0 if neither specifies a count.
func (o *Options) setReplicaTotal(provenance Provenance, recordedReplicaCount *int) error {
	totalCount, router := &o.cluster.Replicas.Count, &o.cluster.Routing.Router
	if !provenance.IsSet(replicasFlagName) {
		*totalCount = 0
	}
	if provenance.IsSet(dataParallelFlagName) {
		*totalCount = cmp.Or(*totalCount, o.dataParallelSize)
		if o.dataParallelSize > 1 && !provenance.IsSet(routerFlagName) {
			*router = simulate.VLLMDP
		}
	}
	replicaCount := limits.MaxReplicas // until the trace is read, a replica event may name any replica
	switch {
	case *router != simulate.Recorded && !o.usesRecordedReplicas:
		return nil
	case recordedReplicaCount == nil:
	case *router == simulate.Recorded && *recordedReplicaCount == 0:
		return errors.New("--router recorded requires a trace that records the replica of each request, " +
			"in the field replica or in LiteLLM's api_base; this trace has neither field")
	case *recordedReplicaCount > limits.MaxReplicas:
		return fmt.Errorf("the number of replicas in the trace exceeds the limit of %s",
			humanize.FormatInt(limits.MaxReplicas))
	default:
		replicaCount = *recordedReplicaCount
	}
	if *totalCount == 0 && !o.isDisaggregated() {
		*totalCount = max(replicaCount-len(o.cluster.Replicas.Joins), 1)
	}
	return nil
}

// replicaCountsOverrideTotal reports whether --prefill-replicas and --decode-replicas in flagSet replace a total
// replica count. isFromLaterLayer must return true for both flags. Counts of 0 only disable disaggregation, and keep
// the total.
func replicaCountsOverrideTotal(flagSet *pflag.FlagSet, isFromLaterLayer func(countFlagName string) bool) bool {
	isPositive := func(countFlagName string) bool { return flagSet.Lookup(countFlagName).Value.String() != "0" }
	return isFromLaterLayer(prefillReplicasFlagName) && isFromLaterLayer(decodeReplicasFlagName) &&
		(isPositive(prefillReplicasFlagName) || isPositive(decodeReplicasFlagName))
}
