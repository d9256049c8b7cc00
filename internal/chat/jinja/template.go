// Package jinja renders chat templates as Jinja 3.1 does when transformers configures it: sandboxed, with
// trim_blocks and lstrip_blocks enabled, and with Python's semantics for values.
//
// A template can read only the variables and the time in its Input, and the cost of rendering is bounded.
package jinja

import (
	"time"
	"unicode/utf8"
)

// A Template is a parsed chat template. It is immutable and safe for concurrent use.
type Template struct {
	body block
	// LoopBindings lists the bindings of the for statements, in source order.
	LoopBindings []Binding
	// SetBindings lists the bindings of the set statements, in source order.
	SetBindings []Binding
}

// A Binding describes a for or set statement whose value is read from a variable, possibly through filters and
// slices.
type Binding struct {
	// Target is the assigned name. It is empty if the statement unpacks into several names.
	Target string
	// Variable is the name of the source variable, and Field is the key or attribute read from Variable, if any.
	Variable, Field string
	// IsBareVariable is true if the expression is only the variable, without a field, filter or slice.
	IsBareVariable bool
}

// Parse parses the template in source. A non-nil error is an *Error.
func Parse(source string) (template *Template, err error) {
	defer recoverError(&err)
	if !utf8.ValidString(source) {
		return nil, &Error{KindTemplateError, 1, "the template is not valid UTF-8"}
	}
	p := parser{tokens: lexTemplate(source), template: new(Template)}
	p.parseTemplate()
	return p.template, nil
}

// An Input contains all data that a template can access.
type Input struct {
	Variables *Dict
	// Now is the time that strftime_now formats.
	Now time.Time
}

// AppendRenderedText renders the template with input and appends the text to output. A non-nil error is or
// wraps an *Error.
func (t *Template) AppendRenderedText(output []byte, input Input) (_ []byte, err error) {
	defer recoverError(&err)
	r := newRenderer(input, output)
	r.executeBlock(&t.body, nil)
	return r.output, nil
}

// An Origin identifies the template line and the loop iterations that produced a byte of rendered text.
type Origin struct {
	LineNumber int
	// LoopItems contains the current item of each enclosing loop, outermost first.
	LoopItems []Value
}

// LocateOrigin renders the template with input and returns the origin of the byte at offset. The origin's LineNumber is
// 0 if offset is past the end of the text.
func (t *Template) LocateOrigin(input Input, offset int) (_ Origin, err error) {
	defer recoverError(&err)
	r := newRenderer(input, nil)
	r.originOffset = offset
	r.executeBlock(&t.body, nil)
	return r.origin, nil
}
