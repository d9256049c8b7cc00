package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

const (
	// chunkBytes is the number of input bytes in which commas are located at once: one for each bit of a uint64.
	chunkBytes = 64
	// lowBits has the lowest bit of each byte set.
	lowBits = 0x0101010101010101
)

// A chunk is chunkBytes of input, and padding that allows a 64-bit load at each of their offsets.
type chunk [chunkBytes + 8]byte

// parseShortIntegers is the fast path of ReadIntegers. Starting at offset, it parses entries of up to seven digits that
// are followed by a comma. It returns the number of entries stored in destination, and the offset at which it stopped.
//
// The commas of a chunk are located first, so that parsing an entry does not wait for the length of the previous entry.
func parseShortIntegers[T int64 | uint64](buf []byte, offset int, destination []T) (parsedCount, endOffset int) {
	var paddedTail chunk
	for {
		input := &paddedTail
		if len(buf)-offset >= len(input) {
			input = (*chunk)(buf[offset:])
		} else {
			clear(input[copy(input[:], buf[offset:]):])
		}
		commaMask, entryOffset := input.findCommas(), uint(0)
		if commaMask == 0 {
			return parsedCount, offset
		}
		for ; commaMask != 0; commaMask &= commaMask - 1 {
			if input[entryOffset%chunkBytes] == ' ' {
				entryOffset++
			}
			commaOffset := uint(bits.TrailingZeros64(commaMask))
			digitCount := commaOffset - entryOffset
			word := binary.LittleEndian.Uint64(input[entryOffset%chunkBytes:]) ^ '0'*lowBits
			digits := word << ((64 - 8*digitCount) % 64)
			// The conditions are: the length, a byte that is not a digit, a leading zero, and a full destination.
			if digitCount-1 >= 7 || (digits+0x76*lowBits|digits)&(0x80*lowBits) != 0 ||
				byte(word) == 0 && digitCount > 1 || uint(parsedCount) >= uint(len(destination)) {
				return parsedCount, offset + int(entryOffset)
			}
			digits = (digits * (10<<8 + 1)) >> 8 & 0x00ff00ff00ff00ff
			digits = (digits * (100<<16 + 1)) >> 16 & 0x0000ffff0000ffff
			destination[parsedCount] = T((digits * (10000<<32 + 1)) >> 32)
			parsedCount, entryOffset = parsedCount+1, commaOffset+1
		}
		offset += int(entryOffset)
	}
}

// findCommas returns a mask in which bit i is set if c[i] is a comma.
func (c *chunk) findCommas() (commaMask uint64) {
	for offset := uint(0); offset < chunkBytes; offset += 8 {
		word := binary.LittleEndian.Uint64(c[offset:]) ^ ','*lowBits
		// The high bit is set in each zero byte of word. The multiplication gathers those bits in the highest byte.
		highBits := ^(word&(0x7f*lowBits) + 0x7f*lowBits | word) & (0x80 * lowBits)
		commaMask = commaMask>>8 | highBits*0x0002040810204081&(0xff<<56)
	}
	return commaMask
}
