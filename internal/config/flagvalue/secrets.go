package flagvalue

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// StripSecrets returns value without the credentials of its URLs. value belongs to flag, or is a positional argument
// if flag is nil. kvlens never fetches a URL, so credentials could only leak into messages and reports. A value that
// is data, such as a template or the path of an adapter, is returned unchanged.
func StripSecrets(flag *pflag.Flag, value string) string {
	if IsInlineDocument(value) || flag != nil && slices.Contains([]string{"TEXT", "ID@TIME"}, flag.Value.Type()) {
		return value
	}
	if !strings.Contains(value, "://") { // a path must stay unchanged, except in messages
		return value
	}
	if urlWithSecretsPattern.MatchString(value) {
		value = separatorEscaper.Replace(value)
	}
	return humanize.StripURLSecrets(value)
}

var (
	urlWithSecretsPattern = regexp.MustCompile(`^(--[\w.-]+=)?\w+://.*[@?]`)
	// separatorEscaper escapes the spaces and commas in a single URL, so that they do not terminate a secret. It keeps
	// a comma that precedes another URL.
	separatorEscaper = strings.NewReplacer(",http", ",http", ",", "%2C", " ", "%20")
)

// IsInlineDocument reports whether a flag's value is JSON or a template, which may contain a prompt or a secret.
func IsInlineDocument(value string) bool { return strings.ContainsAny(value, "{}\n") }

// IsPrivate reports whether value is an inline document, or flag expects JSON.
func IsPrivate(flag *pflag.Flag, value string) bool {
	return IsInlineDocument(value) || flag.Value.Type() == "JSON"
}

// QuoteValue returns value quoted for an error message, or "the value" if [IsPrivate] is true.
func QuoteValue(flag *pflag.Flag, value string) string {
	if IsPrivate(flag, value) {
		return "the value"
	}
	return humanize.QuoteInput(value)
}
