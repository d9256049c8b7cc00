package command

import (
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/trace"
)

// AddExcerpt appends the input excerpt of a record error to err. If messages must not quote prompt text, it appends a
// hint about --show-text instead. If err has no excerpt, AddExcerpt returns err unchanged.
func (env Env) AddExcerpt(err error) error {
	var excerpt string
	if traceErr, ok := errors.AsType[*trace.Error](err); ok {
		excerpt = traceErr.Excerpt
	} else if fileErr, ok := errors.AsType[*infile.Error](err); ok {
		excerpt = fileErr.Excerpt
	}
	switch {
	case excerpt == "":
		return err
	case env.CanShowText != nil && env.CanShowText():
		return fmt.Errorf("%w (the text: %s)", err, excerpt)
	}
	return fmt.Errorf("%w (--show-text quotes the text)", err)
}
