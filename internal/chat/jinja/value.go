package jinja

// A Value is the result of evaluating an expression. A template cannot mutate an input value.
type Value interface {
	// typeName returns the name of the value's Python type.
	typeName() string
}

// The value types that correspond to JSON types.
type (
	// None is Python's None, and JSON's null.
	None struct{}
	// Bool is Python's bool. In arithmetic it is the integer 0 or 1.
	Bool bool
	// Int is a Python int that fits in 64 bits.
	Int int64
	// BigInt is the decimal representation of an integer that overflows Int. It supports only printing and
	// comparison.
	BigInt string
	// Float is Python's float.
	Float float64
	// String is Python's str. It is stored as UTF-8 and indexed by code point.
	String string
	// List is Python's list.
	List []Value
)

type (
	tuple []Value
	// markup is the result of the safe filter. A string that is concatenated with a markup value is HTML-escaped.
	markup string
	// undefined is Jinja's Undefined.
	undefined struct {
		name          string // identifies the missing variable or attribute in error messages
		isRuntimeName bool   // name was computed at render time; see runtimeText
	}
	namespace struct{ Dict }
	// A view is a dict_keys, dict_values, dict_items or range object.
	view struct {
		pythonType string
		items      []Value
		rangeRepr  string // the repr of a range; empty for other views and for a sliced range
	}
	// A generator can be iterated once. If producing its items failed, iteration raises err after the last item.
	generator struct {
		items []Value
		err   error // an *Error or a *RuntimeTextError
	}
	// A function is a callable value: a macro, a bound method or a global function.
	function struct {
		name string
		call func(*renderer, arguments) Value
	}
)

func (None) typeName() string         { return "NoneType" }
func (Bool) typeName() string         { return "bool" }
func (Int) typeName() string          { return "int" }
func (BigInt) typeName() string       { return "int" }
func (Float) typeName() string        { return "float" }
func (String) typeName() string       { return "str" }
func (List) typeName() string         { return "list" }
func (*Dict) typeName() string        { return "dict" }
func (tuple) typeName() string        { return "tuple" }
func (markup) typeName() string       { return "Markup" }
func (undefined) typeName() string    { return "Undefined" }
func (*namespace) typeName() string   { return "Namespace" }
func (v *view) typeName() string      { return v.pythonType }
func (*generator) typeName() string   { return "generator" }
func (*function) typeName() string    { return "function" }
func (*loopContext) typeName() string { return "LoopContext" }

const rangeTypeName = "range"

// IsTruthy reports whether value is true in a Python boolean context. A nil value is false.
func IsTruthy(value Value) bool {
	switch value := value.(type) {
	case Bool:
		return bool(value)
	case String:
		return value != ""
	case nil, None, undefined:
		return false
	case Int:
		return value != 0
	case Float:
		return value != 0
	case markup:
		return value != ""
	case *Dict:
		return value.Len() > 0
	case *view:
		return len(value.items) > 0
	}
	items, ok := asSequence(value)
	return !ok || len(items) > 0
}

func asString(value Value) (string, bool) {
	if text, ok := value.(String); ok {
		return string(text), true
	}
	text, ok := value.(markup)
	return string(text), ok
}

func asInt(value Value) (int64, bool) {
	switch value := value.(type) {
	case Int:
		return int64(value), true
	case Bool:
		if value {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func asFloat(value Value) (float64, bool) {
	if floatValue, ok := value.(Float); ok {
		return float64(floatValue), true
	}
	intValue, ok := asInt(value)
	return float64(intValue), ok
}

// asSequence returns the items of a list, tuple or range. ok is false if value is a string or has any other type.
func asSequence(value Value) (items []Value, ok bool) {
	switch value := value.(type) {
	case List:
		return value, true
	case tuple:
		return value, true
	case *view:
		return value.items, value.pythonType == rangeTypeName
	}
	return nil, false
}

// isType reports whether the dynamic type of value is T.
func isType[T Value](value Value) bool {
	_, ok := value.(T)
	return ok
}

func isNumber(value Value) bool {
	return isType[Int](value) || isType[Float](value) || isType[Bool](value) || isType[BigInt](value)
}
