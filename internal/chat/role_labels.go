package chat

import "regexp"

var (
	systemLabelPattern = regexp.MustCompile(`^\s*(?:<\|[a-z_]+\|>)*(?i:system)(?::|\n|<\|)`)
	userLabelPattern   = regexp.MustCompile(`(?:\n|\|>)(?i:user|human)(?::|\n|<\|)`)
)

// MeasureSystemText returns the byte length of the system message in text, which is a prompt in one string, or 0 unless
// text matches both systemLabelPattern and userLabelPattern.
func MeasureSystemText(text []byte) int {
	if !systemLabelPattern.Match(text[:min(len(text), 100)]) {
		return 0
	}
	if labelBounds := userLabelPattern.FindIndex(text); labelBounds != nil {
		return labelBounds[0]
	}
	return 0
}
