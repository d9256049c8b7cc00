package hashchain

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

const xxhashBytes = 16

// A Hash is a digest of 32 bytes, or of 16 bytes under the xxhash algorithms. Hashes are comparable with ==
// and can be map keys. The zero Hash represents no digest.
type Hash struct {
	digest    [sha256.Size]byte
	sizeBytes uint8
}

// HashFromBytes converts digest, which must have 16 or 32 bytes, to a Hash.
func HashFromBytes(digest []byte) (Hash, error) {
	var hash Hash
	if len(digest) != xxhashBytes && len(digest) != sha256.Size {
		return hash, fmt.Errorf("a hash must have %d or %d bytes, not %d", xxhashBytes, sha256.Size, len(digest))
	}
	hash.sizeBytes = uint8(copy(hash.digest[:], digest))
	return hash, nil
}

// Bytes returns a copy of the digest.
func (h Hash) Bytes() []byte { return slices.Clone(h.digestSlice()) }

// String returns the digest in lowercase hex.
func (h Hash) String() string { return hex.EncodeToString(h.digestSlice()) }

// AppendText appends the digest in lowercase hex. It never fails.
func (h Hash) AppendText(text []byte) ([]byte, error) {
	return hex.AppendEncode(text, h.digestSlice()), nil
}

// MarshalText returns the digest in lowercase hex. It never fails.
func (h Hash) MarshalText() ([]byte, error) { return h.AppendText(nil) }

// UnmarshalText parses a digest in hex. Empty text yields the zero Hash.
func (h *Hash) UnmarshalText(text []byte) error {
	digest, err := hex.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("a hash must be hexadecimal: %w", err)
	}
	*h = (Hash{})
	if len(digest) > 0 {
		*h, err = HashFromBytes(digest)
	}
	return err
}

// VLLMEvent returns the integer that represents h in vLLM's KV events: the last eight bytes of the digest.
func (h Hash) VLLMEvent() uint64 { return binary.BigEndian.Uint64(h.digest[max(h.sizeBytes, 8)-8:]) }

// SGLangEvent returns the integer that represents h in SGLang's KV events: the first eight bytes of the
// digest, as a signed integer.
func (h Hash) SGLangEvent() int64 { return int64(binary.BigEndian.Uint64(h.digest[:])) }

func (h *Hash) digestSlice() []byte { return h.digest[:h.sizeBytes] }

// computeDigest sets h to the XXH3-128 of data if useXXHash is set, and otherwise to the SHA-256.
func (h *Hash) computeDigest(data []byte, useXXHash bool) {
	if !useXXHash {
		h.digest, h.sizeBytes = sha256.Sum256(data), sha256.Size
		return
	}
	*h = Hash{sizeBytes: xxhashBytes}
	putXXHash(&h.digest, xxh3.Hash128(data))
}

func putXXHash(destination *[sha256.Size]byte, digest xxh3.Uint128) {
	binary.BigEndian.PutUint64(destination[:], digest.Hi)
	binary.BigEndian.PutUint64(destination[8:], digest.Lo)
}
