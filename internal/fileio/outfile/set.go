// Package outfile writes a command's output files atomically: either all files are written completely, or no file is
// changed.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// StdoutPath is the path that represents standard output.
const StdoutPath = "-"

var errDiscarded = errors.New("the output was discarded")

// A Set contains the outputs of one command. Files are written to hidden temporary paths, and Commit renames all of the
// files together. Discard may be called at any time from another goroutine.
type Set struct {
	mu          sync.Mutex
	inputs      []fs.FileInfo
	outputs     []*outputFile
	isDiscarded bool

	isStdoutReserved, ignoresClosedPipes bool
	isStderrInput                        atomic.Bool
	// pinnedFiles contains the files whose content no output may change.
	pinnedFiles []pinnedFile
}

// Options control how a regular file is created.
type Options struct {
	// RestrictPermissions limits a new file to the group and other permissions that all input files have.
	RestrictPermissions bool
	// CheckExisting, if set, may reject the replacement of the file at path.
	CheckExisting func(path string) error
}

// UncompressedExtension returns the extension of path in lowercase, ignoring a compression extension.
func UncompressedExtension(path string) string {
	return strings.ToLower(filepath.Ext(TrimCompressionExtension(path)))
}

// TrimCompressionExtension returns path without its .gz or .zst extension.
func TrimCompressionExtension(path string) string {
	extension := filepath.Ext(path)
	if lowerExtension := strings.ToLower(extension); lowerExtension == ".gz" || lowerExtension == ".zst" {
		return strings.TrimSuffix(path, extension)
	}
	return path
}

// Create opens an output at path. The output is buffered, and compressed if path ends in .gz or .zst.
func (s *Set) Create(path string) (*bufio.Writer, error) { return s.CreateWithOptions(path, Options{}) }

// CreateWithOptions is like Create, but applies options.
func (s *Set) CreateWithOptions(path string, options Options) (*bufio.Writer, error) {
	if path == "" {
		return nil, errors.New("an output path is empty; specify a file")
	}
	output := &outputFile{path: path, set: s, options: options}
	if err := s.openOutput(output); err != nil {
		return nil, output.wrapError(err)
	}
	var writer io.Writer = output
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case UncompressedExtension(path) == ".parquet":
		// Parquet is compressed internally, and its readers do not support outer compression.
	case extension == ".gz":
		output.compressor = gzip.NewWriter(writer)
	case extension == ".zst":
		encoder, err := zstd.NewWriter(writer, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		output.compressor = encoder
	}
	if output.compressor != nil {
		writer = output.compressor
	}
	output.buffer = bufio.NewWriterSize(writer, 64<<10)
	return output.buffer, nil
}

func (s *Set) openOutput(output *outputFile) (err error) {
	output.replacedInfo, err = s.resolveDestination(output)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isDiscarded {
		return errDiscarded
	}
	if slices.ContainsFunc(s.outputs, output.conflictsWith) {
		return errors.New("two outputs have this destination; use a separate destination for each")
	}
	if output.targetPath != "" {
		if err := s.createTemporaryFile(output); err != nil {
			return err
		}
	}
	s.outputs = append(s.outputs, output)
	return nil
}

// createTemporaryFile creates the file that Commit renames to output.targetPath.
func (s *Set) createTemporaryFile(output *outputFile) (err error) {
	for _, otherOutput := range s.outputs {
		if otherOutput.targetPath == output.targetPath {
			return errors.New("two outputs have this path; use a separate path for each")
		}
	}
	switch path := newTemporaryPath(output.targetPath); {
	case output.replacedInfo != nil:
		output.file, err = createReplacementFile(path, output.replacedInfo)
	case output.options.RestrictPermissions:
		output.file, err = createRestrictedFile(path, s.inputFiles())
	default:
		output.file, err = createRestrictedFile(path, nil)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("cannot create a file in the directory %s: %w; "+
			"make the directory writable, or choose another directory",
			filepath.Dir(output.targetPath), humanize.UnwrapPathError(err))
	}
	return err
}

// Finish flushes and closes every output created so far, but renames no file.
func (s *Set) Finish() error {
	s.mu.Lock()
	outputs := s.outputs
	s.mu.Unlock()
	// Flush without the lock, because writing to a pipe can block, and Discard must never wait for s.mu during such a
	// write.
	for _, output := range outputs {
		if err := output.flushAndClose(); err != nil {
			return err
		}
	}
	return nil
}

// Discard removes the temporary files that were not committed, and makes later calls of Create fail.
func (s *Set) Discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, output := range s.outputs {
		if output.targetPath != "" {
			// Errors from Close and Remove are ignored, because the command is exiting and already has an error to
			// report.
			_ = output.file.Close()
			_ = os.Remove(output.file.Name())
		}
	}
	s.outputs, s.isDiscarded = nil, true
}
