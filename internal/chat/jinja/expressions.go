package jinja

import "strings"

type expression interface{ evaluate(*renderer) Value }

type constantExpr struct{ Value }

func (c constantExpr) evaluate(*renderer) Value { return c.Value }

type variableExpr string

func (v variableExpr) evaluate(r *renderer) Value { return r.resolveVariable(string(v)) }

// A captureExpr evaluates to the rendered text of a set or filter block.
type captureExpr struct{ body block }

func (c *captureExpr) evaluate(r *renderer) Value { return r.captureOutput(&c.body, nil) }

type sequenceExpr struct {
	items   []expression
	isTuple bool
}

func (r *renderer) evaluateExpressions(expressions []expression) []Value {
	if len(expressions) == 0 {
		return nil
	}
	r.chargeCost(itemCost * (len(expressions) + 1))
	values := make([]Value, len(expressions))
	for i, expr := range expressions {
		values[i] = r.evaluateExpression(expr)
	}
	return values
}

func (s *sequenceExpr) evaluate(r *renderer) Value {
	if s.isTuple {
		return tuple(r.evaluateExpressions(s.items))
	}
	return List(r.evaluateExpressions(s.items))
}

type dictExpr [][2]expression

func (e dictExpr) evaluate(r *renderer) Value {
	dict := new(Dict)
	r.chargeCost(entryCost)
	for _, pair := range e {
		r.setItem(dict, r.evaluateExpression(pair[0]), r.evaluateExpression(pair[1]))
	}
	return dict
}

type conditionalExpr struct{ condition, trueValue, falseValue expression }

func (c *conditionalExpr) evaluate(r *renderer) Value {
	if IsTruthy(r.evaluateExpression(c.condition)) {
		return r.evaluateExpression(c.trueValue)
	}
	return r.evaluateExpression(c.falseValue)
}

// A logicalExpr is a chain of "or" or "and" operations. Evaluation stops at the first operand whose truth value
// equals shortCircuitValue, which is true for "or".
type logicalExpr struct {
	shortCircuitValue bool
	operands          []expression
}

func (l *logicalExpr) evaluate(r *renderer) (result Value) {
	for _, operand := range l.operands {
		result = r.evaluateExpression(operand)
		if IsTruthy(result) == l.shortCircuitValue {
			break
		}
	}
	return result
}

type notExpr struct{ operand expression }

func (n notExpr) evaluate(r *renderer) Value { return Bool(!IsTruthy(r.evaluateExpression(n.operand))) }

type unaryExpr struct {
	isNegation bool
	operand    expression
}

func (u *unaryExpr) evaluate(r *renderer) Value {
	value, factor := r.requireDefined(r.evaluateExpression(u.operand)), Int(1)
	if !isNumber(value) {
		r.raiseError("invalid operand type for unary + or -: '%s'", value.typeName())
	}
	if u.isNegation {
		factor = -1
	}
	return r.applyOperator("*", value, factor)
}

type operatorChain struct {
	firstOperand expression
	operations   []chainedOperation
}

type chainedOperation struct {
	operator string
	operand  expression
}

type comparisonExpr struct{ operatorChain }

func (c *comparisonExpr) evaluate(r *renderer) Value {
	left := r.evaluateExpression(c.firstOperand)
	for _, operation := range c.operations {
		right := r.evaluateExpression(operation.operand)
		if !r.applyComparison(operation.operator, left, right) {
			return Bool(false)
		}
		left = right
	}
	return Bool(true)
}

type arithmeticExpr struct{ operatorChain }

func (a *arithmeticExpr) evaluate(r *renderer) Value {
	var partsBuffer [8]string
	value, parts := a.evaluateParts(r, partsBuffer[:0])
	if len(parts) > 0 {
		return r.joinStrings(parts, "")
	}
	return value
}

// evaluateParts evaluates the chain. If the result is a concatenation, it appends the operand strings to parts, which
// must be empty, and the returned Value is meaningless. The caller joins the parts once, which avoids copying a
// message at every + operator.
func (a *arithmeticExpr) evaluateParts(r *renderer, parts []string) (Value, []string) {
	left := r.evaluateExpression(a.firstOperand)
	for _, operation := range a.operations {
		right := r.evaluateExpression(operation.operand)
		if operation.operator == "~" || operation.operator == "+" && isType[String](left) && isType[String](right) {
			if len(parts) == 0 {
				parts = append(parts, r.formatStr(left))
			}
			parts = append(parts, r.formatStr(right))
			continue
		}
		if len(parts) > 0 {
			left, parts = r.joinStrings(parts, ""), parts[:0]
		}
		left = r.applyOperator(operation.operator, left, right)
	}
	return left, parts
}

func (r *renderer) joinStrings(parts []string, separator string) Value {
	for _, part := range parts {
		r.chargeCost(len(part) + len(separator) + stepCost)
	}
	return String(strings.Join(parts, separator))
}

// An accessExpr is subject[key], or subject.attribute if attribute is non-empty.
type accessExpr struct {
	subject, key expression
	attribute    string
}

func (a *accessExpr) evaluate(r *renderer) Value {
	if a.attribute != "" {
		return r.getAttribute(r.evaluateExpression(a.subject), a.attribute, false)
	}
	return r.getItem(r.evaluateExpression(a.subject), r.evaluateExpression(a.key))
}

type sliceExpr struct {
	subject expression
	bounds  [3]expression
}

func (s *sliceExpr) evaluate(r *renderer) Value {
	subject := r.requireDefined(r.evaluateExpression(s.subject))
	start := r.evaluateExpression(s.bounds[0])
	stop := r.evaluateExpression(s.bounds[1])
	step := r.evaluateExpression(s.bounds[2])
	return r.getSlice(subject, start, stop, step)
}

// An argumentList contains the argument expressions of a call. keywords names the last len(keywords) values.
type argumentList struct {
	values   []expression
	keywords []string
}

type callExpr struct {
	callee expression
	argumentList
}

func (c *callExpr) evaluate(r *renderer) Value {
	callee := r.requireDefined(r.evaluateExpression(c.callee))
	calleeFunction, ok := callee.(*function)
	if !ok {
		r.raiseError("'%s' object is not callable", callee.typeName())
	}
	return calleeFunction.call(r, arguments{calleeFunction.name, r.evaluateExpressions(c.values), c.keywords})
}

// A builtin implements a filter or a test.
type builtin func(r *renderer, subject Value, args arguments) Value

type builtinCallExpr struct {
	subject expression
	name    string
	apply   builtin
	argumentList
}

func (b *builtinCallExpr) evaluate(r *renderer) Value {
	return b.apply(r, r.evaluateExpression(b.subject), arguments{b.name, r.evaluateExpressions(b.values), b.keywords})
}
