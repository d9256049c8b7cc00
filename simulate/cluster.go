package simulate

import (
	"time"

	"github.com/kvlens/kvlens/internal/workload"
)

// A Cluster is a set of engines behind a router. Start from [NewCluster]. Event times are offsets from the first
// arrival. docs/cluster.md specifies the behavior.
type Cluster struct {
	// Replicas is the replica pool of the engines that the Config describes. With Disaggregation, those engines only
	// prefill.
	Replicas Replicas
	Routing  Routing
	// Disaggregation is nil unless prefill and decode run in separate replica pools.
	Disaggregation *Disaggregation
	// RequestTimeout, if positive, cancels a request that has not ended within RequestTimeout of its arrival.
	RequestTimeout time.Duration
	Cancellations  []Cancellation
}

// Replicas is a replica pool of identical engines.
type Replicas struct {
	// Count is the number of initial replicas. The initial replicas are numbered from 0, followed by the replicas that
	// join, in order of join time.
	Count int
	// MaxOngoing is the maximum number of concurrent requests on one replica, or 0 for no limit.
	MaxOngoing int
	Joins      []time.Duration
	// A replica in Leaves drains: the replica finishes its requests and receives no new request. When a replica in
	// Failures stops, all of its requests fail.
	Leaves, Failures []ReplicaEvent
}

// A ReplicaEvent is the time at which a replica leaves or fails.
type ReplicaEvent struct {
	Replica int
	At      time.Duration
}

// A Cancellation is a client's cancellation of a request. A Cancellation has no effect unless the request has arrived
// and has not ended.
type Cancellation struct {
	ID string
	At time.Duration
}

// A Period is the half-open interval [From, To).
type Period struct{ From, To time.Duration }

// A Router is a policy that selects a replica for each request.
type Router string

// The routing policies.
const (
	RoundRobin      Router = "round_robin"
	PowerOfTwo      Router = "power_of_two"
	PrefixAware     Router = "prefix_aware"
	KVAware         Router = "kv_aware"
	LLMD            Router = "llm_d"
	LLMDPrecise     Router = "llm_d_precise"
	SessionAffinity Router = "session_affinity"
	// VLLMDP is the internal load balancer of vLLM's data parallelism.
	VLLMDP Router = "vllm_dp"
	// Recorded sends a request to the replica that its trace record names. [PowerOfTwo] routes a request that names no
	// replica, and every decode stage.
	Recorded Router = "recorded"
)

// Routers returns every router.
func Routers() []Router {
	return []Router{RoundRobin, PowerOfTwo, PrefixAware, KVAware, LLMD, LLMDPrecise, SessionAffinity, VLLMDP, Recorded}
}

// Routing contains the settings of Ray Serve's routing tasks, and of the policy that the tasks call.
type Routing struct {
	Router Router
	// MaxTasks limits the number of routing tasks, which is also at most twice the number of replicas.
	MaxTasks int
	// A task retries immediately, and then after Backoff, which doubles after each failed attempt, up to MaxBackoff.
	Backoff, MaxBackoff time.Duration
	// SelectionLatency is the duration of a call of the policy. ProbeLatency is the duration of a probe of a replica's
	// queue length.
	SelectionLatency, ProbeLatency time.Duration
	// QueueCacheLife is the time to live of a cached queue length.
	QueueCacheLife time.Duration
	// During Outages the policy is unavailable, and every replica is a candidate.
	Outages []Period
	// Legacy allows a task to exit while the task owns a request. That request is then never assigned.
	Legacy bool

	// [PrefixAware] ignores prefixes while queue lengths differ by more than ImbalancedThreshold, unless the threshold
	// is negative. [PrefixAware] also ignores a match whose fraction of the prompt is below MatchRateThreshold.
	ImbalancedThreshold int
	MatchRateThreshold  float64
	// TreeEviction makes [PrefixAware] evict the least recently used prompts from its prefix tree.
	TreeEviction bool

	// [KVAware] multiplies the prefill cost by PrefillLoadScale, and samples a replica at random if Temperature is
	// positive.
	PrefillLoadScale, Temperature float64
	// EventDelay is the delay of the KV cache events that [KVAware] and [LLMDPrecise] receive.
	EventDelay time.Duration

	// [LLMD] and [LLMDPrecise] hash the first HashedBlocks blocks of a prompt. [LLMD] indexes IndexBlocks blocks for
	// each replica, or the size of the replica's block pool if IndexBlocks is 0.
	HashedBlocks, IndexBlocks int
}

// NewCluster returns a cluster of replicas engines, with the defaults of Ray Serve LLM and of each router's upstream
// project.
func NewCluster(replicas int) *Cluster {
	return &Cluster{
		Replicas: Replicas{Count: replicas},
		Routing: Routing{
			Router:              PowerOfTwo,
			MaxTasks:            50,
			Backoff:             25 * time.Millisecond,
			MaxBackoff:          500 * time.Millisecond,
			QueueCacheLife:      10 * time.Second,
			ImbalancedThreshold: -1,
			MatchRateThreshold:  0.1,
			PrefillLoadScale:    1,
			HashedBlocks:        256,
			IndexBlocks:         31_250,
		},
	}
}

// A Connector transfers KV from a prefill replica to a decode replica.
type Connector string

// The connectors. Pull and Push are MoRIIO's two modes.
const (
	NIXL    Connector = "nixl"
	LMCache Connector = "lmcache"
	Pull    Connector = "pull"
	Push    Connector = "push"
)

// Connectors returns every connector.
func Connectors() []Connector { return []Connector{NIXL, LMCache, Pull, Push} }

// Disaggregation is a second replica pool, which generates the output tokens. Start from [NewDisaggregation].
type Disaggregation struct {
	// Decode describes the decode engines. Its Load, Cluster and callbacks are ignored.
	Decode   Config
	Replicas Replicas
	// Connectors contains one connector, or the members of a multi-connector.
	Connectors []Connector

	// A transfer takes Latency, plus the KV bytes of one GPU divided by BytesPerSecond. If PerToken is positive, a
	// transfer takes Latency plus PerToken for each token instead.
	Latency        time.Duration
	BytesPerSecond int64
	PerToken       time.Duration
	// Layers is the number of layers that [Push] writes separately. If Layers is 0, the model's layer count is used,
	// or 32 without a model.
	Layers int
	// Lease is the time for which [NIXL] pins the blocks of a prefill. Heartbeats renews the lease while the request
	// waits in the decode replica.
	Lease      time.Duration
	Heartbeats bool
	// Recompute makes the decode replica recompute lost KV. Otherwise the request fails.
	Recompute bool

	Gate Gate
}

// A Gate is TensorRT-LLM's benchmark fill gate: a decode replica runs no step until the replica has the KV of Size
// requests.
type Gate struct {
	// Size is 0 for no gate.
	Size int
	// Timeout, if positive, ends the replay if a closed gate makes no progress for that duration.
	Timeout time.Duration
	// Keepalive keeps the GPUs active while the gate is closed, after a self-test that takes SelfTest. Fallback makes
	// the self-test fail.
	Keepalive, Fallback bool
	SelfTest            time.Duration
	// ErrorAfter, if positive, is the time after which an error disables the keepalive.
	ErrorAfter time.Duration
}

// NewDisaggregation returns a decode pool of replicas engines with the settings decode, connected by NIXL over RDMA.
func NewDisaggregation(decode Config, replicas int) *Disaggregation {
	return &Disaggregation{
		Decode: decode, Replicas: Replicas{Count: replicas}, Connectors: []Connector{NIXL},
		Latency: 400 * time.Microsecond, BytesPerSecond: 18e9, Lease: 30 * time.Second, Heartbeats: true,
		Gate: Gate{Timeout: 600 * time.Second, SelfTest: 15 * time.Second},
	}
}

// disaggregation returns the decode pool's settings, or nil if c has one engine or one replica pool.
func (c *Config) disaggregation() *Disaggregation {
	if c.Cluster == nil {
		return nil
	}
	return c.Cluster.Disaggregation
}

// resolveReplicaPools returns c with the default sizes of both replica pools set. The caller's Cluster is not modified.
func (c Config) resolveReplicaPools(w *workload.Workload) Config {
	if disaggregation := c.disaggregation(); disaggregation != nil {
		c.Cluster = new(*c.Cluster)
		c.Cluster.Disaggregation = new(*disaggregation)
		c.Cluster.Disaggregation.Decode = disaggregation.Decode.resolveDefaults(w)
	}
	return c.resolveDefaults(w)
}
