package simulate

import (
	"context"
	"fmt"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
)

// numBlockUsageSamples is the number of times that a replay samples the occupied and duplicated blocks.
const numBlockUsageSamples = 8

// A clusterReplay is a replay on a cluster.
type clusterReplay struct {
	*replay
	cluster      *cluster.Cluster
	replicaPools []*replicaPoolState
	// cancelMicrosByID contains the cancellation times of each request ID of the trace.
	cancelMicrosByID map[string][]int64
	// hasUnfinishedTokens reports that a measured request generated tokens and then did not finish.
	hasUnfinishedTokens bool
	// firstResults is nil except in replayFinishedLatencies, where firstResults contains the requests of the first
	// replay.
	firstResults []Request
}

func runCluster(ctx context.Context, baseReplay *replay) (*Result, error) {
	settings, numRecordedReplicas := baseReplay.config.Cluster, len(baseReplay.workload.ReplicaNames)
	if settings.Routing.Router == Recorded && numRecordedReplicas > settings.Replicas.countReplicas() {
		return nil, fmt.Errorf("--router recorded requires the %d replicas that the trace records, but the cluster "+
			"has %d; increase the replica count, or pass --replicas auto",
			numRecordedReplicas, settings.Replicas.countReplicas())
	}
	r := &clusterReplay{replay: baseReplay}
	result, err := r.runReplay(ctx)
	if err == nil && r.hasUnfinishedTokens {
		result.TokenGaps, err = r.replayFinishedLatencies(ctx, result)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// replayFinishedLatencies returns the inter-token latencies of the finished requests of firstResult.
//
// An engine counts the intervals of an entire batch at once, so the intervals of a request that is cancelled or
// fails later cannot be subtracted. The replay is deterministic, so replayFinishedLatencies repeats the replay with
// only the finished requests measured.
func (r *clusterReplay) replayFinishedLatencies(ctx context.Context, firstResult *Result) ([]Gap, error) {
	config := firstResult.Config
	config.OnStep, config.OnProgress = nil, nil
	secondReplay := &clusterReplay{replay: newReplay(r.workload, config), firstResults: firstResult.Requests}
	secondResult, err := secondReplay.runReplay(ctx)
	if err != nil {
		return nil, err
	}
	return secondResult.TokenGaps, nil
}

func (r *clusterReplay) runReplay(ctx context.Context) (*Result, error) {
	if err := r.indexCancellations(); err != nil {
		return nil, err
	}
	r.buildCluster(ctx)
	if err := r.runEventLoop(ctx); err != nil {
		return nil, r.annotateGateError(err)
	}
	r.sink.addNeverArrivedRequests(func() *Route { return newUnassignedRoute(&r.config, 0) })
	// Blocks can stay pinned for another hour, which must not affect the metrics other than PinnedBlockMicros.
	result := r.buildClusterResult()
	r.cluster.ExpireLeases()
	for i, replica := range r.cluster.ReplicaPools[0].Replicas {
		result.Pools[0].Replicas[i].PinnedBlockMicros = replica.Engine.Stats().PinnedBlockMicros
	}
	if err := r.cluster.CheckAllFree(); err != nil {
		return nil, fmt.Errorf("internal error: the cluster has unreleased resources at the end of the replay: %w", err)
	}
	return result, nil
}

// indexCancellations sets r.cancelMicrosByID, and returns an error for an ID that is not in the trace.
func (r *clusterReplay) indexCancellations() error {
	cancellations, records := r.config.Cluster.Cancellations, r.workload.Requests
	r.cancelMicrosByID = map[string][]int64{}
	for _, cancellation := range cancellations {
		id := cancellation.ID
		r.cancelMicrosByID[id] = append(r.cancelMicrosByID[id], r.toAbsoluteMicros(cancellation.At))
	}
	isInTrace := map[string]bool{}
	for i := range records {
		if id := records[i].ID; r.cancelMicrosByID[id] != nil {
			isInTrace[id] = true
		}
	}
	for _, cancellation := range cancellations {
		if !isInTrace[cancellation.ID] {
			return fmt.Errorf("--cancel-request specifies the unknown request id %s; "+
				"the first request's id is %s, and --requests-out lists all ids",
				humanize.QuoteInput(cancellation.ID), humanize.QuoteInput(records[0].ID))
		}
	}
	return nil
}

func (r *clusterReplay) runEventLoop(ctx context.Context) error {
	numSamples := 0
	for eventCount := 0; r.source.nextArrivalMicros() != cluster.Never || r.cluster.HasWork(); eventCount++ {
		if err := r.reportProgress(ctx, eventCount); err != nil {
			return err
		}
		arrivalMicros := r.source.nextArrivalMicros()
		eventMicros, precedesArrivals := r.cluster.NextEvent()
		nowMicros := min(eventMicros, arrivalMicros)
		if r.missClassifier != nil && nowMicros > r.cluster.NowMicros() {
			r.missClassifier.searchOtherReplicas(r.cluster.ReplicaPools[0])
		}
		switch {
		case nowMicros == cluster.Never:
			return r.cluster.DiagnoseStall()
		case nowMicros > limits.MaxTimestampMicros:
			return errTimeLimit
		case eventMicros < arrivalMicros || eventMicros == arrivalMicros && precedesArrivals:
			if err := r.cluster.HandleNextEvent(); err != nil {
				return err
			}
			if r.fastPaths.fastForwardRetries {
				r.cluster.FastForwardRetries(r.source.nextArrivalMicros())
			}
		default:
			r.submitArrivals(nowMicros)
		}
		numDueSamples := int(int64(r.sink.numEndedRequests) * numBlockUsageSamples / int64(r.source.numRequests()))
		if numDueSamples > numSamples {
			numSamples = numDueSamples
			r.cluster.SampleBlockUsage()
		}
	}
	return r.cluster.FinishReplay()
}

func (r *clusterReplay) submitArrivals(nowMicros int64) {
	r.cluster.AdvanceClock(nowMicros)
	maxModelLen := r.replicaPools[len(r.replicaPools)-1].config.MaxModelLen
	for _, request := range r.acceptArrivals(nowMicros) {
		record := &r.workload.Requests[request.traceIndex]
		params := cluster.Params{
			Params:    r.source.buildParams(request, nowMicros, maxModelLen),
			SessionID: record.SessionID, DeadlineMicros: cluster.Never,
		}
		if r.firstResults != nil && r.firstResults[request.traceIndex].Status != Finished {
			params.IsMeasured = false
		}
		if timeout := r.config.Cluster.RequestTimeout; timeout > 0 {
			params.DeadlineMicros = nowMicros + max(costmodel.RoundToMicros(timeout), 1)
		}
		for _, cancelMicros := range r.cancelMicrosByID[record.ID] {
			if cancelMicros > nowMicros {
				params.DeadlineMicros = min(params.DeadlineMicros, cancelMicros)
			}
		}
		r.cluster.SubmitRequest(params)
	}
}

// newUnassignedRoute returns the Route of a request that has no replica, or nil if config has no cluster.
func newUnassignedRoute(config *Config, endMicros int64) *Route {
	if config.Cluster == nil {
		return nil
	}
	route := &Route{Replica: -1, EndMicros: endMicros}
	if config.Cluster.Disaggregation != nil {
		route.Handoff = &Handoff{PrefillReplica: -1}
	}
	return route
}

var statusByClusterStatus = [...]Status{
	cluster.Failed: Failed, cluster.Cancelled: Cancelled, cluster.Abandoned: Abandoned,
}

// recordRequest adds a request that has just ended to the sink.
func (r *clusterReplay) recordRequest(request *cluster.Request) {
	nowMicros, handoff := r.cluster.NowMicros(), request.Handoff
	prefill, decode := &request.Decode, &request.Decode
	route := newUnassignedRoute(&r.config, nowMicros)
	if decode.Replica != nil {
		route.Replica = decode.Replica.Index
	}
	if handoff != nil {
		prefill, route.Handoff.LoadFailed = &handoff.Prefill, handoff.IsLost
		if prefill.Replica != nil {
			route.Handoff.PrefillReplica = prefill.Replica.Index
		}
	}
	if request.Status != cluster.Finished {
		if request.IsMeasured && decode.EngineRequest != nil && decode.EngineRequest.FirstTokenMicros > 0 {
			r.hasUnfinishedTokens = true
		}
		result := r.endRequest(&request.Params.Params, statusByClusterStatus[request.Status], nowMicros)
		result.Route = route
		return
	}
	result := r.finishRequest(prefill.EngineRequest, decode.EngineRequest, nowMicros)
	result.Route, result.IntakeMicros = route, prefill.FrontendMicros
	route.RoutingMicros = prefill.AssignedMicros - result.ArrivalMicros
	if handoff != nil {
		result.Preemptions += prefill.EngineRequest.NumPreemptions
		route.Handoff.DecodeHitTokens = decode.EngineRequest.LocalHitTokens
		setHandoffMetrics(result, handoff)
	}
}

// setHandoffMetrics sets the durations and the transferred tokens of result.Route.Handoff, for a finished request.
func setHandoffMetrics(result *Request, handoff *cluster.Handoff) {
	metrics := result.Route.Handoff
	transferStartMicros := max(handoff.DecodeAdmittedMicros, handoff.PrefillEndMicros)
	metrics.PrefillMicros = handoff.PrefillEndMicros - result.FirstScheduledMicros
	metrics.DecodeQueueMicros = transferStartMicros - handoff.PrefillEndMicros
	metrics.TransferMicros = handoff.KVReadyMicros - transferStartMicros
	metrics.GateMicros = handoff.GateWaitMicros()
	metrics.FirstDecodeMicros = result.FirstTokenMicros - handoff.KVReadyMicros - metrics.GateMicros
	metrics.TransferredTokens = handoff.NumTransferredTokens
}
