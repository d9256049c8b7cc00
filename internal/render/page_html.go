package render

import (
	_ "embed" // For pageTemplateText and pageStyle.
	"html/template"
	"io"
	"strconv"

	"github.com/kvlens/kvlens/internal/render/chart"
)

var (
	//go:embed page.html
	pageTemplateText string
	//go:embed page.css
	pageStyle string
)

// writeHTML writes the page as a self-contained HTML document, with no scripts and no external resources.
func (p *page) writeHTML(w io.Writer) error {
	pageTemplate, err := template.New("page").Funcs(template.FuncMap{
		// RenderElement escapes the text in the chart.
		"renderSVG":     func(c chart.Chart) template.HTML { return template.HTML(c.RenderElement()) },
		"ceilPercent":   func(fraction float64) int { return int(float64(100*fraction) + 0.999) },
		"formatPercent": func(fraction float64) string { return strconv.FormatFloat(100*fraction, 'f', 2, 64) },
	}).Parse(pageTemplateText)
	if err != nil {
		return err
	}
	var warnings []string
	for _, warning := range p.warnings {
		warnings = append(warnings, escapeControlCharacters(warning.Message))
	}
	return pageTemplate.Execute(w, struct {
		Title    string
		Style    template.CSS
		Blocks   []block
		Warnings []string
	}{escapeControlCharacters(p.title), template.CSS(chart.Theme + pageStyle), p.blocks, warnings})
}
