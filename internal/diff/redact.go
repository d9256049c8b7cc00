package diff

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
)

// isPromptExcerpt reports whether fieldName is an analysis field that quotes a prompt. A diff neither compares nor
// lists such a field.
func isPromptExcerpt(fieldName string) bool {
	return slices.Contains([]string{"text", "text_before", "text_was", "text_now"}, fieldName)
}

// newSettingChange returns the Change for key in an input or config object, with prompt text redacted.
func newSettingChange(runName *string, key string, oldValue, newValue *document.Node) Change {
	return newChange(runName, key, reportconfig.RedactPrompts(key, oldValue), reportconfig.RedactPrompts(key, newValue))
}
