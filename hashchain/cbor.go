package hashchain

import (
	"encoding/binary"
	"math"
)

// CBOR's major types, shifted to their bit position in an item's initial byte, and CBOR's null.
const (
	cborUnsigned = 0 << 5
	cborNegative = 1 << 5
	cborBytes    = 2 << 5
	cborText     = 3 << 5
	cborArray    = 4 << 5
	cborNull     = 0xf6
)

// cborUint8Follows is the smallest argument that does not fit in an item's initial byte. In an initial byte, the values
// 24, 25, 26 and 27 indicate that an argument of 1, 2, 4 or 8 bytes follows.
const cborUint8Follows = 24

// A cborEncoder is an encoder that writes canonical CBOR.
type cborEncoder struct{ buf []byte }

func (c *cborEncoder) beginMessage()            { c.buf = c.buf[:0] }
func (c *cborEncoder) endMessage() []byte       { return c.buf }
func (c *cborEncoder) writeNone()               { c.buf = append(c.buf, cborNull) }
func (c *cborEncoder) writeTag(kind keyKind)    { c.writeString(kind.tag()) }
func (c *cborEncoder) beginTuple(itemCount int) { c.writeHead(cborArray, uint64(itemCount)) }
func (c *cborEncoder) endTuple(int)             {}

func (c *cborEncoder) writeHead(majorType byte, value uint64) {
	switch {
	case value < cborUint8Follows:
		c.buf = append(c.buf, majorType|byte(value))
	case value <= math.MaxUint8:
		c.buf = append(c.buf, majorType|cborUint8Follows, byte(value))
	case value <= math.MaxUint16:
		c.buf = binary.BigEndian.AppendUint16(append(c.buf, majorType|(cborUint8Follows+1)), uint16(value))
	case value <= math.MaxUint32:
		c.buf = binary.BigEndian.AppendUint32(append(c.buf, majorType|(cborUint8Follows+2)), uint32(value))
	default:
		c.buf = binary.BigEndian.AppendUint64(append(c.buf, majorType|(cborUint8Follows+3)), value)
	}
}

func (c *cborEncoder) writeInt(value int64) {
	if value < 0 {
		c.writeHead(cborNegative, uint64(-1-value))
	} else {
		c.writeHead(cborUnsigned, uint64(value))
	}
}

func (c *cborEncoder) writeInts(values []int64) {
	c.buf, values = appendTokenBatches(c.buf, values, encodeCBORBatch)
	for _, value := range values {
		c.writeInt(value)
	}
}

func (c *cborEncoder) writeBytes(digest []byte) {
	c.writeHead(cborBytes, uint64(len(digest)))
	c.buf = append(c.buf, digest...)
}

func (c *cborEncoder) writeString(text string) {
	c.writeHead(cborText, uint64(len(text)))
	c.buf = append(c.buf, text...)
}
