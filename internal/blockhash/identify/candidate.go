package identify

import (
	"cmp"

	"github.com/kvlens/kvlens/hashchain"
)

// A candidateSettings is one engine configuration that a settingsSearcher evaluates.
type candidateSettings struct {
	config hashchain.Config // config.Root is not used
	engine *hashchain.Engine
	// seed is nil until a matching seed is found, and always nil for SGLang.
	seed *hashSeed
	// comparesAsFloat is set if integer hashes are compared as float64 values.
	comparesAsFloat bool
}

func (c *candidateSettings) isSGLang() bool { return c.config.Profile == hashchain.SGLang05 }

// A chainVerifier hashes one observation with one candidate and one key variant.
type chainVerifier struct {
	*candidateSettings
	*observation
	keys hashchain.Keys
	// Each reported block has reportedBlockSize tokens and is hashed as hashesPerBlock smaller blocks. A reported hash
	// also covers the following lookaheadTokenCount tokens.
	reportedBlockSize, hashesPerBlock, lookaheadTokenCount int
	// checkableBlockCount is the number of reported hashes that can be checked.
	checkableBlockCount int
	hasher              *hashchain.Hasher
	computedHashes      []hashchain.Hash
}

// newVerifier returns a verifier of observedChain under variant, or nil if the block size of c does not divide the
// block size of observedChain.
func (c *candidateSettings) newVerifier(observedChain *observation, variant keyVariant) *chainVerifier {
	reportedBlockSize := cmp.Or(observedChain.blockSize, c.config.BlockSize)
	if reportedBlockSize%c.config.BlockSize != 0 {
		return nil
	}
	verifier := &chainVerifier{
		candidateSettings:   c,
		observation:         observedChain,
		reportedBlockSize:   reportedBlockSize,
		hashesPerBlock:      reportedBlockSize / c.config.BlockSize,
		lookaheadTokenCount: c.config.Lookahead,
	}
	verifier.keys = variant.buildKeys(verifier.hashesPerBlock)
	if c.config.Bigram {
		verifier.lookaheadTokenCount = 1
	}
	verifier.checkableBlockCount = min(len(observedChain.hashes),
		max(len(observedChain.tokens)-verifier.lookaheadTokenCount, 0)/reportedBlockSize)
	if verifier.hashesPerBlock > 1 && variant.blockKeys != nil {
		verifier.checkableBlockCount = min(verifier.checkableBlockCount, variant.divisibleBlockCount)
	}
	return verifier
}

// hashFromParent computes the hash of the block at blockIndex from parent, which is zero only for SGLang's
// first page.
func (v *chainVerifier) hashFromParent(parent hashchain.Hash, blockIndex int) (_ hashchain.Hash, err error) {
	if parent == (hashchain.Hash{}) {
		v.hasher, err = v.engine.NewHasher(v.keys)
	} else {
		v.hasher, err = v.engine.Resume(parent, blockIndex*v.hashesPerBlock, v.keys)
	}
	if err == nil {
		_, err = v.hasher.Append(nil, v.tokens[blockIndex*v.reportedBlockSize:][:v.lookaheadTokenCount]...)
	}
	if err != nil {
		return hashchain.Hash{}, err
	}
	return v.hashNextBlock(blockIndex)
}

// hashNextBlock computes the hash of the block at blockIndex, which must follow the most recently hashed block.
func (v *chainVerifier) hashNextBlock(blockIndex int) (_ hashchain.Hash, err error) {
	v.computedHashes, err = v.hasher.Append(v.computedHashes[:0],
		v.tokens[blockIndex*v.reportedBlockSize+v.lookaheadTokenCount:][:v.reportedBlockSize]...)
	if err != nil {
		return hashchain.Hash{}, err
	}
	return v.computedHashes[v.hashesPerBlock-1], nil
}

// reproducesAnyBlock reports whether the chain from parent matches the reported hash of any of the blockCount
// blocks that start at blockIndex.
func (v *chainVerifier) reproducesAnyBlock(parent hashchain.Hash, blockIndex, blockCount int) bool {
	hash, err := v.hashFromParent(parent, blockIndex)
	for ; err == nil && !v.matchesHash(v.hashes[blockIndex], hash); hash, err = v.hashNextBlock(blockIndex) {
		blockIndex, blockCount = blockIndex+1, blockCount-1
		if blockCount == 0 {
			return false
		}
	}
	return err == nil
}

func (c *candidateSettings) matchesHash(engineHash reportedHash, hash hashchain.Hash) bool {
	convertedHash := convertToReportedForm(engineHash, hash, c.config.Profile)
	return convertedHash == engineHash ||
		c.comparesAsFloat && !engineHash.isDigest() && convertedHash.toFloat() == engineHash.toFloat()
}
