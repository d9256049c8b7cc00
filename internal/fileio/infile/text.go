package infile

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A textReader decodes text to UTF-8 according to its byte order mark, and removes the mark. Text without a
// byte order mark is unchanged.
type textReader struct {
	encodedReader *bufio.Reader
	decodedReader io.Reader
}

func newTextReader(encodedReader *bufio.Reader) textReader {
	return textReader{encodedReader, transform.NewReader(encodedReader, unicode.BOMOverride(transform.Nop))}
}

// Read returns all bytes that are available without blocking. A transform.Reader alone returns 4 KiB per
// call, and callers interpret a short read as a pipe that has no more data yet.
func (t textReader) Read(buf []byte) (totalBytes int, err error) {
	for {
		byteCount, err := t.decodedReader.Read(buf[totalBytes:])
		totalBytes += byteCount
		if err != nil || totalBytes == len(buf) || t.encodedReader.Buffered() == 0 {
			return totalBytes, err
		}
	}
}
