package humanize

import "regexp"

var (
	// userInfoPattern allows a slash or a question mark in a password. If both precede the @, the @ is part of a query.
	userInfoPattern = regexp.MustCompile(`://(?:[^\s/]*|[^\s/:?]*:[^\s:?]*)@`)
	// queryPattern stops at a comma, which separates the URLs in a list of values.
	queryPattern = regexp.MustCompile(`(://[^\s?#&,"]*)[?#&][^\s,"]*`)
	// In a URL without a scheme, schemelessUserInfoPattern matches a password before a host name or address, and
	// schemelessQueryPattern matches a query after a path.
	schemelessUserInfoPattern = regexp.MustCompile(`[\w.%+-]+:[^\s/"]+@([A-Za-z]|\d+\.\d+\.\d+\.\d)`)
	schemelessQueryPattern    = regexp.MustCompile(`(/[^\s?,"]*)\?[\w.-]+=[^\s,"]*`)
)

// StripURLSecrets removes the user, password, query and fragment of every URL in text.
func StripURLSecrets(text string) string {
	text = queryPattern.ReplaceAllString(userInfoPattern.ReplaceAllString(text, "://"), "$1")
	return schemelessQueryPattern.ReplaceAllString(schemelessUserInfoPattern.ReplaceAllString(text, "$1"), "$1")
}
