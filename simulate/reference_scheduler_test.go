package simulate_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
)

// This file contains the scheduler of the reference implementation, which follows docs/scheduler.md.

type scheduledRequest struct {
	request *referenceRequest
	costmodel.ScheduledRequest
}

type referenceStep struct {
	*referenceEngine
	scheduled []scheduledRequest
	// inFlightStep is the step in flight, or nil.
	inFlightStep                     *referenceStep
	tokenBudget, maxTokensPerRequest int
	// startMicros and endMicros are the times at which the step executes.
	startMicros, endMicros int64
	// hasStateChange reports that scheduling preempted a request, submitted a lookup or started a load.
	hasStateChange bool
	// blockedMicros points to the counter of the limit that blocked a request, or is nil.
	blockedMicros *int64
}

func (e *referenceEngine) scheduleStep(inFlightStep *referenceStep) *referenceStep {
	e.reorderQueues()
	step := &referenceStep{
		referenceEngine:     e,
		inFlightStep:        inFlightStep,
		startMicros:         e.nowMicros,
		tokenBudget:         e.MaxNumBatchedTokens,
		maxTokensPerRequest: e.LongPrefillTokenThreshold,
	}
	if inFlightStep != nil {
		step.startMicros = inFlightStep.endMicros
	}
	if step.maxTokensPerRequest == 0 || len(e.running)+len(e.kvHolding)+len(e.waiting) == 1 {
		step.maxTokensPerRequest = math.MaxInt
	}
	step.scheduleRunning()
	if step.hasStateChange {
		step.blockedMicros = &e.usage.HeldByBlocksMicros
	} else {
		step.admitRequests()
	}
	for _, entry := range step.scheduled {
		entry.request.numComputedTokens += entry.Tokens
	}
	return step
}

func comparePriority(a, b *referenceRequest) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.arrivalIndex, b.arrivalIndex))
}

func (e *referenceEngine) reorderQueues() {
	switch e.SchedulingPolicy {
	case simulate.FCFS:
	case simulate.Priority:
		slices.SortFunc(e.waiting, comparePriority)
		slices.SortFunc(e.kvHolding, comparePriority)
	case simulate.ShortestPrefillFirst:
		e.sortRankedRequests(e.running, func(r *referenceRequest) (int, bool) {
			return r.PromptTokens - r.numComputedTokens, r.PromptTokens > r.numComputedTokens
		})
		e.sortRankedRequests(
			e.kvHolding,
			func(r *referenceRequest) (int, bool) { return r.numTokens - r.numComputedTokens, true },
		)
		e.sortRankedRequests(e.waiting[:min(64, len(e.waiting))], func(r *referenceRequest) (int, bool) {
			isRankable := slices.ContainsFunc(e.tiers, func(tier *referenceTier) bool {
				return tier.Kind == "" || tier.Kind == simulate.MooncakeTier
			})
			return r.numTokens - r.numMatchedTokens, e.isStarved(r) ||
				r.hasLookup && r.lookupReadyMicros <= e.nowMicros && isRankable
		})
	}
}

func (e *referenceEngine) isStarved(r *referenceRequest) bool {
	return r.starvedMicros > 0 && r.starvedMicros <= e.nowMicros
}

func (e *referenceEngine) sortRankedRequests(
	queue []*referenceRequest, computeRank func(*referenceRequest) (int, bool),
) {
	var indices []int
	var rankedRequests []*referenceRequest
	for i, r := range queue {
		if _, ok := computeRank(r); ok {
			indices, rankedRequests = append(indices, i), append(rankedRequests, r)
		}
	}
	slices.SortStableFunc(rankedRequests, func(a, b *referenceRequest) int {
		switch {
		case e.isStarved(a) && e.isStarved(b):
			return a.arrivalIndex - b.arrivalIndex
		case e.isStarved(a):
			return -1
		case e.isStarved(b):
			return 1
		}
		rankA, _ := computeRank(a)
		rankB, _ := computeRank(b)
		return rankA - rankB
	})
	for i, index := range indices {
		queue[index] = rankedRequests[i]
	}
}

func (e *referenceEngine) countBlocks(numTokens int) int {
	return (numTokens + e.BlockSize - 1) / e.BlockSize
}

func (e *referenceEngine) cacheBlocks(r *referenceRequest, numTokens int) {
	if e.EnablePrefixCaching {
		e.blockPool.cacheBlocks(r, numTokens/e.BlockSize)
	}
}

func (s *referenceStep) findInFlightEntry(r *referenceRequest) (entry scheduledRequest, isInFlight bool) {
	if s.inFlightStep != nil {
		for _, entry := range s.inFlightStep.scheduled {
			if entry.request == r {
				return entry, true
			}
		}
	}
	return entry, false
}

func (s *referenceStep) numOutputPlaceholders(r *referenceRequest) int {
	if entry, _ := s.findInFlightEntry(r); entry.SamplesToken {
		return 1
	}
	return 0
}

func (s *referenceStep) scheduleRunning() {
	for _, r := range slices.Clone(s.running) {
		if s.tokenBudget == 0 {
			return
		}
		if !slices.Contains(s.running, r) || s.numOutputPlaceholders(r) == 1 && s.isStopLength(r, r.numTokens+1) {
			continue
		}
		numNewTokens := min(r.numTokens+s.numOutputPlaceholders(r)-r.numComputedTokens, s.maxTokensPerRequest,
			s.tokenBudget)
		numNewBlocks := s.countBlocks(r.numComputedTokens+numNewTokens) - len(r.blockTable)
		var victim *referenceRequest
		for numNewBlocks > len(s.blockPool.freeBlocks) && victim != r {
			victim = s.running[len(s.running)-1]
			if s.SchedulingPolicy == simulate.Priority {
				victim = slices.MaxFunc(s.running, comparePriority)
			}
			if _, isInFlight := s.findInFlightEntry(victim); isInFlight && len(s.tiers) > 0 {
				return
			}
			s.preemptRequest(victim)
		}
		if victim != r {
			s.scheduleRequest(r, numNewTokens)
		} else if s.SchedulingPolicy != simulate.Priority {
			return
		}
	}
}

func (s *referenceStep) scheduleRequest(r *referenceRequest, numNewTokens int) {
	s.blockPool.getNewBlocks(r, s.countBlocks(r.numComputedTokens+numNewTokens)-len(r.blockTable))
	s.cacheBlocks(r, min(r.numComputedTokens+numNewTokens, r.numTokens))
	work := costmodel.ScheduledRequest{
		Tokens:        numNewTokens,
		ContextTokens: r.numComputedTokens,
		SamplesToken:  r.numComputedTokens+numNewTokens == r.numTokens+s.numOutputPlaceholders(r),
	}
	s.scheduled = append(s.scheduled, scheduledRequest{r, work})
	s.tokenBudget -= numNewTokens
}

func (s *referenceStep) preemptRequest(r *referenceRequest) {
	for _, entry := range slices.Clone(s.scheduled) {
		if entry.request == r {
			s.scheduled = removeElement(s.scheduled, entry)
			s.tokenBudget += entry.Tokens
		}
	}
	s.running = removeElement(s.running, r)
	s.blockPool.freeRequestBlocks(r)
	r.numComputedTokens = 0
	r.Preemptions++
	s.waiting = slices.Insert(s.waiting, 0, r)
	s.preemptedIDs = append(s.preemptedIDs, r.ID)
	s.hasStateChange = true
}

func (s *referenceStep) admitRequests() {
	numKVHoldingRequests := len(s.kvHolding)
	queuedRequests := slices.Concat(s.kvHolding, s.waiting)
	isReady := func(r *referenceRequest) bool { return r.loadEndMicros <= s.nowMicros }
	for i, r := range queuedRequests {
		switch {
		case !slices.ContainsFunc(queuedRequests[i:], isReady):
			// All remaining requests wait for their loads, so blockedMicros stays nil.
		case s.tokenBudget == 0:
			s.blockedMicros = &s.usage.HeldByBudgetMicros
		case len(s.running) == s.MaxNumSeqs:
			s.blockedMicros = &s.usage.HeldBySeqsMicros
		default:
			admitRequest := s.admitWaitingRequest
			if i < numKVHoldingRequests {
				admitRequest = s.admitKVHoldingRequest
			}
			canContinue := admitRequest(r)
			if canContinue {
				continue
			}
			s.blockedMicros = &s.usage.HeldByBlocksMicros
		}
		return
	}
}

// admitKVHoldingRequest tries to admit a request that has blocks, and reports whether admission continues.
func (s *referenceStep) admitKVHoldingRequest(r *referenceRequest) bool {
	if r.loadEndMicros > s.nowMicros {
		return true
	}
	s.cacheBlocks(r, r.numComputedTokens)
	if s.countBlocks(r.numTokens)-len(r.blockTable) > len(s.blockPool.freeBlocks) {
		return false
	}
	s.kvHolding = removeElement(s.kvHolding, r)
	s.startRunning(r)
	return true
}

// admitWaitingRequest tries to admit a request that has no blocks, and reports whether admission continues.
func (s *referenceStep) admitWaitingRequest(r *referenceRequest) bool {
	blockHashes := r.blockHashes[:(r.numTokens-1)/s.BlockSize]
	hitBlocks, numEvictableBlocks := s.blockPool.getComputedBlocks(blockHashes)
	localTokens, externalTokens := len(hitBlocks)*s.BlockSize, 0
	if len(s.tiers) > 0 && r.numTokens >= s.BlockSize {
		if !r.hasLookup {
			r.hasLookup, s.hasStateChange = true, true
			r.numMatchedTokens, r.lookupReadyMicros = 0, s.nowMicros
			for i, tier := range s.tiers {
				numMatchedTokens := tier.lookupPrefix(blockHashes) * s.BlockSize
				if numMatchedTokens > r.numMatchedTokens {
					r.numMatchedTokens, r.matchedTierIndex = numMatchedTokens, i
				}
				r.lookupReadyMicros = max(r.lookupReadyMicros, s.nowMicros+toMicros(tier.LookupLatency))
			}
			r.addTierMicros(r.lookupReadyMicros - s.nowMicros)
		}
		if r.lookupReadyMicros > s.nowMicros {
			return true
		}
		externalTokens = max(r.numMatchedTokens-localTokens, 0)
	}

	numFreeBlocks, numReservedBlocks := len(s.blockPool.freeBlocks), 0
	for _, admittedRequest := range slices.Concat(s.running, s.kvHolding) {
		numReservedBlocks += max(s.countBlocks(admittedRequest.numTokens)-len(admittedRequest.blockTable), 0)
	}
	numTokens := r.numTokens
	if s.AdmitByChunk && externalTokens == 0 {
		numTokens = localTokens + min(r.numTokens-localTokens, s.maxTokensPerRequest, s.tokenBudget)
	}
	if s.countBlocks(numTokens)-len(hitBlocks)+numEvictableBlocks > numFreeBlocks ||
		externalTokens > 0 && externalTokens/s.BlockSize+numEvictableBlocks > numFreeBlocks-numReservedBlocks {
		return false
	}

	s.waiting = removeElement(s.waiting, r)
	s.blockPool.touchBlocks(r, hitBlocks)
	r.numComputedTokens, r.hasLookup = localTokens+externalTokens, false
	r.numSavedBlocks, r.numBlocksToSave = 0, r.numTokens/s.BlockSize
	if r.Preemptions == 0 {
		r.LocalHitTokens, r.ExternalHitTokens = localTokens, externalTokens
	}
	if externalTokens > 0 {
		s.startLoad(r, externalTokens)
	} else {
		s.startRunning(r)
	}
	return true
}

func (s *referenceStep) startLoad(r *referenceRequest, numTokens int) {
	s.blockPool.getNewBlocks(r, numTokens/s.BlockSize)
	tier := s.tiers[r.matchedTierIndex]
	durationMicros := computeLinearMicros(tier.LoadLatency, tier.LoadPerToken, numTokens)
	tier.linkFreeMicros = max(tier.linkFreeMicros, s.nowMicros) + durationMicros
	r.loadEndMicros = tier.linkFreeMicros
	r.addTierMicros(durationMicros)
	if r.Preemptions == 0 {
		r.HitTier = r.matchedTierIndex
	}
	s.kvHolding = append(s.kvHolding, r)
	s.hasStateChange = true
	tier.usage.Loads++
	tier.usage.LoadedTokens += int64(numTokens)
	tier.usage.LinkBusyMicros += durationMicros
}

func (s *referenceStep) startRunning(r *referenceRequest) {
	s.running = append(s.running, r)
	s.scheduleRequest(r, min(r.numTokens-r.numComputedTokens, s.maxTokensPerRequest, s.tokenBudget))
	if r.Preemptions == 0 {
		r.FirstScheduledMicros = s.startMicros
	}
}
