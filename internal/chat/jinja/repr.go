package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// formatStr returns the result of Python's str(value).
func (r *renderer) formatStr(value Value) string {
	if text, ok := asString(value); ok || isType[undefined](value) {
		return text
	}
	return r.formatRepr(value)
}

func (r *renderer) formatRepr(value Value) string { return string(r.appendRepr(nil, value)) }

func (r *renderer) appendRepr(output []byte, value Value) []byte {
	r.chargeCost(itemCost)
	switch value := value.(type) {
	case None:
		return append(output, "None"...)
	case undefined:
		return append(output, "Undefined"...)
	case Bool:
		if value {
			return append(output, "True"...)
		}
		return append(output, "False"...)
	case Int:
		return strconv.AppendInt(output, int64(value), 10)
	case BigInt:
		r.chargeCost(len(value))
		return append(output, value...)
	case Float:
		return append(output, formatFloat(float64(value))...)
	case String:
		return r.appendStringRepr(output, string(value))
	case markup:
		return append(r.appendStringRepr(append(output, "Markup("...), string(value)), ')')
	case List:
		return r.appendItems(output, "[", value, "]")
	case tuple:
		if len(value) == 1 {
			return r.appendItems(output, "(", value, ",)")
		}
		return r.appendItems(output, "(", value, ")")
	case *Dict:
		return r.appendDict(output, value)
	case *namespace:
		return append(r.appendDict(append(output, "<Namespace "...), &value.Dict), '>')
	case *view:
		if value.pythonType != rangeTypeName {
			return r.appendItems(output, value.pythonType+"([", value.items, "])")
		} else if value.rangeRepr != "" {
			return append(output, value.rangeRepr...)
		}
	}
	r.raiseUnsupported("printing a %s object", value.typeName())
	return nil
}

func (r *renderer) appendItems(output []byte, openDelimiter string, items []Value, closeDelimiter string) []byte {
	defer r.enterRecursion()()
	output = append(output, openDelimiter...)
	for i, item := range items {
		if i > 0 {
			output = append(output, ", "...)
		}
		output = r.appendRepr(output, item)
	}
	return append(output, closeDelimiter...)
}

func (r *renderer) appendDict(output []byte, dict *Dict) []byte {
	defer r.enterRecursion()()
	output = append(output, '{')
	for i, entry := range dict.entries {
		if i > 0 {
			output = append(output, ", "...)
		}
		output = r.appendRepr(append(r.appendRepr(output, entry.originalKey()), ": "...), entry.value)
	}
	return append(output, '}')
}

func (r *renderer) appendStringRepr(output []byte, text string) []byte {
	r.chargeCostPerItem(int64(len(text)), 8)
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	output = append(output, byte(quote))
	for _, char := range text {
		switch escapeIndex := strings.IndexRune("\t\n\r", char); {
		case char == quote || char == '\\':
			output = append(output, '\\', byte(char))
		case escapeIndex >= 0:
			output = append(output, '\\', "tnr"[escapeIndex])
		case unicode.IsPrint(char):
			output = append(output, string(char)...)
		case char < 0x100:
			output = fmt.Appendf(output, `\x%02x`, char)
		case char < 0x10000:
			output = fmt.Appendf(output, `\u%04x`, char)
		default:
			output = fmt.Appendf(output, `\U%08x`, char)
		}
	}
	return append(output, byte(quote))
}

// formatFloat returns Python's repr of value: the shortest digits that round-trip, in exponent notation if the
// magnitude is below 1e-4 or at least 1e16.
func formatFloat(value float64) string {
	switch magnitude := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), "+"))
	case magnitude >= 1e16 || magnitude < 1e-4 && value != 0:
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
