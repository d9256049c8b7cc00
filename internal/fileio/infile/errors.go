package infile

import (
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/excerpt"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// An Error describes invalid content in a file. It has the same fields as trace.Error.
type Error struct {
	File    string
	Line    int
	Field   string
	Problem string
	Excerpt string
}

func (e *Error) Error() string {
	location := e.File
	if e.Line > 0 {
		location += fmt.Sprintf(": line %d", e.Line)
	}
	if e.Field != "" {
		location += ": " + e.Field
	}
	return location + ": " + e.Problem
}

// A Position is the file and line at which a record starts.
type Position struct {
	File string
	Line int
}

// Errorf returns an *Error at p. fieldName may be empty.
func (p Position) Errorf(fieldName, format string, args ...any) error {
	if !excerpt.IsIdentifier(fieldName) {
		fieldName = "" // a malformed record can have prompt text in the position of a field name
	}
	problem := fmt.Sprintf(format, args...)
	return &Error{
		File: p.File, Line: p.Line, Field: fieldName, Problem: problem, Excerpt: excerpt.FindOmittedText(args...),
	}
}

// WrapScanError adds p, the field name and a hint to err, which occurred while scanning record.
func (p Position) WrapScanError(err error, record Record) error {
	if rowErr, ok := errors.AsType[*rowError](err); ok {
		return p.Errorf(rowErr.columnName, "%s", rowErr.problem)
	}
	fieldName, hint := record.DescribeFailedField()
	if _, ok := errors.AsType[*jsonscan.ValueError](err); ok {
		return p.Errorf(fieldName, "%v; %s", err, hint)
	}
	if syntaxErr, ok := errors.AsType[*jsonscan.SyntaxError](err); ok {
		if syntaxErr.Offset == 0 {
			return p.Errorf("", "%v; the file must have one JSON object per line, so remove any title or comment", err)
		}
		return p.Errorf(fieldName, "malformed JSON: %v; correct or remove the line", err)
	}
	switch {
	case errors.Is(err, jsonscan.ErrTruncated):
		return p.Errorf("", "the file is truncated: %v; copy it again, or remove the incomplete line", err)
	case errors.Is(err, jsonscan.ErrTooLong):
		return p.Errorf("", "%v; write one request per line, and for a replay specify a very long prompt as hash_ids",
			err)
	}
	return p.Errorf("", "%v", err)
}
