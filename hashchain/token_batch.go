package hashchain

import (
	"encoding/binary"
	"slices"
)

// Token ids account for most bytes of an encoded block. Their fast path does not branch on a token's width, which is
// unpredictable in real text: each token is written as a 64-bit word, and the next token overwrites the excess bytes.

// A batchBuffer has capacity for maxBatchTokens tokens of maxTokenBytes bytes each. A uint8 index into a batchBuffer
// needs no bounds check.
type batchBuffer [256 + 8]byte

const maxBatchTokens, maxTokenBytes = 48, 5

// A batchEncoder encodes tokens into buf, and returns the encoded length. It reports whether all tokens are
// from 0 to 2^31-1; otherwise the output is invalid.
type batchEncoder func(buf *batchBuffer, tokens []int64) (byteCount uint8, ok bool)

// appendTokenBatches appends tokens to buf up to the first batch that encodeBatch cannot encode, and returns
// the remaining tokens.
func appendTokenBatches(buf []byte, tokens []int64, encodeBatch batchEncoder) (_ []byte, remainingTokens []int64) {
	for len(tokens) > 0 {
		buf = slices.Grow(buf, len(batchBuffer{}))
		batch := tokens[:min(len(tokens), maxBatchTokens)]
		byteCount, ok := encodeBatch((*batchBuffer)(buf[len(buf):cap(buf)]), batch)
		if !ok {
			break
		}
		buf, tokens = buf[:len(buf)+int(byteCount)], tokens[len(batch):]
	}
	return buf, tokens
}

// A tokenEncodingTable describes the encoding of a token by width class: the number of the bounds 2^16, 2^8
// and, for CBOR, 24 that are less than or equal to the token.
type tokenEncodingTable struct {
	// In pickle, the token follows picklePrefix in a little-endian word. In CBOR, the token times cborScale
	// follows cborPrefix in a big-endian word, whose otherwise unused last byte contains the encoded length.
	picklePrefix, cborPrefix, cborScale [4]uint64
	pickleBytes                         [4]uint8
}

var tokenEncodings = &tokenEncodingTable{
	picklePrefix: [4]uint64{opBinInt1, opBinInt2, opBinInt},
	pickleBytes:  [4]uint8{2, 3, 5},
	cborPrefix:   [4]uint64{1, cborUint8Follows<<56 | 2, (cborUint8Follows+1)<<56 | 3, (cborUint8Follows+2)<<56 | 5},
	cborScale:    [4]uint64{1 << 56, 1 << 48, 1 << 40, 1 << 24},
}

// cborWidthClasses has the CBOR width class of a token at the index min(token, 2^16)/8; every bound is a multiple of 8.
// One lookup is faster than three comparisons.
var cborWidthClasses = func() (widthClasses [1<<16/8 + 1]uint8) {
	for i := range widthClasses {
		token := int64(8 * i)
		widthClasses[i] = uint8(isAtLeast(token, cborUint8Follows) + isAtLeast(token, 1<<8) + isAtLeast(token, 1<<16))
	}
	return widthClasses
}()

// isAtLeast returns 1 if token >= bound, and otherwise 0. The addition and shift are faster than bits.Len.
func isAtLeast(token int64, bound uint32) uint32 { return (uint32(token) + (1<<31 - bound)) >> 31 }

// putPickle writes token at offset in buf, and returns the offset after the token.
func (e *tokenEncodingTable) putPickle(buf *batchBuffer, offset uint8, token int64) uint8 {
	widthClass := isAtLeast(token, 1<<8) + isAtLeast(token, 1<<16)
	binary.LittleEndian.PutUint64(buf[offset:], e.picklePrefix[widthClass]|uint64(token)<<8)
	return offset + e.pickleBytes[widthClass]
}

func (e *tokenEncodingTable) putCBOR(buf *batchBuffer, offset uint8, token int64) uint8 {
	widthClass := cborWidthClasses[min(uint64(token)/8, 1<<16/8)] % 4
	word := e.cborPrefix[widthClass] | uint64(token)*e.cborScale[widthClass]
	binary.BigEndian.PutUint64(buf[offset:], word)
	return offset + uint8(word)
}

// encodePickleBatch is the batchEncoder for pickle. The loop is unrolled four times for speed.
func encodePickleBatch(buf *batchBuffer, tokens []int64) (byteCount uint8, ok bool) {
	encodings, tokenBits, i := tokenEncodings, int64(0), 0
	for ; i < len(tokens)-3; i += 4 {
		group := (*[4]int64)(tokens[i:])
		tokenBits |= group[0] | group[1] | group[2] | group[3]
		byteCount = encodings.putPickle(buf, byteCount, group[0])
		byteCount = encodings.putPickle(buf, byteCount, group[1])
		byteCount = encodings.putPickle(buf, byteCount, group[2])
		byteCount = encodings.putPickle(buf, byteCount, group[3])
	}
	for _, token := range tokens[i:] {
		byteCount, tokenBits = encodings.putPickle(buf, byteCount, token), tokenBits|token
	}
	return byteCount, tokenBits>>31 == 0
}

// encodeCBORBatch is the batchEncoder for CBOR. It duplicates encodePickleBatch, because a shared function
// would prevent the inlining of putPickle and putCBOR.
func encodeCBORBatch(buf *batchBuffer, tokens []int64) (byteCount uint8, ok bool) {
	encodings, tokenBits, i := tokenEncodings, int64(0), 0
	for ; i < len(tokens)-3; i += 4 {
		group := (*[4]int64)(tokens[i:])
		tokenBits |= group[0] | group[1] | group[2] | group[3]
		byteCount = encodings.putCBOR(buf, byteCount, group[0])
		byteCount = encodings.putCBOR(buf, byteCount, group[1])
		byteCount = encodings.putCBOR(buf, byteCount, group[2])
		byteCount = encodings.putCBOR(buf, byteCount, group[3])
	}
	for _, token := range tokens[i:] {
		byteCount, tokenBits = encodings.putCBOR(buf, byteCount, token), tokenBits|token
	}
	return byteCount, tokenBits>>31 == 0
}
