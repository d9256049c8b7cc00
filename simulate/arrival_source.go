package simulate

import (
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// An arrivalSource generates the requests of a replay, in order of arrival. Each trace record is replayed once.
type arrivalSource struct {
	records     []workload.Request
	blockHashes *prefix.Keys
	schedule    *workload.ArrivalQueue

	startMicros       int64 // the time of the first arrival
	warmupMicros      int64
	numWarmupArrivals int
	numArrivals       int
}

// An arrival is a request that has arrived. An arrival is smaller than engine.Params, because many arrivals can be
// queued.
type arrival struct {
	id         int
	traceIndex int32
	isMeasured bool
}

func newArrivalSource(w *workload.Workload, config *Config) *arrivalSource {
	load := &config.Load
	schedule := workload.NewArrivalQueue(w, workload.LoadShape{
		RateScale: load.RateScale, SessionRate: load.SessionRate, Concurrency: load.Concurrency, Seed: load.Seed,
	})
	return &arrivalSource{
		records: w.Requests, blockHashes: w.Prefixes.NewKeys(config.BlockSize), schedule: schedule,
		startMicros: schedule.NextArrivalMicros(), warmupMicros: costmodel.RoundToMicros(load.WarmupTime),
		numWarmupArrivals: int(float64(load.WarmupPercent*float64(len(w.Requests))) / 100),
	}
}

// numRequests returns the total number of requests, including the requests that have not arrived.
func (s *arrivalSource) numRequests() int { return len(s.records) }

// nextArrivalMicros returns the time of the next arrival, or engine.Never if no arrival is scheduled.
func (s *arrivalSource) nextArrivalMicros() int64 { return s.schedule.NextArrivalMicros() }

// popArrival removes the next arrival, and assigns its id.
func (s *arrivalSource) popArrival() arrival {
	isMeasured := s.numArrivals >= s.numWarmupArrivals && s.schedule.NextArrivalMicros()-s.startMicros >= s.warmupMicros
	s.numArrivals++
	return arrival{id: s.numArrivals - 1, traceIndex: int32(s.schedule.Pop()), isMeasured: isMeasured}
}

// buildParams returns the parameters of request for an engine whose length limit is maxModelLen.
func (s *arrivalSource) buildParams(request arrival, arrivalMicros int64, maxModelLen int) engine.Params {
	traceIndex := int(request.traceIndex)
	record := &s.records[traceIndex]
	return engine.Params{
		ID: request.id, TraceIndex: traceIndex, ArrivalMicros: arrivalMicros, IsMeasured: request.isMeasured,
		NumPromptTokens: int(record.PromptTokens),
		MaxTokens:       min(int(record.PromptTokens+record.OutputTokens), maxModelLen),
		Rank:            record.Rank, Priority: record.Priority, BlockHashes: s.blockHashes.BuildPath(traceIndex),
	}
}

// onRequestEnd schedules the arrivals that depend on the end of a request.
func (s *arrivalSource) onRequestEnd(params *engine.Params, nowMicros int64) {
	s.schedule.OnRequestEnd(params.TraceIndex, nowMicros)
}
