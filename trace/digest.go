package trace

import (
	"encoding/binary"
	"encoding/hex"
	"slices"

	"lukechampine.com/blake3"

	"github.com/kvlens/kvlens/trace/internal/format"
)

// digestBatchBytes is the largest input that blake3 hashes without starting goroutines, whose overhead would exceed the
// speedup.
const digestBatchBytes = 48 << 10

// A digester hashes decoded requests, independent of the file syntax.
//
// Stored reports contain the digest, so the encoding must never change. Each field with a value is encoded as a tag
// and the value. A new field can use a new tag without changing the digest of traces without the field.
type digester struct {
	hash         *blake3.Hasher
	pendingBytes []byte
}

func newDigester() *digester { return &digester{hash: blake3.New(32, nil)} }

// addRequest hashes request. If forkedDigest is not nil, the caller has added the scalar fields to forkedDigest, and
// forkedDigest receives the lists without a second encoding.
func (d *digester) addRequest(request *format.Request, forkedDigest *digester) {
	d.addFields(request)
	listsOffset := len(d.pendingBytes)
	addList(d, 'H', request.HashIDs)
	addList(d, 'P', request.PromptTokenIDs)
	addList(d, 'O', request.OutputTokenIDs)
	if forkedDigest != nil {
		forkedDigest.pendingBytes = append(forkedDigest.pendingBytes, d.pendingBytes[listsOffset:]...)
		forkedDigest.flushBatches()
	}
	d.flushBatches()
}

func (d *digester) addFields(request *format.Request) {
	d.addNumber('R', int64(request.InputLength), true)
	d.addNumber('o', int64(request.OutputLength), true)
	d.addNumber('t', request.TimestampMicros, request.HasTimestamp)
	d.addNumber('d', request.DelayMicros, request.HasDelay)
	d.addNumber('p', request.Priority, request.Priority != 0)
	d.addNumber('c', int64(request.CachedTokens), request.HasCachedTokens)
	d.addNumber('b', int64(request.TraceBlockSize), len(request.HashIDs) > 0)
	d.addText('i', request.ID, true)
	d.addText('s', request.SessionID, request.SessionID != "")
	d.addText('x', request.CacheSalt, request.CacheSalt != "")
	d.addText('K', request.ExtraKey, request.ExtraKey != "")
	d.addText('g', request.ParentSessionID, request.ParentSessionID != "")
	d.addText('k', request.Continues, request.Continues != "")
	d.addText('r', request.Replica, request.Replica != "")
	d.addNumber('v', int64(request.PrivateTokens), request.PrivateTokens > 0)
	d.addNumber('y', int64(request.SystemTokens), request.SystemTokens > 0)
	d.addNumber('N', 1, request.LaterChoice)
	d.addNumber('U', 1, request.ReuseOutput)
	d.addText('u', format.UnitBytes, request.Bytes)
	for _, id := range request.After {
		d.addText('a', id, true)
	}
	d.addText('l', request.LoRA.Name, request.LoRA.Name != "")
	d.addNumber('n', request.LoRA.ID, request.LoRA.ID != 0)
	d.addText('f', request.LoRA.Path, request.LoRA.Path != "")
	for _, media := range request.Media {
		d.addText('m', media.ID, true)
		d.addNumber('[', int64(media.Offset), true)
		d.addNumber(']', int64(media.Length), true)
	}
	d.addNumber('w', int64(request.Embeds.RowBytes), request.Embeds.RowBytes > 0)
	d.addText('e', string(request.Embeds.Data), request.Embeds.RowBytes > 0)
}

func (d *digester) flushBatches() {
	remainder := d.pendingBytes
	for ; len(remainder) >= digestBatchBytes; remainder = remainder[digestBatchBytes:] {
		_, _ = d.hash.Write(remainder[:digestBatchBytes]) // a hash write cannot fail
	}
	if len(remainder) < len(d.pendingBytes) {
		d.pendingBytes = append(d.pendingBytes[:0], remainder...)
	}
}

func (d *digester) addNumber(tag byte, value int64, isPresent bool) {
	if isPresent {
		d.pendingBytes = binary.AppendVarint(append(d.pendingBytes, tag), value)
	}
}

func (d *digester) addText(tag byte, text string, isPresent bool) {
	if isPresent {
		d.addNumber(tag, int64(len(text)), true)
		d.pendingBytes = append(d.pendingBytes, text...)
	}
}

// addList encodes list with four bytes per entry if all entries fit in 32 bits, and otherwise with eight bytes.
func addList[T int64 | uint64](digest *digester, tag byte, list []T) {
	if len(list) == 0 {
		return
	}
	digest.addNumber(tag, int64(len(list)), true)
	startOffset := len(digest.pendingBytes)
	digest.pendingBytes = slices.Grow(append(digest.pendingBytes, 4), 4*len(list))[:startOffset+1+4*len(list)]
	var combinedBits uint64
	output, remainder := digest.pendingBytes[startOffset+1:], list
	// The loop is unrolled, and the loop condition eliminates the bounds checks.
	for ; len(remainder) >= 4 && len(output) >= 16; remainder, output = remainder[4:], output[16:] {
		combinedBits |= uint64(remainder[0] | remainder[1] | remainder[2] | remainder[3])
		binary.LittleEndian.PutUint64(output, uint64(remainder[0])|uint64(remainder[1])<<32)
		binary.LittleEndian.PutUint64(output[8:], uint64(remainder[2])|uint64(remainder[3])<<32)
	}
	for i, value := range remainder {
		combinedBits |= uint64(value)
		binary.LittleEndian.PutUint32(output[4*i:], uint32(value))
	}
	if combinedBits>>32 != 0 {
		digest.pendingBytes = append(digest.pendingBytes[:startOffset], 8)
		for _, value := range list {
			digest.pendingBytes = binary.LittleEndian.AppendUint64(digest.pendingBytes, uint64(value))
		}
	}
}

func (d *digester) computeDigest() string {
	_, _ = d.hash.Write(d.pendingBytes)
	return "blake3:" + hex.EncodeToString(d.hash.Sum(nil))
}
