package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

func (a Analysis) addBreaks(p *page) {
	var rows [][]string
	breaks := a.Breaks[:min(len(a.Breaks), maxAnalysisRows)]
	for _, prefixBreak := range breaks {
		offsetText := humanize.FormatInt(prefixBreak.OffsetTokens)
		if prefixBreak.LastOffsetTokens > prefixBreak.OffsetTokens {
			offsetText += " to " + humanize.FormatInt(prefixBreak.LastOffsetTokens)
		}
		rows = append(rows, []string{
			offsetText, humanize.FormatInt(prefixBreak.RequestCount), humanize.FormatInt(prefixBreak.SessionCount),
			humanize.FormatInt(prefixBreak.RewrittenTokens),
			formatRequestID(prefixBreak.ExampleID) + " after " + formatRequestID(prefixBreak.EarlierID),
		})
	}
	if len(rows) == 0 {
		return
	}
	header := []string{
		"History rewritten at offset", "requests", "sessions", p.pluralUnitName() + " lost", "for example",
	}
	p.addTableWithTextColumn(header, rows)
	for _, prefixBreak := range breaks {
		label := "At " + humanize.FormatInt(prefixBreak.OffsetTokens)
		p.closePropertyList()
		if prefixBreak.Cause != nil {
			p.addWrappedProperty(label, describeBreak(prefixBreak))
			label = ""
		}
		if prefixBreak.PrecedingText != nil {
			p.addProperty(label, "", "after "+strconv.Quote(*prefixBreak.PrecedingText))
			p.addProperty("", "", "was   "+strconv.Quote(derefOrZero(prefixBreak.OldText)))
			p.addProperty("", "", "now   "+strconv.Quote(derefOrZero(prefixBreak.NewText)))
		}
	}
}

// describeBreak returns the cause of prefixBreak, its cost in tokens, and its location in the example request.
func describeBreak(prefixBreak analyze.PrefixBreak) string {
	text := fmt.Sprintf("%s, which cost %s", prefixBreak.Cause.Description,
		humanize.FormatCount(prefixBreak.RewrittenTokens, "token"))
	switch cause := prefixBreak.Cause; {
	case cause.MessageIndex != nil:
		return fmt.Sprintf("%s; see messages[%d] in the example", text, *cause.MessageIndex)
	case cause.ToolName != nil && !strings.Contains(cause.Description, *cause.ToolName):
		return fmt.Sprintf("%s; see %s in the example", text, humanize.QuoteInput(*cause.ToolName))
	}
	return text
}
