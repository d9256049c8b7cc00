package engine

import (
	"cmp"
	"math"
	"slices"
)

// maxRankedWaitingRequests is the number of leading requests of the waiting queue that the policy ranks.
const maxRankedWaitingRequests = 64

// NewShortestPrefillPolicy returns FCFS with a persistent reordering, at every schedule call, by the number of
// uncomputed tokens. Starved requests, which vLLM does not have, precede all other requests in arrival order.
func NewShortestPrefillPolicy(hasStarvationBound bool) Policy {
	return &shortestPrefillPolicy{hasStarvationBound: hasStarvationBound}
}

type shortestPrefillPolicy struct {
	fcfsPolicy
	hasStarvationBound bool
	// rankedIndices and rankedRequests are parallel scratch buffers.
	rankedIndices  []int
	rankedRequests []rankedRequest
}

type rankedRequest struct {
	rank    int
	request *Request
}

func computeRank(r *Request, numUncomputedTokens int) int {
	if r.isStarved {
		return math.MinInt + r.arrivalIndex
	}
	return numUncomputedTokens
}

// newQueues returns a sorted kvLoaded queue, because a rank in that queue changes only by starvation.
func (p *shortestPrefillPolicy) newQueues() (kvLoaded, waiting requestQueue) {
	return newPriorityQueue(func(a, b *Request) bool {
		rankA := computeRank(a, a.numTokens-a.numComputedTokens)
		rankB := computeRank(b, b.numTokens-b.numComputedTokens)
		return rankA < rankB || rankA == rankB && hasEarlierLoad(a, b)
	}), &p.waiting
}

func (p *shortestPrefillPolicy) reorderRequests(nowMicros int64, running []*Request, connector Connector) {
	for i, r := range running {
		if r.numComputedTokens < r.NumPromptTokens {
			p.addRankedRequest(i, r, r.NumPromptTokens-r.numComputedTokens)
		}
	}
	p.sortRankedRequests(running)

	// A waiting request has a rank only after its lookup has completed, because its local cache hit is unknown
	// until admission visits the request.
	if connector == nil && !p.hasStarvationBound {
		return
	}
	window := p.waiting.peekFront(maxRankedWaitingRequests)
	for i, r := range window {
		if r.isStarved {
			p.addRankedRequest(i, r, r.numTokens)
		} else if connector != nil {
			if match := connector.PeekMatchedTokens(r); match.IsRankable && match.ReadyMicros <= nowMicros {
				p.addRankedRequest(i, r, r.numTokens-match.NumTokens)
			}
		}
	}
	p.sortRankedRequests(window)
}

func (p *shortestPrefillPolicy) addRankedRequest(index int, r *Request, numUncomputedTokens int) {
	p.rankedIndices = append(p.rankedIndices, index)
	p.rankedRequests = append(p.rankedRequests, rankedRequest{computeRank(r, numUncomputedTokens), r})
}

// sortRankedRequests writes the ranked requests, in ascending order of rank, to the indices of requests in
// p.rankedIndices. The unranked requests do not move.
func (p *shortestPrefillPolicy) sortRankedRequests(requests []*Request) {
	slices.SortStableFunc(p.rankedRequests, func(a, b rankedRequest) int { return cmp.Compare(a.rank, b.rank) })
	for i, index := range p.rankedIndices {
		requests[index] = p.rankedRequests[i].request
	}
	p.rankedIndices, p.rankedRequests = p.rankedIndices[:0], p.rankedRequests[:0]
}
