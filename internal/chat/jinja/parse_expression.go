package jinja

import (
	"fmt"
	"slices"
	"strings"
)

var keywordConstants = map[string]Value{
	"true": Bool(true), "True": Bool(true), "false": Bool(false), "False": Bool(false),
	"none": None{}, "None": None{},
}

// parseTuple parses a tuple without parentheses, calling parseItem for each item. If no comma follows the first item,
// it returns that item.
func (p *parser) parseTuple(parseItem func() expression) expression {
	firstItem := parseItem()
	if !p.hasNextTokens(",") {
		return firstItem
	}
	node := &sequenceExpr{items: []expression{firstItem}, isTuple: true}
	for p.acceptTokens(",") && !p.hasNextTokens("}}") && !p.hasNextTokens("%}") && !p.hasNextTokens(")") {
		node.items = append(node.items, parseItem())
	}
	return node
}

func (p *parser) parseExpression() expression {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	p.incrementDepth()
	exitSoftFrame := p.enterSoftFrame()
	expr := p.parseOr()
	for p.acceptTokens("if") {
		p.incrementDepth()
		conditional := &conditionalExpr{
			trueValue:  expr,
			condition:  p.parseOr(),
			falseValue: constantExpr{undefined{name: "the else branch of an inline if"}},
		}
		if p.acceptTokens("else") {
			conditional.falseValue = p.parseExpression()
		}
		exitSoftFrame()
		expr = conditional
	}
	return expr
}

func (p *parser) parseOr() expression  { return p.parseLogical("or", p.parseAnd) }
func (p *parser) parseAnd() expression { return p.parseLogical("and", p.parseNot) }

func (p *parser) parseLogical(operator string, parseOperand func() expression) expression {
	node := &logicalExpr{shortCircuitValue: operator == "or", operands: []expression{parseOperand()}}
	for p.acceptTokens(operator) {
		node.operands = append(node.operands, parseOperand())
	}
	if len(node.operands) == 1 {
		return node.operands[0]
	}
	return node
}

func (p *parser) parseNot() expression {
	if !p.acceptTokens("not") {
		return p.parseComparison()
	}
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	p.incrementDepth()
	return notExpr{p.parseNot()}
}

// parseOperatorChain parses operands that are separated by operators, all of which have the same precedence.
func (p *parser) parseOperatorChain(parseOperand func() expression, operators ...string) operatorChain {
	chain := operatorChain{firstOperand: parseOperand()}
	for {
		i := slices.IndexFunc(operators, func(operator string) bool {
			return p.acceptTokens(strings.Fields(operator)...)
		})
		if i < 0 {
			return chain
		}
		chain.operations = append(chain.operations, chainedOperation{operators[i], parseOperand()})
	}
}

func (p *parser) parseComparison() expression {
	parseOperand := func() expression { return p.parseArithmetic(0) }
	chain := p.parseOperatorChain(parseOperand, "==", "!=", "<", "<=", ">", ">=", "in", "not in")
	if chain.operations == nil {
		return chain.firstOperand
	}
	return &comparisonExpr{chain}
}

var operatorsByPrecedence = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) parseArithmetic(precedence int) expression {
	if precedence == len(operatorsByPrecedence) {
		return p.parseFiltersAndTests(p.parseUnary())
	}
	parseOperand := func() expression { return p.parseArithmetic(precedence + 1) }
	chain := p.parseOperatorChain(parseOperand, operatorsByPrecedence[precedence]...)
	if chain.operations == nil {
		return chain.firstOperand
	}
	return &arithmeticExpr{chain}
}

func (p *parser) parseUnary() expression {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	if p.hasNextTokens("-") || p.hasNextTokens("+") {
		p.incrementDepth()
		return &unaryExpr{p.nextToken().text == "-", p.parseUnary()}
	}
	return p.parsePostfix(p.parsePrimary())
}

func (p *parser) parsePrimary() expression {
	switch lookahead := p.peekToken(); {
	case lookahead.kind == nameToken && keywordConstants[lookahead.text] != nil:
		return constantExpr{keywordConstants[p.nextToken().text]}
	case lookahead.kind == nameToken:
		p.recordSymbol(lookahead.text, false)
		return variableExpr(p.nextToken().text)
	case isType[String](lookahead.value):
		var text strings.Builder
		for isType[String](p.peekToken().value) {
			part, _ := asString(p.nextToken().value)
			text.WriteString(part)
		}
		return constantExpr{String(text.String())}
	case lookahead.kind == literalToken:
		return constantExpr{p.nextToken().value}
	case p.acceptTokens("(", ")"):
		return &sequenceExpr{isTuple: true}
	case p.acceptTokens("("):
		expr := p.parseTuple(p.parseExpression)
		p.expectToken(")")
		return expr
	case p.acceptTokens("["):
		list := new(sequenceExpr)
		p.parseCommaSeparated("]", func() { list.items = append(list.items, p.parseExpression()) })
		return list
	case p.acceptTokens("{"):
		var pairs dictExpr
		p.parseCommaSeparated("}", func() {
			key := p.parseExpression()
			p.expectToken(":")
			pairs = append(pairs, [2]expression{key, p.parseExpression()})
		})
		return pairs
	}
	p.raiseUnexpectedToken("a value")
	return nil
}

func (p *parser) parsePostfix(expr expression) expression {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	for ; ; p.incrementDepth() {
		switch {
		case p.hasNextTokens(".") && isType[Int](p.tokens[1].value):
			p.nextToken()
			expr = &accessExpr{subject: expr, key: constantExpr{p.nextToken().value}}
		case p.acceptTokens("."):
			name := p.parseName()
			expr = &accessExpr{subject: expr, key: constantExpr{String(name)}, attribute: name}
		case p.acceptTokens("["):
			expr = p.parseSubscript(expr)
			p.expectToken("]")
		case p.hasNextTokens("("):
			expr = &callExpr{expr, p.parseArguments()}
		default:
			return expr
		}
	}
}

func (p *parser) parseSubscript(subject expression) expression {
	node := &sliceExpr{subject: subject}
	for i := range node.bounds {
		node.bounds[i] = (constantExpr{None{}})
		if i > 0 && !p.acceptTokens(":") || p.hasNextTokens(":") || i > 0 && p.hasNextTokens("]") {
			continue
		}
		node.bounds[i] = p.parseTuple(p.parseExpression)
		if i == 0 && !p.hasNextTokens(":") {
			return &accessExpr{subject: subject, key: node.bounds[0]}
		}
	}
	return node
}

func (p *parser) parseArguments() (args argumentList) {
	if !p.acceptTokens("(") {
		return args
	}
	p.parseCommaSeparated(")", func() {
		switch {
		case p.hasNextTokens("*") || p.hasNextTokens("**"):
			p.raiseUnsupported("unpacking arguments with %s", p.nextToken().text)
		case p.peekToken().kind == nameToken && p.tokens[1].kind == symbolToken && p.tokens[1].text == "=":
			args.keywords = append(args.keywords, p.nextToken().text)
			p.nextToken()
		case args.keywords != nil:
			p.raiseError("a positional argument follows a keyword argument")
		}
		args.values = append(args.values, p.parseExpression())
	})
	return args
}

func (p *parser) parseFilters(expr expression) expression {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	for p.acceptTokens("|") {
		p.incrementDepth()
		expr = p.parseFilter(expr)
	}
	return expr
}

func (p *parser) parseFilter(subject expression) expression {
	return p.newBuiltinCall(subject, "filter", p.parseName(), p.parseArguments())
}

func (p *parser) newBuiltinCall(subject expression, kind, name string, args argumentList) expression {
	apply, isDefined := lookupBuiltin(kind, name)
	if !isDefined {
		err := &Error{KindTemplateError, p.lineNumber, fmt.Sprintf("unknown %s %s", kind, name)}
		p.unknownBuiltinErrors = append(p.unknownBuiltinErrors, err)
	}
	return &builtinCallExpr{subject, name, apply, args}
}

func (p *parser) parseFiltersAndTests(expr expression) expression {
	defer func(depth int) { p.nestingDepth = depth }(p.nestingDepth)
	for ; ; p.incrementDepth() {
		switch {
		case p.acceptTokens("|"):
			expr = p.parseFilter(expr)
		case p.acceptTokens("is", "not"):
			expr = notExpr{p.parseTest(expr)}
		case p.acceptTokens("is"):
			expr = p.parseTest(expr)
		case p.hasNextTokens("("):
			expr = &callExpr{expr, p.parseArguments()}
		default:
			return expr
		}
	}
}

func (p *parser) parseTest(subject expression) expression {
	name := p.parseName()
	var args argumentList
	switch kind := p.peekToken().kind; {
	case p.hasNextTokens("("):
		args = p.parseArguments()
	case p.hasNextTokens("else") || p.hasNextTokens("or") || p.hasNextTokens("and"):
	case p.hasNextTokens("is"):
		p.raiseError("tests cannot be chained with is")
	case kind == nameToken || kind == literalToken || p.hasNextTokens("[") || p.hasNextTokens("{"):
		args.values = []expression{p.parsePostfix(p.parsePrimary())}
	}
	return p.newBuiltinCall(subject, "test", name, args)
}
