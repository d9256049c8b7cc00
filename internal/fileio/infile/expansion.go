package infile

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// An expansionLimiter limits an archive's decompressed size relative to its compressed size, so that a small
// file cannot take hours or exhaust memory. A nil *expansionLimiter has no limits.
type expansionLimiter struct {
	compressedBytes   atomic.Int64
	decompressedBytes int64
	recordCount       int64
}

func (l *expansionLimiter) addBytes(byteCount int) error {
	l.decompressedBytes += int64(byteCount)
	if l.decompressedBytes > limits.ArchiveBaseBytes+limits.MaxCompressionRatio*l.compressedBytes.Load() {
		return l.newLimitError(humanize.FormatBytes(l.decompressedBytes))
	}
	return nil
}

// addRecord counts a record or a skipped line.
func (l *expansionLimiter) addRecord() {
	if l != nil {
		l.recordCount++
	}
}

func (l *expansionLimiter) checkRecordCount() error {
	if l != nil && l.recordCount > limits.ArchiveBaseRecords+limits.MaxArchiveRecordsPerByte*l.compressedBytes.Load() {
		return l.newLimitError(humanize.FormatCount(l.recordCount, "line"))
	}
	return nil
}

func (l *expansionLimiter) newLimitError(expandedSize string) error {
	return fmt.Errorf("the archive exceeds the decompression limit: its first %s decompress to %s; "+
		"if the archive is valid, decompress it first", humanize.FormatBytes(l.compressedBytes.Load()), expandedSize)
}

// A compressedReader counts the bytes that a decompressor reads.
type compressedReader struct {
	reader io.Reader
	*expansionLimiter
}

func (r compressedReader) Read(buf []byte) (int, error) {
	byteCount, err := r.reader.Read(buf)
	// A decompressor skips empty members without returning, so the limit on padding is checked here.
	if r.compressedBytes.Add(int64(byteCount)) > limits.MaxArchiveOverheadBytes+2*r.decompressedBytes {
		return byteCount, errExcessivePadding
	}
	return byteCount, err
}

var errExcessivePadding = errors.New("excessive padding with almost no decompressed data")
