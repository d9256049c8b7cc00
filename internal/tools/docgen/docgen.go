// Package docgen rewrites the generated tables and charts of the manual.
package docgen

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/outfile"
)

// RewriteTables updates the Markdown file at pagePath: it replaces the table that follows each marker comment
// <!-- make TARGET: NAME -->, where TARGET is makeTarget, with tablesByName[NAME].
func RewriteTables(pagePath, makeTarget string, tablesByName map[string]string) error {
	content, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	tablePattern := regexp.MustCompile(`<!-- make ` + makeTarget + `: (\w+) -->\n(\|.*\n)*`)
	if markerCount := len(tablePattern.FindAll(content, -1)); markerCount != len(tablesByName) {
		return fmt.Errorf("%s has %d table markers, expected %d", pagePath, markerCount, len(tablesByName))
	}
	return WriteFile(pagePath, tablePattern.ReplaceAllStringFunc(string(content), func(match string) string {
		marker, _, _ := strings.Cut(match, "\n")
		return marker + "\n" + tablesByName[tablePattern.FindStringSubmatch(match)[1]]
	}))
}

// WriteFile atomically replaces the file at path with content.
func WriteFile(path, content string) error {
	var files outfile.Set
	defer files.Discard()
	file, err := files.Create(path)
	if err == nil {
		_, err = file.WriteString(content)
	}
	if err != nil {
		return err
	}
	return files.Commit()
}

// FormatRow returns cells as one row of a Markdown table.
func FormatRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// FormatHeader returns the header row and the delimiter row of a Markdown table.
func FormatHeader(columnNames ...string) string {
	return FormatRow(columnNames...) + strings.Repeat("| --- ", len(columnNames)) + "|\n"
}

var nonAnchorCharPattern = regexp.MustCompile(`[^\w -]`)

// FormatAnchor returns the URL fragment that GitHub generates for heading.
func FormatAnchor(heading string) string {
	return strings.ReplaceAll(nonAnchorCharPattern.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}
