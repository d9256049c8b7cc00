package cmd

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kvlens/kvlens/internal/tools/docgen"
)

const (
	referencePath = "../docs/flags.md"
	// generatedMarker separates the handwritten part of the page from the generated part.
	generatedMarker = "<!-- The rest is generated from the commands: KVLENS_UPDATE=1 go test ./cmd -->\n"
)

// TestFlagReference checks that docs/flags.md matches the flag definitions. KVLENS_UPDATE=1 regenerates the page.
func TestFlagReference(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	introduction, actual, _ := strings.Cut(string(page), generatedMarker)
	switch expected := generateReference(); {
	case actual == expected:
	case os.Getenv("KVLENS_UPDATE") == "":
		t.Error("docs/flags.md is stale; regenerate it with KVLENS_UPDATE=1 go test ./cmd")
	default:
		if err := docgen.WriteFile(referencePath, introduction+generatedMarker+expected); err != nil {
			t.Fatal(err)
		}
	}
}

// A referenceSection is the union of the flag groups that have the same heading, over all commands.
type referenceSection struct {
	heading      string
	commandNames []string
	entries      []*referenceEntry
}

// A referenceEntry is a flag with one usage text, and the commands that define the flag with that text.
type referenceEntry struct {
	syntax, usage string
	commandNames  []string
}

// generateReference returns the generated part of docs/flags.md.
func generateReference() string {
	commands := listLeafCommands()
	// simulate has the most flag groups, so it is listed first and determines the order of the sections.
	simulateIndex := slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == "simulate" })
	simulateCmd := commands[simulateIndex]
	commands = slices.Insert(slices.Delete(commands, simulateIndex, simulateIndex+1), 0, simulateCmd)

	var sections []*referenceSection
	text := "\n## Commands\n\n" + docgen.FormatHeader("command", "description", "flag groups")
	for _, cmd := range commands {
		var links []string
		for _, group := range listFlagGroups(cmd) {
			i := slices.IndexFunc(sections, func(section *referenceSection) bool {
				return section.heading == group.heading
			})
			if i < 0 {
				i, sections = len(sections), append(sections, &referenceSection{heading: group.heading})
			}
			sections[i].addGroup(formatCommandName(cmd), group)
			links = append(links, "["+group.heading+"](#"+docgen.FormatAnchor(group.heading)+")")
		}
		groupsCell := strings.Join(links, ", ")
		if cmd.Flags().Lookup("vary") != nil {
			groupsCell = links[0] + ", and those of `simulate`"
		}
		text += docgen.FormatRow("`"+strings.TrimSuffix(cmd.UseLine(), " [flags]")+"`", cmd.Short, groupsCell)
	}
	for _, section := range sections {
		text += section.formatMarkdown()
	}
	return text
}

func (s *referenceSection) addGroup(commandName string, group flagGroup) {
	s.commandNames = append(s.commandNames, commandName)
	for _, flag := range group.flags {
		syntax, usage := formatFlagSyntax(flag), formatFlagUsage(flag)
		i := slices.IndexFunc(s.entries, func(entry *referenceEntry) bool {
			return entry.syntax == syntax && entry.usage == usage
		})
		if i < 0 {
			i = s.findInsertionIndex(syntax)
			s.entries = slices.Insert(s.entries, i, &referenceEntry{syntax: syntax, usage: usage})
		}
		s.entries[i].commandNames = append(s.entries[i].commandNames, commandName)
	}
}

// findInsertionIndex returns the index at which a new entry is adjacent to the other entries with the same syntax.
func (s *referenceSection) findInsertionIndex(syntax string) int {
	for i, entry := range slices.Backward(s.entries) {
		if entry.syntax == syntax {
			return i + 1
		}
	}
	return len(s.entries)
}

// formatScope lists the commands that have entry, or the commands that do not if that list is shorter.
func (s *referenceSection) formatScope(entry *referenceEntry) string {
	excludedNames := slices.DeleteFunc(slices.Clone(s.commandNames), func(name string) bool {
		return slices.Contains(entry.commandNames, name)
	})
	switch {
	case len(excludedNames) == 0:
		return "all"
	case len(excludedNames) < len(entry.commandNames):
		return "all except " + formatCodeList(excludedNames)
	}
	return formatCodeList(entry.commandNames)
}

var flagNamePattern = regexp.MustCompile(`--[a-z][\w.-]*\w`)

func (s *referenceSection) formatMarkdown() string {
	header := []string{"flag", "meaning"}
	isCommandSpecific := func(entry *referenceEntry) bool { return len(entry.commandNames) < len(s.commandNames) }
	if slices.ContainsFunc(s.entries, isCommandSpecific) {
		header = append(header, "in")
	}
	text := "\n## " + s.heading + "\n\nIn " + formatCodeList(s.commandNames) + ".\n\n" + docgen.FormatHeader(header...)
	escapePipes := strings.NewReplacer("|", `\|`).Replace
	for _, entry := range s.entries {
		cells := []string{
			"`" + escapePipes(entry.syntax) + "`",
			escapePipes(flagNamePattern.ReplaceAllString(entry.usage, "`$0`")),
			s.formatScope(entry),
		}
		text += docgen.FormatRow(cells[:len(header)]...)
	}
	return text
}

// formatCodeList returns names as a comma-separated list of Markdown code spans.
func formatCodeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
