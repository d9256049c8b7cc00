package hashchain

import (
	"crypto/sha256"
	"slices"
)

// A Hasher extends one chain incrementally: with the chunks of a prompt, and then with the generated tokens.
// The hashes equal those of [Engine.Chain] for any split of the tokens. A Hasher is not safe for concurrent
// use.
type Hasher struct {
	engine     *Engine
	keySource  keySource // nil if no block has keys
	template   *template
	encoder    encoder // created on first use
	pageBuffer []byte  // used only for SGLang
	useXXHash  bool
	sha        paddedSHA // the zero value if useXXHash is set, which disables the fast path

	parent         Hash
	nextBlockIndex int
	pendingTokens  []int64 // the tokens from the start of the next block
	err            error
}

// Append adds tokens to the chain, and appends the hash of each completed block to hashes. With lookahead or
// bigrams, a block is complete only when the following tokens that its hash covers have been added too. An
// error ends the chain: later calls return the same error.
func (h *Hasher) Append(hashes []Hash, tokens ...int64) ([]Hash, error) {
	if h == nil || h.engine == nil {
		return hashes, errUninitialized
	}
	config := &h.engine.config
	if h.err == nil && h.engine.features.isSGLang {
		h.err = checkPageTokens(tokens, h.nextBlockIndex*config.BlockSize+len(h.pendingTokens))
	}
	if h.err != nil {
		return hashes, h.err
	}

	windowTokens := config.BlockSize + config.Lookahead
	if config.Bigram {
		windowTokens++
	}
	if len(h.pendingTokens) > 0 {
		h.pendingTokens = append(h.pendingTokens, tokens...)
		if len(h.pendingTokens) < windowTokens {
			return hashes, nil
		}
		tokens = h.pendingTokens
	}
	blockCount := max(len(tokens)-windowTokens+config.BlockSize, 0) / config.BlockSize
	hashes = slices.Grow(hashes, blockCount)
	hashedBlockCount := h.hashBlocks(hashes[len(hashes):][:blockCount], tokens, windowTokens)
	h.pendingTokens = append(h.pendingTokens[:0], tokens[blockCount*config.BlockSize:]...)
	return hashes[:len(hashes)+hashedBlockCount], h.err
}

// hashBlocks fills hashes with the hashes of consecutive blocks of tokens, and returns the number of hashes
// computed before any error. windowTokens is the block size plus the number of following tokens that a hash
// covers.
func (h *Hasher) hashBlocks(hashes []Hash, tokens []int64, windowTokens int) (hashedBlockCount int) {
	for hashedBlockCount < len(hashes) {
		var keys []Key
		batchHashes := hashes[hashedBlockCount:]
		if h.keySource != nil {
			keys, h.err = h.keySource(h.nextBlockIndex)
			if h.err != nil {
				break
			}
			batchHashes = batchHashes[:1]
		}
		remainingTokens, batchBlockCount := tokens[hashedBlockCount*h.engine.config.BlockSize:], 0
		if len(keys) == 0 && h.template != nil {
			batchBlockCount = h.template.hashBlocks(batchHashes, &h.parent, remainingTokens, &h.sha)
		}
		if batchBlockCount == 0 {
			h.computeDigest(&batchHashes[0], h.encodeNextBlock(remainingTokens[:windowTokens], keys))
			batchBlockCount = 1
		}
		h.parent = batchHashes[batchBlockCount-1]
		h.nextBlockIndex += batchBlockCount
		hashedBlockCount += batchBlockCount
	}
	return hashedBlockCount
}

// encodeNextBlock returns the bytes that the engine digests for the next block, whose hash covers the tokens
// in window.
func (h *Hasher) encodeNextBlock(window []int64, keys []Key) []byte {
	engine := h.engine
	if engine.features.isSGLang {
		h.pageBuffer = appendPage(h.pageBuffer[:0], h.parent.digestSlice(), window, engine.config.Bigram)
		return h.pageBuffer
	}
	if h.encoder == nil {
		h.encoder = engine.config.Algorithm.newEncoder()
	}
	return encodeBlock(h.encoder, &engine.features, &h.parent, window[:engine.config.BlockSize], keys,
		window[engine.config.BlockSize:])
}

func (h *Hasher) computeDigest(hash *Hash, data []byte) {
	if digest := h.sha.computeDigest(data); digest != nil {
		hash.digest, hash.sizeBytes = *digest, sha256.Size
	} else {
		hash.computeDigest(data, h.useXXHash)
	}
}
