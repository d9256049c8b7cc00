package calibrate

// A progressTracker reports the combined progress of all fit rounds of a Job.
type progressTracker struct {
	onProgress                   func(doneCount, totalCount int64) // may be nil
	completedRounds, totalRounds int
}

func (j Job) newProgressTracker() *progressTracker {
	tracker := &progressTracker{onProgress: j.OnProgress, totalRounds: fitRoundCount}
	if len(j.ValidationRuns) == 0 { // validateOnLastThird runs a second fit
		tracker.totalRounds *= 2
	}
	return tracker
}

// reportEvaluations reports that the current round has used evaluationCount of its maxEvaluations loss evaluations.
func (p *progressTracker) reportEvaluations(evaluationCount, maxEvaluations int) {
	const unitsPerRound = 100
	if p.onProgress != nil {
		roundUnits := unitsPerRound * min(evaluationCount, maxEvaluations) / maxEvaluations
		p.onProgress(int64(p.completedRounds*unitsPerRound+roundUnits), int64(p.totalRounds*unitsPerRound))
	}
}

func (p *progressTracker) endRound() {
	p.reportEvaluations(1, 1)
	p.completedRounds++
}
