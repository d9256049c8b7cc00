package identify

// sampleObservations returns at most maxCount observations that satisfy isEligible and have distinct first blocks,
// evenly spaced in the input. Observations without extra keys are ordered first, because their hashes depend on fewer
// settings.
func sampleObservations(data *dataset, maxCount int, isEligible func(*observation) bool) (samples []*observation) {
	type sampleKey struct {
		firstHash reportedHash
		blockSize int
	}
	seenKeys := map[sampleKey]bool{}
	var keylessObservations, keyedObservations []*observation
	for _, observedChain := range data.observations {
		key := sampleKey{observedChain.hashes[0], observedChain.blockSize}
		if seenKeys[key] || !isEligible(observedChain) {
			continue
		}
		seenKeys[key] = true
		if observedChain.hasKeys() {
			keyedObservations = append(keyedObservations, observedChain)
		} else {
			keylessObservations = append(keylessObservations, observedChain)
		}
	}
	for _, group := range [][]*observation{keylessObservations, keyedObservations} {
		sampleCount := min(len(group), maxCount-len(samples))
		for i := range sampleCount {
			samples = append(samples, group[i*len(group)/sampleCount])
		}
	}
	return samples
}
