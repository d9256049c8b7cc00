package identify

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
)

// A searchPass contains the limits of one call of runPass.
type searchPass struct {
	triesAllSeeds bool
	// maxPromptStarts is the maximum number of first blocks for which the pass searches for a seed.
	maxPromptStarts int
	// workBudget counts work instead of time, so that the result is the same on every machine. One unit is
	// about a nanosecond.
	workBudget int
	// triesShifts enables searchShiftedTokens if no candidate reproduces any hash.
	triesShifts bool
}

// searchPasses are run in order until all hashes match. The first pass is cheap, because most engines use a likely seed
// and most records are equally informative.
var searchPasses = []searchPass{
	{maxPromptStarts: 64, workBudget: 1 << 28, triesShifts: true},
	{triesAllSeeds: true, maxPromptStarts: 1, workBudget: 1 << 30, triesShifts: true},
	{triesAllSeeds: true, maxPromptStarts: maxSampleCount, workBudget: 1 << 30},
}

// maxSampleCount is the number of records that block layouts are derived from, and that are checked without a seed.
const maxSampleCount = 8

// The cost of an attempt in workBudget units: fixed, per hashed block, and per token.
const attemptCost, blockCost, tokenCost = 400, 100, 4

// A settingsSearcher tries candidates on samples, and scores each candidate that reproduces any sampled hash.
// Hash collisions are negligible, so one match confirms the settings that the hash depends on.
type settingsSearcher struct {
	ctx               context.Context
	seeds             *seedTable
	explicitBlockSize int

	currentPass  searchPass // currentPass.workBudget is the remaining budget
	isExhaustive bool       // a pass has tried all settings within its workBudget
	seedCache    map[seedCacheKey]*hashSeed
	scoreCache   map[scoreCacheKey]candidateScore
}

// A scoreCacheKey contains all inputs that a candidateScore depends on.
type scoreCacheKey struct {
	data   *dataset
	config hashchain.Config
	seed   *hashSeed
}

// scoreWithCache returns the score of candidate on data. It caches the score, because later passes find the
// same candidate and scoring hashes the entire dataset.
func (s *settingsSearcher) scoreWithCache(candidate candidateSettings, data *dataset) candidateScore {
	cacheKey := scoreCacheKey{data, candidate.config, candidate.seed}
	score, isCached := s.scoreCache[cacheKey]
	if !isCached {
		score = candidate.scoreDataset(data)
		s.scoreCache[cacheKey] = score
	}
	return score
}

// findBestSettings returns the best scores, which differ only in their profile, from oldest to newest. It
// returns no scores if no candidate reproduces any hash, and a nil *Mismatch if the best candidates reproduce
// all hashes.
func (s *settingsSearcher) findBestSettings(data *dataset) (bestScores []candidateScore, _ *Mismatch) {
	for _, pass := range searchPasses {
		bestScores = s.runPass(data, pass, bestScores)
		s.isExhaustive = s.isExhaustive || pass.triesAllSeeds && s.currentPass.workBudget >= 0
		if isPerfectMatch(bestScores) {
			return bestScores, nil
		}
		if len(bestScores) == 0 && pass.triesShifts {
			if shiftedScores, mismatch := s.searchShiftedTokens(data, pass); mismatch != nil {
				return shiftedScores, mismatch
			}
		}
	}
	if len(bestScores) == 0 {
		return nil, diagnoseNoMatch(data)
	}
	s.currentPass = searchPasses[len(searchPasses)-1]
	return bestScores, s.diagnoseMismatch(bestScores[len(bestScores)-1])
}

func isPerfectMatch(bestScores []candidateScore) bool {
	return len(bestScores) > 0 && bestScores[0].differingCount == 0
}

// runPass evaluates candidates on data within the limits of pass, and returns bestScores updated with the new scores.
func (s *settingsSearcher) runPass(data *dataset, pass searchPass, bestScores []candidateScore) []candidateScore {
	s.currentPass = pass
	promptStarts := sampleObservations(data, pass.maxPromptStarts, (*observation).isPromptStart)
	digestParentSamples := sampleObservations(data, maxSampleCount, (*observation).hasDigestParent)
	stages := listLayoutStages(slices.Concat(promptStarts[:min(len(promptStarts), maxSampleCount)],
		digestParentSamples), s.explicitBlockSize)
	if len(bestScores) > 0 {
		stages[0] = slices.Insert(stages[0], 0, newBlockLayout(bestScores[0].config))
	}
	triedLayouts := map[blockLayout]bool{}
	for _, stage := range stages {
		for _, layout := range stage {
			if triedLayouts[layout] || s.currentPass.workBudget < 0 || s.ctx.Err() != nil {
				continue
			}
			triedLayouts[layout] = true
			for _, candidate := range s.listCandidates(layout, data.isRounded) {
				bestScores = s.evaluateCandidate(candidate, data, promptStarts, digestParentSamples, bestScores)
			}
			if isPerfectMatch(bestScores) {
				return bestScores
			}
		}
		if len(bestScores) > 0 {
			break
		}
	}
	return bestScores
}

// evaluateCandidate scores candidate with each seed that reproduces one of promptStarts, or without a seed if
// it reproduces only hashes of digestParentSamples. It returns the updated bestScores.
func (s *settingsSearcher) evaluateCandidate(
	candidate candidateSettings, data *dataset, promptStarts, digestParentSamples []*observation,
	bestScores []candidateScore,
) []candidateScore {
	var scoredSeeds []*hashSeed
	for _, observedChain := range promptStarts {
		var isMatch bool
		if candidate.isSGLang() {
			isMatch = s.reproducesBlock(&candidate, observedChain, 0, hashchain.Hash{})
		} else {
			candidate.seed = s.findSeed(&candidate, observedChain)
			isMatch = candidate.seed != nil
		}
		if isMatch && !slices.Contains(scoredSeeds, candidate.seed) {
			score := s.scoreWithCache(candidate, data)
			bestScores, scoredSeeds = updateBestScores(bestScores, score), append(scoredSeeds, candidate.seed)
			if score.differingCount == 0 {
				break
			}
		}
	}
	if len(scoredSeeds) == 0 && s.reproducesAnyFromDigest(&candidate, digestParentSamples) {
		return updateBestScores(bestScores, s.scoreWithCache(candidate, data))
	}
	return bestScores
}

func updateBestScores(bestScores []candidateScore, score candidateScore) []candidateScore {
	if score.matchedCount == 0 {
		return bestScores
	}
	if len(bestScores) == 0 || score.isBetterThan(bestScores[0].hashCounts) {
		return []candidateScore{score}
	}
	bestConfig := bestScores[0].config
	bestConfig.Profile = score.config.Profile
	isListed := slices.ContainsFunc(bestScores, func(listedScore candidateScore) bool {
		return listedScore.config == score.config
	})
	if !isListed && bestConfig == score.config && bestScores[0].seed == score.seed &&
		!bestScores[0].isBetterThan(score.hashCounts) {
		return append(bestScores, score)
	}
	return bestScores
}

// listCandidates returns a candidate for every profile and algorithm that supports layout.
func (s *settingsSearcher) listCandidates(layout blockLayout, comparesAsFloat bool) (candidates []candidateSettings) {
	for _, algorithm := range hashchain.Algorithms() {
		for _, profile := range hashchain.Profiles() {
			candidate := candidateSettings{comparesAsFloat: comparesAsFloat, config: hashchain.Config{
				Profile: profile, Algorithm: algorithm, BlockSize: layout.blockSize, Lookahead: layout.lookahead,
				Bigram: layout.isBigram,
			}}
			if !candidate.isSGLang() {
				// Chains are resumed from an explicit parent, so any root works. A zero Root would select SharedRoot.
				candidate.config.Root = s.seeds.byAlgorithm[algorithm][0].root
			}
			var err error
			candidate.engine, err = hashchain.New(candidate.config)
			if err == nil {
				candidates = append(candidates, candidate)
			}
		}
	}
	return candidates
}

// reproducesAnyFromDigest reports whether candidate reproduces some hash from its reported parent digest. It
// checks several block indices, because media or differing tokens may invalidate some blocks.
func (s *settingsSearcher) reproducesAnyFromDigest(
	candidate *candidateSettings, digestParentSamples []*observation,
) bool {
	for _, observedChain := range digestParentSamples {
		blockCount := min(len(observedChain.hashes),
			len(observedChain.tokens)/cmp.Or(observedChain.blockSize, candidate.config.BlockSize))
		for _, blockIndex := range []int{0, 1, 2, blockCount / 2, blockCount - 2, blockCount - 1} {
			if blockIndex < 0 || blockIndex >= blockCount {
				continue
			}
			parent, ok := observedChain.findParentDigest(blockIndex)
			if ok && s.reproducesBlock(candidate, observedChain, blockIndex, parent) {
				return true
			}
		}
	}
	return false
}

// reproducesBlock reports whether, under any key variant, the chain from parent matches the reported hash at
// blockIndex or at the next index. It returns false once the work budget is exhausted.
func (s *settingsSearcher) reproducesBlock(
	candidate *candidateSettings, observedChain *observation, blockIndex int, parent hashchain.Hash,
) bool {
	for _, variant := range observedChain.keyVariants {
		verifier := candidate.newVerifier(observedChain, variant)
		if verifier == nil || blockIndex >= verifier.checkableBlockCount {
			return false
		}
		blockCount := min(2, verifier.checkableBlockCount-blockIndex)
		costPerBlock := (tokenCost+variant.extras.Embeds.RowBytes)*verifier.reportedBlockSize +
			(blockCost+variant.keyBytes)*verifier.hashesPerBlock
		s.currentPass.workBudget -= attemptCost + blockCount*costPerBlock
		if s.currentPass.workBudget < 0 {
			return false
		}
		if verifier.reproducesAnyBlock(parent, blockIndex, blockCount) {
			return true
		}
	}
	return false
}
