package outfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A pinnedFile is a file that may be an input, although it is not an input argument.
type pinnedFile struct {
	info  fs.FileInfo
	cause error
}

// PinContent makes Commit fail with cause if an output would change the content of the file at path. Commit still
// succeeds if the output has identical bytes, because no data is lost.
func (s *Set) PinContent(path string, cause error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		s.pinnedFiles = append(s.pinnedFiles, pinnedFile{info, cause})
	}
}

// checkPinnedFiles returns an error if output, which must be finished, would change the content of a pinned file.
func (s *Set) checkPinnedFiles(output *outputFile) error {
	for _, entry := range s.pinnedFiles {
		if os.SameFile(entry.info, output.replacedInfo) && !hasEqualContent(output.targetPath, output.file.Name()) {
			return output.wrapError(entry.cause)
		}
	}
	return nil
}

func hasEqualContent(firstPath, secondPath string) bool {
	firstFile, firstErr := os.Open(firstPath)
	secondFile, secondErr := os.Open(secondPath)
	defer func() { _, _ = firstFile.Close(), secondFile.Close() }() // closing a read-only file cannot lose data
	if firstErr != nil || secondErr != nil {
		return false
	}
	_, isEqual := compareStream(firstFile, secondFile)
	return isEqual
}

// WatchPipe returns a reader with the bytes of pipe. If the bytes of pipe equal the content of the existing file at
// outputPath, as in "cat FILE | kvlens - -o FILE", WatchPipe pins outputPath with PinContent. Call release after the
// last read.
func (s *Set) WatchPipe(pipe io.Reader, outputPath string) (_ io.Reader, release func()) {
	if info, err := os.Stat(outputPath); err != nil || !info.Mode().IsRegular() {
		return pipe, func() {}
	}
	file, err := os.Open(outputPath)
	if err != nil {
		return pipe, func() {} // an unreadable file is not the source of the pipe
	}
	rewoundReader, isEqual := compareStream(pipe, file)
	if isEqual {
		s.PinContent(outputPath, errors.New("standard input has the content of this file, "+
			"so the file is also an input; choose another path"))
	}
	return rewoundReader, func() { _ = file.Close() } // closing a read-only file cannot lose data
}

// compareStream reads stream up to its first difference from file, and reports whether their contents are
// equal. rewoundReader yields the complete stream. It reads the equal prefix from file, so that at most one
// chunk is buffered.
func compareStream(stream io.Reader, file io.ReaderAt) (rewoundReader io.Reader, isEqual bool) {
	const chunkBytes = 64 << 10
	streamChunk, fileChunk := make([]byte, chunkBytes), make([]byte, chunkBytes)
	for offset := int64(0); ; {
		streamBytes, err := stream.Read(streamChunk)
		// At the end of the stream, reading one byte detects a longer file.
		fileBytes, _ := file.ReadAt(fileChunk[:max(streamBytes, 1)], offset)
		isEqual = bytes.Equal(streamChunk[:streamBytes], fileChunk[:fileBytes])
		if !isEqual || err != nil {
			rewoundReader = io.MultiReader(io.NewSectionReader(file, 0, offset),
				bytes.NewReader(streamChunk[:streamBytes]), stream)
			return rewoundReader, isEqual && errors.Is(err, io.EOF)
		}
		offset += int64(streamBytes)
	}
}
