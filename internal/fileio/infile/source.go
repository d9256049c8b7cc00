// Package infile reads a command's input files in any supported compression, text encoding and record format,
// and reports their errors with file, line and field.
package infile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A source is one input file that has not been opened yet.
type source struct {
	name      string
	sizeBytes int64 // -1 if unknown
	open      func() (io.ReadCloser, error)
}

func newStreamSource(name string, reader io.Reader) source {
	return source{name, -1, func() (io.ReadCloser, error) { return io.NopCloser(reader), nil }}
}

// newPathSource returns the source for the file at path, with an unknown size, or for standard input if path is "-".
func newPathSource(path string) source {
	if path == "-" {
		return newStreamSource(FormatInputName(path), os.Stdin)
	}
	return source{path, -1, func() (io.ReadCloser, error) { return os.Open(path) }}
}

// listSources expands path, which is "-", a file or a directory. A directory expands to its files that are
// not hidden, sorted by name in byte order.
func listSources(path string) ([]source, error) {
	if path == "-" {
		return []source{newPathSource(path)}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, wrapReadError(path, err)
	}
	if !info.IsDir() {
		return []source{newFileSource(path, info)}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, wrapReadError(path, err)
	}
	var sources []source
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		filePath := filepath.Join(path, entry.Name())
		info, err = os.Stat(filePath)
		if err != nil {
			return nil, wrapReadError(filePath, err)
		}
		if info.Mode().IsRegular() {
			sources = append(sources, newFileSource(filePath, info))
		}
	}
	if len(sources) == 0 {
		return nil, &Error{
			File:    path,
			Problem: "the directory has no files; specify a file, or the directory that directly contains the files",
		}
	}
	return sources, nil
}

func newFileSource(path string, info fs.FileInfo) source {
	input := newPathSource(path)
	// On some systems a path such as /dev/stdin shares the offset of its descriptor, and can be read only once.
	if info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/std") && !strings.HasPrefix(path, "/dev/fd/") {
		input.sizeBytes = info.Size()
	}
	return input
}

func wrapReadError(path string, err error) error {
	return fmt.Errorf("cannot read %s: %w", path, humanize.UnwrapPathError(err))
}
