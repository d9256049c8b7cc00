package outfile

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"
)

// ReserveStdout records that the command will create an output on standard output after its computation.
func (s *Set) ReserveStdout() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStdoutReserved = true
}

// IgnoreClosedPipes makes the command continue after all readers have closed their pipes, for a command whose
// exit code is a result.
func (s *Set) IgnoreClosedPipes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ignoresClosedPipes = true
}

// Write writes data to the file. Only o.buffer and o.compressor call Write. A closed pipe is an error only if
// hasRemainingResult returns false.
func (o *outputFile) Write(data []byte) (int, error) {
	if o.isPipeClosed.Load() {
		return len(data), nil
	}
	writtenBytes, err := o.file.Write(data)
	if isWindowsBrokenPipe(err) {
		err = syscall.EPIPE
	}
	if errors.Is(err, syscall.EPIPE) && o.set.hasRemainingResult(o) {
		o.isPipeClosed.Store(true)
		return len(data), nil
	}
	return writtenBytes, o.wrapError(err)
}

// isWindowsBrokenPipe reports whether err is one of the errors that Windows returns instead of EPIPE.
func isWindowsBrokenPipe(err error) bool {
	const errorBrokenPipe, errorNoData = syscall.Errno(109), syscall.Errno(232)
	return runtime.GOOS == "windows" && (errors.Is(err, errorBrokenPipe) || errors.Is(err, errorNoData))
}

func (s *Set) hasRemainingResult(closedOutput *outputFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ignoresClosedPipes || s.isStdoutReserved && closedOutput.file != os.Stdout ||
		slices.ContainsFunc(s.outputs, func(output *outputFile) bool {
			return output != closedOutput && !output.isPipeClosed.Load()
		})
}
