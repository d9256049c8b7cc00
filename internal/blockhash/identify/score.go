package identify

import "github.com/kvlens/kvlens/hashchain"

// maxRestarts is the maximum number of times that the chain of one record restarts from a reported hash. The
// cost of each restart is proportional to the size of all the record's keys.
const maxRestarts = 1024

// A hashCounts counts the checked hashes by result. Unchecked hashes are excluded.
type hashCounts struct {
	matchedCount, differingCount int
	// roundedCount is the number of matched integers that are equal only after rounding to float64.
	roundedCount int
}

func (c hashCounts) isBetterThan(otherCounts hashCounts) bool {
	return c.matchedCount > otherCounts.matchedCount ||
		c.matchedCount == otherCounts.matchedCount && c.differingCount < otherCounts.differingCount
}

// A hashDifference describes the first hash of an observation that a candidate does not reproduce.
type hashDifference struct {
	*observation
	blockIndex int
	// parentHash is the parent with which the block was hashed, and computedHash is the result. Each field is the zero
	// Hash if its value is unavailable.
	parentHash, computedHash hashchain.Hash
	// err is the reason that the candidate cannot hash the observation, or nil.
	err error
	// nextMatchIndex is the index of the next block that matches, or 0. matchesComputedChain is true if the block at
	// nextMatchIndex matched in the chain of computed hashes, and false if the block matched after a restart from a
	// reported hash.
	nextMatchIndex       int
	matchesComputedChain bool
}

// A candidateScore is the result of checking a candidate against the entire dataset.
type candidateScore struct {
	*candidateSettings
	hashCounts
	// loraPathByName contains the adapter paths of the records that match.
	loraPathByName map[string]string
	// firstDifference is the first differing hash in input order, or nil if no hash differs.
	firstDifference *hashDifference
}

// An observationScore is the result of checking a candidate against one observation.
type observationScore struct {
	hashCounts
	firstDifference *hashDifference
	lora            hashchain.LoRA // the adapter of the key variant that was scored
	// digests contains the computed hash of each block that matched, by block index.
	digests []hashchain.Hash
}

// scoreDataset checks every hash in data that can be checked. Hashing a block requires the complete digest of
// its parent, so a record whose parent is an integer waits until that parent has been computed.
func (c candidateSettings) scoreDataset(data *dataset) candidateScore {
	type pendingObservation struct {
		observationIndex int
		parent           hashchain.Hash
	}
	var readyQueue []pendingObservation
	waitingByParent := map[uint64][]int{}
	for i, observedChain := range data.observations {
		if observedChain.parent != nil && !observedChain.parent.isDigest() {
			waitingByParent[observedChain.parent.integer] = append(waitingByParent[observedChain.parent.integer], i)
		} else {
			parent, _ := observedChain.findParentDigest(0)
			readyQueue = append(readyQueue, pendingObservation{i, parent})
		}
	}

	score := candidateScore{candidateSettings: &c, loraPathByName: map[string]string{}}
	firstDifferenceIndex := len(data.observations)
	for ; len(readyQueue) > 0; readyQueue = readyQueue[1:] {
		observedChain := data.observations[readyQueue[0].observationIndex]
		recordScore := c.scoreObservation(observedChain, readyQueue[0].parent)
		score.matchedCount += recordScore.matchedCount
		score.differingCount += recordScore.differingCount
		score.roundedCount += recordScore.roundedCount
		if recordScore.firstDifference != nil && readyQueue[0].observationIndex < firstDifferenceIndex {
			score.firstDifference, firstDifferenceIndex = recordScore.firstDifference, readyQueue[0].observationIndex
		}
		if recordScore.matchedCount > 0 && recordScore.lora.Path != "" {
			score.loraPathByName[recordScore.lora.Name] = recordScore.lora.Path
		}
		for blockIndex, digest := range recordScore.digests {
			if len(waitingByParent) == 0 || digest == (hashchain.Hash{}) {
				continue
			}
			eventHash := observedChain.hashes[blockIndex].integer
			if observedChain.hashes[blockIndex].isDigest() {
				eventHash = convertToReportedForm(reportedHash{}, digest, c.config.Profile).integer
			}
			for _, childIndex := range waitingByParent[eventHash] {
				readyQueue = append(readyQueue, pendingObservation{childIndex, digest})
			}
			delete(waitingByParent, eventHash)
		}
	}
	return score
}

// scoreObservation returns the score of the best key variant of observedChain. parent is zero at the start of a
// prompt.
func (c *candidateSettings) scoreObservation(
	observedChain *observation, parent hashchain.Hash,
) (bestScore observationScore) {
	if observedChain.isPromptStart() && c.seed != nil {
		parent = c.seed.root
	}
	for i, variant := range observedChain.keyVariants {
		recordScore := observationScore{
			differingCount: len(observedChain.hashes), firstDifference: &hashDifference{observation: observedChain},
		}
		if verifier := c.newVerifier(observedChain, variant); verifier != nil {
			recordScore = verifier.verifyChain(parent)
		}
		if i == 0 || recordScore.isBetterThan(bestScore.hashCounts) {
			bestScore, bestScore.lora = recordScore, variant.extras.LoRA
		}
		if bestScore.differingCount == 0 {
			break
		}
	}
	return bestScore
}

// verifyChain compares each block's computed hash with its reported hash. After a differing hash, the parent of the
// next block may be the computed hash, or a reported hash that is a complete digest.
func (v *chainVerifier) verifyChain(parent hashchain.Hash) observationScore {
	recordScore, restartCount := observationScore{digests: make([]hashchain.Hash, v.checkableBlockCount)}, 0
	for blockIndex := range v.checkableBlockCount {
		var hash hashchain.Hash
		var err error
		if v.hasher != nil {
			hash, err = v.hashNextBlock(blockIndex)
		} else if blockIndex == 0 && (parent != hashchain.Hash{} || v.isSGLang()) {
			hash, err = v.hashFromParent(parent, blockIndex)
		}
		isMatch := func() bool { return hash != hashchain.Hash{} && v.matchesHash(v.hashes[blockIndex], hash) }
		matchesComputedChain := isMatch()
		reportedParent, isDigest := v.findParentDigest(blockIndex)
		if !matchesComputedChain && isDigest && reportedParent != parent && restartCount < maxRestarts {
			parent, restartCount = reportedParent, restartCount+1
			hash, err = v.hashFromParent(parent, blockIndex)
		}

		if isMatch() {
			recordScore.matchedCount, recordScore.digests[blockIndex] = recordScore.matchedCount+1, hash
			if convertToReportedForm(v.hashes[blockIndex], hash, v.config.Profile) != v.hashes[blockIndex] {
				recordScore.roundedCount++
			}
			if recordScore.firstDifference != nil && recordScore.firstDifference.nextMatchIndex == 0 {
				recordScore.firstDifference.nextMatchIndex = blockIndex
				recordScore.firstDifference.matchesComputedChain = matchesComputedChain && restartCount == 0
			}
		} else {
			recordScore.differingCount++
			if recordScore.firstDifference == nil {
				recordScore.firstDifference = &hashDifference{
					observation: v.observation, blockIndex: blockIndex, parentHash: parent, computedHash: hash,
					err: err,
				}
			}
		}
		parent = hash
		if err != nil {
			recordScore.differingCount += v.checkableBlockCount - 1 - blockIndex
			break
		}
	}
	return recordScore
}
