package infile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// unsupportedFileTypes lists the file types that users mistake for a trace, with their magic bytes.
var unsupportedFileTypes = []struct{ magic, problem string }{
	{"PK\x03\x04", "the file is a zip archive or a spreadsheet; extract the trace, or save the sheet as CSV"},
	{"BZh", "the file is a bzip2 archive, which is unsupported; decompress it, or use gzip or zstd"},
	{"\xfd7zXZ", "the file is an xz archive, which is unsupported; decompress it, or use gzip or zstd"},
	{"\x04\x22\x4d\x18", "the file is an lz4 archive, which is unsupported; decompress it, or use gzip or zstd"},
	{"PAR1", "the file is a Parquet file; export it as JSON Lines"},
	{"\xff\xfe\x00\x00", "the text is UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "the text is UTF-32; save it as UTF-8"},
	{"version https://git-lfs", "the file is a Git LFS pointer; fetch the file with git lfs pull"},
}

// A decodedFile reads a file's content decompressed and as UTF-8.
type decodedFile struct {
	io.Reader
	// limiter is nil unless the file is compressed.
	limiter *expansionLimiter
	// close frees the decompressor, and also closes a file from openDecoded.
	close func()
}

// openDecoded opens s for reading as decompressed UTF-8. Every input is opened with openDecoded. counter, if not nil,
// counts the bytes before decompression.
func (s source) openDecoded(counter *byteCounter) (decodedFile, error) {
	file, err := s.open()
	if err != nil {
		return decodedFile{}, err
	}
	var rawReader io.Reader = file
	if counter != nil {
		counter.reader, rawReader = file, counter
	}
	textFile, err := decodeStream(rawReader)
	if err != nil {
		_ = file.Close() // closing a read-only file cannot lose data
		return decodedFile{}, err
	}
	releaseDecompressor := textFile.close
	textFile.close = func() {
		releaseDecompressor()
		_ = file.Close()
	}
	return textFile, nil
}

// bufferBytes is the size of a read from a file or a decompressor.
const bufferBytes = 64 << 10

// decodeStream decompresses rawReader if it starts with the magic bytes of gzip or zstd, and decodes the text to UTF-8.
func decodeStream(rawReader io.Reader) (file decodedFile, err error) {
	reader := bufio.NewReaderSize(rawReader, bufferBytes)
	format := detectCompression(reader)
	file.close = func() {}
	if format != "" {
		decompressor, err := openArchive(format, reader)
		if err != nil {
			return file, err
		}
		reader, file.limiter = bufio.NewReaderSize(decompressor, bufferBytes), &decompressor.limiter
		file.close = func() { _ = decompressor.decompressor.Close() } // Read has already returned any error
	}
	if err := checkFileType(reader); err != nil {
		file.close()
		return file, err
	}
	file.Reader = newTextReader(reader)
	return file, nil
}

// checkFileType returns an error for the file types that users mistake for a supported input.
func checkFileType(reader *bufio.Reader) error {
	// Uncompressed JSON is recognized from its first byte. A longer Peek could block on a pipe.
	if prefix, _ := reader.Peek(4); isUnmarkedUTF16(prefix) {
		return errUnmarkedUTF16
	} else if bytes.HasPrefix(prefix, []byte("{")) {
		return nil
	}
	const tarMagic, tarMagicOffset = "ustar", 257
	prefix, err := reader.Peek(tarMagicOffset + len(tarMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, fileType := range unsupportedFileTypes {
		if bytes.HasPrefix(prefix, []byte(fileType.magic)) {
			return errors.New(fileType.problem)
		}
	}
	switch {
	case detectCompression(reader) != "":
		return errors.New("the file is a nested archive; decompress the outer archive first")
	case len(prefix) > tarMagicOffset && string(prefix[tarMagicOffset:]) == tarMagic && prefix[tarMagicOffset-1] == 0:
		return errors.New("the file is a tar archive; extract it, and specify the directory")
	}
	return nil
}
