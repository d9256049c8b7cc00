// Package excerpt omits input text, which may be a prompt, from error messages. An error stores the omitted text
// separately, and the command determines whether the text is printed.
package excerpt

import (
	"errors"
	"regexp"
	"sync"
)

// A Source is a value or an error whose formatted form omits input text.
type Source interface {
	// OmittedText returns the omitted input text in quotes, or "" if nothing is omitted.
	OmittedText() string
}

// An Error has a Message without input text, and the quoted input Text that Message refers to.
type Error struct{ Message, Text string }

func (e Error) Error() string { return e.Message }

// OmittedText implements Source.
func (e Error) OmittedText() string { return e.Text }

// FindOmittedText returns the first omitted text of a Source in formatArgs, including a Source that an error wraps. It
// returns "" if no argument omits text.
func FindOmittedText(formatArgs ...any) string {
	for _, arg := range formatArgs {
		source, ok := arg.(Source)
		if err, isError := arg.(error); isError {
			ok = errors.As(err, &source)
		}
		if ok && source.OmittedText() != "" {
			return source.OmittedText()
		}
	}
	return ""
}

// identifierPattern is compiled on first use, because its counted repetitions would slow down program startup.
var identifierPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w.()\[\]/$@-]{0,80}( [\w.()\[\]/-]{1,20})?$`)
})

// IsIdentifier reports whether text can be the name of a field, a column or a type, so that an error message may quote
// text. Malformed input can have prompt text in the position of such a name.
func IsIdentifier(text string) bool { return identifierPattern().MatchString(text) }
