package jinja

var operatorsByTestName = map[string]string{
	"==": "==", "eq": "==", "equalto": "==", "!=": "!=", "ne": "!=",
	"<": "<", "lt": "<", "lessthan": "<", "<=": "<=", "le": "<=",
	">": ">", "gt": ">", "greaterthan": ">", ">=": ">=", "ge": ">=", "in": "in",
}

// lookupTest returns the Jinja test with the specified name, or nil if the test is not implemented.
func lookupTest(name string) builtin {
	if predicate := lookupTypePredicate(name); predicate != nil {
		return newUnaryBuiltin(func(_ *renderer, value Value) Value { return Bool(predicate(value)) })
	}
	if operator := operatorsByTestName[name]; operator != "" {
		return func(r *renderer, value Value, args arguments) Value {
			return Bool(r.applyComparison(operator, value, r.bindArguments(args, 1, "")[0]))
		}
	}
	switch name {
	case "odd", "even":
		return newUnaryBuiltin(func(r *renderer, value Value) Value {
			return Bool(r.areEqual(r.applyOperator("%", value, Int(2)), map[string]Int{"odd": 1}[name]))
		})
	case "divisibleby":
		return func(r *renderer, value Value, args arguments) Value {
			return Bool(r.areEqual(r.applyOperator("%", value, r.bindArguments(args, 1, "num")[0]), Int(0)))
		}
	case "lower", "upper":
		return newUnaryBuiltin(func(r *renderer, value Value) Value {
			return testCharacterClass(r, r.formatStr(value), arguments{calleeName: "is" + name})
		})
	case "sameas":
		return applySameAsTest
	}
	return nil
}

func lookupTypePredicate(name string) func(Value) bool {
	switch name {
	case "defined":
		return func(value Value) bool { return !isType[undefined](value) }
	case "undefined":
		return isType[undefined]
	case "none":
		return isType[None]
	case "boolean":
		return isType[Bool]
	case "true", "false":
		return func(value Value) bool { return isType[Bool](value) && IsTruthy(value) == (name == "true") }
	case "integer":
		return func(value Value) bool { return isType[Int](value) || isType[BigInt](value) }
	case "float":
		return isType[Float]
	case "number":
		return isNumber
	case "string":
		return isStringOrMarkup
	case "mapping":
		return isType[*Dict]
	case "sequence":
		return isSequence
	case "iterable":
		return func(value Value) bool {
			return isSequence(value) || isType[*view](value) || isType[*generator](value) || isType[*loopContext](value)
		}
	case "callable":
		return func(value Value) bool {
			return isType[*function](value) || isType[undefined](value) || isType[*loopContext](value)
		}
	}
	return nil
}

func isStringOrMarkup(value Value) bool { return isType[String](value) || isType[markup](value) }

// isSequence reports whether value has a length and supports indexing, which is Jinja's sequence test.
func isSequence(value Value) bool {
	_, ok := asSequence(value)
	return ok || isStringOrMarkup(value) || isType[*Dict](value) || isType[undefined](value)
}

func applySameAsTest(r *renderer, value Value, args arguments) Value {
	otherValue := r.bindArguments(args, 1, "other")[0]
	if value.typeName() != otherValue.typeName() {
		return Bool(false)
	}
	if !isType[None](value) && !isType[Bool](value) {
		r.raiseUnsupported("sameas on a value other than none, true or false")
	}
	return Bool(value == otherValue)
}
