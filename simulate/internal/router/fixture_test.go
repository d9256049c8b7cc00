package router

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/clock"
)

const microsPerMilli = 1000

// The request indexes of a test scenario.
const (
	requestA = iota
	requestB
	requestC
)

// A fixture is a router with a client that records all notifications.
type fixture struct {
	*Router
	clock       clock.Clock
	allReplicas []*Replica // including the removed replicas
	// serviceMillis is the time for which an assigned request occupies its slot. If serviceMillis is 0, the request
	// never ends.
	serviceMillis   int64
	assignments     []assignment
	strandedIndexes []int
	// attemptMillis contains the start time of each attempt.
	attemptMillis []int64
}

type assignment struct {
	requestIndex, replicaIndex int
	timeMillis                 int64
}

// A configOption modifies the default config of a fixture.
type configOption func(*Config)

// newFixture returns a fixture with replicaCount replicas, and with Ray's default settings modified by options.
func newFixture(policy Policy, replicaCount int, options ...configOption) *fixture {
	f := &fixture{}
	config := Config{
		Policy:                 policy,
		Random:                 random.New(1, 0),
		MaxOngoingRequests:     math.MaxInt,
		MaxTasks:               50,
		InitialBackoffMicros:   25 * microsPerMilli,
		MaxBackoffMicros:       500 * microsPerMilli,
		CacheTTLMicros:         10_000 * microsPerMilli,
		SelectionLatencyMicros: func(*Request) int64 { return 0 },
	}
	for _, applyOption := range options {
		applyOption(&config)
	}
	lookupLatencyMicros := config.SelectionLatencyMicros
	config.SelectionLatencyMicros = func(request *Request) int64 {
		f.attemptMillis = append(f.attemptMillis, f.clock.NowMicros/microsPerMilli)
		return lookupLatencyMicros(request)
	}
	f.Router = New(config, &f.clock, f)
	for range replicaCount {
		f.startReplica()
	}
	return f
}

func withOneSlot(c *Config)    { c.MaxOngoingRequests = 1 }
func withoutCache(c *Config)   { c.CacheTTLMicros = 0 }
func withLegacyMode(c *Config) { c.IsLegacy = true }

func withSeed(seed uint64) configOption { return func(c *Config) { c.Random = random.New(seed, 0) } }

func withProbeLatency(latencyMillis int64) configOption {
	return func(c *Config) { c.ProbeLatencyMicros = latencyMillis * microsPerMilli }
}

// withSelectionLatencies sets the selection latency of each request index. The last element of latencyMillis also
// applies to all higher indexes, and to a task without a request.
func withSelectionLatencies(latencyMillis ...int64) configOption {
	return func(c *Config) {
		c.SelectionLatencyMicros = func(request *Request) int64 {
			i := len(latencyMillis) - 1
			if request != nil {
				i = min(i, request.Index)
			}
			return latencyMillis[i] * microsPerMilli
		}
	}
}

func newRequestSpecificPolicy() Policy { return NewSessionAffinity() }

func (f *fixture) OnAssigned(request *Request, replica *Replica) {
	f.assignments = append(f.assignments, assignment{request.Index, replica.Index, f.clock.NowMicros / microsPerMilli})
	if f.serviceMillis > 0 {
		f.clock.ScheduleFunc(f.clock.NowMicros+f.serviceMillis*microsPerMilli, func() { f.EndRequest(request) })
	}
}

func (f *fixture) OnStranded(request *Request) {
	f.strandedIndexes = append(f.strandedIndexes, request.Index)
}

func (f *fixture) scheduleEvent(timeMillis int64, callback func()) {
	f.clock.ScheduleFunc(timeMillis*microsPerMilli, callback)
}

func (f *fixture) lookupEngine(replicaIndex int) *fakeEngine {
	return f.allReplicas[replicaIndex].Engine.(*fakeEngine)
}

func (f *fixture) startReplica() {
	replica := &Replica{Index: len(f.allReplicas), Engine: &fakeEngine{}}
	f.allReplicas = append(f.allReplicas, replica)
	f.AddReplica(replica)
}

// scheduleArrival submits a request with a unique prompt of 160 tokens at timeMillis.
func (f *fixture) scheduleArrival(requestIndex int, timeMillis int64) *Request {
	request := newRequest(1000 + requestIndex)
	request.Index = requestIndex
	f.scheduleEvent(timeMillis, func() { f.SubmitRequest(request) })
	return request
}

// occupySlot adds an ongoing request to the replica at replicaIndex, and returns a function that ends the request.
func (f *fixture) occupySlot(replicaIndex int) (endRequest func()) {
	request := &Request{replica: f.allReplicas[replicaIndex]}
	request.replica.OngoingCount++
	f.setCachedQueueLength(request.replica, request.replica.OngoingCount)
	return func() { f.EndRequest(request) }
}

// routeRequest submits request, which must be assigned without delay, and returns the index of its replica.
func (f *fixture) routeRequest(request *Request) int {
	f.SubmitRequest(request)
	return request.replica.Index
}

func (f *fixture) runUntil(timeMillis int64) {
	for {
		if nextMicros, _ := f.clock.PeekTimer(); nextMicros > timeMillis*microsPerMilli {
			return
		}
		f.clock.FireNextTimer()
	}
}

// assertAssignments runs the clock for one minute, and then checks that the router made exactly the expected
// assignments, and has no pending requests or tasks.
func (f *fixture) assertAssignments(t *testing.T, expected ...assignment) {
	t.Helper()
	f.runUntil(60_000)
	if !slices.Equal(f.assignments, expected) {
		t.Errorf("assignments: got %+v, expected %+v", f.assignments, expected)
	}
	if err := f.CheckDrained(); err != nil {
		t.Error(err)
	}
}

func assertEqual[T any](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s: got %v, expected %v", description, actual, expected)
	}
}

// newPath returns a path whose first sharedBlocks blocks belong to chain.
func newPath(chain, sharedBlocks int) prefix.Path {
	return prefix.Path{
		{Chain: prefix.Chain(chain), EndDepth: sharedBlocks},
		{Chain: -1, StartDepth: sharedBlocks, EndDepth: math.MaxInt32},
	}
}

// newRequest returns a request whose prompt is 10 blocks of 16 tokens from chain.
func newRequest(chain int) *Request {
	return &Request{PromptTokens: 160, BlockKeys: newPath(chain, 10)}
}

// A fakeEngine is an Engine that returns its fields. Its overlap is the same for every prompt.
type fakeEngine struct {
	overlap                      Overlap
	occupiedBlocks, waitingCount int
	cacheUsage                   float64
	counts                       RequestCounts
}

func (e *fakeEngine) LookupOverlap(_ prefix.Path, maxLookupBlocks int) Overlap {
	return Overlap{
		min(e.overlap.GPUBlocks, maxLookupBlocks),
		min(e.overlap.HostBlocks, maxLookupBlocks),
		min(e.overlap.DiskBlocks, maxLookupBlocks),
	}
}

func (*fakeEngine) ComputeOverlapBounds(_ prefix.Path, maxLookupBlocks int) (minBlocks, maxBlocks int) {
	return 0, maxLookupBlocks
}

func (e *fakeEngine) PublishedCounts() RequestCounts { return e.counts }

func (e *fakeEngine) NumOccupiedBlocks() int { return e.occupiedBlocks }

func (e *fakeEngine) Metrics() (waitingCount int, cacheUsage float64) {
	return e.waitingCount, e.cacheUsage
}
