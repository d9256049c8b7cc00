package humanize

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// JoinWithOr joins items, which must not be empty, as "a, b or c".
func JoinWithOr(items []string) string { return joinWithConjunction(items, " or ") }

// JoinNames joins names, such as the allowed values of a setting, as "a, b, c".
func JoinNames[T ~string](names []T) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ", ")
}

// JoinWithAnd joins items, which must not be empty, as "a, b and c".
func JoinWithAnd(items []string) string { return joinWithConjunction(items, " and ") }

func joinWithConjunction(items []string, conjunction string) string {
	lastIndex := len(items) - 1
	if lastIndex == 0 {
		return items[0]
	}
	return strings.Join(items[:lastIndex], ", ") + conjunction + items[lastIndex]
}

// QuoteInput returns text as a quoted string, with URL credentials removed and truncated to 60 bytes. QuoteInput is for
// user input in messages.
func QuoteInput(text string) string { return strconv.Quote(TruncateText(StripURLSecrets(text), 60)) }

// TruncateText truncates text to at most maxBytes bytes, and appends "..." if text was longer.
func TruncateText[T ~string | ~[]byte](text T, maxBytes int) string {
	if len(text) <= maxBytes {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:maxBytes]), "") + "..."
}

// UnwrapPathError returns the error that an *fs.PathError in err wraps, without the operation and path,
// for a message that already names the file. It returns any other err unchanged.
func UnwrapPathError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// EscapeNonPrintable escapes the control characters, non-printable characters and invalid UTF-8 in text,
// except newlines and tabs, so that text is safe to print on a terminal.
func EscapeNonPrintable(text string) string {
	var escapedText strings.Builder
	for _, char := range text {
		if char == '\n' || char == '\t' || char != utf8.RuneError && strconv.IsPrint(char) {
			escapedText.WriteRune(char)
		} else {
			escapedText.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		}
	}
	return escapedText.String()
}

// FormatShellCommand returns a command line that a POSIX shell parses into args.
func FormatShellCommand(args ...string) string {
	quotedArgs := make([]string, len(args))
	for i, arg := range args {
		needsQuoting := func(char rune) bool {
			return !unicode.IsLetter(char) && !unicode.IsDigit(char) && !strings.ContainsRune("-_./:=,+%@", char)
		}
		quotedArgs[i] = arg
		if arg == "" || strings.ContainsFunc(arg, needsQuoting) {
			quotedArgs[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quotedArgs, " ")
}
