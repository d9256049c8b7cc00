package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

func (r *renderer) applyComparison(operator string, left, right Value) bool {
	switch operator {
	case "==":
		return r.areEqual(left, right)
	case "!=":
		return !r.areEqual(left, right)
	case "in":
		return r.containsValue(right, left)
	case "not in":
		return !r.containsValue(right, left)
	}
	order := r.compareValues(left, right)
	return order == 0 && len(operator) == 2 || order == -1 && operator[0] == '<' || order == 1 && operator[0] == '>'
}

func (r *renderer) containsValue(container, value Value) bool {
	if text, ok := asString(container); ok {
		r.chargeScanCost(len(text))
		return strings.Contains(text, r.requireString(value))
	}
	if dict, ok := container.(*Dict); ok {
		return dict.findEntry(r.mustEncodeKey(value)) != nil
	}
	if itemGenerator, ok := container.(*generator); ok {
		for item := itemGenerator.nextItem(); item != nil; item = itemGenerator.nextItem() {
			if r.areEqual(item, value) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(r.collectItems(container), func(item Value) bool { return r.areEqual(item, value) })
}

func (r *renderer) areEqual(left, right Value) bool {
	r.chargeCost(stepCost)
	if leftText, ok := asString(left); ok {
		rightText, ok := asString(right)
		r.chargeScanCost(min(len(leftText), len(rightText)))
		return ok && leftText == rightText
	}
	if isNumber(left) {
		return isNumber(right) && r.compareNumbers(left, right) == 0
	}
	if left.typeName() != right.typeName() {
		return false
	}
	switch leftDict := left.(type) {
	case None, undefined:
		return true
	case *Dict:
		defer r.enterRecursion()()
		rightDict, _ := right.(*Dict)
		differsInRight := func(entry dictEntry) bool {
			key := entry.encodedKey
			return rightDict.findEntry(key) == nil || !r.areEqual(entry.value, rightDict.Get(key))
		}
		return leftDict == rightDict ||
			leftDict.Len() == rightDict.Len() && !slices.ContainsFunc(leftDict.entries, differsInRight)
	case *function:
		r.raiseUnsupported("comparing functions")
	}
	if leftItems, ok := asSequence(left); ok {
		defer r.enterRecursion()()
		rightItems, _ := asSequence(right)
		return slices.EqualFunc(leftItems, rightItems, r.areEqual)
	}
	if isType[*view](left) {
		r.raiseUnsupported("comparing two %s objects", left.typeName())
	}
	return left == right
}

// orderUndefined is the result of comparing a number with NaN.
const orderUndefined = 2

func (r *renderer) compareNumbers(left, right Value) int {
	leftInt, leftIsInt := asInt(left)
	if rightInt, ok := asInt(right); ok && leftIsInt {
		return cmp.Compare(leftInt, rightInt)
	}
	var exactValues [2]*big.Float
	for i, value := range []Value{left, right} {
		r.chargeCost(entryCost)
		switch value := value.(type) {
		case Float:
			if math.IsNaN(float64(value)) {
				return orderUndefined
			}
			exactValues[i] = big.NewFloat(float64(value))
		case BigInt:
			r.chargeCost(entryCost * len(value))
			bigValue, _ := new(big.Int).SetString(string(value), 10)
			exactValues[i] = new(big.Float).SetInt(bigValue)
		default:
			exactValues[i] = new(big.Float).SetInt64(r.requireInt(value))
		}
	}
	return exactValues[0].Cmp(exactValues[1])
}

func (r *renderer) compareValues(left, right Value) int {
	r.chargeCost(stepCost)
	leftText, leftIsString := asString(r.requireDefined(left))
	rightText, rightIsString := asString(r.requireDefined(right))
	switch {
	case leftIsString && rightIsString:
		r.chargeScanCost(min(len(leftText), len(rightText)))
		return strings.Compare(leftText, rightText)
	case isNumber(left) && isNumber(right):
		return r.compareNumbers(left, right)
	case left.typeName() != right.typeName() || !isType[List](left) && !isType[tuple](left):
		r.raiseError("ordering comparison is not supported between '%s' and '%s'", left.typeName(), right.typeName())
	}
	defer r.enterRecursion()()
	return slices.CompareFunc(r.collectItems(left), r.collectItems(right), func(leftItem, rightItem Value) int {
		if r.areEqual(leftItem, rightItem) {
			return 0
		}
		return r.compareValues(leftItem, rightItem)
	})
}
