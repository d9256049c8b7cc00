package config

import (
	"math"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

// dataParallelFlags is separate from clusterFlags because a report has --replicas and --router instead.
var dataParallelFlags = newGroup(clusterGroup, 0, flagTable[Options]{{
	name:   dataParallelFlagName,
	usage:  "vLLM's name for --replicas; the default --router becomes vllm_dp",
	value:  bindField(newGroupedCountType(limits.MaxReplicas), func(o *Options) *int { return &o.dataParallelSize }),
	traits: vllmArgument | setsReplicaTotal,
}})

const clusterGroup = "Cluster"

// clusterFlags defines the flags of several replicas behind a router.
var clusterFlags = slices.Concat(topologyFlags, failureFlags, routerFlags, transferFlags, fillGateFlags)

var topologyFlags = newGroup(clusterGroup, 0, flagTable[Options]{{
	name:  replicasFlagName,
	usage: "number of engines behind a router (default auto: 1, or from the replica pools or the trace)",
	value: bindField(newAutoCountType(1, limits.MaxReplicas),
		func(o *Options) *int { return &o.cluster.Replicas.Count }),
	traits: setsReplicaTotal,
}, {
	name:  routerFlagName,
	usage: choicesPlaceholder,
	value: bindField(newChoiceType(simulate.Routers),
		func(o *Options) *simulate.Router { return &o.cluster.Routing.Router }),
	isAssumed: func(run *runState) bool { return run.config.Cluster.Routing.Router != simulate.VLLMDP },
}, {
	name:  prefillReplicasFlagName,
	usage: "number of prefill-only engines; --prefill.FLAG overrides their GPU, scheduler or tiers",
	value: bindField(newCountType(0, limits.MaxReplicas), func(o *Options) *int { return &o.prefill.replicas.Count }),

	missingPrerequisite: requireReplicaPools,
}, {
	name:  decodeReplicasFlagName,
	usage: "number of decode-only engines; --decode.FLAG overrides their GPU, scheduler or tiers",
	value: bindField(newCountType(0, limits.MaxReplicas), func(o *Options) *int { return &o.decode.replicas.Count }),

	missingPrerequisite: requireReplicaPools,
}, {
	name:  "kv-connector",
	usage: "nixl, lmcache, pull or push; or several, as in push+lmcache",
	value: bindField(newConnectorValue, func(o *Options) *[]simulate.Connector { return &o.transfer.Connectors }),

	missingPrerequisite: requireReplicaPools, isAssumed: isAlwaysTrue,
}})

// replicaFlags defines the cluster flags that also have --prefill.FLAG and --decode.FLAG forms.
var replicaFlags = flagTable[simulate.Replicas]{{
	name:  "max-ongoing-requests",
	usage: "maximum requests per replica; further requests wait in the router (default none)",
	value: bindField(newOptionalType(newCountType(1, limits.MaxSettingValue)),
		func(r *simulate.Replicas) *int { return &r.MaxOngoing }),
}, {
	name:   "replica-join",
	usage:  "add a replica at this time after the first arrival; repeatable",
	value:  bindField(newTimeList, func(r *simulate.Replicas) *[]time.Duration { return &r.Joins }),
	traits: replicaEvent,
}, {
	name:   "replica-leave",
	usage:  "replica N (0-based) accepts no new requests from TIME; repeatable",
	value:  bindField(newEventList, func(r *simulate.Replicas) *[]simulate.ReplicaEvent { return &r.Leaves }),
	traits: replicaEvent,
}, {
	name:   "replica-fail",
	usage:  "replica N and its requests fail at TIME; repeatable",
	value:  bindField(newEventList, func(r *simulate.Replicas) *[]simulate.ReplicaEvent { return &r.Failures }),
	traits: replicaEvent,
}}

var failureFlags = newGroup("Cluster: limits and failures", rarelyUsed, slices.Concat(
	nestTable(replicaFlags, func(o *Options) *simulate.Replicas { return &o.cluster.Replicas }),
	flagTable[Options]{{
		name:  "request-timeout",
		usage: "cancel a request that has not finished after this duration (default none)",
		value: bindField(newOptionalType(flagvalue.NewPositiveDuration),
			func(o *Options) *time.Duration { return &o.cluster.RequestTimeout }),
	}, {
		name:  "cancel-request",
		usage: "the client cancels request ID at TIME; repeatable",
		value: bindField(newCancellationList,
			func(o *Options) *[]simulate.Cancellation { return &o.cluster.Cancellations }),
	}, {
		name:  "router-outage",
		usage: "the routing policy is unavailable during this period; repeatable",
		value: bindField(newPeriodList, func(o *Options) *[]simulate.Period { return &o.cluster.Routing.Outages }),
	}},
))

var routerFlags = newGroup("Cluster: routers", rarelyUsed, nestTable(routingFlags,
	func(o *Options) *simulate.Routing { return &o.cluster.Routing }))

var routingFlags = flagTable[simulate.Routing]{{
	name:  "router-max-tasks",
	usage: "maximum number of routing tasks; also limited to 2 per replica",
	value: bindField(newCountType(1, limits.MaxSettingValue), func(r *simulate.Routing) *int { return &r.MaxTasks }),
}, {
	name:  "router-backoff",
	usage: "initial retry delay when no replica has capacity; doubles on each retry",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.Backoff }),
}, {
	name:  "router-max-backoff",
	usage: "maximum retry delay of a routing task",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.MaxBackoff }),
}, {
	name:  "router-selection-latency",
	usage: "time for the routing policy to select replicas",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.SelectionLatency }),
}, {
	name:  "router-probe-latency",
	usage: "time to probe a replica's queue length",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.ProbeLatency }),
}, {
	name:  "router-queue-cache",
	usage: "lifetime of a cached queue length",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.QueueCacheLife }),
}, {
	name:  "router-legacy",
	usage: "let a routing task exit while it owns a request, which is then stranded",
	value: bindField(flagvalue.NewBool, func(r *simulate.Routing) *bool { return &r.Legacy }),
}, {
	name:  "imbalanced-threshold",
	usage: "prefix_aware: ignore prefixes while queue lengths differ by more than N",
	value: bindField(
		func(target *int) flagvalue.Value { return flagvalue.NewOptionalCount(target, limits.MaxSettingValue) },
		func(r *simulate.Routing) *int { return &r.ImbalancedThreshold }),

	missingPrerequisite: requireRouter(simulate.PrefixAware),
}, {
	name:  "match-rate-threshold",
	usage: "prefix_aware: ignore a match below this fraction of the prompt",
	value: bindField(flagvalue.NewFraction, func(r *simulate.Routing) *float64 { return &r.MatchRateThreshold }),

	missingPrerequisite: requireRouter(simulate.PrefixAware),
}, {
	name:  "prefix-tree-eviction",
	usage: "prefix_aware: evict old prompts from the prefix tree",
	value: bindField(flagvalue.NewBool, func(r *simulate.Routing) *bool { return &r.TreeEviction }),

	missingPrerequisite: requireRouter(simulate.PrefixAware),
}, {
	name:  "prefill-load-scale",
	usage: "kv_aware: weight of blocks to prefill relative to blocks in use",
	value: bindField(flagvalue.NewNonNegativeFloat, func(r *simulate.Routing) *float64 { return &r.PrefillLoadScale }),

	missingPrerequisite: requireRouter(simulate.KVAware),
}, {
	name:  "router-temperature",
	usage: "kv_aware: if above 0, sample a replica at random, favouring low costs",
	value: bindField(flagvalue.NewNonNegativeFloat, func(r *simulate.Routing) *float64 { return &r.Temperature }),

	missingPrerequisite: requireRouter(simulate.KVAware),
}, {
	name:  "kv-event-delay",
	usage: "kv_aware, llm_d_precise: delay until KV cache events reach the router",
	value: bindField(flagvalue.NewDuration, func(r *simulate.Routing) *time.Duration { return &r.EventDelay }),

	missingPrerequisite: requireRouter(simulate.KVAware, simulate.LLMDPrecise),
}, {
	name:  "llm-d-hashed-blocks",
	usage: "llm_d, llm_d_precise: maximum number of prompt blocks to match",
	value: bindField(newCountType(1, limits.MaxSettingValue),
		func(r *simulate.Routing) *int { return &r.HashedBlocks }),

	missingPrerequisite: requireRouter(simulate.LLMD, simulate.LLMDPrecise),
}, {
	name:  "llm-d-index-blocks",
	usage: "llm_d: indexed blocks per replica; auto is the block pool size",
	value: bindField(newAutoCountType(1, limits.MaxBlocks), func(r *simulate.Routing) *int { return &r.IndexBlocks }),

	missingPrerequisite: requireRouter(simulate.LLMD),
}}

var transferFlags = newGroup("Cluster: KV transfer", rarelyUsed, flagTable[Options]{{
	name:  "kv-transfer-bandwidth",
	usage: "bandwidth of the link to each decode GPU",
	value: bindField(flagvalue.NewBandwidth, func(o *Options) *int64 { return &o.transfer.BytesPerSecond }),

	missingPrerequisite: requireTransferBandwidth, isAssumed: isAlwaysTrue,
}, {
	name:  "kv-transfer-per-token",
	usage: "transfer time per token, instead of a bandwidth (default none)",
	value: bindField(newOptionalType(flagvalue.NewPositiveDuration),
		func(o *Options) *time.Duration { return &o.transfer.PerToken }),

	missingPrerequisite: requireReplicaPools,
}, {
	name:  "kv-transfer-latency",
	usage: "fixed latency of a KV transfer",
	value: bindField(flagvalue.NewDuration, func(o *Options) *time.Duration { return &o.transfer.Latency }),

	missingPrerequisite: requireReplicaPools, isAssumed: isAlwaysTrue,
}, {
	name:  "kv-load-failure-policy",
	usage: "action when a KV transfer fails: fail or recompute",
	value: bindField(newChoiceType(func() []string { return []string{failOnLoadFailure, recomputeOnLoadFailure} }),
		func(o *Options) *string { return &o.loadFailurePolicy }),

	missingPrerequisite: requireReplicaPools,
}, {
	name:  "kv-transfer-layers",
	usage: "push: number of parts in which KV is written (default auto: the model's layer count)",
	value: bindField(newAutoCountType(1, limits.MaxSettingValue),
		func(o *Options) *int { return &o.transfer.Layers }),

	missingPrerequisite: requireConnector(simulate.Push),
}, {
	name:  "kv-lease",
	usage: "nixl: how long a prefill's blocks stay pinned for the decode replica",
	value: bindField(flagvalue.NewPositiveDuration, func(o *Options) *time.Duration { return &o.transfer.Lease }),

	missingPrerequisite: requireConnector(simulate.NIXL),
}, {
	name:  "kv-lease-heartbeats",
	usage: "nixl: renew the lease while the request waits on the decode replica",
	value: bindField(flagvalue.NewBool, func(o *Options) *bool { return &o.transfer.Heartbeats }),

	missingPrerequisite: requireConnector(simulate.NIXL),
}})

var fillGateFlags = newGroup("Cluster: a benchmark's fill gate", rarelyUsed, flagTable[Options]{{
	name:  "fill-gate",
	usage: "a decode replica runs no step until it has the KV of N requests (default none)",
	value: bindField(newOptionalType(newCountType(0, math.MaxInt32)),
		func(o *Options) *int { return &o.transfer.Gate.Size }),

	missingPrerequisite: requireReplicaPools,
}, {
	name:  "fill-gate-timeout",
	usage: "end the run if a closed gate makes no progress for this duration; 0 disables it",
	value: bindField(newOptionalType(flagvalue.NewDuration),
		func(o *Options) *time.Duration { return &o.transfer.Gate.Timeout }),

	missingPrerequisite: requireFillGate,
}, {
	name:  "keepalive",
	usage: "keep the GPUs active while the gate is closed",
	value: bindField(flagvalue.NewBool, func(o *Options) *bool { return &o.transfer.Gate.Keepalive }),

	missingPrerequisite: requireFillGate,
}, {
	name:  "keepalive-self-test",
	usage: "duration of the self-test before the keepalive starts",
	value: bindField(flagvalue.NewDuration, func(o *Options) *time.Duration { return &o.transfer.Gate.SelfTest }),

	missingPrerequisite: requireFillGate,
}, {
	name:  "keepalive-fallback",
	usage: "make the keepalive's self-test fail, so that it uses its fallback",
	value: bindField(flagvalue.NewBool, func(o *Options) *bool { return &o.transfer.Gate.Fallback }),

	missingPrerequisite: requireFillGate,
}, {
	name:  "keepalive-error-after",
	usage: "disable the keepalive with an error after this duration (default none)",
	value: bindField(newOptionalType(flagvalue.NewPositiveDuration),
		func(o *Options) *time.Duration { return &o.transfer.Gate.ErrorAfter }),

	missingPrerequisite: requireFillGate,
}})
