package sweep

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
)

// RedactRunNames replaces each chat template and template argument in tree, a stored grid, with its label from
// reportconfig.RedactVariedValue. The replacement applies to run names and to texts that quote run names, and skips the
// config fields. RedactRunNames reports whether tree has changed.
func RedactRunNames(tree *document.Node) bool {
	var replacements [][]string
	for _, run := range tree.Field("runs").ListChildren() {
		for _, choice := range run.Field("vary").ListChildren() {
			if label := reportconfig.RedactVariedValue(choice.Name, choice.Text); label != choice.Text {
				replacements = append(replacements, []string{choice.Text, label})
			}
		}
	}
	if len(replacements) == 0 {
		return false
	}
	// Sort by descending length: one template can be a prefix of another, and strings.Replacer uses the first match.
	slices.SortFunc(replacements, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	replaceOutsideConfigs(tree, strings.NewReplacer(slices.Concat(replacements...)...))
	return true
}

func replaceOutsideConfigs(value *document.Node, replacer *strings.Replacer) {
	value.Text = replacer.Replace(value.Text)
	for _, item := range value.Children {
		if item.Name != "config" {
			replaceOutsideConfigs(item, replacer)
		}
	}
}
