package identify

import (
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
)

// maxNumericSeed is the upper bound of the numeric seeds: the integers from 0 to maxNumericSeed are tried.
const maxNumericSeed = 1000

// A hashSeed is a value of PYTHONHASHSEED and the root hash derived from it.
type hashSeed struct {
	text *string // nil if the variable is unset
	root hashchain.Hash
}

// A seedTable contains the seeds to try under each algorithm.
type seedTable struct {
	byAlgorithm map[hashchain.Algorithm][]hashSeed
	// likelySeedCount is the number of seeds at the start of each list that the first pass tries.
	likelySeedCount int
}

func newSeedTable(explicitSeeds []string) (*seedTable, error) {
	seedTexts := slices.Concat(explicitSeeds, []string{"", "random"})
	table := &seedTable{
		byAlgorithm:     map[hashchain.Algorithm][]hashSeed{},
		likelySeedCount: len(seedTexts) + 2, // plus the unset seed and "0"
	}
	for number := range maxNumericSeed + 1 {
		seedTexts = append(seedTexts, strconv.Itoa(number))
	}
	for _, algorithm := range hashchain.Algorithms() {
		if root, err := hashchain.UnseededRoot(hashchain.VLLM031, algorithm); err == nil {
			table.byAlgorithm[algorithm] = []hashSeed{{root: root}}
		}
		for _, text := range seedTexts {
			root, err := hashchain.SeededRoot(algorithm, text)
			if err != nil {
				return nil, err
			}
			table.byAlgorithm[algorithm] = append(table.byAlgorithm[algorithm], hashSeed{&text, root})
		}
	}
	return table, nil
}

// A seedCacheKey contains all inputs that the result of findSeed depends on.
type seedCacheKey struct {
	observation   *observation
	config        hashchain.Config
	triesAllSeeds bool
}

// findSeed returns the seed with which the vLLM candidate reproduces the start of observedChain, or nil.
func (s *settingsSearcher) findSeed(candidate *candidateSettings, observedChain *observation) *hashSeed {
	cacheKey := seedCacheKey{observedChain, candidate.config, s.currentPass.triesAllSeeds}
	if !observedChain.hasKeys() {
		cacheKey.config.Profile = "" // without keys, all profiles have the same result
	}
	matchingSeed, isCached := s.seedCache[cacheKey]
	if !isCached {
		seeds := s.seeds.byAlgorithm[candidate.config.Algorithm]
		switch firstHash := observedChain.hashes[0]; {
		case s.currentPass.workBudget < 0, firstHash.isDigest() &&
			len(firstHash.digest.Bytes()) != len(seeds[0].root.Bytes()):
			return nil
		case !s.currentPass.triesAllSeeds:
			seeds = seeds[:s.seeds.likelySeedCount]
		}
		i := slices.IndexFunc(seeds, func(seed hashSeed) bool {
			return s.reproducesBlock(candidate, observedChain, 0, seed.root)
		})
		if i >= 0 {
			matchingSeed = &seeds[i]
		}
		if matchingSeed != nil || s.currentPass.workBudget >= 0 {
			s.seedCache[cacheKey] = matchingSeed
		}
	}
	if matchingSeed != nil && matchingSeed.text == nil {
		if _, err := hashchain.UnseededRoot(candidate.config.Profile, candidate.config.Algorithm); err != nil {
			return nil
		}
	}
	return matchingSeed
}
