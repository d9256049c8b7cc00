package chat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/excerpt"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// isName reports whether text, which is a request's role or type, has at most maxNameBytes bytes and no whitespace.
func isName(text string) bool {
	const maxNameBytes = 32
	return len(text) <= maxNameBytes && !strings.ContainsFunc(text, unicode.IsSpace)
}

// quoteName returns name, which is a request's role or type, quoted for a rejection. name is redacted unless isName
// returns true.
func quoteName(name string) excerpt.Error {
	if isName(name) {
		return excerpt.Error{Message: humanize.QuoteInput(name)}
	}
	return excerpt.Error{Message: `"..."`, Text: humanize.QuoteInput(name)}
}

// redactTemplateError omits the message of a template error if the message may quote the request. A message that is a
// literal in the server's template is retained.
func (e *Encoder) redactTemplateError(err error, request *Request) error {
	runtimeErr, isRuntimeErr := errors.AsType[*jinja.RuntimeTextError](err)
	if !isRuntimeErr || request.template == "" && e.isTemplateLiteral(runtimeErr.Text, request) {
		return err
	}
	return excerpt.Error{
		Message: fmt.Sprintf("line %d of the template: its error message may quote the request",
			runtimeErr.Cause.LineNumber),
		Text: strconv.Quote(humanize.TruncateText(runtimeErr.Cause.Message, 500)),
	}
}

// isTemplateLiteral reports whether text is in the source of a server's template, after a trailing role name is removed
// from text.
func (e *Encoder) isTemplateLiteral(text string, request *Request) bool {
	for _, chatMessage := range request.messages {
		if literal, hasSuffix := strings.CutSuffix(text, chatMessage.role); hasSuffix && isName(chatMessage.role) {
			text = literal
			break
		}
	}
	sources := []string{e.setup.Template, e.template, e.toolTemplate}
	return slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, text) })
}
