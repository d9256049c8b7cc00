package jsonscan

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// excerptBytes is the maximum number of bytes of a value that an error message shows.
const excerptBytes = 40

// Quote returns a prefix of v, quoted and escaped for a terminal. The result may contain prompt text.
func (v Value) Quote() string {
	text := humanize.TruncateText(v, excerptBytes)
	if strconv.CanBackquote(text) &&
		strings.IndexFunc(text, func(char rune) bool { return !strconv.IsPrint(char) }) < 0 {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

// String is like Quote, but omits the content of a string, a list or an object, which may be prompt text.
func (v Value) String() string {
	if !v.hasContent() {
		return v.Quote()
	}
	return Value(string(v[:1]) + "..." + string(v[len(v)-1:])).Quote()
}

// OmittedText implements excerpt.Source.
func (v Value) OmittedText() string {
	if !v.hasContent() {
		return ""
	}
	return v.Quote()
}

func (v Value) hasContent() bool {
	return len(v) > len(`""`) && bytes.ContainsAny(v[:1], `"[{`)
}

// wordPattern matches text with more letters than a number or a date contains.
var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\pL{4}|(?:\pL\PL*){7}`) })

// RejectScalar stops the scanner with a ValueError for value, in a field that contains no prompt text, such as a count
// or a date. The message quotes a string unless the string contains words, which occurs when the columns of a row are
// misaligned.
func (s *Scanner) RejectScalar(value Value, cause error) {
	if value.IsString() && !wordPattern().Match(value.unquote()) {
		s.RejectValue("%s %v", value.Quote(), cause)
	}
	s.RejectValue("%s %v", value, cause)
}

// nonJSONLiteralPattern matches the literals that Python and JavaScript write and JSON does not allow.
var nonJSONLiteralPattern = regexp.MustCompile(`^(?:NaN|Infinity|None|True|False|undefined)\b`)

// redactMalformed redacts text, which is not valid JSON. It keeps only a leading literal of another language, or a
// first character that is not a letter or digit. omittedText is the quoted text, or empty if redactedText is complete.
func redactMalformed(text Value) (redactedText, omittedText string) {
	firstRune, visibleBytes := utf8.DecodeRune(text)
	if unicode.IsLetter(firstRune) || unicode.IsDigit(firstRune) {
		visibleBytes = len(nonJSONLiteralPattern.Find(text))
	}
	if visibleBytes == len(text) {
		return text.Quote(), ""
	}
	return Value(string(text[:visibleBytes]) + "...").Quote(), text.Quote()
}
