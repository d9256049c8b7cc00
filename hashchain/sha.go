package hashchain

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"hash"
)

// A paddedSHA is a fast path for sha256.Sum256, which spends a third of its time on buffering, padding and
// copying for an encoded block of about 100 bytes. After a message that is already padded, the SHA-256 state
// equals the digest.
type paddedSHA struct {
	hash  serializableHash // nil if the hash state cannot be serialized
	state []byte
}

type serializableHash interface {
	hash.Hash
	encoding.BinaryAppender
}

// The SHA-256 padding has at most maxPaddingBytes bytes, and ends with the message length in lengthBytes bytes.
const maxPaddingBytes, lengthBytes = sha256.BlockSize + 8, 8

// stateMagic is the prefix of the serialized state format in which the digest words follow immediately.
const stateMagic = "sha\x03"

func newPaddedSHA() (sha paddedSHA) {
	sha.hash, _ = sha256.New().(serializableHash)
	sha.state = make([]byte, 0, 2*sha256.BlockSize)
	return sha
}

// computeDigest returns the SHA-256 of data. The digest is valid until the next call. computeDigest writes the padding
// into the spare capacity of data, and returns nil if the spare capacity is less than maxPaddingBytes or the serialized
// state has an unknown format.
func (p *paddedSHA) computeDigest(data []byte) *[sha256.Size]byte {
	dataBytes := len(data)
	if p.hash == nil || cap(data)-dataBytes < maxPaddingBytes {
		return nil
	}
	padding := (*[maxPaddingBytes]byte)(data[dataBytes:cap(data)])
	*padding = [len(padding)]byte{0x80}
	data = data[:(dataBytes+lengthBytes)/sha256.BlockSize*sha256.BlockSize+sha256.BlockSize]
	binary.BigEndian.PutUint64(data[len(data)-lengthBytes:], 8*uint64(dataBytes))

	p.hash.Reset()
	_, _ = p.hash.Write(data) // a hash's Write never fails
	var err error
	p.state, err = p.hash.AppendBinary(p.state[:0])
	if err != nil || len(p.state) < len(stateMagic)+sha256.Size || string(p.state[:len(stateMagic)]) != stateMagic {
		return nil
	}
	return (*[sha256.Size]byte)(p.state[len(stateMagic):])
}
