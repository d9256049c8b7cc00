package simulate_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// The reference implementation simulates every token, block and step. The only code shared with the engine is the
// roofline time of a single step, which internal/deployment/costmodel tests. Blocks are keyed by vLLM's block hashes.
// runReference requires a Config with every size set, and supports neither load settings nor a warm-up.

const unknownMicros = math.MaxInt64

type referenceRequest struct {
	rank int
	simulate.Request
	record       trace.Request
	dependencies []*referenceRequest
	blockHashes  []int
	endMicros    int64

	hasArrived                                                          bool
	arrivalIndex, numTokens, numComputedTokens, numCachedBlocks         int
	blockTable                                                          []*referenceBlock
	hasLookup                                                           bool
	numMatchedTokens, matchedTierIndex, numSavedBlocks, numBlocksToSave int
	dueMicros, lookupReadyMicros, loadEndMicros, lastTokenMicros        int64
	starvedMicros                                                       int64
}

func (r *referenceRequest) addTierMicros(durationMicros int64) {
	if r.Preemptions == 0 {
		r.TierMicros += durationMicros
	}
}

type referenceSave struct {
	dueMicros   int64
	blockHashes []int
}

type referenceTier struct {
	simulate.Tier
	referenceStore
	pendingSaves   []referenceSave
	linkFreeMicros int64
	usage          simulate.TierUsage
	usageIntervals []usageInterval
}

// A usageInterval is a number of blocks that is constant from fromMicros to toMicros.
type usageInterval struct {
	fromMicros, toMicros int64
	numBlocks            int
}

func (u usageInterval) integrateBlocks(fromMicros, toMicros int64) float64 {
	return float64(int64(u.numBlocks) * max(min(u.toMicros, toMicros)-max(u.fromMicros, fromMicros), 0))
}

func computeMeanBlocks(usageIntervals []usageInterval, startMicros, endMicros, intervalMicros int64) (means []float64) {
	for fromMicros := startMicros; fromMicros < endMicros; fromMicros += intervalMicros {
		toMicros, blockMicros := min(fromMicros+intervalMicros, endMicros), 0.0
		for _, usage := range usageIntervals {
			blockMicros += usage.integrateBlocks(fromMicros, toMicros)
		}
		means = append(means, blockMicros/float64(toMicros-fromMicros))
	}
	return means
}

type referenceEngine struct {
	simulate.Config
	requests                    []*referenceRequest
	running, kvHolding, waiting []*referenceRequest
	blockPool                   *referenceBlockPool
	tiers                       []*referenceTier
	inputQueue                  []*referenceRequest
	nowMicros                   int64
	// rooflineDeployment is nil for linear step times.
	rooflineDeployment *costmodel.Deployment
	numArrivals        int
	lastDueMicros      int64 // the time at which the latest request reached the scheduler

	preemptedIDs   []string
	steps          []simulate.Step
	latencyCounts  map[int64]int64
	usage          simulate.Usage
	usageIntervals []usageInterval
}

func toMicros(duration time.Duration) int64 { return (duration.Nanoseconds() + 500) / 1000 }

func computeLinearMicros(base, perToken time.Duration, numTokens int) int64 {
	return toMicros(base + perToken*time.Duration(numTokens))
}

func newReferenceEngine(records []trace.Request, config simulate.Config) *referenceEngine {
	engine := &referenceEngine{
		Config:        config,
		blockPool:     newReferenceBlockPool(config.NumGPUBlocks),
		latencyCounts: map[int64]int64{},
	}
	for _, tier := range config.Tiers {
		engine.tiers = append(engine.tiers, &referenceTier{Tier: tier, capacityBlocks: tier.Blocks})
	}
	if config.StepBase == 0 && config.StepPerToken == 0 {
		engine.rooflineDeployment = costmodel.Unwrap(config.Hardware)
	}
	hashIDs := map[hashchain.Hash]int{}
	for i, record := range records {
		r := &referenceRequest{record: record, numTokens: record.InputLength, endMicros: unknownMicros}
		r.Request = simulate.Request{
			ID:           record.ID,
			SessionID:    record.SessionID,
			Priority:     record.Priority,
			PromptTokens: record.InputLength,
			Measured:     true,
		}
		for _, hash := range computeBlockHashes(&record, i, config.BlockSize) {
			hashIDs[hash] = cmp.Or(hashIDs[hash], len(hashIDs)+1)
			r.blockHashes = append(r.blockHashes, hashIDs[hash])
		}
		engine.requests = append(engine.requests, r)
	}
	for i, r := range engine.requests {
		for j, candidateRequest := range engine.requests {
			isEarlierTurn := j < i && r.SessionID != "" && candidateRequest.SessionID == r.SessionID
			if slices.Contains(r.record.After, candidateRequest.ID) {
				r.dependencies = append(r.dependencies, candidateRequest)
			} else if isEarlierTurn && r.record.HasDelay && len(r.record.After) == 0 {
				r.dependencies = []*referenceRequest{candidateRequest}
			}
		}
		r.Dependent = len(r.dependencies) > 0
	}
	engine.orderRequests()
	return engine
}

// orderRequests sets the turn of each request, and its rank, which breaks ties between arrivals.
func (e *referenceEngine) orderRequests() {
	timeOrder := slices.Clone(e.requests)
	slices.SortStableFunc(timeOrder, func(a, b *referenceRequest) int {
		return cmp.Compare(a.computeRecordedMicros(), b.computeRecordedMicros())
	})
	dependsOnRecordOrder := slices.ContainsFunc(e.requests, func(r *referenceRequest) bool {
		return r.Dependent && (!r.record.HasTimestamp || len(r.record.After) == 0)
	})
	turnCounts := map[string]int{}
	for position, r := range timeOrder {
		r.rank = position
		if dependsOnRecordOrder {
			r.rank = slices.Index(e.requests, r)
		}
		if r.SessionID != "" {
			r.Turn = turnCounts[r.SessionID]
			turnCounts[r.SessionID]++
		}
	}
}

// computeRecordedMicros returns the timestamp of r or, if r has no timestamp, its arrival time if every request took no
// time.
func (r *referenceRequest) computeRecordedMicros() (recordedMicros int64) {
	if r.record.HasTimestamp {
		return r.record.TimestampMicros
	}
	for _, dependency := range r.dependencies {
		recordedMicros = max(recordedMicros, dependency.computeRecordedMicros()+r.record.DelayMicros)
	}
	return recordedMicros
}

// computeArrivalMicros returns the arrival time of r, or unknownMicros if a dependency has not ended.
func (r *referenceRequest) computeArrivalMicros() int64 {
	if len(r.dependencies) == 0 {
		return r.record.TimestampMicros
	}
	var lastEndMicros int64
	for _, dependency := range r.dependencies {
		lastEndMicros = max(lastEndMicros, dependency.endMicros)
	}
	if lastEndMicros == unknownMicros {
		return unknownMicros
	}
	return lastEndMicros + r.record.DelayMicros
}

func (e *referenceEngine) addArrivals() {
	var dueRequests []*referenceRequest
	// A rejection can make another request due, so the scan is repeated after each rejection.
	for hasRejection := true; hasRejection; {
		hasRejection = false
		for _, r := range e.requests {
			if r.hasArrived || r.computeArrivalMicros() > e.nowMicros {
				continue
			}
			r.hasArrived, r.ArrivalMicros = true, r.computeArrivalMicros()
			if r.numTokens == 0 || r.numTokens >= e.MaxModelLen {
				r.Status, r.endMicros, hasRejection = simulate.Rejected, r.ArrivalMicros, true
			} else {
				dueRequests = append(dueRequests, r)
			}
		}
	}
	slices.SortFunc(dueRequests, func(a, b *referenceRequest) int {
		return cmp.Or(cmp.Compare(a.ArrivalMicros, b.ArrivalMicros), a.rank-b.rank)
	})
	for _, r := range dueRequests {
		if e.rooflineDeployment != nil {
			r.IntakeMicros = e.rooflineDeployment.FrontEndLatency()(r.numTokens)
		}
		r.dueMicros = r.ArrivalMicros + r.IntakeMicros
	}
	e.inputQueue = append(e.inputQueue, dueRequests...)
	for ; len(e.inputQueue) > 0 && e.inputQueue[0].dueMicros <= e.nowMicros; e.inputQueue = e.inputQueue[1:] {
		r := e.inputQueue[0]
		r.arrivalIndex, e.lastDueMicros = e.numArrivals, max(e.lastDueMicros, r.dueMicros)
		e.numArrivals++
		if e.StarvationBound > 0 && e.SchedulingPolicy == simulate.ShortestPrefillFirst {
			r.starvedMicros = e.lastDueMicros + toMicros(e.StarvationBound)
		}
		e.waiting = append(e.waiting, r)
	}
}

// advanceClock advances to targetMicros, and applies the saves that become due. step is the latest scheduled step.
func (e *referenceEngine) advanceClock(targetMicros int64, step *referenceStep) {
	if step.blockedMicros != nil {
		*step.blockedMicros += targetMicros - e.nowMicros
	}
	recordInterval := func(usageIntervals *[]usageInterval, totalUsage *simulate.Occupancy, interval usageInterval) {
		*usageIntervals = append(*usageIntervals, interval)
		totalUsage.BlockMicros += interval.integrateBlocks(interval.fromMicros, interval.toMicros)
	}
	recordInterval(&e.usageIntervals, &e.usage.Pool,
		usageInterval{e.nowMicros, targetMicros, e.NumGPUBlocks - 1 - len(e.blockPool.freeBlocks)})
	for _, tier := range e.tiers {
		nowMicros := e.nowMicros
		for len(tier.pendingSaves) > 0 && tier.pendingSaves[0].dueMicros <= targetMicros {
			save := tier.pendingSaves[0]
			tier.pendingSaves = tier.pendingSaves[1:]
			recordInterval(&tier.usageIntervals, &tier.usage.Stored,
				usageInterval{nowMicros, save.dueMicros, len(tier.blockHashes)})
			nowMicros = save.dueMicros
			tier.markRecentlyUsed(save.blockHashes)
		}
		recordInterval(&tier.usageIntervals, &tier.usage.Stored,
			usageInterval{nowMicros, targetMicros, len(tier.blockHashes)})
	}
	e.nowMicros = targetMicros
}

func (e *referenceEngine) nextEventMicros() int64 {
	var nextMicros int64 = unknownMicros
	for _, r := range e.requests {
		eventTimes := []int64{r.computeArrivalMicros(), r.dueMicros, r.lookupReadyMicros, r.loadEndMicros,
			r.starvedMicros}
		for _, eventMicros := range eventTimes {
			if eventMicros > e.nowMicros {
				nextMicros = min(nextMicros, eventMicros)
			}
		}
	}
	return nextMicros
}

// startStep computes the end time of scheduledStep, records the step, and enqueues its saves.
func (e *referenceEngine) startStep(scheduledStep *referenceStep) {
	step := simulate.Step{
		StartMicros: scheduledStep.startMicros,
		Preempted:   e.preemptedIDs,
		FreeBlocks:  len(e.blockPool.freeBlocks),
	}
	step.HeldBy = map[*int64]simulate.Limit{
		&e.usage.HeldByBudgetMicros: simulate.HeldByBudget,
		&e.usage.HeldBySeqsMicros:   simulate.HeldBySeqs,
		&e.usage.HeldByBlocksMicros: simulate.HeldByBlocks,
	}[scheduledStep.blockedMicros]
	numTokens := 0
	var work []costmodel.ScheduledRequest
	for _, entry := range scheduledStep.scheduled {
		numTokens, work = numTokens+entry.Tokens, append(work, entry.ScheduledRequest)
		step.Scheduled = append(step.Scheduled, simulate.Scheduled{ID: entry.request.ID, Tokens: entry.Tokens})
	}
	stepMicros := max(computeLinearMicros(e.StepBase, e.StepPerToken, numTokens), 1)
	if e.rooflineDeployment != nil {
		stepMicros = e.rooflineDeployment.NewStepModel(e.AsyncScheduling).
			StepMicros(costmodel.Batch{OtherRequests: work})
	}
	scheduledStep.endMicros = scheduledStep.startMicros + stepMicros
	step.EndMicros = scheduledStep.endMicros
	e.steps, e.preemptedIDs = append(e.steps, step), nil
	e.usage.Steps++
	e.usage.LongestStepMicros = max(e.usage.LongestStepMicros, stepMicros)
	e.usage.PeakStepTokens = max(e.usage.PeakStepTokens, numTokens)
	e.usage.PeakStepRequests = max(e.usage.PeakStepRequests, len(work))
	e.usage.BusyMicros += stepMicros

	for _, entry := range scheduledStep.scheduled {
		r := entry.request
		if numFullBlocks := min(r.numComputedTokens/e.BlockSize, r.numBlocksToSave); numFullBlocks > r.numSavedBlocks {
			for _, tier := range e.tiers {
				tier.pendingSaves = append(tier.pendingSaves, referenceSave{
					scheduledStep.endMicros + toMicros(tier.SaveLatency),
					r.blockHashes[r.numSavedBlocks:numFullBlocks],
				})
			}
			r.numSavedBlocks = numFullBlocks
		}
	}
}

// finishStep ends step, which precedes latestStep under asynchronous scheduling.
func (e *referenceEngine) finishStep(step, latestStep *referenceStep) {
	e.advanceClock(step.endMicros, latestStep)
	for _, entry := range step.scheduled {
		if entry.SamplesToken {
			e.appendToken(entry.request)
		}
	}
}

func (e *referenceEngine) isStopLength(r *referenceRequest, numTokens int) bool {
	return numTokens == r.PromptTokens+r.record.OutputLength || numTokens == e.MaxModelLen
}

func (e *referenceEngine) appendToken(r *referenceRequest) {
	if slices.Contains(e.running, r) {
		e.cacheBlocks(r, r.numTokens)
	}
	r.numTokens++
	r.OutputTokens++
	if r.OutputTokens == 1 {
		r.FirstTokenMicros = e.nowMicros
	} else {
		e.latencyCounts[e.nowMicros-r.lastTokenMicros]++
	}
	r.lastTokenMicros = e.nowMicros
	if e.isStopLength(r, r.numTokens) {
		r.Status, r.FinishMicros, r.endMicros = simulate.Finished, e.nowMicros, e.nowMicros
		r.Truncated = r.OutputTokens < r.record.OutputLength
		e.running, e.waiting = removeElement(e.running, r), removeElement(e.waiting, r)
		e.blockPool.freeRequestBlocks(r)
	}
}

func runReference(records []trace.Request, config simulate.Config) (*simulate.Result, []simulate.Step) {
	engine := newReferenceEngine(records, config)
	isActive := func(r *referenceRequest) bool { return r.endMicros == unknownMicros }
	var inFlightStep *referenceStep
	for engine.addArrivals(); slices.ContainsFunc(engine.requests, isActive); engine.addArrivals() {
		latestStep := engine.scheduleStep(inFlightStep)
		engine.usage.Pool.PeakBlocks = max(engine.usage.Pool.PeakBlocks,
			engine.NumGPUBlocks-1-len(engine.blockPool.freeBlocks))
		var step *referenceStep
		if len(latestStep.scheduled) > 0 {
			step = latestStep
			engine.startStep(step)
		}
		if !engine.AsyncScheduling {
			inFlightStep, step = step, nil
		}
		if inFlightStep != nil {
			engine.finishStep(inFlightStep, latestStep)
		} else if step == nil && !latestStep.hasStateChange {
			engine.advanceClock(engine.nextEventMicros(), latestStep)
		}
		inFlightStep = step
	}

	result := &simulate.Result{Config: config, Usage: engine.usage}
	firstArrivalMicros := engine.nowMicros
	for _, r := range engine.requests {
		result.Requests = append(result.Requests, r.Request)
		firstArrivalMicros = min(firstArrivalMicros, r.ArrivalMicros)
	}
	result.Usage.ElapsedMicros = engine.nowMicros - firstArrivalMicros
	result.Usage.EvictedBlocks = engine.blockPool.numEvictedBlocks
	for _, tier := range engine.tiers {
		tierUsage, totalUsage := tier.usage, &result.Usage
		tierUsage.Stored.PeakBlocks = len(tier.blockHashes)
		result.Tiers = append(result.Tiers, tierUsage)
		totalUsage.Tier = simulate.Occupancy{
			PeakBlocks:  totalUsage.Tier.PeakBlocks + tierUsage.Stored.PeakBlocks,
			BlockMicros: totalUsage.Tier.BlockMicros + tierUsage.Stored.BlockMicros,
		}
		totalUsage.Loads += tierUsage.Loads
		totalUsage.LoadedTokens += tierUsage.LoadedTokens
		totalUsage.LinkBusyMicros += tierUsage.LinkBusyMicros
	}
	result.Timeline = engine.buildTimeline(firstArrivalMicros)
	for _, latencyMicros := range slices.Sorted(maps.Keys(engine.latencyCounts)) {
		result.TokenGaps = append(result.TokenGaps,
			simulate.Gap{Micros: latencyMicros, Count: engine.latencyCounts[latencyMicros]})
	}
	return result, engine.steps
}

func (e *referenceEngine) buildTimeline(startMicros int64) simulate.Timeline {
	timeline := simulate.Timeline{StartMicros: startMicros, IntervalMicros: 15_625}
	for 64*timeline.IntervalMicros < e.nowMicros-startMicros {
		timeline.IntervalMicros *= 2
	}
	timeline.PoolBlocks = computeMeanBlocks(e.usageIntervals, startMicros, e.nowMicros, timeline.IntervalMicros)
	if len(e.tiers) > 0 && timeline.PoolBlocks != nil {
		timeline.TierBlocks = make([]float64, len(timeline.PoolBlocks))
	}
	for _, tier := range e.tiers {
		means := computeMeanBlocks(tier.usageIntervals, startMicros, e.nowMicros, timeline.IntervalMicros)
		for i, meanBlocks := range means {
			timeline.TierBlocks[i] += meanBlocks
		}
	}
	return timeline
}
