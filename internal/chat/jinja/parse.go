package jinja

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

type parser struct {
	position
	tokens       []token
	template     *Template
	nestingDepth int
	// symbols is the symbol table of the innermost scope, and allSymbols contains the table of every scope parsed so
	// far.
	symbols    *symbolTable
	allSymbols []*symbolTable
	// ifDepth is the number of enclosing if statements in the current scope, and loopDepth is the number of enclosing
	// loops in the current macro.
	ifDepth, loopDepth int
	// unknownBuiltinErrors contains an error for each unknown filter or test that Jinja rejects at compile time.
	unknownBuiltinErrors []*Error
}

// A symbolTable records the names that one scope references directly, excluding its nested scopes.
type symbolTable struct {
	block  *block
	parent *symbolTable
	names  map[string]bool
	// assignedBeforeRead lists the names that the scope assigns unconditionally before their first read.
	assignedBeforeRead []string
}

func (p *parser) recordSymbol(name string, isAssignment bool) {
	if symbols := p.symbols; !symbols.names[name] {
		symbols.names[name] = true
		if isAssignment && p.ifDepth == 0 {
			symbols.assignedBeforeRead = append(symbols.assignedBeforeRead, name)
		}
	}
}

func (p *parser) parseTemplate() {
	p.parseScopedBlock(&p.template.body, nil)
	if len(p.unknownBuiltinErrors) > 0 {
		panic(p.unknownBuiltinErrors[0])
	}
	for _, symbols := range p.allSymbols {
		symbols.block.shadowedNames = slices.DeleteFunc(symbols.assignedBeforeRead, func(name string) bool {
			ancestor := symbols.parent
			for ancestor != nil && !ancestor.names[name] {
				ancestor = ancestor.parent
			}
			return ancestor != nil
		})
	}
}

func (p *parser) peekToken() token { return p.tokens[0] }

func (p *parser) nextToken() token {
	currentToken := p.peekToken()
	p.lineNumber = currentToken.lineNumber
	if currentToken.kind != eofToken {
		p.tokens = p.tokens[1:]
	}
	return currentToken
}

// hasNextTokens reports whether the next tokens are names or symbols that equal tokenTexts. It consumes no token.
func (p *parser) hasNextTokens(tokenTexts ...string) bool {
	for i, tokenText := range tokenTexts {
		lookahead := p.tokens[i]
		if lookahead.kind != nameToken && lookahead.kind != symbolToken || lookahead.text != tokenText {
			return false
		}
	}
	return true
}

// acceptTokens consumes the next tokens if they equal tokenTexts, and reports whether the tokens matched.
func (p *parser) acceptTokens(tokenTexts ...string) bool {
	isMatch := p.hasNextTokens(tokenTexts...)
	for i := 0; isMatch && i < len(tokenTexts); i++ {
		p.nextToken()
	}
	return isMatch
}

func (p *parser) expectToken(tokenText string) {
	if !p.acceptTokens(tokenText) {
		p.raiseUnexpectedToken(tokenText)
	}
}

func (p *parser) raiseUnexpectedToken(expected string) {
	p.raiseError("expected %s but found %s", expected, humanize.QuoteInput(p.nextToken().text))
}

func (p *parser) parseName() string {
	if p.peekToken().kind != nameToken {
		p.raiseUnexpectedToken("a name")
	}
	return p.nextToken().text
}

// incrementDepth increments p.nestingDepth and enforces the nesting limit. The caller must restore p.nestingDepth.
func (p *parser) incrementDepth() {
	p.nestingDepth++
	if p.nestingDepth > limits.MaxTemplateDepth {
		p.raiseUnsupported("nesting deeper than %d", limits.MaxTemplateDepth)
	}
}

// enterSoftFrame starts a Jinja soft frame, in which an unknown filter or test raises an error only when evaluated.
func (p *parser) enterSoftFrame() (exitSoftFrame func()) {
	errorCount := len(p.unknownBuiltinErrors)
	return func() { p.unknownBuiltinErrors = p.unknownBuiltinErrors[:errorCount] }
}

// parseCommaSeparated calls parseItem for each comma-separated item, and consumes closeDelimiter.
func (p *parser) parseCommaSeparated(closeDelimiter string, parseItem func()) {
	for !p.acceptTokens(closeDelimiter) {
		parseItem()
		if !p.hasNextTokens(closeDelimiter) {
			p.expectToken(",")
		}
	}
}
