package router

import (
	"math"
	"slices"
)

// The weights of a hit in host memory and of a hit on disk, relative to a hit on the GPU.
const hostHitWeight, diskHitWeight = 0.75, 0.25

// KVAwareConfig contains the settings of Dynamo's KV router.
type KVAwareConfig struct {
	BlockSize int
	// PrefillScale is the weight of the prefill blocks in a replica's cost, relative to the decode blocks.
	PrefillScale float64
	// Temperature is the softmax temperature of the selection. At 0, a replica with the minimum cost is selected.
	Temperature float64
}

// NewPolicy returns a policy that queries the KV caches of the engines and tracks the load of each replica.
func (c KVAwareConfig) NewPolicy() Policy {
	return &kvAwarePolicy{
		KVAwareConfig: c,
		loads:         replicaStates[replicaLoad]{newState: func() *replicaLoad { return &replicaLoad{} }},
		reservations:  map[*Request]reservation{},
	}
}

type kvAwarePolicy struct {
	KVAwareConfig
	basePolicy
	loads        replicaStates[replicaLoad]
	reservations map[*Request]reservation
	costs        []float64 // for each replica, in the last selection
}

// A replicaLoad is the sum of the reservations on one replica.
type replicaLoad struct {
	prefillTokens int
	// sharedPrefixes contains the prompt blocks that other requests may share, and privateBlocks counts the remaining
	// prompt blocks.
	sharedPrefixes prefixMultiset
	privateBlocks  int
}

// A reservation is the contribution of one request to the load of a replica.
type reservation struct {
	load           *replicaLoad
	uncachedTokens int // reset to 0 at the request's first token
}

func (*kvAwarePolicy) isRequestSpecific() bool { return true }

func (p *kvAwarePolicy) selectCandidates(input selectionInput, request *Request) []*Replica {
	p.updateCosts(input.replicas, request)
	candidates := p.selectByCost(input)
	// The load is reserved before the assignment, or all requests of a burst would select the same replica.
	overlap := candidates[0].Engine.LookupOverlap(request.BlockKeys, p.countFullBlocks(request))
	cachedBlocks := max(overlap.GPUBlocks, overlap.HostBlocks, overlap.DiskBlocks)
	load, uncachedTokens := p.loads.lookupState(candidates[0]), request.PromptTokens-cachedBlocks*p.BlockSize
	load.prefillTokens += uncachedTokens
	p.addPromptBlocks(load, request, 1)
	p.reservations[request] = reservation{load, uncachedTokens}
	return candidates
}

// updateCosts sets p.costs to the cost of request on each of replicas. A cache lookup is slow, so a lower bound is
// computed first, assuming that all shared blocks hit. A replica whose bound exceeds the minimum cost keeps the bound.
func (p *kvAwarePolicy) updateCosts(replicas []*Replica, request *Request) {
	sharedBlocks, minCost := min(request.BlockKeys.NumSharedBlocks(), p.countFullBlocks(request)), math.Inf(1)
	p.costs = p.costs[:0]
	for _, replica := range replicas {
		cost := p.computeCostForHits(p.loads.lookupState(replica), request, float64(sharedBlocks), sharedBlocks)
		if cost <= minCost || p.Temperature > 0 {
			cost = p.computeCost(replica, request)
		}
		p.costs, minCost = append(p.costs, cost), min(minCost, cost)
	}
}

func (p *kvAwarePolicy) computeCost(replica *Replica, request *Request) float64 {
	load, fullBlocks := p.loads.lookupState(replica), p.countFullBlocks(request)
	overlap := replica.Engine.LookupOverlap(request.BlockKeys, fullBlocks)
	hostHitBlocks := max(overlap.HostBlocks-overlap.GPUBlocks, 0)
	diskHitBlocks := max(overlap.DiskBlocks-max(overlap.GPUBlocks, overlap.HostBlocks), 0)
	weightedHitBlocks := float64(overlap.GPUBlocks) +
		float64(hostHitWeight*float64(hostHitBlocks)) + float64(diskHitWeight*float64(diskHitBlocks))
	activeBlocks := load.sharedPrefixes.matchPrefix(request.BlockKeys, fullBlocks)
	return p.computeCostForHits(load, request, weightedHitBlocks, activeBlocks)
}

// computeCostForHits returns the cost of adding request to load, if hitBlocks of its blocks
// need no prefill and load already contains activeBlocks of its blocks.
func (p *kvAwarePolicy) computeCostForHits(
	load *replicaLoad, request *Request, hitBlocks float64, activeBlocks int,
) float64 {
	prefillBlocks := max(float64(load.prefillTokens+request.PromptTokens)/float64(p.BlockSize)-hitBlocks, 0)
	decodeBlocks := load.sharedPrefixes.distinctBlocks + load.privateBlocks + p.countBlocks(request) - activeBlocks
	return float64(p.PrefillScale*prefillBlocks) + float64(decodeBlocks)
}

// countBlocks returns the number of prompt blocks of request, including a partial last block.
func (p *kvAwarePolicy) countBlocks(request *Request) int {
	return (request.PromptTokens + p.BlockSize - 1) / p.BlockSize
}

func (p *kvAwarePolicy) countFullBlocks(request *Request) int {
	return request.PromptTokens / p.BlockSize
}

// selectByCost returns one replica, selected by p.costs.
func (p *kvAwarePolicy) selectByCost(input selectionInput) []*Replica {
	candidates, minCost := p.selectMinScore(input.replicas, func(i int) float64 { return p.costs[i] })
	if p.Temperature == 0 {
		if len(candidates) > 1 {
			candidates, _ = p.selectMinScore(candidates, func(i int) float64 {
				return float64(candidates[i].Engine.NumOccupiedBlocks())
			})
		}
		return p.selectRandomReplica(input, candidates)
	}
	// The loop samples the softmax by rejection: an exponential variate exceeds x with probability exp(-x).
	// Unlike math.Exp, rejection sampling gives the same result on every CPU.
	costScale := float64((slices.Max(p.costs) - minCost) * p.Temperature)
	for {
		i := input.random.IntN(len(input.replicas))
		if p.costs[i] == minCost {
			return p.setCandidates(input.replicas[i])
		}
		variate := input.random.DrawExponential()
		if variate >= (p.costs[i]-minCost)/costScale {
			return p.setCandidates(input.replicas[i])
		}
	}
}

// predictFailure returns false at a positive temperature, where the number of random draws varies between attempts.
func (p *kvAwarePolicy) predictFailure(state retryState, request *Request) (attemptCost, bool) {
	cost := attemptCost{probeCount: 1, drawCount: 1}
	if p.Temperature > 0 || state.isSaturated || state.hasProbeLatency {
		return cost, p.Temperature == 0 && state.isSaturated
	}
	// A full replica is certain to be selected if the upper bound of its cost is below the lower bound of every
	// replica with a free slot.
	minFullCost, minFreeCost := math.Inf(1), math.Inf(1)
	fullBlocks := p.countFullBlocks(request)
	sharedBlocks := min(request.BlockKeys.NumSharedBlocks(), fullBlocks)
	for _, replica := range state.replicas {
		load := p.loads.lookupState(replica)
		activeBlocks := load.sharedPrefixes.matchPrefix(request.BlockKeys, fullBlocks)
		minBlocks, maxBlocks := replica.Engine.ComputeOverlapBounds(request.BlockKeys, sharedBlocks)
		if state.isFull(replica) {
			minFullCost = min(minFullCost, p.computeCostForHits(load, request, float64(minBlocks), activeBlocks))
		} else {
			minFreeCost = min(minFreeCost, p.computeCostForHits(load, request, float64(maxBlocks), activeBlocks))
		}
	}
	return cost, minFullCost < minFreeCost
}

// addPromptBlocks adds the prompt blocks of request to load if delta is 1, and removes the blocks if delta is -1.
func (p *kvAwarePolicy) addPromptBlocks(load *replicaLoad, request *Request, delta int) {
	privateBlocks := p.countBlocks(request)
	for span := range request.BlockKeys.SharedSpans(p.countFullBlocks(request)) {
		load.sharedPrefixes.addSpan(span, delta)
		privateBlocks -= span.EndDepth - span.StartDepth
	}
	load.privateBlocks += delta * privateBlocks
}

func (p *kvAwarePolicy) onFirstToken(request *Request) {
	if entry, ok := p.reservations[request]; ok {
		entry.load.prefillTokens -= entry.uncachedTokens
		p.reservations[request] = reservation{load: entry.load}
	}
}

func (p *kvAwarePolicy) releaseRequest(request *Request) {
	if entry, ok := p.reservations[request]; ok {
		entry.load.prefillTokens -= entry.uncachedTokens
		p.addPromptBlocks(entry.load, request, -1)
		delete(p.reservations, request)
	}
}
