package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

type outputFile struct {
	path         string // the path from the command line
	targetPath   string // the rename destination; empty if the file is written in place
	file         *os.File
	compressor   io.WriteCloser // nil if the output is uncompressed
	buffer       *bufio.Writer
	set          *Set
	options      Options
	replacedInfo fs.FileInfo // describes the existing file at targetPath; nil for a new file
	isPipeClosed atomic.Bool
	isFinished   bool
	isRenamed    bool   // file has been renamed to targetPath
	backupPath   string // the path of the replaced file, during Commit
}

// wrapError adds the user-specified path to err. It returns nil if err is nil.
func (o *outputFile) wrapError(err error) error {
	if err == nil {
		return nil
	}
	err = humanize.UnwrapPathError(err)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		err = fmt.Errorf("%w; free disk space, or choose another path", err)
	}
	if o.path == StdoutPath {
		return fmt.Errorf("cannot write to standard output: %w", err)
	}
	return fmt.Errorf("cannot write %s: %w", o.path, err)
}

func (o *outputFile) flushAndClose() error {
	if o.isFinished {
		return nil
	}
	err := o.buffer.Flush()
	if err == nil && o.compressor != nil {
		err = o.compressor.Close()
	}
	if err == nil && o.targetPath != "" {
		err = o.wrapError(o.file.Sync())
	}
	if err == nil && o.file != os.Stdout {
		err = o.wrapError(o.file.Close())
	}
	o.isFinished = err == nil
	return err
}
