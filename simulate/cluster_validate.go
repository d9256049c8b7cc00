package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
	"github.com/kvlens/kvlens/simulate/internal/router"
)

// maxScheduleTime is the upper bound of an event time or a timeout.
const maxScheduleTime = limits.MaxTimestampMicros * time.Microsecond

func (c *Config) checkCluster() error {
	settings := c.Cluster
	if settings == nil {
		return nil
	}
	err := cmp.Or(
		settings.Routing.validate(), checkDuration("request-timeout", settings.RequestTimeout, maxScheduleTime))
	for _, cancellation := range settings.Cancellations {
		err = cmp.Or(err, checkDuration("cancel-request", cancellation.At, maxScheduleTime))
	}
	if settings.Disaggregation != nil {
		return cmp.Or(err, settings.Disaggregation.validate(c))
	}
	return cmp.Or(err, settings.Replicas.validate("replicas", ""))
}

// validate returns an error if a setting of r is invalid. countFlag is the flag that sets r.Count, and flagPrefix
// precedes the replica pool's other flags.
func (r *Replicas) validate(countFlag, flagPrefix string) error {
	err := cmp.Or(
		checkCount(countFlag, r.Count, 1, limits.MaxReplicas),
		checkCount(flagPrefix+"max-ongoing-requests", r.MaxOngoing, 0, limits.MaxSettingValue),
	)
	if err == nil && r.countReplicas() > limits.MaxReplicas {
		return fmt.Errorf("--%s and --%sreplica-join specify %s replicas in total, which exceeds the limit of %s",
			countFlag, flagPrefix, humanize.FormatInt(r.countReplicas()), humanize.FormatInt(limits.MaxReplicas))
	}
	for _, joinTime := range r.Joins {
		err = cmp.Or(err, checkDuration(flagPrefix+"replica-join", joinTime, maxScheduleTime))
	}
	if err != nil {
		return err
	}
	return cmp.Or(
		r.checkEvents(flagPrefix+"replica-leave", r.Leaves), r.checkEvents(flagPrefix+"replica-fail", r.Failures))
}

func (r *Replicas) countReplicas() int { return r.Count + len(r.Joins) }

// listJoinTimes returns the join time of each replica, by replica index.
func (r *Replicas) listJoinTimes() []time.Duration {
	return append(make([]time.Duration, r.Count), slices.Sorted(slices.Values(r.Joins))...)
}

func (r *Replicas) checkEvents(flagName string, events []ReplicaEvent) error {
	joinTimes, hasEvent := r.listJoinTimes(), map[int]bool{}
	for _, event := range events {
		switch {
		case event.Replica < 0 || event.Replica >= len(joinTimes):
			return fmt.Errorf("--%s specifies replica %d, but the replicas are numbered from 0 to %d",
				flagName, event.Replica, len(joinTimes)-1)
		case hasEvent[event.Replica]:
			return fmt.Errorf("--%s specifies replica %d twice, but a replica cannot rejoin; "+
				"remove one entry, and schedule a new replica to join instead", flagName, event.Replica)
		case event.At < joinTimes[event.Replica]:
			return fmt.Errorf("--%s specifies replica %d at %v, before it joins at %v; specify a later time",
				flagName, event.Replica, event.At, joinTimes[event.Replica])
		case event.At > maxScheduleTime:
			return checkDuration(flagName, event.At, maxScheduleTime)
		}
		hasEvent[event.Replica] = true
	}
	return nil
}

func (r *Routing) validate() error {
	for _, outage := range r.Outages {
		if outage.To <= outage.From {
			return fmt.Errorf("--router-outage is %v..%v; its end must be after its start", outage.From, outage.To)
		}
		if err := cmp.Or(
			checkDuration("router-outage", outage.From, maxScheduleTime),
			checkDuration("router-outage", outage.To, maxScheduleTime),
		); err != nil {
			return err
		}
	}
	switch {
	case !slices.Contains(Routers(), r.Router):
		return fmt.Errorf("--router is %s; use one of %s",
			humanize.QuoteInput(string(r.Router)), humanize.JoinNames(Routers()))
	case r.Backoff < time.Millisecond:
		return fmt.Errorf("--router-backoff is %v; it must be at least 1ms, because shorter delays would make "+
			"retries dominate the replay",
			r.Backoff)
	case r.MaxBackoff < r.Backoff:
		return fmt.Errorf("--router-max-backoff %v is less than --router-backoff %v; "+
			"increase --router-max-backoff or decrease --router-backoff",
			r.MaxBackoff, r.Backoff)
	case r.ProbeLatency < 0 || costmodel.RoundToMicros(r.ProbeLatency) >= router.MaxProbeDeadlineMicros:
		return fmt.Errorf("--router-probe-latency is %v; it must be at least 0 and less than 1s, the maximum probe "+
			"timeout of a routing task", r.ProbeLatency)
	case !isFiniteNonNegative(r.MatchRateThreshold) || r.MatchRateThreshold > 1:
		return fmt.Errorf("--match-rate-threshold is %v; it must be from 0 to 1", r.MatchRateThreshold)
	case !isFiniteNonNegative(r.PrefillLoadScale) || r.PrefillLoadScale > limits.MaxSettingValue ||
		!isFiniteNonNegative(r.Temperature) || r.Temperature > limits.MaxSettingValue:
		return fmt.Errorf(
			"--prefill-load-scale is %v and --router-temperature is %v; each must be from 0 to the limit of %s",
			r.PrefillLoadScale, r.Temperature, humanize.FormatInt(limits.MaxSettingValue))
	}
	return cmp.Or(
		checkCount("router-max-tasks", r.MaxTasks, 1, limits.MaxSettingValue),
		checkCount("llm-d-hashed-blocks", r.HashedBlocks, 1, limits.MaxSettingValue),
		checkCount("llm-d-index-blocks", r.IndexBlocks, 0, limits.MaxBlocks),
		checkDuration("router-max-backoff", r.MaxBackoff, limits.MaxLatency),
		checkDuration("router-selection-latency", r.SelectionLatency, limits.MaxLatency),
		checkDuration("router-queue-cache", r.QueueCacheLife, maxScheduleTime),
		checkDuration("kv-event-delay", r.EventDelay, limits.MaxLatency),
	)
}

func (d *Disaggregation) validate(prefill *Config) error {
	switch {
	case d.Replicas.Count == 0:
		return errors.New("there is no decode replica, so no request can generate a token; " +
			"set --decode-replicas to 1 or more, or use --replicas without disaggregation")
	case prefill.Cluster.Replicas.Count == 0:
		return errors.New("there is no prefill replica, so the decode pool would receive no KV; " +
			"set --prefill-replicas to 1 or more, or use --replicas without disaggregation")
	case len(d.Connectors) == 0:
		return errors.New("--kv-connector is empty; list one or more connectors, such as push+lmcache")
	case d.Decode.BlockSize != prefill.BlockSize:
		return fmt.Errorf("the prefill and decode pools have block sizes of %d and %d tokens, but KV is transferred "+
			"in blocks; both require the same --block-size", prefill.BlockSize, d.Decode.BlockSize)
	case d.PerToken == 0 && (d.BytesPerSecond < 1 || d.BytesPerSecond > limits.MaxTierBytes):
		return fmt.Errorf("--kv-transfer-bandwidth is %d bytes per second; specify a rate such as 18GB/s",
			d.BytesPerSecond)
	case costmodel.RoundToMicros(d.Lease) < 1:
		return fmt.Errorf("--kv-lease is %v; specify a positive duration such as 30s", d.Lease)
	}
	for _, name := range d.Connectors {
		if protocolFactories[name] == nil {
			return fmt.Errorf("--kv-connector contains the unknown connector %s; use one or more of %s",
				humanize.QuoteInput(string(name)), humanize.JoinNames(Connectors()))
		}
	}
	if err := d.Decode.checkEngine(); err != nil {
		return fmt.Errorf("in the decode pool: %w", err)
	}
	return cmp.Or(
		prefill.Cluster.Replicas.validate("prefill-replicas", "prefill."),
		d.Replicas.validate("decode-replicas", "decode."),
		checkDuration("kv-transfer-latency", d.Latency, limits.MaxLatency),
		checkDuration("kv-transfer-per-token", d.PerToken, limits.MaxLatencyPerToken),
		checkCount("kv-transfer-layers", d.Layers, 0, limits.MaxSettingValue),
		checkDuration("kv-lease", d.Lease, limits.MaxLatency),
		d.Gate.validate(d.Replicas.MaxOngoing),
	)
}

func (g *Gate) validate(maxOngoingRequests int) error {
	if maxOngoingRequests > 0 && maxOngoingRequests < g.Size {
		return fmt.Errorf("the fill gate can never open: --fill-gate is %d, but --max-ongoing-requests limits a "+
			"decode replica to %d; decrease --fill-gate or increase --max-ongoing-requests", g.Size, maxOngoingRequests)
	}
	return cmp.Or(
		checkCount("fill-gate", g.Size, 0, math.MaxInt32),
		checkDuration("fill-gate-timeout", g.Timeout, maxScheduleTime),
		checkDuration("keepalive-self-test", g.SelfTest, limits.MaxLatency),
		checkDuration("keepalive-error-after", g.ErrorAfter, maxScheduleTime),
	)
}

// annotateGateError adds the likely cause and a hint to a *cluster.GateError. Other errors are returned unchanged.
func (r *clusterReplay) annotateGateError(err error) error {
	gateErr, ok := errors.AsType[*cluster.GateError](err)
	if !ok {
		return err
	}
	disaggregation, concurrency := r.config.disaggregation(), r.config.Load.Concurrency
	totalRequiredRequests := int64(gateErr.NumRequiredRequests) * int64(disaggregation.Replicas.Count)
	var cause string
	switch {
	case gateErr.Kind == cluster.InsufficientBlocks:
		cause = fmt.Sprintf("insufficient KV memory: the requests do not fit in the replica's %s blocks; "+
			"decrease --fill-gate, or increase --decode.tensor-parallel-size or --decode.num-gpu-blocks",
			humanize.FormatInt(disaggregation.Decode.NumGPUBlocks-1))
	case int64(r.source.numRequests()) < totalRequiredRequests:
		cause = fmt.Sprintf(
			"the gates require %s requests in total, but the trace has %s; decrease --fill-gate, or add --copies",
			humanize.FormatInt(totalRequiredRequests), humanize.FormatInt(r.source.numRequests()))
	case concurrency > 0 && int64(concurrency) < totalRequiredRequests:
		cause = fmt.Sprintf(
			"the gates require %s requests in total, but --concurrency is %d; "+
				"increase --concurrency, or decrease --fill-gate",
			humanize.FormatInt(totalRequiredRequests), concurrency)
	case gateErr.NumAdmittedRequests >= gateErr.NumRequiredRequests:
		cause = "the requests have blocks, but some KV transfers have not finished. Increase --fill-gate-timeout; if " +
			"the push connector has deadlocked, increase the block count of both replica pools " +
			"or use --kv-connector nixl"
	case gateErr.Kind == cluster.TimedOut &&
		(r.source.nextArrivalMicros() != cluster.Never || r.cluster.HasPendingPrefills()):
		cause = fmt.Sprintf("the replica received no request or KV for %v; "+
			"increase --fill-gate-timeout or the load, or decrease --fill-gate",
			disaggregation.Gate.Timeout)
	default:
		cause = "no more requests can arrive, because the remaining requests were routed to other replicas, " +
			"have ended, or depend on an earlier turn; decrease --fill-gate, " +
			"or distribute the requests with --router round_robin"
	}
	return fmt.Errorf("%w: %s", err, cause)
}
