// Package command runs each kvlens command: from its parsed options, it reads the inputs and writes the report and the
// other output files.
package command

import (
	"errors"
	"io"
	"syscall"

	"github.com/kvlens/kvlens/internal/command/progress"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
)

// An Env contains the process-level dependencies of a command.
type Env struct {
	Files    *outfile.Set
	Progress *progress.Display
	// PrintWarning and PrintNote write message to standard error.
	PrintWarning, PrintNote func(message string)
	// IsStdoutTerminal is true if standard output is a terminal.
	IsStdoutTerminal bool
	// CanShowText reports whether messages may quote prompt text. A nil function is equivalent to false.
	CanShowText func() bool
	// stdin, if not nil, replaces os.Stdin. It is set only if standard input is the only trace.
	stdin io.Reader
}

// ErrCheckFailed means that the command completed and wrote its report, but a gate, an objective or a search failed.
var ErrCheckFailed = errors.New("the check failed")

// resolveCheckError returns the error of a command that has a check, where writeErr is the result of writing its
// report. A write error takes precedence over ErrCheckFailed, except for EPIPE, which has exit code 0.
func resolveCheckError(hasCheckFailed bool, writeErr error) error {
	if hasCheckFailed && (writeErr == nil || errors.Is(writeErr, syscall.EPIPE)) {
		return ErrCheckFailed
	}
	return writeErr
}
