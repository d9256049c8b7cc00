package vllmmetrics

import (
	"regexp"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/limits"
)

var metricLinePattern = regexp.MustCompile(
	`(?m)^(?:# (?:HELP|TYPE) [\w:]+ |(?:ray_)?(?:vllm|sglang)[:_]\w+(?:\{.*\})? \d)`)

// IsScrape reports whether the first limits.MaxHeaderBytes of the file at path contain a line in the Prometheus text
// format. The file need not be a valid scrape.
func IsScrape(path string) bool {
	text, _ := infile.ReadText(path, limits.MaxScrapeBytes) // treat an unreadable file as empty
	return metricLinePattern.Match(text[:min(len(text), limits.MaxHeaderBytes)])
}
