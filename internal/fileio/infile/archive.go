package infile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// detectCompression returns "gzip", "zstd" or "", according to the magic bytes at the start of reader.
func detectCompression(reader *bufio.Reader) string {
	switch prefix, _ := reader.Peek(4); {
	case bytes.HasPrefix(prefix, []byte("\x1f\x8b")):
		return "gzip"
	case string(prefix) == "\x28\xb5\x2f\xfd":
		return "zstd"
	// pzstd starts its output with a skippable frame.
	case len(prefix) == 4 && prefix[0]&0xf0 == 0x50 && string(prefix[1:]) == "\x2a\x4d\x18":
		return "zstd"
	}
	return ""
}

// An archiveReader decompresses a file, and adds context and hints to the decompressor's errors.
type archiveReader struct {
	format       string
	decompressor io.ReadCloser
	limiter      expansionLimiter
}

func openArchive(format string, rawReader io.Reader) (_ *archiveReader, err error) {
	archive := &archiveReader{format: format}
	bufferedReader := bufio.NewReaderSize(compressedReader{rawReader, &archive.limiter}, 32<<10)
	if format == "gzip" {
		archive.decompressor, err = gzip.NewReader(bufferedReader)
		return archive, archive.wrapError(err)
	}
	decoder, err := zstd.NewReader(bufferedReader, zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderMaxWindow(limits.MaxZstdWindowBytes))
	if err == nil {
		archive.decompressor = decoder.IOReadCloser()
	}
	return archive, archive.wrapError(err)
}

func (a *archiveReader) Read(buf []byte) (int, error) {
	byteCount, err := a.decompressor.Read(buf)
	if err != nil {
		return byteCount, a.wrapError(err)
	}
	return byteCount, a.limiter.addBytes(byteCount)
}

func (a *archiveReader) wrapError(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s archive is truncated; copy or download it again", a.format)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd archive is corrupt, or its window exceeds the limit of %s; copy it again, "+
			"or decompress it first", humanize.FormatBytes(int64(limits.MaxZstdWindowBytes)))
	}
	return fmt.Errorf("the %s archive is corrupt (%w); copy or download it again", a.format, err)
}
