package costmodel

// A lockstep is the StepModel of data-parallel ranks that partition the experts. One scheduler represents all ranks,
// with the sum of their request limits, token budgets and blocks, and each batch is distributed round-robin. A step
// has the duration of the slowest rank.
type lockstep struct {
	rankModel                     *roofline
	latencyMicros, perTokenMicros float64 // the cost of exchanging tokens between ranks
	rankTotals                    []batchTotals
}

func newLockstep(rankModel *roofline, setup *Setup) *lockstep {
	latencyMicros, perTokenMicros := setup.computeAllReduceMicros(setup.DataParallelSize)
	// One all-gather and one reduce-scatter transfer half as many bytes as two all-reduces.
	return &lockstep{rankModel, latencyMicros, perTokenMicros / 2, make([]batchTotals, setup.DataParallelSize)}
}

// distributeBatch assigns the requests of batch to the ranks round-robin, and returns the total token count.
func (s *lockstep) distributeBatch(batch []ScheduledRequest) (tokenCount int) {
	clear(s.rankTotals)
	for i, request := range batch {
		s.rankModel.addRequest(&s.rankTotals[i%len(s.rankTotals)], request)
		tokenCount += request.Tokens
	}
	return tokenCount
}

// computeStepMicros returns the duration of the batch that distributeBatch assigned, which has tokenCount tokens in
// total.
func (s *lockstep) computeStepMicros(tokenCount int) int64 {
	maxRankMicros := 0.0
	for i := range s.rankTotals {
		totals := &s.rankTotals[i]
		rankMicros := s.rankModel.computeBaseMicros(totals) + s.rankModel.computeDecodeAttentionMicros(totals)
		maxRankMicros = max(maxRankMicros, rankMicros)
	}
	sharedMicros := s.rankModel.computeExpertMicros(tokenCount)/float64(len(s.rankTotals)) + s.latencyMicros +
		float64(s.perTokenMicros*float64(tokenCount))
	return s.rankModel.addCPUMicros(maxRankMicros+sharedMicros, s.rankTotals[0].requestCount)
}

// StepMicros implements StepModel.
func (s *lockstep) StepMicros(batch Batch) int64 {
	return s.computeStepMicros(s.distributeBatch(batch.OtherRequests))
}

// AcceptsDecodeTotals implements StepModel. The rank of a request depends on its index in the batch.
func (*lockstep) AcceptsDecodeTotals() bool { return false }

// AppendDecodeMicros implements StepModel. With a sliding window it appends only one step.
func (s *lockstep) AppendDecodeMicros(stepMicros []int64, batch Batch, maxSteps int) ([]int64, bool) {
	tokenCount := s.distributeBatch(batch.OtherRequests)
	if s.rankModel.windowTokens > 0 {
		maxSteps = 1
	}
	for range min(maxSteps, maxFastForwardSteps) {
		stepMicros = append(stepMicros, s.computeStepMicros(tokenCount))
		for i := range s.rankTotals {
			s.rankTotals[i].contextTokens += int64(s.rankTotals[i].decodeCount)
		}
	}
	return stepMicros, false
}
