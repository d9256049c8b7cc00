package hashchain

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// A template is the fast path for small blocks with no keys and no lookahead. The encodings of such blocks differ only
// in the parent hash, the tokens and the pickle frame length, so all other bytes are written once.
type template struct {
	// buf has capacity for the bytes before the tokens, one token batch, and the SHA-256 padding.
	buf                        [64 + len(batchBuffer{}) + maxPaddingBytes]byte
	parentOffset, tokensOffset uint8
	suffix                     [8]byte
	suffixBytes, blockSize     int
	digestBytes                uint8
	hasFrame                   bool
	encodeTokens               batchEncoder
}

// newTemplate derives a template from a sample block that the general encoder writes. It returns nil if the
// fast path does not apply to config.
func newTemplate(config *Config, features *profileFeatures) *template {
	if features.isSGLang || config.Lookahead > 0 || config.BlockSize > maxBatchTokens {
		return nil
	}
	const markerByte, maxWidthToken = 0x7e, 0x7f7f7f7f
	var parent Hash
	parent.computeDigest(nil, config.Algorithm.usesXXHash())
	copy(parent.digestSlice(), bytes.Repeat([]byte{markerByte}, sha256.Size))
	encodedBlock := encodeBlock(config.Algorithm.newEncoder(), features, &parent,
		slices.Repeat([]int64{maxWidthToken}, config.BlockSize), nil, nil)

	blockTemplate := &template{
		blockSize:    config.BlockSize,
		digestBytes:  parent.sizeBytes,
		hasFrame:     !config.Algorithm.usesCBOR(),
		encodeTokens: encodeCBORBatch,
	}
	if blockTemplate.hasFrame {
		blockTemplate.encodeTokens = encodePickleBatch
	}
	tokensEndOffset := bytes.LastIndexByte(encodedBlock, maxWidthToken&0xff) + 1
	blockTemplate.parentOffset = uint8(bytes.Index(encodedBlock, parent.digestSlice()))
	blockTemplate.tokensOffset = uint8(tokensEndOffset - maxTokenBytes*config.BlockSize)
	copy(blockTemplate.buf[:], encodedBlock[:blockTemplate.tokensOffset])
	blockTemplate.suffixBytes = copy(blockTemplate.suffix[:], encodedBlock[tokensEndOffset:])
	return blockTemplate
}

// encodeBlock returns the encoding of a block with tokens and the parent hash that is in t.buf. It returns
// nil if the block needs the general encoder.
func (t *template) encodeBlock(tokens []int64) []byte {
	tokenBytes, ok := t.encodeTokens((*batchBuffer)(t.buf[t.tokensOffset%64:]), tokens)
	if !ok {
		return nil
	}
	endOffset := int(t.tokensOffset%64) + int(tokenBytes)
	*(*[len(t.suffix)]byte)(t.buf[endOffset:]) = t.suffix
	endOffset += t.suffixBytes
	if t.hasFrame {
		binary.LittleEndian.PutUint64(t.buf[firstFrameOffset-8:], uint64(endOffset-firstFrameOffset))
	}
	return t.buf[:endOffset]
}

// hashBlocks fills hashes with the hashes of consecutive blocks of tokens, and returns the number of hashes
// computed. It stops at a block that needs the general encoder. Each digest is written directly to the
// parent's offset in t.buf, because an intermediate copy would delay the next block.
func (t *template) hashBlocks(hashes []Hash, parent *Hash, tokens []int64, sha *paddedSHA) int {
	if parent.sizeBytes != t.digestBytes {
		return 0
	}
	parentSlot := (*[sha256.Size]byte)(t.buf[t.parentOffset%64:])
	copy(parentSlot[:], parent.digestSlice())
	for i := range hashes {
		hash, data := &hashes[i], t.encodeBlock(tokens[i*t.blockSize:][:t.blockSize])
		switch {
		case data == nil:
			return i
		case t.digestBytes == xxhashBytes:
			digest := xxh3.Hash128(data)
			putXXHash(parentSlot, digest)
			*hash = Hash{sizeBytes: xxhashBytes}
			putXXHash(&hash.digest, digest)
		default:
			digest := sha.computeDigest(data)
			if digest == nil {
				return i
			}
			*parentSlot, hash.digest, hash.sizeBytes = *digest, *digest, sha256.Size
		}
	}
	return len(hashes)
}
