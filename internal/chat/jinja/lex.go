package jinja

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/kvlens/kvlens/internal/util/limits"
)

type tokenKind int

const (
	eofToken tokenKind = iota
	textToken
	nameToken
	// A literalToken is a string or number literal.
	literalToken
	// A symbolToken is an operator, a bracket or a tag delimiter.
	symbolToken
)

type token struct {
	kind       tokenKind
	text       string
	value      Value
	lineNumber int
}

type lexer struct {
	position
	source string
	offset int
	tokens []token
}

// compileLazily returns a function that compiles pattern on its first call, because most commands use no template.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// IsSpace reports whether char is whitespace according to Python's str.isspace.
func IsSpace(char rune) bool { return unicode.IsSpace(char) || char >= 0x1C && char <= 0x1F }

var (
	newlineNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	tagStartPattern   = compileLazily(`\{[{%#][-+]?`)
	rawStartPattern   = compileLazily(`^\s*raw\s*(-?)%\}`)
	rawEndPattern     = compileLazily(`(\{%[-+]?)\s*endraw\s*([-+]?%\})`)
)

func lexTemplate(source string) []token {
	l := lexer{position: position{1}, source: strings.TrimSuffix(newlineNormalizer.Replace(source), "\n")}
	if len(source) > limits.MaxTemplateBytes {
		l.raiseUnsupported("a template of more than %d MiB", limits.MaxTemplateBytes>>20)
	}
	for l.remainingSource() != "" {
		tagBounds := tagStartPattern().FindStringIndex(l.remainingSource())
		if tagBounds == nil {
			l.lexText(len(l.remainingSource()), "")
			break
		}
		openDelimiter := l.remainingSource()[tagBounds[0]:tagBounds[1]]
		l.lexText(tagBounds[0], openDelimiter)
		switch rawMatch := rawStartPattern().FindStringSubmatch(l.remainingSource()); {
		case openDelimiter[1] == '#':
			l.skipComment()
		case openDelimiter[1] == '{':
			l.lexTag("{{", "}}")
		case rawMatch != nil:
			l.lexRawBlock(rawMatch[0], rawMatch[1] == "-")
		default:
			l.lexTag("{%", "%}")
		}
	}
	l.emitToken(eofToken, "end of template", nil)
	return l.tokens
}

func (l *lexer) remainingSource() string { return l.source[l.offset:] }

func (l *lexer) skipBytes(byteCount int) {
	l.lineNumber += strings.Count(l.remainingSource()[:byteCount], "\n")
	l.offset += byteCount
}

func (l *lexer) skipWhitespace() {
	l.skipBytes(len(l.remainingSource()) - len(strings.TrimLeftFunc(l.remainingSource(), IsSpace)))
}

func (l *lexer) emitToken(kind tokenKind, text string, value Value) {
	l.tokens = append(l.tokens, token{kind, text, value, l.lineNumber})
}

// lexText consumes textBytes bytes of literal text and the openDelimiter that follows. It strips trailing whitespace
// from the text if openDelimiter ends in a minus sign or lstrip_blocks applies.
func (l *lexer) lexText(textBytes int, openDelimiter string) {
	text := l.remainingSource()[:textBytes]
	lastLineOffset := strings.LastIndexByte(text, '\n') + 1
	switch isAtLineStart := lastLineOffset > 0 || l.offset == 0 || l.source[l.offset-1] == '\n'; {
	case strings.HasSuffix(openDelimiter, "-"):
		text = strings.TrimRightFunc(text, IsSpace)
	case (openDelimiter == "{%" || openDelimiter == "{#") && isAtLineStart &&
		strings.TrimFunc(text[lastLineOffset:], IsSpace) == "":
		text = text[:lastLineOffset]
	}
	if text != "" {
		l.emitToken(textToken, text, nil)
	}
	l.skipBytes(textBytes + len(openDelimiter))
}

// skipCloseDelimiter consumes closeDelimiter, and the following whitespace that a minus sign or trim_blocks strips.
func (l *lexer) skipCloseDelimiter(closeDelimiter string) {
	l.skipBytes(len(closeDelimiter))
	switch {
	case closeDelimiter[0] == '-':
		l.skipWhitespace()
	case (closeDelimiter == "%}" || closeDelimiter == "#}") && strings.HasPrefix(l.remainingSource(), "\n"):
		l.skipBytes(1)
	}
}

func (l *lexer) skipComment() {
	endOffset := strings.Index(l.remainingSource(), "#}")
	if endOffset < 0 {
		l.raiseError("unterminated comment")
	}
	startOffset := endOffset
	if endOffset > 0 && (l.remainingSource()[endOffset-1] == '-' || l.remainingSource()[endOffset-1] == '+') {
		startOffset--
	}
	closeDelimiter := l.remainingSource()[startOffset : endOffset+2]
	l.skipBytes(startOffset)
	l.skipCloseDelimiter(closeDelimiter)
}

func (l *lexer) lexRawBlock(startTag string, stripsWhitespace bool) {
	l.skipBytes(len(startTag))
	if stripsWhitespace {
		l.skipWhitespace()
	}
	sourceTail := l.remainingSource()
	endTagBounds := rawEndPattern().FindStringSubmatchIndex(sourceTail)
	if endTagBounds == nil {
		l.raiseError("unterminated raw block")
	}
	l.lexText(endTagBounds[0], sourceTail[endTagBounds[2]:endTagBounds[3]])
	l.skipBytes(endTagBounds[4] - endTagBounds[3])
	l.skipCloseDelimiter(sourceTail[endTagBounds[4]:endTagBounds[5]])
}
