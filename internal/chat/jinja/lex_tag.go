package jinja

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	floatLiteralPattern = compileLazily(`^(?i)(\d+_)*\d+((\.(\d+_)*\d+)?e[+-]?(\d+_)*\d+|\.(\d+_)*\d+)`)
	intLiteralPattern   = compileLazily(`^(?i)(0b(_?[01])+|0o(_?[0-7])+|0x(_?[\da-f])+|[1-9](_?\d)*|0(_?0)*)`)
	identifierPattern   = compileLazily(`^[\pL_][\pL\pM\p{Nd}_]*`)
	operatorPattern     = compileLazily(`^(//|\*\*|[=!<>]=|[-+/*%~\[\](){}<>=.:|,;])`)
)

func (l *lexer) lexTag(openDelimiter, closeDelimiter string) {
	l.emitToken(symbolToken, openDelimiter, nil)
	for bracketDepth := 0; ; {
		l.skipWhitespace()
		for _, whitespaceControl := range []string{"", "-", "+"} {
			tagEnd := whitespaceControl + closeDelimiter
			if bracketDepth == 0 && strings.HasPrefix(l.remainingSource(), tagEnd) && tagEnd != "+}}" {
				l.emitToken(symbolToken, closeDelimiter, nil)
				l.skipCloseDelimiter(tagEnd)
				return
			}
		}
		l.lexToken()
		if l.tokens[len(l.tokens)-1].kind == symbolToken {
			symbol := l.tokens[len(l.tokens)-1].text
			bracketDepth += strings.Count("([{", symbol) - strings.Count(")]}", symbol)
		}
	}
}

func (l *lexer) lexToken() {
	sourceTail := l.remainingSource()
	if sourceTail == "" {
		l.raiseError("unterminated tag")
	}
	if sourceTail[0] == '"' || sourceTail[0] == '\'' {
		l.lexStringLiteral()
		return
	}
	// After a dot, as in "rows.0.1", the digits are an index and not a float.
	if text := floatLiteralPattern().FindString(sourceTail); text != "" && l.source[l.offset-1] != '.' {
		// On overflow the value is infinity, as in Python.
		floatValue, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		l.consumeToken(literalToken, text, Float(floatValue))
	} else if text := intLiteralPattern().FindString(sourceTail); text != "" {
		intValue, err := strconv.ParseInt(text, 0, 64)
		if err != nil {
			l.raiseUnsupported("an integer of more than 63 bits")
		}
		l.consumeToken(literalToken, text, Int(intValue))
	} else if text := identifierPattern().FindString(sourceTail); text != "" {
		l.consumeToken(nameToken, text, nil)
	} else if text := operatorPattern().FindString(sourceTail); text != "" {
		l.consumeToken(symbolToken, text, nil)
	} else {
		l.raiseError("unexpected character %q", []rune(sourceTail[:min(len(sourceTail), utf8.UTFMax)])[0])
	}
}

// consumeToken emits a token and advances the lexer past text.
func (l *lexer) consumeToken(kind tokenKind, text string, value Value) {
	l.emitToken(kind, text, value)
	l.skipBytes(len(text))
}

func (l *lexer) lexStringLiteral() {
	sourceTail := l.remainingSource()
	var text []byte
	i := 1
	for i < len(sourceTail) && sourceTail[i] != sourceTail[0] {
		if sourceTail[i] != '\\' || i+1 == len(sourceTail) {
			text, i = append(text, sourceTail[i]), i+1
			continue
		}
		decodedText, escapeBytes := l.decodeEscape(sourceTail[i+1:])
		text, i = append(text, decodedText...), i+1+escapeBytes
	}
	if i >= len(sourceTail) {
		l.raiseError("unterminated string")
	}
	l.emitToken(literalToken, "a string", String(text))
	l.skipBytes(i + 1)
}

var numericEscapePattern = compileLazily(`^([0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)

// decodeEscape decodes the Python escape sequence at the start of text, which follows a backslash. It returns the
// decoded string and the number of bytes of text that the sequence occupies.
func (l *lexer) decodeEscape(text string) (decodedText string, escapeBytes int) {
	if i := strings.IndexByte("\n\\'\"abfnrtv", text[0]); i >= 0 {
		return []string{"", "\\", "'", "\"", "\a", "\b", "\f", "\n", "\r", "\t", "\v"}[i], 1
	}
	numericEscape := numericEscapePattern().FindString(text)
	switch {
	case text[0] == 'N' || text[0] >= utf8.RuneSelf:
		l.raiseUnsupported(`a backslash before N or a non-ASCII character`)
	case numericEscape == "" && strings.IndexByte("xuU", text[0]) >= 0:
		l.raiseError(`truncated \%c escape`, text[0])
	case numericEscape == "":
		return "\\", 0
	}
	codePoint, _ := strconv.ParseInt(numericEscape, 8, 64)
	if numericEscape[0] > '7' {
		codePoint, _ = strconv.ParseInt(numericEscape[1:], 16, 64)
	}
	if codePoint > unicode.MaxRune || !utf8.ValidRune(rune(codePoint)) {
		l.raiseUnsupported(`the escape \%s, which is not a valid code point,`, numericEscape)
	}
	return string(rune(codePoint)), len(numericEscape)
}
