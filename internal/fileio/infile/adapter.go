package infile

import (
	"errors"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// An adapterStream is a recordStream over a table or a log, whose records are converted to JSON one at a time.
type adapterStream struct {
	// loadRecord returns an empty value for a line that contains no record.
	loadRecord func() (jsonscan.Value, error)
	lineNumber *int
	limiter    *expansionLimiter

	// object and err are the result of loadRecord for the current record, if isLoaded is set.
	object   jsonscan.Value
	err      error
	isLoaded bool
}

func (a *adapterStream) Line() int { return *a.lineNumber }

func (a *adapterStream) Next(parse func(*jsonscan.Scanner)) error {
	err := a.Peek(parse)
	a.isLoaded = err != nil
	return err
}

func (a *adapterStream) Peek(parse func(*jsonscan.Scanner)) error {
	for !a.isLoaded {
		a.object, a.err = a.loadRecord()
		if len(a.object) == 0 && a.err == nil {
			a.limiter.addRecord()
			a.err = a.limiter.checkRecordCount()
		}
		a.isLoaded = len(a.object) > 0 || a.err != nil
	}
	if a.err != nil {
		return a.err
	}
	return a.object.ScanWith(parse)
}

func (a *adapterStream) Skip() bool {
	_, isRowError := errors.AsType[*rowError](a.err)
	a.isLoaded = a.err != nil && !isRowError
	return !a.isLoaded
}
