package jinja

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// parseScopedBlock parses statements into body in a new scope, in which predefinedNames are defined. It returns the
// element of endTags that terminated the block.
func (p *parser) parseScopedBlock(body *block, predefinedNames []string, endTags ...string) (endTag string) {
	parentSymbols, parentIfDepth := p.symbols, p.ifDepth
	p.symbols, p.ifDepth = &symbolTable{block: body, parent: parentSymbols, names: map[string]bool{}}, 0
	for _, name := range predefinedNames {
		p.recordSymbol(name, false)
	}
	p.allSymbols = append(p.allSymbols, p.symbols)
	body.statements, endTag = p.parseStatements(endTags...)
	p.symbols, p.ifDepth = parentSymbols, parentIfDepth
	return endTag
}

// parseStatements parses statements up to and including a tag name in endTags, and returns that name as endTag. If
// endTags is empty, it parses to the end of the template.
func (p *parser) parseStatements(endTags ...string) (statements []statement, endTag string) {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	p.incrementDepth()
	if endTags != nil {
		p.acceptTokens(":")
		p.expectToken("%}")
	}
	for {
		switch currentToken := p.nextToken(); {
		case currentToken.kind == eofToken && endTags != nil:
			p.raiseError("the tag %s is missing", endTags[len(endTags)-1])
		case currentToken.kind == eofToken:
			return statements, ""
		case currentToken.kind == textToken:
			literalText := constantExpr{String(currentToken.text)}
			statements = append(statements, &outputStatement{currentToken.lineNumber, literalText})
		case currentToken.text == "{{":
			statements = append(statements, &outputStatement{currentToken.lineNumber, p.parseTuple(p.parseExpression)})
			p.expectToken("}}")
		default:
			tagName := p.parseName()
			if slices.Contains(endTags, tagName) {
				return statements, tagName
			}
			statements = append(statements, p.parseStatement(tagName, currentToken.lineNumber))
			p.expectToken("%}")
		}
	}
}

func (p *parser) parseStatement(tagName string, lineNumber int) statement {
	switch tagName {
	case "if":
		return p.parseIf()
	case "for":
		return p.parseFor(lineNumber)
	case "set":
		return p.parseSet(lineNumber)
	case "macro":
		return p.parseMacro()
	case "filter":
		capture := new(captureExpr)
		filterChain := p.parseFilters(p.parseFilter(capture))
		p.parseScopedBlock(&capture.body, nil, "endfilter")
		return &outputStatement{lineNumber, filterChain}
	case "generation":
		generationBlock, outerLoopDepth := new(scopeStatement), p.loopDepth
		p.loopDepth = 0
		p.parseScopedBlock(&generationBlock.body, nil, "endgeneration")
		p.loopDepth = outerLoopDepth
		return generationBlock
	case "break", "continue":
		if p.loopDepth == 0 {
			p.raiseError("%s is outside a loop", tagName)
		}
		return map[string]controlFlow{"break": flowBreak, "continue": flowContinue}[tagName]
	case "include", "import", "from", "extends":
		for !p.hasNextTokens("%}") && p.peekToken().kind != eofToken {
			p.nextToken()
		}
		return &errorStatement{lineNumber, tagName + " cannot be used, since a chat template cannot read files"}
	case "call", "with", "block", "autoescape", "print":
		p.raiseUnsupported("the tag %s", tagName)
	}
	p.raiseError("unknown tag %s", humanize.QuoteInput(tagName))
	return nil
}

func (p *parser) parseIf() statement {
	node := new(ifStatement)
	defer p.enterSoftFrame()()
	for endTag := "elif"; endTag != "endif"; {
		branch := ifBranch{lineNumber: p.lineNumber, condition: constantExpr{Bool(true)}}
		if endTag == "elif" {
			branch.condition = p.parseTuple(p.parseOr)
			p.ifDepth++
			branch.statements, endTag = p.parseStatements("elif", "else", "endif")
		} else {
			p.ifDepth++
			branch.statements, endTag = p.parseStatements("endif")
		}
		p.ifDepth--
		node.branches = append(node.branches, branch)
	}
	return node
}

func (p *parser) parseFor(lineNumber int) statement {
	node := &forStatement{lineNumber: lineNumber, target: p.parseAssignTarget()}
	p.expectToken("in")
	node.iterable = p.parseTuple(p.parseOr)
	p.template.LoopBindings = appendBinding(p.template.LoopBindings, node.target, node.iterable)
	if p.acceptTokens("if") {
		parentSymbols := p.symbols
		p.symbols = &symbolTable{parent: parentSymbols, names: map[string]bool{}}
		node.condition, p.symbols = p.parseExpression(), parentSymbols
	}
	if p.hasNextTokens("recursive") {
		p.raiseUnsupported("a recursive loop")
	}
	p.loopDepth++
	endTag := p.parseScopedBlock(&node.body, append(node.target.collectNames(), "loop"), "else", "endfor")
	p.loopDepth--
	if endTag == "else" {
		p.parseScopedBlock(&node.elseBody, nil, "endfor")
	}
	return node
}

// appendBinding appends a Binding of target to bindings if source reads a variable, possibly through filters and
// slices.
func appendBinding(bindings []Binding, target assignTarget, source expression) []Binding {
	binding := Binding{Target: target.name}
	_, binding.IsBareVariable = source.(variableExpr)
	for {
		switch node := source.(type) {
		case variableExpr:
			binding.Variable = string(node)
			return append(bindings, binding)
		case *builtinCallExpr:
			source = node.subject
		case *sliceExpr:
			source = node.subject
		case *accessExpr:
			key, _ := node.key.(constantExpr)
			name, _ := key.Value.(String)
			if _, isVariable := node.subject.(variableExpr); name == "" || !isVariable {
				return bindings
			}
			binding.Field, source = string(name), node.subject
		default:
			return bindings
		}
	}
}

// parseAssignTarget parses an assignment target: a name, or a tuple of targets to unpack into.
func (p *parser) parseAssignTarget() assignTarget {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	p.incrementDepth()
	var elements []assignTarget
	for {
		var element assignTarget
		if p.acceptTokens("(") {
			element = p.parseAssignTarget()
			p.expectToken(")")
		} else {
			element.name = p.parseName()
			if keywordConstants[element.name] != nil {
				p.raiseError("cannot assign to %s", element.name)
			}
		}
		if !p.acceptTokens(",") && elements == nil {
			return element
		}
		elements = append(elements, element)
		if p.hasNextTokens("in") || p.hasNextTokens("=") || p.hasNextTokens(")") || p.hasNextTokens("%}") {
			return assignTarget{elements: elements}
		}
	}
}

func (p *parser) parseSet(lineNumber int) statement {
	node := &setStatement{lineNumber: lineNumber, target: p.parseAssignTarget()}
	if node.target.elements == nil && p.acceptTokens(".") {
		p.recordSymbol(node.target.name, false)
		node.attribute = p.parseName()
	}
	if p.acceptTokens("=") {
		node.value = p.parseTuple(p.parseExpression)
		p.template.SetBindings = appendBinding(p.template.SetBindings, node.target, node.value)
	} else {
		capture := new(captureExpr)
		node.value = p.parseFilters(capture)
		p.parseScopedBlock(&capture.body, nil, "endset")
	}
	for _, name := range node.target.collectNames() {
		p.recordSymbol(name, true)
	}
	return node
}

func (p *parser) parseMacro() statement {
	node := &macroStatement{name: p.parseName()}
	p.recordSymbol(node.name, true)
	p.expectToken("(")
	p.parseCommaSeparated(")", func() {
		var defaultValue expression
		node.parameters = append(node.parameters, p.parseName())
		if p.acceptTokens("=") {
			defaultValue = p.parseExpression()
		} else if len(node.defaults) > 0 && node.defaults[len(node.defaults)-1] != nil {
			p.raiseError("a parameter without a default follows a parameter with a default")
		}
		node.defaults = append(node.defaults, defaultValue)
	})
	outerLoopDepth, firstScopeIndex := p.loopDepth, len(p.allSymbols)
	p.loopDepth = 0
	p.parseScopedBlock(&node.body, node.parameters, "endmacro")
	p.loopDepth = outerLoopDepth
	for _, symbols := range p.allSymbols[firstScopeIndex:] {
		for name := range strings.FieldsSeq("varargs kwargs caller") {
			if symbols.names[name] && !slices.Contains(node.parameters, name) {
				p.raiseUnsupported("%s in a macro", name)
			}
		}
	}
	return node
}
