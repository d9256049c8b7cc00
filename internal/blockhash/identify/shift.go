package identify

// tokenShifts lists the corrections for a BOS token that only the engine or only the record has.
var tokenShifts = []struct {
	cause, message string
	apply          func([]int64) []int64
}{
	{
		"extra_first_token", "These settings match if the first token is removed. Usually your tokenizer adds a BOS " +
			"token, and the engine's tokenizer did not.",
		func(tokens []int64) []int64 { return tokens[1:] },
	},
	{
		"missing_first_token", "These settings match the later blocks if a token is prepended. " +
			"Usually the engine adds a BOS token, and your tokenizer did not.",
		func(tokens []int64) []int64 { return append([]int64{0}, tokens...) },
	},
}

// searchShiftedTokens repeats runPass with each prompt's tokens shifted by one. It returns a nil *Mismatch if no shift
// reproduces any hash.
func (s *settingsSearcher) searchShiftedTokens(data *dataset, pass searchPass) ([]candidateScore, *Mismatch) {
	pass.workBudget /= 4
	for _, shift := range tokenShifts {
		shiftedData := &dataset{isRounded: data.isRounded}
		samples := sampleObservations(data, min(pass.maxPromptStarts, maxSampleCount), (*observation).isPromptStart)
		for _, observedChain := range samples {
			shiftedObservation := *observedChain
			shiftedObservation.tokens = shift.apply(observedChain.tokens)
			shiftedData.observations = append(shiftedData.observations, &shiftedObservation)
		}
		if bestScores := s.runPass(shiftedData, pass, nil); len(bestScores) > 0 {
			mismatch := newMismatch(shiftedData.observations[0], 0, 0)
			mismatch.Cause, mismatch.Message = shift.cause, shift.message
			for i := range bestScores {
				// hashCounts describes the unshifted tokens, for which every hash differs.
				bestScores[i].hashCounts = hashCounts{differingCount: data.countHashes()}
			}
			return bestScores, mismatch
		}
	}
	return nil, nil
}
