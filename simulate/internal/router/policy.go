package router

import (
	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A Policy selects the candidate replicas for a request. Each router needs a separate instance.
type Policy interface {
	// isRequestSpecific reports whether the selection depends on the request. Otherwise the selected
	// replica is assigned to the oldest pending request, and the request argument of a method may be nil.
	isRequestSpecific() bool
	// selectCandidates returns at least one replica. The slice is valid until the next call.
	selectCandidates(input selectionInput, request *Request) []*Replica
	// onAssigned is called when request is assigned to replica.
	onAssigned(nowMicros int64, request *Request, replica *Replica)
	// onFirstToken is called when request produces its first token.
	onFirstToken(request *Request)
	// releaseRequest is called after each failed attempt for request, and when request ends.
	releaseRequest(request *Request)
	// predictFailure reports whether every attempt for request is certain to select only full replicas until the
	// state of a replica changes, and returns the cost of one attempt. Returning false is always safe.
	predictFailure(state retryState, request *Request) (attemptCost, bool)
	// skipAttempts updates the policy's state as attemptCount failed attempts would.
	skipAttempts(replicas []*Replica, attemptCount int64)
}

// A selectionInput is the router state from which a policy selects candidates. replicas is never empty.
type selectionInput struct {
	nowMicros int64
	replicas  []*Replica
	random    *random.Source
}

// An Engine provides the state of a replica that a policy can observe through KV events and metrics.
type Engine interface {
	// LookupOverlap returns the number of leading blocks of path, at most maxLookupBlocks,
	// that each cache tier contains.
	LookupOverlap(path prefix.Path, maxLookupBlocks int) Overlap
	// ComputeOverlapBounds returns bounds on the overlap with path that remain valid until the cluster's next event:
	// at least minBlocks on the GPU, and at most maxBlocks in any tier.
	ComputeOverlapBounds(path prefix.Path, maxLookupBlocks int) (minBlocks, maxBlocks int)
	// NumOccupiedBlocks returns the number of GPU blocks that are cached or referenced.
	NumOccupiedBlocks() int
	// Metrics returns the last sample of the number of waiting requests and of the fraction of GPU blocks in use.
	Metrics() (waitingCount int, cacheUsage float64)
	// PublishedCounts returns the request counts that the engine last published to vLLM's internal load balancer.
	PublishedCounts() RequestCounts
}

// RequestCounts contains the numbers of waiting and running requests of an engine at a timestamp.
type RequestCounts struct {
	TimestampMicros        int64
	NumWaiting, NumRunning int
}

// An Overlap contains the number of leading prompt blocks in each cache tier.
// A block that is in several tiers is counted in each.
type Overlap struct{ GPUBlocks, HostBlocks, DiskBlocks int }

// basePolicy provides no-op implementations of the optional Policy methods, and a reusable buffer for candidates.
type basePolicy struct{ candidates []*Replica }

func (*basePolicy) onAssigned(int64, *Request, *Replica) {}
func (*basePolicy) onFirstToken(*Request)                {}
func (*basePolicy) releaseRequest(*Request)              {}
func (*basePolicy) skipAttempts([]*Replica, int64)       {}

// setCandidates copies replicas into the candidate buffer and returns the buffer.
func (p *basePolicy) setCandidates(replicas ...*Replica) []*Replica {
	p.candidates = append(p.candidates[:0], replicas...)
	return p.candidates
}

// selectMinScore returns the replicas with the minimum score, and that score.
// computeScore returns the score of replicas[i]. replicas may be the candidate buffer itself.
func (p *basePolicy) selectMinScore(
	replicas []*Replica, computeScore func(i int) float64,
) (_ []*Replica, minScore float64) {
	p.candidates = p.candidates[:0]
	for i, replica := range replicas {
		score := computeScore(i)
		switch {
		case i == 0 || score < minScore:
			p.candidates, minScore = append(p.candidates[:0], replica), score
		case score == minScore:
			p.candidates = append(p.candidates, replica)
		}
	}
	return p.candidates, minScore
}

// selectRandomReplica returns one of replicas, chosen uniformly at random.
func (p *basePolicy) selectRandomReplica(input selectionInput, replicas []*Replica) []*Replica {
	return p.setCandidates(replicas[input.random.IntN(len(replicas))])
}

// selectRandomPair returns two distinct replicas in random order, or the only replica.
func (p *basePolicy) selectRandomPair(input selectionInput) []*Replica {
	replicaCount := len(input.replicas)
	if replicaCount == 1 {
		return input.replicas
	}
	firstIndex := input.random.IntN(replicaCount)
	secondIndex := (firstIndex + 1 + input.random.IntN(replicaCount-1)) % replicaCount
	return p.setCandidates(input.replicas[firstIndex], input.replicas[secondIndex])
}

func compareReplicaIndex(replica *Replica, index int) int { return replica.Index - index }

// replicaStates contains a policy's state for each replica. States are created lazily by newState.
type replicaStates[T any] struct {
	states   []*T
	newState func() *T
}

func (s *replicaStates[T]) lookupState(replica *Replica) *T {
	for len(s.states) <= replica.Index {
		s.states = append(s.states, s.newState())
	}
	return s.states[replica.Index]
}
