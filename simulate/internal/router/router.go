// Package router models Ray Serve's request router: the routing tasks that find a replica for each request, and the
// policies that select candidate replicas. docs/cluster.md describes the rules. All times are integer microseconds.
package router

import (
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/util/minheap"
	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/clock"
)

// Config contains the settings of a router.
type Config struct {
	Policy Policy
	Random *random.Source
	// MaxOngoingRequests is the maximum number of ongoing requests on one replica.
	MaxOngoingRequests int
	// MaxTasks is the maximum number of routing tasks. The number is also limited to twice the replica count.
	MaxTasks int
	// InitialBackoffMicros is the first nonzero delay between attempts, and must be positive.
	// The delay doubles after each failure, up to MaxBackoffMicros.
	InitialBackoffMicros, MaxBackoffMicros int64
	// SelectionLatencyMicros returns the time that the policy takes to select candidates for a request.
	// The request is nil for a legacy task that owns no request.
	SelectionLatencyMicros func(*Request) int64
	// ProbeLatencyMicros is the duration of a queue length probe, and must be less than MaxProbeDeadlineMicros.
	ProbeLatencyMicros int64
	// CacheTTLMicros is the time for which a cached queue length is valid. A value of 0 disables the cache.
	CacheTTLMicros int64
	// Outages contains the intervals [start, end) during which the policy is unavailable, sorted by start.
	Outages [][2]int64
	// IsLegacy allows a task to exit while the task owns a request.
	IsLegacy bool
}

// A Client receives the routing result of each request. Its methods may call the router.
type Client interface {
	// OnAssigned is called when a request is assigned to a replica.
	OnAssigned(*Request, *Replica)
	// OnStranded is called for a request that no task will ever assign.
	OnStranded(*Request)
}

// A Request contains the attributes and the routing state of one request.
type Request struct {
	// Index is the client's identifier of the request.
	Index        int
	PromptTokens int
	SessionID    string
	BlockKeys    prefix.Path

	sequenceNumber   int
	isPending        bool
	isInUnownedQueue bool
	owner            *task
	replica          *Replica // the replica on which the request occupies a slot, or nil
}

// A Replica contains the router's state for one engine instance.
type Replica struct {
	// Index counts from 0, in the order in which the replicas are added.
	Index  int
	Engine Engine
	// OngoingCount is the number of requests that occupy a slot on the replica, and PeakOngoingCount is its maximum.
	OngoingCount, PeakOngoingCount int
	// RoutedCount is the total number of requests that were assigned to the replica.
	RoutedCount int

	isRemoved bool
	// cachedQueueLength is the router's cached number of ongoing requests. The value is valid before cacheExpiryMicros.
	cachedQueueLength int
	cacheExpiryMicros int64
}

// Stats contains the counters of a router.
type Stats struct {
	AttemptCount, ProbeCount, RejectionCount, FallbackCount, StrandedCount int64
}

// A Router assigns requests to the replicas of one replica pool.
type Router struct {
	Config
	Stats  Stats
	clock  *clock.Clock
	client Client

	replicas []*Replica // the active replicas, sorted by index

	// unownedQueue contains the requests that no task owns, and unassignedQueue the requests without a replica.
	// Deletion is lazy: a request that is no longer pending is removed when the request reaches the head of a queue.
	unownedQueue, unassignedQueue              *minheap.Heap[*Request]
	submittedRequestCount, pendingRequestCount int
	// legacyPendingRequests contains the requests that the legacy router counts as pending.
	legacyPendingRequests []*Request

	taskCount, probingTaskCount int
	// liveTasks contains the tasks that have not exited, in no particular order.
	liveTasks []*task
	// readyTasks can run immediately, parkedTasks wait for a replica, and idleTasks wait for a request.
	readyTasks, parkedTasks, idleTasks []*task
	isRunningTasks                     bool
}

// New returns a router with no replicas.
func New(config Config, eventClock *clock.Clock, client Client) *Router {
	isOlder := func(a, b *Request) bool { return a.sequenceNumber < b.sequenceNumber }
	return &Router{
		Config:          config,
		clock:           eventClock,
		client:          client,
		unownedQueue:    minheap.New(isOlder),
		unassignedQueue: minheap.New(isOlder),
	}
}

// NumReplicas returns the number of active replicas.
func (r *Router) NumReplicas() int { return len(r.replicas) }

// AddReplica makes replica available for routing, and resumes the tasks that wait for a replica.
func (r *Router) AddReplica(replica *Replica) {
	r.replicas = append(r.replicas, replica)
	r.readyTasks, r.parkedTasks = append(r.readyTasks, r.parkedTasks...), nil
	r.runTasks()
}

// RemoveReplica stops routing requests to replica. Its ongoing requests keep their slots.
func (r *Router) RemoveReplica(replica *Replica) {
	replica.isRemoved = true
	r.replicas = slices.DeleteFunc(r.replicas, func(activeReplica *Replica) bool { return activeReplica == replica })
}

// SubmitRequest enqueues a new request.
func (r *Router) SubmitRequest(request *Request) {
	request.sequenceNumber, request.isPending = r.submittedRequestCount, true
	r.submittedRequestCount++
	r.pendingRequestCount++
	r.unassignedQueue.Push(request)
	if r.IsLegacy {
		r.legacyPendingRequests = append(r.legacyPendingRequests, request)
	}
	r.enqueueUnownedRequest(request)
	r.runTasks()
}

func (r *Router) enqueueUnownedRequest(request *Request) {
	if !request.isInUnownedQueue {
		request.isInUnownedQueue = true
		r.unownedQueue.Push(request)
	}
}

// OnFirstToken notifies the policy that request has produced its first token.
func (r *Router) OnFirstToken(request *Request) { r.Policy.onFirstToken(request) }

// EndRequest cancels request if request is pending, and frees its slot if request was assigned. A repeated call has no
// effect. Freeing a slot does not wake any task.
func (r *Router) EndRequest(request *Request) {
	r.Policy.releaseRequest(request)
	if request.isPending {
		r.clearPending(request)
		r.cancelOwner(request)
		r.runTasks()
	} else if replica := request.replica; replica != nil {
		request.replica = nil
		replica.OngoingCount--
		r.adjustCachedQueueLength(replica, -1)
	}
}

func (r *Router) clearPending(request *Request) {
	request.isPending = false
	r.pendingRequestCount--
	peekOldestPendingRequest(r.unassignedQueue) // removes the stale requests at the head
}

// peekOldestPendingRequest returns the oldest pending request of queue, or nil.
// The requests at the head of queue that are no longer pending are removed first.
func peekOldestPendingRequest(queue *minheap.Heap[*Request]) *Request {
	for queue.Len() > 0 && !queue.Min().isPending {
		queue.Pop()
	}
	if queue.Len() == 0 {
		return nil
	}
	return queue.Min()
}

// CheckDrained returns an error if the router still has pending requests or tasks.
// Call CheckDrained after all requests have ended.
func (r *Router) CheckDrained() error {
	// Legacy tasks outlive their requests.
	if !r.IsLegacy && r.pendingRequestCount+r.taskCount+r.probingTaskCount > 0 {
		return fmt.Errorf("%d requests are pending, %d routing tasks are live and %d are probing",
			r.pendingRequestCount, r.taskCount, r.probingTaskCount)
	}
	return nil
}
