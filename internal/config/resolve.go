package config

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/vllmmetrics"
	"github.com/kvlens/kvlens/simulate"
)

// Resolved contains the settings of a replay, with every layer applied and the hardware chosen.
type Resolved struct {
	// ResolvedEngine is the engine of every replica, or of the prefill pool. Its Config contains the load and the
	// cluster.
	ResolvedEngine
	// Metrics is nil without --metrics.
	Metrics *vllmmetrics.Window

	// decode is nil without disaggregation.
	decode *ResolvedEngine
	// options and provenance include the metrics layer and the derived replica counts.
	options    Options
	provenance Provenance
}

// TraceStats are the properties of a trace that defaults depend on. The zero value is for a trace that is not read yet.
type TraceStats struct {
	deployment.TraceStats
	// RecordedReplicaCount is the number of replicas that the trace names.
	RecordedReplicaCount *int
}

// Resolve computes the defaults that depend on other flags and on the trace, and validates the result. On an error, the
// result is partially resolved. Resolve does not modify s, so concurrent calls are safe. Resolve ignores s.RangeErr:
// the flag that is out of range has its previous value.
func (s *Settings) Resolve(traceStats TraceStats) (Resolved, error) {
	resolution := Resolved{Metrics: s.Options.Metrics.Window, options: s.Options}
	options := &resolution.options
	if !s.Provenance.IsSet(modelFlagName) {
		options.impliedModel = options.findImpliedModel()
	}
	*options, resolution.provenance = options.applyMetricsLayer(s.Provenance)
	err := options.countReplicas(resolution.provenance, traceStats.RecordedReplicaCount)
	switch {
	case err != nil:
	case options.isDisaggregated():
		err = resolution.resolveDisaggregation(traceStats.TraceStats)
	default:
		err = resolution.resolveReplicas(traceStats.TraceStats)
	}
	return resolution, err
}

// listEngines returns the engine of every replica, or the engines of the prefill and the decode pool.
func (r *Resolved) listEngines() []ResolvedEngine {
	if r.decode == nil {
		return []ResolvedEngine{r.ResolvedEngine}
	}
	return []ResolvedEngine{r.ResolvedEngine, *r.decode}
}

// resolveEngines returns the engines of s, or nil if s has a RangeErr. An engine that fails validation still has its
// resolved hardware.
func (s *Settings) resolveEngines(maxRequestTokens int) []ResolvedEngine {
	if s.RangeErr != nil {
		return nil
	}
	resolution, _ := s.Resolve(TraceStats{MaxRequestTokens: maxRequestTokens}) // the replay reports the error
	return resolution.listEngines()
}

// resolveReplicas resolves one engine, or a cluster whose replicas all prefill and decode.
func (r *Resolved) resolveReplicas(traceStats deployment.TraceStats) (err error) {
	options := &r.options
	if options.transfer.Gate.Size > 0 {
		return errors.New("--fill-gate requires a decode replica; add " + replicaCountFlagsText)
	}
	r.ResolvedEngine, err = options.Resolve(r.provenance, traceStats)
	if err != nil || !options.isCluster() {
		return err
	}
	r.Config.Cluster = new(options.cluster)
	return r.Config.Validate()
}

// isCluster reports whether an effective cluster flag differs from its value for a single engine.
func (o *Options) isCluster() bool {
	for i := range clusterFlags {
		if o.findMissingPrerequisite(&clusterFlags[i].flagInfo) == "" && !o.hasSingleEngineValue(i) {
			return true
		}
	}
	return false
}

// singleEngineValues returns, for each row of clusterFlags, the JSON of its value for one engine without a router.
var singleEngineValues = sync.OnceValue(func() (values []string) {
	options := DefaultOptions()
	options.cluster.Replicas.Count = 1
	for i := range clusterFlags {
		values = append(values, clusterFlags[i].value.newValue(&options).JSON())
	}
	return values
})

func (o *Options) hasSingleEngineValue(rowIndex int) bool {
	return clusterFlags[rowIndex].value.newValue(o).JSON() == singleEngineValues()[rowIndex]
}

// resolveDisaggregation resolves a cluster with a prefill and a decode pool.
func (r *Resolved) resolveDisaggregation(traceStats deployment.TraceStats) error {
	options := &r.options
	if replicas := options.cluster.Replicas; len(replicas.Joins)+len(replicas.Leaves)+len(replicas.Failures) > 0 {
		return errors.New("with prefill and decode pools, --replica-join, --replica-leave and --replica-fail " +
			"apply to one replica pool; specify the pool, as in --decode.replica-fail 1@90s")
	}
	prefill, decode := options.resolvePrefillAndDecode(r.provenance, traceStats)
	if options.sharedGPUs == nil && prefill.hasHardware() {
		engines := []ResolvedEngine{prefill.ResolvedEngine, decode.ResolvedEngine}
		options.sharedGPUs = deployment.ChooseGPUs(listRequirements(engines))
		prefill, decode = options.resolvePrefillAndDecode(r.provenance, traceStats)
	}
	r.ResolvedEngine, r.decode = prefill.ResolvedEngine, &decode.ResolvedEngine
	prefillModel, decodeModel := &prefill.Deployment.Setup.Model, &decode.Deployment.Setup.Model
	switch {
	case prefill.err != nil && (decode.err == nil || decode.err.Error() != prefill.err.Error()):
		return fmt.Errorf("in the prefill pool: %w", prefill.err)
	case prefill.err != nil:
		return prefill.err
	case decode.err != nil:
		return fmt.Errorf("in the decode pool: %w", decode.err)
	case *prefillModel != *decodeModel:
		return fmt.Errorf("the prefill pool runs %s and the decode pool %s, "+
			"but a KV transfer requires the same model in both; set --model",
			prefillModel.Name, decodeModel.Name)
	}
	r.decode.unifySharedTiers(&r.ResolvedEngine)

	cluster, disaggregation := options.cluster, options.transfer
	disaggregation.Decode, disaggregation.Replicas = r.decode.Config, decode.replicas
	disaggregation.Recompute = options.loadFailurePolicy == recomputeOnLoadFailure
	cluster.Replicas, cluster.Disaggregation = prefill.replicas, &disaggregation
	r.Config.Load, r.Config.Cluster = options.Replay.Load, &cluster
	return r.Config.Validate()
}

// A resolvedReplicaPool is the result of resolving the prefill or the decode pool.
type resolvedReplicaPool struct {
	ResolvedEngine
	replicas simulate.Replicas
	err      error
}

// resolvePrefillAndDecode resolves the prefill and the decode pool. If one replica pool has hardware, hardware is also
// chosen for the other, because the size of a KV transfer depends on the model.
func (o *Options) resolvePrefillAndDecode(
	provenance Provenance, traceStats deployment.TraceStats,
) (prefill, decode resolvedReplicaPool) {
	resolveReplicaPool := func(role simulate.Role, needsModel bool) resolvedReplicaPool {
		replicaPool, mergedProvenance := o.applyRoleOverrides(role, provenance)
		if needsModel {
			mergedProvenance[modelFlagName] = maxLayer(mergedProvenance[modelFlagName], calibrationLayer)
		}
		engine, err := replicaPool.Resolve(mergedProvenance, traceStats)
		return resolvedReplicaPool{engine, replicaPool.replicas, err}
	}
	prefill = resolveReplicaPool(simulate.Prefill, false)
	decode = resolveReplicaPool(simulate.Decode, prefill.Config.Hardware != nil)
	if prefill.Config.Hardware == nil && decode.Config.Hardware != nil {
		prefill = resolveReplicaPool(simulate.Prefill, true)
	}
	return prefill, decode
}

// unifySharedTiers sets the block count of each shared tier of r to the block count of prefill's shared tier of the
// same kind and size. Both tiers are the same store, although replica pools with different parallelism compute
// different block counts.
func (r *ResolvedEngine) unifySharedTiers(prefill *ResolvedEngine) {
	for i, decodeTier := range r.effectiveOptions.Tiers {
		prefillIndex := slices.IndexFunc(prefill.effectiveOptions.Tiers, func(tier deployment.Tier) bool {
			return tier.Kind == decodeTier.Kind && tier.SizeBytes == decodeTier.SizeBytes
		})
		if prefillIndex >= 0 && r.Config.Tiers[i].Shared && prefill.Config.Tiers[prefillIndex].Shared {
			r.Config.Tiers[i].Blocks = prefill.Config.Tiers[prefillIndex].Blocks
		}
	}
}
