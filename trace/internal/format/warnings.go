package format

import "github.com/kvlens/kvlens/internal/util/humanize"

// A WarningSink collects warnings. Warnings are stored in reports, so the message may name requests, but never files,
// line numbers or prompt text.
type WarningSink interface {
	// Add appends a warning with code, and the message fmt.Sprintf(messageFormat, args...).
	Add(code, messageFormat string, args ...any)
}

// CodeNoEffect and CodeTokenCounts are the warning codes that both this package and package trace use.
const (
	CodeNoEffect    = "option_no_effect"
	CodeTokenCounts = "token_counts_differ"
)

// A RequestCounter counts requests, and stores the id of the first request for a message.
type RequestCounter struct {
	Count   int
	firstID string
}

// AddID counts the request with id.
func (c *RequestCounter) AddID(id string) {
	c.Count++
	if c.Count == 1 {
		c.firstID = id
	}
}

func (c RequestCounter) String() string {
	return humanize.FormatCount(c.Count, "request") + " (first " + humanize.QuoteInput(c.firstID) + ")"
}
