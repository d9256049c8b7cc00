package engine

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/minheap"
	"github.com/kvlens/kvlens/simulate/internal/kvcache"
)

// A decodeBatch is the leading running requests that only decode and have no shared block left to cache. Most of
// the requests in a step are such decodes, even in a step that prefills, and a step advances the batch by updating a
// few counters. The members precede all other requests in every step, so their order matters only when the members
// finish.
//
// The batch assumes that every step generates one token for each member. The fields of a member's Request are stale
// until the member is removed, so an operation that reads those fields, such as a preemption, dissolves the batch
// first.
type decodeBatch struct {
	// decoding is ordered by finishStep. A member moves to finishing once its last step has been scheduled.
	decoding         *minheap.Heap[batchMember]
	finishing        []batchMember
	allocator        kvcache.DecodeAllocator // contains the members of decoding
	numAddedRequests int                     // the cumulative number of added members

	numScheduledSteps, numFinishedSteps int
	lastTokenMicros                     int64
	numMeasuredRequests                 int64
	// numContextTokens is the sum of the members' lengths, excluding the last token of each.
	numContextTokens int64

	inFlightBuffer, scheduledBuffer SchedulerOutput // for dissolveDecodeBatch
}

type batchMember struct {
	request *Request
	// finishStep is the value of numFinishedSteps at which the request finishes.
	finishStep     int
	sequenceNumber int
}

func newDecodeBatch() decodeBatch {
	return decodeBatch{decoding: minheap.New(func(a, b batchMember) bool {
		return a.finishStep < b.finishStep || a.finishStep == b.finishStep && a.sequenceNumber < b.sequenceNumber
	})}
}

func (b *decodeBatch) numRequests() int { return b.decoding.Len() + len(b.finishing) }

// buildCostBatch returns the input of the step model for a step of the members and otherWork.
func (b *decodeBatch) buildCostBatch(otherWork []costmodel.ScheduledRequest) costmodel.Batch {
	return costmodel.Batch{
		DecodeCount: b.numRequests(), DecodeContextTokens: b.numContextTokens, OtherRequests: otherWork,
	}
}

// numComputedTokensAt returns the member's number of computed tokens after numSteps steps of the batch.
func (m batchMember) numComputedTokensAt(numSteps int) int {
	return m.request.MaxTokens - 1 - max(m.finishStep-numSteps, 0)
}

// markFinishing moves the members that finish within numSteps steps of the batch to b.finishing.
func (b *decodeBatch) markFinishing(numSteps int) {
	for b.decoding.Len() > 0 && b.decoding.Min().finishStep <= numSteps {
		member := b.decoding.Pop()
		b.allocator.RemoveRequest(member.finishStep, member.request.MaxTokens-1)
		b.finishing = append(b.finishing, member)
	}
}

// numBlocksToAllocate returns the number of blocks that the batch allocates in its next numSteps steps.
func (b *decodeBatch) numBlocksToAllocate(numSteps int) int {
	if b.decoding.Len() == 0 {
		return 0
	}
	return b.allocator.NumBlocksInSteps(b.numScheduledSteps, numSteps)
}

// growDecodeBatch moves the leading running requests that only decode, and have no uncached shared block, to the decode
// batch. The caller must call growDecodeBatch directly after a step has finished, when s.output is not in flight.
func (s *scheduler) growDecodeBatch(nowMicros int64) {
	output, numAddedRequests := s.output, 0
	for ; numAddedRequests < min(len(output.Requests), len(s.running)); numAddedRequests++ {
		r, scheduled := s.running[numAddedRequests], output.Requests[numAddedRequests]
		if r != scheduled.Request || !scheduled.IsDecode || r.lastTokenMicros != nowMicros || !r.hasOutputTokens() ||
			r.numComputedTokens != r.numTokens-1+s.numStepsAhead() || r.blockTable.HasUncachedSharedBlocks() {
			break
		}
		s.addBatchMember(r)
	}
	if numAddedRequests > 0 {
		s.running = slices.Delete(s.running, 0, numAddedRequests)
		output.deleteRange(0, numAddedRequests)
		output.numBatchedDecodes += numAddedRequests
	}
}

func (s *scheduler) addBatchMember(r *Request) {
	batch := &s.decodeBatch
	if batch.numRequests() == 0 {
		batch.numScheduledSteps = batch.numFinishedSteps + s.numStepsAhead()
		batch.lastTokenMicros = r.lastTokenMicros
	}
	finishStep := batch.numFinishedSteps + r.MaxTokens - r.numTokens
	batch.decoding.Push(batchMember{request: r, finishStep: finishStep, sequenceNumber: batch.numAddedRequests})
	batch.numAddedRequests++
	batch.allocator.AddRequest(finishStep, r.MaxTokens-1)
	batch.numContextTokens += int64(r.numTokens - 1)
	r.status = statusInDecodeBatch
	if r.IsMeasured {
		batch.numMeasuredRequests++
	}
}

// scheduleDecodeBatch adds the decode batch to the output. If the schedule call might preempt a request,
// scheduleDecodeBatch dissolves the batch instead.
func (s *scheduler) scheduleDecodeBatch() {
	batch := &s.decodeBatch
	batch.markFinishing(batch.numScheduledSteps)
	if batch.numRequests() == 0 {
		return
	}
	numBatchBlocks := batch.allocator.NumBlocksInStep(batch.numScheduledSteps)
	numBlocks, tokenBudget := numBatchBlocks, s.tokenBudget-batch.decoding.Len()
	for _, r := range s.running {
		if !r.isLastTokenInFlight() {
			numNewTokens := min(s.numNewTokens(r), tokenBudget)
			numBlocks += s.KVCache.NumBlocksToAllocate(&r.blockTable, r.numComputedTokens+numNewTokens)
			tokenBudget -= numNewTokens
		}
	}
	if numBlocks > s.KVCache.NumFreeBlocks() {
		s.dissolveDecodeBatch(s.inFlightOutput != nil)
		return
	}
	batch.allocator.AllocateBlocks(numBatchBlocks)
	batch.numScheduledSteps++
	s.output.numBatchedDecodes = batch.decoding.Len()
	s.tokenBudget -= batch.decoding.Len()
}

// updateDecodeBatch applies the tokens of result to the batch, and returns the number of measured members.
func (s *scheduler) updateDecodeBatch(result *execution) (numMeasuredRequests int64) {
	batch := &s.decodeBatch
	numMeasuredRequests = batch.numMeasuredRequests
	s.stats.InterTokenLatencies.addSamples(result.stepStartMicros(1)-batch.lastTokenMicros, numMeasuredRequests)
	batch.numFinishedSteps += result.numSteps
	batch.lastTokenMicros = result.endMicros
	batch.numContextTokens += int64(batch.numRequests()) * int64(result.numSteps)
	batch.markFinishing(batch.numFinishedSteps)
	for _, member := range batch.finishing {
		s.removeBatchMember(member)
		s.finishedRequests = append(s.finishedRequests, member.request)
	}
	batch.finishing = batch.finishing[:0]
	return numMeasuredRequests
}

// removeBatchMember updates the stale fields of the member's request, and subtracts the member from the totals.
func (s *scheduler) removeBatchMember(member batchMember) {
	batch, r := &s.decodeBatch, member.request
	r.numComputedTokens = member.numComputedTokensAt(batch.numScheduledSteps)
	r.appendOutputTokens(member.numComputedTokensAt(batch.numFinishedSteps)+1-r.numTokens, batch.lastTokenMicros)
	batch.allocator.AssignBlocks(&r.blockTable, r.numComputedTokens)
	s.KVCache.CacheBlocks(&r.blockTable, member.numComputedTokensAt(batch.numScheduledSteps-s.numStepsAhead()))
	batch.numContextTokens -= int64(r.numTokens - 1)
	r.status = statusRunning
	if r.IsMeasured {
		batch.numMeasuredRequests--
	}
}

// dissolveDecodeBatch moves every member back to s.running, and to the outputs that contain the batch.
// isStepInFlight is true if markInFlight has been called for s.inFlightOutput, which a fast-forward does not do.
func (s *scheduler) dissolveDecodeBatch(isStepInFlight bool) {
	batch := &s.decodeBatch
	members := batch.finishing
	members = append(members, batch.decoding.Drain()...)
	slices.SortFunc(members, func(a, b batchMember) int { return cmp.Compare(a.sequenceNumber, b.sequenceNumber) })
	batch.allocator.Clear()
	inFlightDecodes, scheduledDecodes := &batch.inFlightBuffer, &batch.scheduledBuffer
	inFlightDecodes.reset()
	scheduledDecodes.reset()
	numUnbatchedRequests := len(s.running)
	s.running = slices.Grow(s.running, len(members))[:len(members)+numUnbatchedRequests]
	copy(s.running[len(members):], s.running[:numUnbatchedRequests])
	for i, member := range members {
		s.removeBatchMember(member)
		r := member.request
		s.running[i] = r
		inFlightDecodes.appendDecode(r, r.numTokens-1)
		if member.finishStep >= batch.numScheduledSteps {
			scheduledDecodes.appendDecode(r, r.numComputedTokens-1)
		}
		if s.AsyncScheduling && isStepInFlight {
			r.isInFlight, r.numOutputPlaceholders = true, numTokensPerSample
		}
	}
	batch.finishing = members[:0]
	if s.inFlightOutput != nil {
		s.inFlightOutput.expandDecodeBatch(inFlightDecodes)
	}
	s.output.expandDecodeBatch(scheduledDecodes)
}
