package infile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// FormatInputName returns the name for path in messages.
func FormatInputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// IsStream reports whether path can be read only once.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

var compressionExtensions = []string{"", ".gz", ".zst"}

// FindFile returns the path of the file called name in directory, with or without a compression extension, or "" if no
// such file exists.
func FindFile(directory, name string) string {
	for _, extension := range compressionExtensions {
		path := filepath.Join(directory, name+extension)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// HasFileName reports whether the base name of path is name, with or without a compression extension.
func HasFileName(path, name string) bool {
	extension, ok := strings.CutPrefix(filepath.Base(path), name)
	return ok && slices.Contains(compressionExtensions, extension)
}

// ErrTooLarge is wrapped by the error for a file that is longer than maxBytes.
var ErrTooLarge = errors.New("the file exceeds the limit")

// ReadText returns the content of the file at path, or of standard input for "-", decompressed and in UTF-8.
// The returned error wraps its cause directly, for errors.Unwrap.
func ReadText(path string, maxBytes int64) ([]byte, error) {
	file, err := newPathSource(path).openDecoded(nil)
	if err != nil {
		return nil, wrapReadError(FormatInputName(path), err)
	}
	defer file.close()
	return readAtMost(file, path, maxBytes)
}

// ReadRawBytes is like ReadText, but does not decompress or decode, so that the caller can read records from the
// bytes more than once.
func ReadRawBytes(path string, maxBytes int64) ([]byte, error) {
	file, err := newPathSource(path).open()
	if err != nil {
		return nil, wrapReadError(path, err)
	}
	defer func() { _ = file.Close() }() // closing a read-only file cannot lose data
	return readAtMost(file, path, maxBytes)
}

func readAtMost(reader io.Reader, path string, maxBytes int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, maxBytes+1))
	if err == nil && int64(len(data)) > maxBytes {
		err = fmt.Errorf("%w of %s", ErrTooLarge, humanize.FormatBytes(maxBytes))
	}
	if err != nil {
		return nil, wrapReadError(FormatInputName(path), err)
	}
	return data, nil
}
