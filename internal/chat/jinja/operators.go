package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

func (r *renderer) applyOperator(operator string, left, right Value) Value {
	if format, ok := left.(String); ok && operator == "%" {
		return r.formatWithPercent(string(format), right)
	}
	r.requireDefined(left)
	r.requireDefined(right)
	if isNumber(left) && isNumber(right) {
		if isType[BigInt](left) || isType[BigInt](right) {
			r.raiseUnsupported("arithmetic on more than 63 bits")
		}
		if operator != "/" && !isType[Float](left) && !isType[Float](right) {
			return r.applyIntOperator(operator, r.requireInt(left), r.requireInt(right))
		}
		leftFloat, _ := asFloat(left)
		rightFloat, _ := asFloat(right)
		return Float(r.applyFloatOperator(operator, leftFloat, rightFloat))
	}
	var result Value
	switch {
	case operator == "+":
		result = r.concatenateValues(left, right)
	case operator == "*" && isNumber(left):
		result = r.repeatSequence(right, r.requireInt(left))
	case operator == "*":
		result = r.repeatSequence(left, r.requireInt(right))
	case isType[markup](left), isType[*view](left), isType[*view](right):
		r.raiseUnsupported("the operator %s between %s and %s", operator, left.typeName(), right.typeName())
	}
	if result == nil {
		r.raiseError("unsupported operand types for %s: '%s' and '%s'", operator, left.typeName(), right.typeName())
	}
	return result
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")

func (r *renderer) escapeHTML(value Value) markup {
	if markupValue, ok := value.(markup); ok {
		return markupValue
	}
	text := r.formatStr(value)
	r.chargeCostPerItem(int64(len(text)), 2)
	return markup(htmlEscaper.Replace(text))
}

func (r *renderer) concatenateValues(left, right Value) Value {
	leftText, leftIsString := asString(left)
	rightText, rightIsString := asString(right)
	switch {
	case isType[String](left) && isType[String](right):
		return r.joinStrings([]string{leftText, rightText}, "")
	case leftIsString && rightIsString:
		return markup(r.formatStr(r.joinStrings([]string{string(r.escapeHTML(left)), string(r.escapeHTML(right))}, "")))
	case left.typeName() != right.typeName() || !isType[List](left) && !isType[tuple](left):
		return nil
	}
	leftItems, _ := asSequence(left)
	rightItems, _ := asSequence(right)
	r.chargeCost(itemCost / 2 * (len(leftItems) + len(rightItems) + 2))
	return newSequenceOfSameType(left, slices.Concat(leftItems, rightItems))
}

// newSequenceOfSameType returns items as a tuple if prototype is a tuple, and otherwise as a list.
func newSequenceOfSameType(prototype Value, items []Value) Value {
	if isType[tuple](prototype) {
		return tuple(items)
	}
	return List(items)
}

func (r *renderer) repeatSequence(value Value, repeatCount int64) Value {
	repeatCount = max(min(repeatCount, costBudget), 0)
	if text, ok := r.asNonMarkupString(value); ok {
		r.chargeCostPerItem(repeatCount, len(text))
		return String(strings.Repeat(text, int(repeatCount)))
	}
	items, ok := asSequence(value)
	if !ok || isType[*view](value) {
		return nil
	}
	if len(items) == 0 {
		return value
	}
	r.chargeCostPerItem(repeatCount, itemCost*len(items))
	return newSequenceOfSameType(value, slices.Repeat(items, int(repeatCount)))
}

func (r *renderer) applyIntOperator(operator string, left, right int64) Value {
	const fastPathBound = 1 << 31
	if max(left, right) < fastPathBound && min(left, right) > -fastPathBound {
		switch operator {
		case "+":
			return Int(left + right)
		case "-":
			return Int(left - right)
		case "*":
			return Int(left * right)
		}
	}
	r.chargeCost(entryCost)
	result, bigRight := big.NewInt(left), big.NewInt(right)
	switch operator {
	case "+":
		result.Add(result, bigRight)
	case "-":
		result.Sub(result, bigRight)
	case "*":
		result.Mul(result, bigRight)
	case "**":
		if right < 0 || right > 64 {
			r.raiseUnsupported("an exponent outside 0 to 64")
		}
		result.Exp(result, bigRight, nil)
	default:
		if right == 0 {
			r.raiseError("division by zero")
		}
		_, remainder := result.QuoRem(result, bigRight, new(big.Int))
		if remainder.Sign() == -bigRight.Sign() { // Python's division rounds toward negative infinity
			result.Sub(result, big.NewInt(1))
			remainder.Add(remainder, bigRight)
		}
		if operator == "%" {
			result = remainder
		}
	}
	if !result.IsInt64() {
		return BigInt(result.String())
	}
	return Int(result.Int64())
}

func (r *renderer) applyFloatOperator(operator string, left, right float64) float64 {
	switch {
	case operator == "+":
		return left + right
	case operator == "-":
		return left - right
	case operator == "*":
		return left * right
	case operator == "**":
		r.raiseUnsupported("exponentiation of floats")
	case right == 0:
		r.raiseError("division by zero")
	case operator == "/":
		return left / right
	}
	remainder := math.Mod(left, right)
	quotient := (left - remainder) / right
	if remainder == 0 {
		remainder = math.Copysign(0, right)
	} else if remainder < 0 != (right < 0) {
		remainder, quotient = remainder+right, quotient-1
	}
	if operator == "%" {
		return remainder
	}
	if quotient == 0 {
		return math.Copysign(0, left/right)
	}
	return math.Round(quotient)
}
