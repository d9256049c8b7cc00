package reportconfig

import (
	"encoding/hex"
	"strings"

	"lukechampine.com/blake3"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// These are the names of the flags whose values can contain prompt text.
const (
	TemplateFlagName          = "chat-template"
	TemplateArgumentsFlagName = "default-chat-template-kwargs"
)

// RedactPrompts returns value, which belongs to key in a report's config, without prompt text. It is for outputs that
// need not reproduce the run: a chat template is replaced by its digest, and template arguments by their names.
// It recurses into objects, such as variants. value may be nil.
func RedactPrompts(key string, value *document.Node) *document.Node {
	switch {
	case key == "vary" && value != nil:
		return redactAxes(value)
	case !value.HasKind(document.Object), len(value.Children) == 0:
		return value
	case key == TemplateFlagName:
		return document.FromValue(formatDigest(value.Field("source").String()))
	case key == TemplateArgumentsFlagName:
		return document.FromValue(listFieldNames(value))
	}
	redactedNode := &document.Node{Kind: document.Object}
	for _, field := range value.Children {
		redactedNode.Children = append(redactedNode.Children, RedactPrompts(field.Name, field).WithName(field.Name))
	}
	return redactedNode
}

// RedactVariedValue returns the label for text, a value of the varied flag flagName: a digest for an inline chat
// template, and the argument names with a digest for template arguments. Any other text, including a label, is returned
// unchanged.
func RedactVariedValue(flagName, text string) string {
	if flagName != TemplateFlagName && flagName != TemplateArgumentsFlagName || !flagvalue.IsInlineDocument(text) {
		return text
	}
	arguments, err := document.ParseJSON([]byte(text))
	switch {
	case flagName == TemplateFlagName || err != nil:
		return formatDigest(text)
	case len(arguments.Children) == 0:
		return text
	}
	return strings.Join(listFieldNames(arguments), "+") + ":" + formatDigest(string(arguments.JSON()))
}

// redactAxes applies RedactVariedValue to the vary field of a config, which is a list of FLAG=A,B or an object.
func redactAxes(axes *document.Node) *document.Node {
	redactedNode := &document.Node{Kind: axes.Kind, Text: axes.Text}
	for _, entry := range axes.Children {
		flagName, text, _ := strings.Cut(entry.Text, "=")
		values := strings.Split(text, ",")
		if entry.HasKind(document.List) {
			flagName, values = entry.Name, nil
			for _, item := range entry.Children {
				values = append(values, item.Text)
			}
		}
		for i, value := range values {
			values[i] = RedactVariedValue(flagName, value)
		}
		item := document.FromValue(flagName + "=" + strings.Join(values, ","))
		if entry.HasKind(document.List) {
			item = document.FromValue(values)
		}
		item.Name, redactedNode.Children = entry.Name, append(redactedNode.Children, item)
	}
	return redactedNode
}

func formatDigest(text string) string {
	const digestBytes = 8
	digest := blake3.Sum256([]byte(text))
	return "blake3:" + hex.EncodeToString(digest[:digestBytes])
}

func listFieldNames(object *document.Node) (names []string) {
	for _, field := range object.Children {
		names = append(names, field.Name)
	}
	return names
}

// HasPrompts reports whether reportConfig contains a chat template or template arguments.
func HasPrompts(reportConfig *document.Node) bool {
	return !RedactPrompts("", reportConfig).Equal(reportConfig)
}
