package hashchain

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unicode/utf8"
)

// SeedVariable is the environment variable from which vLLM derives its root hash.
const SeedVariable = "PYTHONHASHSEED"

// defaultSeed is the seed when SeedVariable is unset, in the profiles that have hasDefaultSeed.
const defaultSeed = "vllm-none-hash"

// ErrRandomRoot means that the engine generates a random root hash, so its hashes cannot be computed outside
// its process.
var ErrRandomRoot = errors.New(
	"the engine generates a random NONE_HASH in each process, so its hashes cannot be reproduced")

// SeededRoot returns the NONE_HASH of a vLLM whose PYTHONHASHSEED is seed. seed is hashed verbatim: "0" and
// "00" differ, and "" and "random" are ordinary fixed seeds. SeededRoot does not affect [SharedRoot].
func SeededRoot(algorithm Algorithm, seed string) (Hash, error) {
	var root Hash
	if err := checkEnumValue("algorithm", algorithm, Algorithms()); err != nil {
		return root, err
	}
	if !utf8.ValidString(seed) {
		return root, errors.New("the seed (" + SeedVariable + ") is not valid UTF-8")
	}
	encoder := algorithm.newEncoder()
	encoder.beginMessage()
	encoder.writeString(seed)
	root.computeDigest(encoder.endMessage(), algorithm.usesXXHash())
	return root, nil
}

// UnseededRoot returns the NONE_HASH of a vLLM whose PYTHONHASHSEED is unset. It returns [ErrRandomRoot] for
// profiles before vllm-0.29, and for the xxhash algorithms. It does not affect [SharedRoot].
func UnseededRoot(profile Profile, algorithm Algorithm) (Hash, error) {
	features, err := lookupRootFeatures(profile, algorithm)
	if err != nil {
		return Hash{}, err
	}
	if !features.hasDefaultSeed || algorithm.usesXXHash() {
		return Hash{}, fmt.Errorf("under %s with %s and %s unset, %w", profile, algorithm, SeedVariable, ErrRandomRoot)
	}
	return SeededRoot(algorithm, defaultSeed)
}

var sharedRootState struct {
	sync.Mutex
	root Hash
}

// SharedRoot returns this process's NONE_HASH. The first successful call derives the root hash from this process's
// PYTHONHASHSEED, by the rules of profile. Every later call returns the same root hash, regardless of profile,
// algorithm and changes to PYTHONHASHSEED. If the root hash would be random, SharedRoot returns [ErrRandomRoot] and
// stores no value.
//
// It is safe for concurrent use.
func SharedRoot(profile Profile, algorithm Algorithm) (root Hash, err error) {
	if _, err := lookupRootFeatures(profile, algorithm); err != nil {
		return Hash{}, err
	}
	sharedRootState.Lock()
	defer sharedRootState.Unlock()
	if sharedRootState.root != (Hash{}) {
		return sharedRootState.root, nil
	}
	if seed, ok := os.LookupEnv(SeedVariable); ok {
		sharedRootState.root, err = SeededRoot(algorithm, seed)
	} else {
		sharedRootState.root, err = UnseededRoot(profile, algorithm)
	}
	return sharedRootState.root, err
}

// lookupRootFeatures is like lookupFeatures, but also returns an error if profile has no root hash.
func lookupRootFeatures(profile Profile, algorithm Algorithm) (profileFeatures, error) {
	features, err := lookupFeatures(profile, algorithm)
	if err == nil && features.isSGLang {
		err = fmt.Errorf("%s has no seed and no root hash: its first page has no parent", profile)
	}
	return features, err
}
