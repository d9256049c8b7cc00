package engine

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/minheap"
)

// A scheduler selects the requests and tokens of each step. The executor computes the step durations, and the KV cache
// manager converts tokens to blocks.
type scheduler struct {
	Config
	stats *Stats

	// The running requests are decodeBatch followed by running.
	decodeBatch decodeBatch
	running     []*Request
	// kvLoaded corresponds to vLLM's kv_holding_waiting: the waiting requests that have blocks. Admission would only
	// skip a request whose load is in progress, so a request is added when its load ends.
	kvLoaded requestQueue
	waiting  requestQueue // the requests that have no blocks
	// numReservedBlocks is the sum of numRemainingBlocks over the requests that are loading or in kvLoaded.
	numReservedBlocks int
	events            *minheap.Heap[event]
	stateIndices      indexAllocator

	numArrivals, numLoads                    int // cumulative
	numUnfinishedRequests, numPinnedRequests int

	// output is the result of the latest schedule call.
	output *SchedulerOutput
	// spareOutput is the second buffer, which schedule fills while output is in flight.
	spareOutput *SchedulerOutput
	// inFlightOutput is the output that the executor is executing, or nil. At most one is in flight.
	inFlightOutput *SchedulerOutput
	// isSteadyState reports that the next schedule call would repeat output. See fast_forward.go.
	isSteadyState bool

	// These fields are valid during a schedule call.
	nowMicros           int64
	tokenBudget         int
	maxTokensPerRequest int
	runningIndex        int // the next request of running to schedule

	preemptedRequests  []*Request // since the latest non-empty output
	skippedRequests    []*Request
	finishedRequests   []*Request
	firstTokenRequests []*Request
	loadBuffer         []Load
}

// An event is the end of a load, the starvation of a request or, if both request fields are nil, the end of a lookup.
type event struct {
	dueMicros                     int64
	loadedRequest, starvedRequest *Request
}

func newScheduler(config Config, stats *Stats) scheduler {
	s := scheduler{
		Config: config, stats: stats, decodeBatch: newDecodeBatch(),
		events: minheap.New(func(a, b event) bool { return a.dueMicros < b.dueMicros }),
		output: &SchedulerOutput{}, spareOutput: &SchedulerOutput{},
	}
	if config.FastPaths.DecodeBatch {
		s.decodeBatch.allocator = config.KVCache.NewDecodeAllocator()
	}
	s.kvLoaded, s.waiting = config.Policy.newQueues()
	return s
}

func (s *scheduler) numRunning() int { return s.decodeBatch.numRequests() + len(s.running) }

// numStepsAhead returns the number of steps by which scheduling precedes execution.
func (s *scheduler) numStepsAhead() int {
	if s.AsyncScheduling {
		return 1
	}
	return 0
}

func (s *scheduler) nextEventMicros() int64 {
	if s.events.Len() == 0 {
		return Never
	}
	return s.events.Min().dueMicros
}

func (s *scheduler) addRequest(nowMicros int64, r *Request) {
	r.arrivalIndex, r.numTokens, r.status = s.numArrivals, r.NumPromptTokens, statusWaiting
	r.blockTable.Reset(r.BlockHashes)
	s.numArrivals++
	s.numUnfinishedRequests++
	s.waiting.pushBack(r)
	if s.StarvationBoundMicros > 0 {
		s.events.Push(event{dueMicros: nowMicros + s.StarvationBoundMicros, starvedRequest: r})
	}
	if s.Connector != nil {
		r.stateIndex = s.stateIndices.allocateIndex()
		s.Connector.OnNewRequest(r)
	}
}

// schedule returns the work of the next step. nowMicros determines only which events are due. The output
// is valid until the next call or, if the output is marked in flight, until update.
func (s *scheduler) schedule(nowMicros int64) *SchedulerOutput {
	s.applyDueEvents(nowMicros)
	s.Policy.reorderRequests(nowMicros, s.running, s.Connector)

	if s.output == s.inFlightOutput {
		s.output, s.spareOutput = s.spareOutput, s.output
	}
	output := s.output
	output.reset()
	s.nowMicros, s.runningIndex = nowMicros, 0
	s.tokenBudget, s.maxTokensPerRequest = s.MaxNumBatchedTokens, s.LongPrefillTokenThreshold
	if s.maxTokensPerRequest == 0 || s.numUnfinishedRequests == 1 {
		s.maxTokensPerRequest = s.MaxNumBatchedTokens
	}
	s.scheduleDecodeBatch()
	s.scheduleRunning()
	if output.hasStateChange { // a request was preempted, which disables admission
		output.BlockedBy = BlockedByKVCache
	} else {
		s.admitFromQueue(s.kvLoaded, s.admitLoadedRequest)
		s.admitFromQueue(s.waiting, s.admitWaitingRequest)
	}
	s.startLoads()
	s.updateAfterSchedule(output)
	return output
}

// updateAfterSchedule counts the scheduled tokens as computed, and completes output.
func (s *scheduler) updateAfterSchedule(output *SchedulerOutput) {
	numRequests := output.numRequests()
	isSteadyState := !output.hasStateChange && !output.hasVolatileMatch
	for i, scheduled := range output.Requests {
		scheduled.Request.numComputedTokens += output.Work[i].Tokens
		isSteadyState = isSteadyState && scheduled.IsDecode
	}
	s.isSteadyState = isSteadyState && numRequests > 0 && numRequests == s.numRunning()
	if numRequests > 0 {
		output.preemptedRequests, s.preemptedRequests = s.preemptedRequests, output.preemptedRequests[:0]
	}
	output.numFreeBlocks = s.KVCache.NumFreeBlocks()
	s.recordPeakUsedBlocks()
	s.stats.PeakStepTokens = max(s.stats.PeakStepTokens, s.MaxNumBatchedTokens-s.tokenBudget)
	s.stats.PeakStepRequests = max(s.stats.PeakStepRequests, numRequests)
}

func (s *scheduler) recordPeakUsedBlocks() {
	s.stats.PeakUsedBlocks = max(s.stats.PeakUsedBlocks, s.KVCache.NumUsedBlocks())
}

func (s *scheduler) applyDueEvents(nowMicros int64) {
	for s.nextEventMicros() <= nowMicros {
		dueEvent := s.events.Pop()
		switch {
		case dueEvent.loadedRequest != nil && dueEvent.loadedRequest.status == statusWaitingForRemoteKV:
			s.kvLoaded.pushBack(dueEvent.loadedRequest)
			dueEvent.loadedRequest.status = statusKVLoaded
		case dueEvent.starvedRequest != nil:
			dueEvent.starvedRequest.isStarved = true
			s.kvLoaded.restoreOrder()
		}
	}
}

// numNewTokens returns the number of tokens that r computes if r is scheduled next.
func (s *scheduler) numNewTokens(r *Request) int {
	return min(r.numTokensWithPlaceholders()-r.numComputedTokens, s.maxTokensPerRequest, s.tokenBudget)
}

// scheduleRunning schedules the running requests, both prefills and decodes.
func (s *scheduler) scheduleRunning() {
	for s.runningIndex < len(s.running) && s.tokenBudget > 0 {
		r := s.running[s.runningIndex]
		if r.isLastTokenInFlight() {
			s.runningIndex++
			continue
		}
		numNewTokens := s.numNewTokens(r)
		endToken := r.numComputedTokens + numNewTokens
		if numBlocks := s.KVCache.NumBlocksToAllocate(&r.blockTable, endToken); numBlocks > 0 {
			result := s.preemptUntilFree(r, numBlocks)
			switch result {
			case resultBlocked:
				return
			case resultSkipped:
				continue
			case resultAllocated:
				s.KVCache.AllocateSlots(&r.blockTable, endToken)
			}
		}
		// The value of a placeholder token is unknown, so its block has no hash yet.
		s.KVCache.CacheBlocks(&r.blockTable, min(endToken, r.numTokens))
		s.output.appendRequest(r, numNewTokens)
		s.tokenBudget -= numNewTokens
		s.runningIndex++
	}
}

// preemptUntilFree preempts requests until numBlocks blocks are free for r. The result is resultSkipped if r itself
// was preempted, and resultBlocked if the next victim cannot be preempted.
func (s *scheduler) preemptUntilFree(r *Request, numBlocks int) allocationResult {
	for numBlocks > s.KVCache.NumFreeBlocks() {
		victimIndex := s.Policy.selectVictim(s.running)
		victim := s.running[victimIndex]
		// A load must not overwrite blocks that the step in flight still writes.
		if victim.isInFlight && s.Connector != nil {
			return resultBlocked
		}
		s.preemptRequest(victimIndex)
		if victim == r {
			return resultSkipped
		}
	}
	return resultAllocated
}

// preemptRequest frees the blocks of s.running[index], and moves the request to the front of the waiting queue.
func (s *scheduler) preemptRequest(index int) {
	r := s.running[index]
	s.running = slices.Delete(s.running, index, index+1)
	if index < s.runningIndex {
		s.runningIndex--
		s.tokenBudget += s.output.removeRequest(r)
	}
	s.KVCache.Free(&r.blockTable)
	r.numComputedTokens = 0
	r.NumPreemptions++
	if r.isLastTokenInFlight() {
		// The request finishes before admission next reads the waiting queue.
		r.status = statusPreemptedFinishing
	} else {
		s.waiting.pushFront(r)
		r.status = statusWaiting
	}
	if s.Connector != nil {
		s.Connector.OnRequestPreempted(r)
	}
	s.preemptedRequests = append(s.preemptedRequests, r)
	s.output.hasStateChange = true
}
