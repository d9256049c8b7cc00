package trace

import (
	"errors"

	"github.com/kvlens/kvlens/internal/fileio/infile"
)

// An Error describes invalid content in a trace.
type Error struct {
	File  string
	Line  int    // 1-based, or 0 if the error applies to the entire file
	Field string // empty if the error applies to the entire line
	// Problem describes the error and the recommended correction.
	Problem string
	// Excerpt, if not empty, quotes the input text that Problem omits. The text may be part of a prompt, so the Error
	// method omits Excerpt.
	Excerpt string
}

func (e *Error) Error() string { return (*infile.Error)(e).Error() }

// convertError converts an *infile.Error in the chain of err to *Error, and returns any other err unchanged.
func convertError(err error) error {
	if contentErr, ok := errors.AsType[*infile.Error](err); ok {
		return (*Error)(contentErr)
	}
	return err
}
