package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/tools/docgen"
)

// A manualPage is a Markdown file of the manual, split into prose and fenced code blocks.
type manualPage struct {
	path       string
	proseLines []string
	codeBlocks []codeBlock
}

type codeBlock struct {
	lineNumber     int
	language, text string
	// directive is the text of the HTML comment on the line above the block.
	directive string
}

var (
	fencePattern      = regexp.MustCompile("^( *)```(\\w*)$")
	commentPattern    = regexp.MustCompile(`^ *<!-- (.+) -->$`)
	linkPattern       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	inlineCodePattern = regexp.MustCompile("`[^`]*`")
	headingPattern    = regexp.MustCompile(`^#+ (.+)$`)
)

func readManualPages(t *testing.T) (pages []manualPage) {
	t.Helper()
	paths, _ := filepath.Glob("docs/*.md") // both patterns are valid
	studyPaths, _ := filepath.Glob("docs/studies/*.md")
	for _, path := range slices.Concat(paths, studyPaths, []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"}) {
		pages = append(pages, readManualPage(t, path))
	}
	return pages
}

func readManualPage(t *testing.T, path string) manualPage {
	t.Helper()
	page := manualPage{path: path}
	lines := strings.Split(strings.ReplaceAll(string(readFile(t, path)), "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		fenceMatch := fencePattern.FindStringSubmatch(lines[i])
		if fenceMatch == nil {
			page.proseLines = append(page.proseLines, lines[i])
			continue
		}
		indent, block := fenceMatch[1], codeBlock{lineNumber: i + 1, language: fenceMatch[2]}
		if commentMatch := commentPattern.FindStringSubmatch(lines[max(i-1, 0)]); commentMatch != nil {
			block.directive = commentMatch[1]
		}
		lineCount := slices.Index(lines[i+1:], indent+"```")
		if lineCount < 0 {
			t.Fatalf("%s:%d: the code block has no closing fence", path, block.lineNumber)
		}
		for _, line := range lines[i+1 : i+1+lineCount] {
			block.text += strings.TrimPrefix(line, indent) + "\n"
		}
		page.codeBlocks = append(page.codeBlocks, block)
		i += 1 + lineCount
	}
	return page
}

func (p manualPage) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.proseLines, func(line string) bool {
		match := headingPattern.FindStringSubmatch(line)
		return match != nil && docgen.FormatAnchor(match[1]) == anchor
	})
}

// listLocalLinks returns the targets of the page's links that point into the repository.
func (p manualPage) listLocalLinks() (targets []string) {
	for _, line := range p.proseLines {
		for _, match := range linkPattern.FindAllStringSubmatch(inlineCodePattern.ReplaceAllString(line, ""), -1) {
			if !strings.Contains(match[1], "://") {
				targets = append(targets, match[1])
			}
		}
	}
	return targets
}

func TestManualLinksResolve(t *testing.T) {
	pages, readme := readManualPages(t), readManualPage(t, "README.md")
	for _, page := range pages {
		if page.path != readme.path && !slices.Contains(readme.listLocalLinks(), filepath.ToSlash(page.path)) {
			t.Errorf("README.md does not link to %s", page.path)
		}
		for _, target := range page.listLocalLinks() {
			relativePath, anchor, _ := strings.Cut(target, "#")
			targetPath := page.path
			if relativePath != "" {
				targetPath = filepath.Join(filepath.Dir(page.path), relativePath)
			}
			isTarget := func(candidatePage manualPage) bool {
				return candidatePage.path == targetPath && candidatePage.hasAnchor(anchor)
			}
			if _, err := os.Stat(targetPath); err != nil || !filepath.IsLocal(targetPath) {
				t.Errorf("%s links to %s, which is not in the repository", page.path, target)
			} else if anchor != "" && !slices.ContainsFunc(pages, isTarget) {
				t.Errorf("%s links to %s, but no heading has that anchor", page.path, target)
			}
		}
	}
}
