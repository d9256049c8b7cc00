package hashchain

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// maxPosition is the upper bound of block sizes and token positions, so that a sum of up to four such values fits in an
// int.
const maxPosition = math.MaxInt / 4

// A Config contains the engine settings that block hashes depend on.
type Config struct {
	// Profile defaults to [VLLM031]. The default does not change when profiles are added.
	Profile Profile
	// Algorithm defaults to [SHA256].
	Algorithm Algorithm
	// BlockSize is the number of tokens that one hash covers: vLLM's --block-size times its context-parallel sizes, or
	// SGLang's --page-size. BlockSize must be positive.
	BlockSize int
	// Root is vLLM's NONE_HASH. The zero value selects [SharedRoot]. SGLang has no root hash.
	Root Hash
	// Lookahead is the number of tokens after a block that the block's hash also covers, as in vLLM 0.33 with EAGLE or
	// MTP drafting. Only [VLLM031] supports Lookahead.
	Lookahead int
	// Bigram enables SGLang's mode for EAGLE, in which a page consists of token pairs.
	Bigram bool
}

// An Engine computes the block hashes of one engine configuration. It is safe for concurrent use.
type Engine struct {
	config   Config
	features profileFeatures
	template *template // nil if the fast path does not apply; each Hasher has a copy
}

var errUninitialized = errors.New("the Engine or Hasher is uninitialized; create it with hashchain.New")

// New returns the Engine for config, or an error if config is invalid.
func New(config Config) (*Engine, error) {
	config.Profile, config.Algorithm = cmp.Or(config.Profile, VLLM031), cmp.Or(config.Algorithm, SHA256)
	features, err := lookupFeatures(config.Profile, config.Algorithm)
	switch {
	case err != nil:
	case config.BlockSize < 1 || config.BlockSize > maxPosition:
		err = fmt.Errorf("the block size is %d; it must be from 1 to %d", config.BlockSize, maxPosition)
	case config.Lookahead < 0 || config.Lookahead > maxPosition:
		err = fmt.Errorf("the lookahead is %d; it must be from 0 to %d", config.Lookahead, maxPosition)
	case config.Lookahead > 0 && !features.supportsLookahead:
		err = fmt.Errorf("%s does not support lookahead, which requires vLLM 0.33; use %s", config.Profile, VLLM031)
	case config.Bigram && !features.isSGLang:
		err = fmt.Errorf("%s does not support bigram mode, which requires SGLang; use %s", config.Profile, SGLang05)
	case config.Root != Hash{}:
		_, err = lookupRootFeatures(config.Profile, config.Algorithm)
	case !features.isSGLang:
		config.Root, err = SharedRoot(config.Profile, config.Algorithm)
	}
	if err != nil {
		return nil, err
	}
	return &Engine{config, features, newTemplate(&config, &features)}, nil
}

// Chain returns the hash of each full block of prompt. keys may be nil. An [Extras] value must pass [Extras.Check] for
// the length of prompt.
func (e *Engine) Chain(prompt []int64, keys Keys) ([]Hash, error) {
	if extras, ok := asExtras(keys); ok {
		if err := extras.Check(len(prompt)); err != nil {
			return nil, err
		}
	}
	hasher, err := e.NewHasher(keys)
	if err != nil {
		return nil, err
	}
	hashes, err := hasher.Append(make([]Hash, 0, len(prompt)/e.config.BlockSize), prompt...)
	if err != nil {
		return nil, err
	}
	return hashes, nil
}

// NewHasher returns a Hasher for a new chain. keys may be nil.
func (e *Engine) NewHasher(keys Keys) (*Hasher, error) {
	hasher, err := e.newHasher(0, keys)
	if err != nil {
		return nil, err
	}
	hasher.parent = e.config.Root
	if extras, _ := asExtras(keys); e.features.isSGLang && extras.CacheSalt != "" {
		hasher.parent = computeSaltParent(extras.CacheSalt)
	}
	return hasher, nil
}

// Resume returns a Hasher that continues a chain of blockCount blocks, where parent is the hash of the last
// block. The Hasher expects the tokens that follow that block, but positions in keys are relative to the
// start of the prompt.
func (e *Engine) Resume(parent Hash, blockCount int, keys Keys) (*Hasher, error) {
	if parent == (Hash{}) {
		return nil, errors.New("parent is the zero Hash; start a chain with NewHasher")
	}
	hasher, err := e.newHasher(blockCount, keys)
	if err != nil {
		return nil, err
	}
	hasher.parent = parent
	return hasher, nil
}

func (e *Engine) newHasher(blockCount int, keys Keys) (hasher *Hasher, err error) {
	if e == nil || e.config.BlockSize == 0 {
		return nil, errUninitialized
	}
	if maxBlockCount := maxPosition / e.config.BlockSize; blockCount < 0 || blockCount > maxBlockCount {
		return nil, fmt.Errorf("blockCount is %d; it must be from 0 to %d", blockCount, maxBlockCount)
	}
	hasher = &Hasher{engine: e, nextBlockIndex: blockCount, useXXHash: e.config.Algorithm.usesXXHash()}
	if !hasher.useXXHash {
		hasher.sha = newPaddedSHA()
	}
	if e.template != nil {
		hasher.template = new(*e.template)
	}
	hasher.keySource, err = e.newKeySource(keys, blockCount)
	return hasher, err
}
