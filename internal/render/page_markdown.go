package render

import (
	"io"
	"regexp"
	"strings"
)

func (p *page) writeMarkdown(w io.Writer) error {
	sections := []string{"### " + escapeMarkdown(escapeControlCharacters(p.title)) + "\n"}
	for _, b := range p.blocks {
		switch {
		case b.Table != nil:
			sections = append(sections, b.Table.formatMarkdown())
		case b.BarChart != nil:
			sections = append(sections, formatCodeBlock(b.BarChart.formatText()))
		case b.Properties != nil:
			sections = append(sections, formatMarkdownList(b.Properties))
		case b.Command != "":
			sections = append(sections, formatCodeBlock(b.Command+"\n"))
		default:
			sections = append(sections, "#### "+escapeMarkdown(b.Heading)+"\n")
		}
	}
	for _, warning := range p.warnings {
		sections = append(sections, "> **Warning:** "+escapeMarkdown(escapeControlCharacters(warning.Message))+"\n")
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

func formatMarkdownList(properties []property) (text string) {
	for _, property := range properties {
		if property.Label == "" && text != "" {
			text = strings.TrimSuffix(text, "\n") + "; "
		} else {
			text += "- **" + escapeMarkdown(property.Label) + ":** "
		}
		text += escapeMarkdown(property.Text()) + "\n"
	}
	return text
}

func (t *table) formatMarkdown() string {
	var text strings.Builder
	writeRow := func(cells []string) {
		for _, cell := range cells {
			text.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		text.WriteString("|\n")
	}
	writeRow(t.Header)
	for i := range t.Header {
		if t.IsLeftAligned(i) {
			text.WriteString("| --- ")
		} else {
			text.WriteString("| ---: ")
		}
	}
	text.WriteString("|\n")
	for _, cells := range t.Rows {
		writeRow(cells)
	}
	return text.String()
}

// formatCodeBlock returns code as a fenced code block. The fence is longer than any sequence of backticks in code.
func formatCodeBlock(code string) string {
	fence := "```"
	for strings.Contains(code, fence) {
		fence += fence
	}
	return fence + "text\n" + code + fence + "\n"
}

// markdownEscaper escapes Markdown syntax. It also inserts U+2060 WORD JOINER, because in a pull request comment @name
// would notify a user, and #1 or a URL would become a link.
var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`, "<", "&lt;", "&", "&amp;",
	"@", "@&#8288;", "#", "\\#&#8288;", "://", ":&#8288;//", "www.", "www&#8288;.",
)

// emphasisPattern matches the underscores at a word boundary. Only those underscores can mark emphasis, so
// escapeMarkdown leaves an underscore inside a word unchanged.
var emphasisPattern = regexp.MustCompile(`\b_+|_+\b`)

// escapeMarkdown escapes inline Markdown syntax. The result must not be placed at the start of a line.
func escapeMarkdown(text string) string {
	return emphasisPattern.ReplaceAllStringFunc(markdownEscaper.Replace(text), func(underscores string) string {
		return strings.Repeat(`\_`, len(underscores))
	})
}
