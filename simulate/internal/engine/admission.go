package engine

import (
	"slices"

	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// SchedulerConfig contains the settings that determine which requests and tokens are scheduled.
type SchedulerConfig struct {
	// MaxNumBatchedTokens is the token budget of a step.
	MaxNumBatchedTokens int
	// MaxNumSeqs is the maximum number of running requests.
	MaxNumSeqs int
	// LongPrefillTokenThreshold is the maximum number of tokens of one request in one step, or 0 for no limit.
	LongPrefillTokenThreshold int
	// AsyncScheduling schedules each step while the previous step executes.
	AsyncScheduling bool
	// AdmitByChunk admits a request if its first chunk fits, as earlier releases of vLLM do.
	AdmitByChunk bool
	// StarvationBoundMicros, if positive, is the time after AddRequest at which a request becomes starved.
	StarvationBoundMicros int64
}

// An allocationResult is the result of an attempt to allocate the blocks of one request.
type allocationResult int

const (
	resultAllocated allocationResult = iota
	resultSkipped                    // not allocated; scheduling continues with the next request
	resultBlocked                    // not allocated; no later request is tried
)

// admitFromQueue calls admitRequest for the requests of queue, in order, until a limit blocks a request.
func (s *scheduler) admitFromQueue(queue requestQueue, admitRequest func(*Request) allocationResult) {
	output := s.output
	for output.BlockedBy == NotBlocked && queue.len() > 0 {
		switch {
		case s.tokenBudget == 0:
			output.BlockedBy = BlockedByTokenBudget
		case s.numRunning() == s.MaxNumSeqs:
			output.BlockedBy = BlockedByMaxNumSeqs
		default:
			r := queue.front()
			result := admitRequest(r)
			if result == resultBlocked {
				output.BlockedBy = BlockedByKVCache
				break
			}
			queue.popFront()
			if result == resultSkipped {
				s.skippedRequests = append(s.skippedRequests, r)
			}
		}
	}
	s.requeueSkippedRequests(queue)
}

// requeueSkippedRequests returns the skipped requests to the front of queue, in their original order.
func (s *scheduler) requeueSkippedRequests(queue requestQueue) {
	for _, r := range slices.Backward(s.skippedRequests) {
		queue.pushFront(r)
	}
	s.skippedRequests = s.skippedRequests[:0]
}

func (s *scheduler) admitLoadedRequest(r *Request) allocationResult {
	s.KVCache.CacheBlocks(&r.blockTable, r.numComputedTokens)
	numBlocks := s.numRemainingBlocks(r)
	if numBlocks > s.KVCache.NumFreeBlocks() {
		return resultBlocked
	}
	s.numReservedBlocks -= numBlocks
	s.scheduleFirstChunk(r)
	return resultAllocated
}

func (s *scheduler) admitWaitingRequest(r *Request) allocationResult {
	hit, isReady := s.lookupCacheHit(r)
	if !isReady {
		return resultSkipped
	}
	if hit.numExternalTokens > 0 {
		if !s.canLoad(r, hit) {
			return resultBlocked
		}
		s.allocateForLoad(r, hit)
		return resultAllocated
	}

	// The full sequence must fit, although no blocks are reserved for the later chunks.
	numTokensToFit := r.numTokens
	if s.AdmitByChunk {
		numTokensToFit = min(numTokensToFit, hit.localHit.NumTokens+min(s.maxTokensPerRequest, s.tokenBudget))
	}
	if s.KVCache.NumBlocksToAdmit(&r.blockTable, hit.localHit, numTokensToFit) > s.KVCache.NumFreeBlocks() {
		return resultBlocked
	}
	s.allocateCacheHit(r, hit)
	s.scheduleFirstChunk(r)
	return resultAllocated
}

// A cacheHit is a prefix cache hit, followed by numExternalTokens tokens that the connector can load.
type cacheHit struct {
	localHit          kvcache.ComputedBlocks
	numExternalTokens int
}

func (h cacheHit) numTokens() int { return h.localHit.NumTokens + h.numExternalTokens }

// lookupCacheHit returns the cache hit of r. isReady is false while the connector's lookup is pending.
func (s *scheduler) lookupCacheHit(r *Request) (hit cacheHit, isReady bool) {
	var match Match
	if s.Connector != nil {
		match = s.Connector.GetNumMatchedTokens(s.nowMicros, r)
		if match.IsVolatile {
			s.output.hasVolatileMatch = true
		}
		if match.IsNewLookup {
			s.recordLookup(r, match.ReadyMicros)
		}
		if match.ReadyMicros > s.nowMicros {
			return cacheHit{}, false
		}
	}
	localHit := s.KVCache.GetComputedBlocks(&r.blockTable, r.numTokens)
	return cacheHit{localHit: localHit, numExternalTokens: max(match.NumTokens-localHit.NumTokens, 0)}, true
}

func (s *scheduler) recordLookup(r *Request, readyMicros int64) {
	s.output.hasStateChange = true
	if readyMicros > s.nowMicros {
		s.events.Push(event{dueMicros: readyMicros})
	}
	if r.isFirstAdmission() {
		r.TierMicros += readyMicros - s.nowMicros
	}
}

// numRemainingBlocks returns the number of additional blocks that r needs for all its current tokens.
func (s *scheduler) numRemainingBlocks(r *Request) int {
	return s.KVCache.NumBlocksToAllocate(&r.blockTable, r.numTokens)
}

// canLoad reports whether the full sequence of r fits, and whether hit fits in the free blocks minus the remaining
// blocks of the admitted requests.
func (s *scheduler) canLoad(r *Request, hit cacheHit) bool {
	numFreeBlocks := s.KVCache.NumFreeBlocks()
	if s.KVCache.NumBlocksToAdmit(&r.blockTable, hit.localHit, r.numTokens) > numFreeBlocks {
		return false
	}
	// The decode batch has no remaining blocks after scheduleDecodeBatch.
	numReservedBlocks := s.numReservedBlocks
	for _, runningRequest := range s.running {
		numReservedBlocks += s.numRemainingBlocks(runningRequest)
	}
	return s.KVCache.NumBlocksToAdmit(&r.blockTable, hit.localHit, hit.numTokens()) <= numFreeBlocks-numReservedBlocks
}

// allocateCacheHit allocates the blocks of hit to r, and counts its tokens as computed.
func (s *scheduler) allocateCacheHit(r *Request, hit cacheHit) {
	s.KVCache.AllocateComputedBlocks(&r.blockTable, hit.localHit)
	s.KVCache.AllocateSlots(&r.blockTable, hit.numTokens())
	// A connector can supply the last token, which must still be computed for its logits.
	r.numComputedTokens = min(hit.numTokens(), r.numTokens-1)
	if r.isFirstAdmission() {
		r.LocalHitTokens, r.ExternalHitTokens = hit.localHit.NumTokens, hit.numExternalTokens
		if s.OnFirstAdmission != nil {
			s.OnFirstAdmission(r)
		}
	}
	if s.Connector != nil {
		s.Connector.UpdateStateAfterAlloc(r, hit.numExternalTokens)
	}
	s.output.hasStateChange = true
}

// allocateForLoad allocates the blocks of hit, and makes r wait for the end of its load.
func (s *scheduler) allocateForLoad(r *Request, hit cacheHit) {
	s.allocateCacheHit(r, hit)
	s.numReservedBlocks += s.numRemainingBlocks(r)
	r.status, r.loadIndex = statusWaitingForRemoteKV, s.numLoads
	s.numLoads++
}

// startLoads calls Connector.OnScheduleEnd, and adds an event for the end of each load.
func (s *scheduler) startLoads() {
	if s.Connector == nil {
		return
	}
	s.loadBuffer = s.Connector.OnScheduleEnd(s.nowMicros, s.loadBuffer[:0])
	for _, load := range s.loadBuffer {
		s.events.Push(event{dueMicros: load.EndMicros, loadedRequest: load.Request})
		if r := load.Request; r.isFirstAdmission() {
			r.HitTierIndex = load.TierIndex
			r.TierMicros += load.EndMicros - load.StartMicros
		}
	}
}

// scheduleFirstChunk moves r to the running requests, and adds its first chunk to the output.
func (s *scheduler) scheduleFirstChunk(r *Request) {
	numNewTokens := s.numNewTokens(r)
	s.KVCache.AllocateSlots(&r.blockTable, r.numComputedTokens+numNewTokens)
	s.KVCache.CacheBlocks(&r.blockTable, r.numComputedTokens+numNewTokens)
	s.running, r.status = append(s.running, r), statusRunning
	s.output.appendRequest(r, numNewTokens)
	s.tokenBudget -= numNewTokens
	s.output.hasStateChange = true
	if r.isFirstAdmission() {
		s.output.newRequests = append(s.output.newRequests, r)
	}
}
