package jinja

import "fmt"

// An ErrorKind classifies the reason that a template could not be parsed or rendered.
type ErrorKind int

// The error kinds.
const (
	// KindTemplateError means that Jinja also raises an error for the template.
	KindTemplateError ErrorKind = iota
	// KindUnsupported means that the template uses a feature that this package does not implement, so Jinja's output is
	// unknown.
	KindUnsupported
	// KindBudgetExceeded means that rendering exceeded the cost budget, so Jinja's output is unknown.
	KindBudgetExceeded
)

// An Error is a parse or render error at a line of a template.
type Error struct {
	Kind       ErrorKind
	LineNumber int
	Message    string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d of the template: %s", e.LineNumber, e.Message)
}

// A position is the template line that is being parsed or rendered. Its methods abort parsing or rendering with a
// panic, which recoverError converts to an error.
type position struct{ lineNumber int }

// raiseError aborts with an error that Jinja also raises.
func (p *position) raiseError(format string, args ...any) {
	panic(wrapRuntimeText(&Error{KindTemplateError, p.lineNumber, fmt.Sprintf(format, args...)}, args))
}

// raiseUnsupported aborts with an error for an unimplemented feature, which format and args describe.
func (p *position) raiseUnsupported(format string, args ...any) {
	message := fmt.Sprintf(format, args...) + " is not supported"
	panic(wrapRuntimeText(&Error{KindUnsupported, p.lineNumber, message}, args))
}

// recoverError stores a template error panic in *err, and propagates any other panic. It must be deferred.
func recoverError(err *error) {
	switch panicValue := recover().(type) {
	case nil:
	case *Error:
		*err = panicValue
	case *RuntimeTextError:
		*err = panicValue
	default:
		panic(panicValue)
	}
}

// A runtimeText marks a format argument of raiseError or raiseUnsupported that was computed at render time, and so may
// contain text from the template's variables. The name of an implemented filter or test, or of a Python method or
// attribute, needs no marker even if a variable selected the name, because such names are constants of this package.
type runtimeText string

// A RuntimeTextError is an *Error whose message contains a string that may come from the template's variables.
type RuntimeTextError struct {
	Cause *Error
	Text  string
}

func (e *RuntimeTextError) Error() string { return e.Cause.Error() }
func (e *RuntimeTextError) Unwrap() error { return e.Cause }

// wrapRuntimeText wraps err if one of the format arguments of its message is a runtimeText.
func wrapRuntimeText(err *Error, formatArgs []any) error {
	for _, arg := range formatArgs {
		if text, ok := arg.(runtimeText); ok {
			return &RuntimeTextError{err, string(text)}
		}
	}
	return err
}
