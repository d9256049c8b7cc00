package report

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// The lower bounds of the groups in TTFTByUncached and TTFTByTurn. The bounds are fixed, so that reports are
// comparable.
var (
	uncachedTokenBounds = []int{0, 256, 1024, 4096, 16384, 65536}
	turnIndexBounds     = []int{0, 1, 2, 4, 8, 16, 32, 64}
)

// NewSimulation computes the report of a replay from the summary of its trace and its result. [Simulation.Config] stays
// nil, because that field contains command-line flags. "kvlens render" and "kvlens diff" accept a report without
// Config, but --config does not.
func NewSimulation(input trace.Summary, result *simulate.Result) *Simulation {
	s := &Simulation{
		Schema: Schema, Kind: "simulate", Input: NewInput(input),
		Timing: newTiming(&result.Config), Hardware: newHardware(&result.Config),
	}
	measuredRequests := s.countRequests(result.Requests)
	s.addHits(measuredRequests, &result.Config)
	s.Cache.Losses = sumLosses(result)
	s.addLatencies(measuredRequests, result.TokenGaps)
	s.addThroughput(measuredRequests)
	s.addUsage(result)
	s.addTiers(measuredRequests, result)
	s.Timeline, s.Cluster = newTimeline(result), newCluster(measuredRequests, result)
	if input.LengthsOnly {
		s.clearHitRates()
	}

	overloadWarnings := listOverloadWarnings(measuredRequests, result, s.Cluster, input)
	s.Overloaded = len(overloadWarnings) > 0
	s.Warnings = append([]trace.Warning{}, slices.Concat(
		listRequestWarnings(s, result), listClusterWarnings(s, result, input), overloadWarnings, input.Warnings,
		listEngineWarnings(result, input))...)
	return s
}

// countRequests sets s.Requests, and returns the measured, finished requests.
func (s *Simulation) countRequests(requests []simulate.Request) []*simulate.Request {
	measuredRequests := make([]*simulate.Request, 0, len(requests))
	for i := range requests {
		switch r := &requests[i]; r.Status {
		case simulate.Rejected:
			s.Requests.Rejected++
		case simulate.Failed:
			s.Requests.Failed++
		case simulate.Cancelled:
			s.Requests.Cancelled++
		case simulate.Abandoned:
			s.Requests.Abandoned++
		default:
			s.Requests.Finished++
			s.Requests.Preemptions += r.Preemptions
			if r.Truncated {
				s.Requests.Truncated++
			}
			if r.Measured {
				measuredRequests = append(measuredRequests, r)
			}
		}
	}
	s.Requests.Measured, s.Requests.UnfinishedDigest = len(measuredRequests), computeUnfinishedDigest(requests)
	return measuredRequests
}

func (s *Simulation) addHits(measuredRequests []*simulate.Request, config *simulate.Config) {
	cache := &s.Cache
	for _, r := range measuredRequests {
		cache.PromptTokens += int64(r.PromptTokens)
		cache.LocalHitTokens += int64(r.LocalHitTokens)
		cache.ExternalHitTokens += int64(r.ExternalHitTokens)
	}
	cache.LocalHitRate = stats.ComputeRatio(cache.LocalHitTokens, cache.PromptTokens)
	cache.ExternalHitRate = stats.ComputeRatio(cache.ExternalHitTokens, cache.PromptTokens)
	cache.HitRate = stats.ComputeRatio(cache.LocalHitTokens+cache.ExternalHitTokens, cache.PromptTokens)

	counters := &s.VLLMCounters
	if config.EnablePrefixCaching {
		counters.Queries, counters.Hits = cache.PromptTokens, cache.LocalHitTokens
	}
	if len(config.Tiers) > 0 {
		counters.ExternalQueries = cache.PromptTokens - cache.LocalHitTokens
		counters.ExternalHits = cache.ExternalHitTokens
	}
	counters.HitRate = stats.ComputeRatio(counters.Hits, counters.Queries)
	counters.ExternalHitRate = stats.ComputeRatio(counters.ExternalHits, counters.ExternalQueries)
}

// clearHitRates sets every hit rate to nil, for a trace whose prefix reuse is unknown. A rate of 0 would indicate that
// there is no reuse.
func (s *Simulation) clearHitRates() {
	s.Cache.LocalHitRate, s.Cache.ExternalHitRate, s.Cache.HitRate = nil, nil, nil
	s.VLLMCounters.HitRate, s.VLLMCounters.ExternalHitRate = nil, nil
	for i := range s.Tiers {
		s.Tiers[i].HitRate = nil
	}
	for _, groups := range [][]Group{s.TTFTByUncached, s.TTFTByTurn} {
		for i := range groups {
			groups[i].HitRate = nil
		}
	}
	if s.Cluster != nil {
		s.Cluster.DuplicatedShare = nil
		for i := range s.Cluster.Pools {
			s.Cluster.Pools[i].DuplicatedShare = nil
		}
		for i := range s.Cluster.Pools[0].Replicas {
			s.Cluster.Pools[0].Replicas[i].HitRate = nil
		}
	}
}

// A latencySample computes latency distributions over a set of requests. latencyMicros is a reused scratch buffer.
type latencySample struct {
	requests      []*simulate.Request
	latencyMicros []int64
}

// summarize returns the distribution of readMicros over s.requests, and leaves the sorted values in s.latencyMicros.
func (s *latencySample) summarizeLatency(readMicros func(*simulate.Request) int64) Distribution {
	s.latencyMicros = slices.Grow(s.latencyMicros[:0], len(s.requests))
	for _, r := range s.requests {
		s.latencyMicros = append(s.latencyMicros, readMicros(r))
	}
	return newDistribution(s.latencyMicros)
}

func (s *Simulation) addLatencies(measuredRequests []*simulate.Request, interTokenLatencies []simulate.Gap) {
	sample := latencySample{requests: measuredRequests}
	s.TTFT = sample.summarizeLatency((*simulate.Request).TTFTMicros)
	s.TTFTHistogram = newHistogram(sample.latencyMicros)
	s.E2E = sample.summarizeLatency((*simulate.Request).E2EMicros)
	s.Queue = sample.summarizeLatency(computeQueueMicros)

	tpotMicros := make([]float64, 0, len(measuredRequests))
	for _, r := range measuredRequests {
		if r.OutputTokens > 1 {
			tpotMicros = append(tpotMicros, float64(r.FinishMicros-r.FirstTokenMicros)/float64(r.OutputTokens-1))
		}
	}
	s.TPOT, s.ITL = newDistribution(tpotMicros), newDistributionFromHistogram(interTokenLatencies)
	s.TTFTByUncached = sample.groupTTFT(uncachedTokenBounds, (*simulate.Request).UncachedTokens)
	s.TTFTByTurn = sample.groupTTFT(turnIndexBounds, func(r *simulate.Request) int { return r.Turn })
}

func computeQueueMicros(r *simulate.Request) int64 { return r.FirstScheduledMicros - r.ArrivalMicros }

// groupTTFT groups s.requests by the result of readKey. lowerBounds contains the minimum key of each group.
func (s *latencySample) groupTTFT(lowerBounds []int, readKey func(*simulate.Request) int) []Group {
	groups, groupIndices := make([]Group, len(lowerBounds)), make([]uint8, len(s.requests))
	for i, r := range s.requests {
		key := readKey(r)
		for int(groupIndices[i])+1 < len(lowerBounds) && lowerBounds[groupIndices[i]+1] <= key {
			groupIndices[i]++
		}
		group := &groups[groupIndices[i]]
		group.Requests++
		group.PromptTokens += int64(r.PromptTokens)
		group.HitTokens += int64(r.LocalHitTokens + r.ExternalHitTokens)
	}
	for i := range groups {
		s.latencyMicros = s.latencyMicros[:0]
		for requestIndex, groupIndex := range groupIndices {
			if int(groupIndex) == i {
				s.latencyMicros = append(s.latencyMicros, s.requests[requestIndex].TTFTMicros())
			}
		}
		group := &groups[i]
		group.From, group.HitRate = lowerBounds[i], stats.ComputeRatio(group.HitTokens, group.PromptTokens)
		group.TTFT = newDistribution(s.latencyMicros)
		if i+1 < len(lowerBounds) {
			group.To = new(lowerBounds[i+1] - 1)
		}
	}
	return groups
}

func (s *Simulation) addThroughput(measuredRequests []*simulate.Request) {
	if len(measuredRequests) == 0 {
		return
	}
	throughput := &s.Throughput
	// The window does not start at the first measured arrival, because warm-up requests may still be queued then.
	startMicros, endMicros := measuredRequests[0].FinishMicros, measuredRequests[0].FinishMicros
	for _, r := range measuredRequests {
		startMicros = min(startMicros, r.FirstScheduledMicros-r.TierMicros-r.IntakeMicros)
		endMicros = max(endMicros, r.FinishMicros)
		throughput.OutputTokens += int64(r.OutputTokens)
	}
	throughput.Seconds = new(toSeconds(endMicros - startMicros))
	throughput.RequestsPerSecond = stats.ComputeRatio(float64(len(measuredRequests)), *throughput.Seconds)
	throughput.OutputTokensPerSecond = stats.ComputeRatio(float64(throughput.OutputTokens), *throughput.Seconds)
}
