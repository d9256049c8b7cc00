package jinja

import "math"

// The functions in this file apply Python's operations to values decoded from JSON. They cannot fail: such a value
// is within the template nesting limit, and the cost of each operation is proportional to the size of the value.

func newUnlimitedRenderer() *renderer { return &renderer{remainingBudget: math.MaxInt} }

// FormatString returns the result of Python's str(value).
func FormatString(value Value) string { return newUnlimitedRenderer().formatStr(value) }

// Equal reports whether left == right in Python.
func Equal(left, right Value) bool { return newUnlimitedRenderer().areEqual(left, right) }

// EncodeJSON returns the result of Python's json.dumps(value, ensure_ascii=False).
func EncodeJSON(value Value) string { return dumpJSON(value, false) }

// EncodeASCIIJSON returns the result of Python's json.dumps(value), which escapes non-ASCII characters.
func EncodeASCIIJSON(value Value) string { return dumpJSON(value, true) }

func dumpJSON(value Value, ensureASCII bool) string {
	encoder := jsonEncoder{
		renderer: newUnlimitedRenderer(), ensureASCII: ensureASCII, itemSeparator: ", ", keySeparator: ": ",
	}
	encoder.writeValue(value, 0)
	return string(encoder.buffer)
}
