package jinja

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var conversionSpecPattern = compileLazily(`(?s)%(?:\(([^()]*)\))?([-+ 0#]*)(\d*|\*)(?:(\.)(\d*|\*))?(.?)`)

// formatWithPercent returns the result of Python's printf-style formatting, format % operand.
func (r *renderer) formatWithPercent(format string, operand Value) Value {
	values, ok := operand.(tuple)
	if !ok {
		values = tuple{operand}
	}
	r.chargeCostPerItem(int64(len(format)), stepCost)
	text := conversionSpecPattern().ReplaceAllStringFunc(format, func(spec string) string {
		submatches := conversionSpecPattern().FindStringSubmatch(spec)
		if spec == "%%" {
			return "%"
		}
		if strings.HasPrefix(spec, "%(") {
			dict, _ := operand.(*Dict)
			values = (tuple{dict.Get(submatches[1])})
			if values[0] == nil {
				r.raiseError("the format string has no argument for %s", runtimeText(spec))
			}
		}
		if len(values) == 0 {
			r.raiseError("the format string has more conversions than arguments")
		}
		value := values[0]
		values = values[1:]
		return r.formatConversion(value, submatches[2], submatches[3], submatches[4]+submatches[5], submatches[6])
	})
	// Python treats any other subscriptable operand as a mapping, and unused mapping values are not an error.
	if len(values) > 0 && (!isSequence(operand) || isStringOrMarkup(operand) || isType[tuple](operand)) {
		r.raiseError("the format string has fewer conversions than arguments (%d unused)", len(values))
	}
	return String(text)
}

// formatConversion formats value for one conversion specifier. In the supported cases, the flags, widths and verbs of
// package fmt have the same meaning as Python's.
func (r *renderer) formatConversion(value Value, flags, width, precision, verb string) string {
	if strings.ContainsAny(flags+width+precision, "#*") || len(width) > 4 || len(precision) > 4 {
		r.raiseUnsupported("a format with #, * or a width above 9,999")
	}
	r.chargeCost(entryCost << (len(width) + len(precision)))
	format := "%" + flags + width + precision
	switch verb {
	case "s", "r":
		text := r.formatStr(value)
		if verb == "r" {
			text = r.formatRepr(value)
		}
		r.chargeCost(len(text))
		return fmt.Sprintf("%"+strings.Repeat("-", strings.Count(flags, "-"))+width+precision+"s", text)
	case "d", "i", "x", "X", "o":
		if floatValue, ok := value.(Float); ok && (verb == "d" || verb == "i") {
			value = r.truncateToInt(float64(floatValue))
		}
		if precision != "" {
			r.raiseUnsupported("a precision for %%%s", runtimeText(verb))
		}
		return fmt.Sprintf(format+strings.Replace(verb, "i", "d", 1), r.requireInt(r.requireDefined(value)))
	case "f", "e", "E":
		floatValue, ok := asFloat(value)
		if !ok {
			r.requireInt(value)
		}
		if math.IsInf(floatValue, 0) || math.IsNaN(floatValue) {
			r.raiseUnsupported("%%%s of a non-finite number", runtimeText(verb))
		}
		return fmt.Sprintf(format+verb, floatValue)
	case "c", "g", "G", "F", "a", "u", "l", "h", "L":
		r.raiseUnsupported("the conversion %%%s", runtimeText(verb))
	}
	r.raiseError("unknown conversion %q in the format string", runtimeText(verb))
	return ""
}

func (r *renderer) truncateToInt(value float64) Value {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		r.raiseError("cannot convert %s to an integer", formatFloat(value))
	}
	if math.Abs(value) >= 1<<63 {
		return BigInt(strconv.FormatFloat(value, 'f', 0, 64))
	}
	return Int(value)
}

var (
	replacementFieldPattern = compileLazily(`\{\{|\}\}|\{[^{}]*\}|[{}]`)
	// supportedFieldPattern captures a replacement field's name, conversion, alignment or zero flag, width, precision
	// and type.
	supportedFieldPattern = compileLazily(`^\{(\w*)(?:!([rs]))?(?::([<>0]?)([1-9]\d*)?(\.\d+)?([sdf]?))?\}$`)
)

// formatWithBraces implements Python's str.format.
func formatWithBraces(r *renderer, format string, args arguments) Value {
	r.chargeCostPerItem(int64(len(format)), stepCost)
	positionalArgs, nextAutoIndex, hasManualIndex := args.positionalValues(), 0, false
	keywordArgs := new(Dict)
	for i, name := range args.keywords {
		keywordArgs.Set(name, args.values[len(positionalArgs)+i])
	}
	return String(replacementFieldPattern().ReplaceAllStringFunc(format, func(field string) string {
		if field == "{{" || field == "}}" {
			return field[:1]
		}
		submatches := supportedFieldPattern().FindStringSubmatch(field)
		if submatches == nil {
			r.raiseUnsupported("the format field %q", runtimeText(field))
		}
		value := keywordArgs.Get(submatches[1])
		index, err := strconv.Atoi(cmp.Or(submatches[1], strconv.Itoa(nextAutoIndex)))
		if err == nil && index < len(positionalArgs) {
			value, hasManualIndex = positionalArgs[index], hasManualIndex || submatches[1] != ""
			if submatches[1] == "" {
				nextAutoIndex++
			}
		}
		if value == nil || hasManualIndex && nextAutoIndex > 0 {
			r.raiseError("the format string has no argument for %s", runtimeText(field))
		}
		return r.formatField(value, submatches[2], submatches[3], submatches[4], submatches[5], submatches[6])
	}))
}

func (r *renderer) formatField(value Value, conversion, align, width, precision, verb string) string {
	if conversion != "" || align+width+precision+verb == "" {
		value = String(r.formatConversion(value, "", "", "", cmp.Or(conversion, "s")))
	}
	switch {
	case isType[String](value) && align != "0" && (verb == "" || verb == "s"):
		align, verb = cmp.Or(align, "<"), "s"
	case isType[Int](value) && precision == "" && (verb == "" || verb == "d"):
		verb = "d"
	case verb != "f" || !isNumber(value):
		r.raiseUnsupported("the format specification for a value of type %s", value.typeName())
	}
	return r.formatConversion(value, map[string]string{"<": "-", "0": "0"}[align], width, precision, verb)
}
