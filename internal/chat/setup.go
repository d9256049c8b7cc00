package chat

import (
	"cmp"
	"time"
)

// A Purpose selects which parts of each request are encoded and retained.
type Purpose int

// The values of Purpose.
const (
	// ForReplay encodes prompts and replies.
	ForReplay Purpose = iota
	// ForAnalysis also retains the requests, to explain prefix breaks.
	ForAnalysis
	// ForHashes encodes only prompts, and only if every token is known.
	ForHashes
)

// A Setup is the configuration with which a server builds prompts. It is safe for concurrent use.
type Setup struct {
	ModelDirectory *ModelDirectory
	// Template, if set, is the source of a template that replaces the model's template.
	Template string
	// IsTemplateMissing is set if the server has a custom template that is not available. The model's template must
	// not be used instead.
	IsTemplateMissing bool
	// Arguments, if set, is a JSON object of default template arguments.
	Arguments string
	// Now is the template clock at a trace's earliest request, or zero to use each request's timestamp.
	Now     time.Time
	Purpose Purpose
	// disablesCaches selects the reference implementation, for tests.
	disablesCaches bool
}

// A Handle is an opaque wrapper of a Setup, for the public API. trace.Tokenizer is defined as this type.
type Handle handleFields

type handleFields = struct{ setup Setup }

// Wrap returns a handle of type H, a type defined as Handle, that contains setup.
func Wrap[H ~handleFields](setup Setup) *H { return &H{setup} }

// Unwrap returns the setup in handle. The setup has no model directory if handle is nil or zero.
func Unwrap[H ~handleFields](handle *H) Setup { return handleFields(*cmp.Or(handle, new(H))).setup }

// A SetupError is an error in the setup, which would also occur for every other request.
type SetupError struct{ error }

func (e SetupError) Unwrap() error { return e.error }
