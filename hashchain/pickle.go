package hashchain

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// The opcodes of pickle protocol 5, with CPython's names.
const (
	opProto           = 0x80
	opFrame           = 0x95
	opStop            = '.'
	opNone            = 'N'
	opBinInt1         = 'K'
	opBinInt2         = 'M'
	opBinInt          = 'J'
	opLong1           = 0x8a
	opShortBinBytes   = 'C'
	opShortBinUnicode = 0x8c
	opBinUnicode      = 'X'
	opMark            = '('
	opTuple           = 't'
	opTuple1          = 0x85 // opTuple1+1 and opTuple1+2 are for tuples of two and three items
	opMemoize         = 0x94
	opBinGet          = 'h'
	opLongBinGet      = 'j'
)

const (
	pickleProtocol = 5
	// CPython ends a frame that has reached targetFrameBytes, and omits the header of a frame that is shorter
	// than minFrameBytes.
	targetFrameBytes, minFrameBytes = 1 << 16, 4
	frameHeaderBytes                = 9
	// firstFrameOffset is the offset of the first frame's contents.
	firstFrameOffset = 2 + frameHeaderBytes
)

// A pickleEncoder is an encoder whose output equals that of CPython's pickle.dumps.
type pickleEncoder struct {
	buf         []byte
	frameOffset int // the offset in buf of the open frame's contents
	memoSize    int // the number of entries in the memo
	// internedStrings contains the written strings that are the same Python object at every use. Pickle
	// writes back-references by object identity, never by value equality.
	internedStrings []internedString
}

type internedString struct {
	text      string
	memoIndex int
}

func (p *pickleEncoder) beginMessage() {
	p.buf, p.memoSize, p.internedStrings = append(p.buf[:0], opProto, pickleProtocol), 0, p.internedStrings[:0]
	p.openFrame()
}

func (p *pickleEncoder) endMessage() []byte {
	p.buf = append(p.buf, opStop)
	p.closeFrame()
	return p.buf
}

func (p *pickleEncoder) openFrame() {
	p.buf = append(p.buf, opFrame, 0, 0, 0, 0, 0, 0, 0, 0)
	p.frameOffset = len(p.buf)
}

func (p *pickleEncoder) closeFrame() {
	if frameBytes := len(p.buf) - p.frameOffset; frameBytes >= minFrameBytes {
		binary.LittleEndian.PutUint64(p.buf[p.frameOffset-8:], uint64(frameBytes))
	} else {
		p.buf = slices.Delete(p.buf, p.frameOffset-frameHeaderBytes, p.frameOffset)
	}
}

// splitFullFrame starts a new frame if the open frame is full. CPython splits a frame only before writing a value.
func (p *pickleEncoder) splitFullFrame() {
	if len(p.buf)-p.frameOffset >= targetFrameBytes {
		p.closeFrame()
		p.openFrame()
	}
}

func (p *pickleEncoder) memoize() {
	p.buf = append(p.buf, opMemoize)
	p.memoSize++
}

func (p *pickleEncoder) writeNone() {
	p.splitFullFrame()
	p.buf = append(p.buf, opNone)
}

func (p *pickleEncoder) writeInt(value int64) {
	p.splitFullFrame()
	switch {
	case 0 <= value && value <= math.MaxUint8:
		p.buf = append(p.buf, opBinInt1, byte(value))
	case 0 <= value && value <= math.MaxUint16:
		p.buf = binary.LittleEndian.AppendUint16(append(p.buf, opBinInt2), uint16(value))
	case value == int64(int32(value)):
		p.buf = binary.LittleEndian.AppendUint32(append(p.buf, opBinInt), uint32(value))
	default:
		sizeBytes := bits.Len64(uint64(value^value>>63))/8 + 1 // including the sign bit
		p.buf = binary.LittleEndian.AppendUint64(append(p.buf, opLong1, byte(sizeBytes)), uint64(value))
		p.buf = p.buf[:len(p.buf)-8+sizeBytes]
	}
}

func (p *pickleEncoder) writeInts(values []int64) {
	if len(p.buf)-p.frameOffset+maxTokenBytes*len(values) < targetFrameBytes {
		p.buf, values = appendTokenBatches(p.buf, values, encodePickleBatch)
	}
	for _, value := range values {
		p.writeInt(value)
	}
}

// writeBytes writes digest, which must be shorter than 256 bytes.
func (p *pickleEncoder) writeBytes(digest []byte) {
	p.splitFullFrame()
	p.buf = append(append(p.buf, opShortBinBytes, byte(len(digest))), digest...)
	p.memoize()
}

// writeString writes a string from a request. In the engine, text is a new Python object, except that CPython interns
// strings of a single Latin-1 character.
func (p *pickleEncoder) writeString(text string) {
	if firstRune, sizeBytes := utf8.DecodeRuneInString(text); sizeBytes == len(text) && firstRune <= 0xff {
		p.writeInternedString(text)
	} else {
		p.writeNewString(text)
	}
}

func (p *pickleEncoder) writeTag(kind keyKind) { p.writeInternedString(kind.tag()) }

func (p *pickleEncoder) writeInternedString(text string) {
	i := slices.IndexFunc(p.internedStrings, func(entry internedString) bool { return entry.text == text })
	if i < 0 {
		p.internedStrings = append(p.internedStrings, internedString{text, p.memoSize})
		p.writeNewString(text)
		return
	}
	p.splitFullFrame()
	if memoIndex := p.internedStrings[i].memoIndex; memoIndex <= math.MaxUint8 {
		p.buf = append(p.buf, opBinGet, byte(memoIndex))
	} else {
		p.buf = binary.LittleEndian.AppendUint32(append(p.buf, opLongBinGet), uint32(memoIndex))
	}
}

func (p *pickleEncoder) writeNewString(text string) {
	p.splitFullFrame()
	isUnframed := len(text) >= targetFrameBytes
	if isUnframed {
		p.closeFrame()
	}
	if len(text) <= math.MaxUint8 {
		p.buf = append(p.buf, opShortBinUnicode, byte(len(text)))
	} else {
		p.buf = binary.LittleEndian.AppendUint32(append(p.buf, opBinUnicode), uint32(len(text)))
	}
	p.buf = append(p.buf, text...)
	if isUnframed {
		p.openFrame()
	}
	p.memoize()
}

func (p *pickleEncoder) beginTuple(itemCount int) {
	p.splitFullFrame()
	if itemCount > 3 {
		p.buf = append(p.buf, opMark)
	}
}

func (p *pickleEncoder) endTuple(itemCount int) {
	if itemCount > 3 {
		p.buf = append(p.buf, opTuple)
	} else {
		p.buf = append(p.buf, opTuple1+byte(itemCount-1))
	}
	p.memoize()
}
