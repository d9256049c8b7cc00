package jinja

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
)

var pythonFloatPattern = compileLazily(
	`^(?i)[-+]?((\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)(e[-+]?\d(_?\d)*)?|inf|infinity|nan)$`,
)

// parseNumber converts value as Python's int does, or as Python's float does if value is not an integer. It returns nil
// if both conversions fail.
func (r *renderer) parseNumber(value Value) Value {
	if isNumber(r.requireDefined(value)) {
		return value
	}
	text, _ := asString(value)
	r.chargeCostPerItem(int64(len(text)), stepCost)
	text = strings.TrimFunc(text, IsSpace)
	if !pythonFloatPattern().MatchString(text) {
		if strings.ContainsFunc(text, func(char rune) bool { return char > '9' && unicode.IsDigit(char) }) {
			r.raiseUnsupported("a number with digits other than 0 to 9")
		}
		return nil
	}
	text = strings.ReplaceAll(text, "_", "")
	if intValue, err := strconv.ParseInt(text, 10, 64); err == nil && (intValue != 0 || text[0] != '-') {
		return Int(intValue)
	} else if digits := strings.TrimLeft(text, "+-0"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		return BigInt(strings.Repeat("-", strings.Count(text, "-")) + digits)
	}
	floatValue, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) { // ParseFloat rejects a signed NaN, which Python accepts
		floatValue = math.NaN()
	}
	return Float(floatValue)
}

func applyIntFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "default", "base")
	if boundArgs[1] != nil && !r.areEqual(boundArgs[1], Int(10)) {
		r.raiseUnsupported("int with a base other than 10")
	}
	switch number := r.parseNumber(value).(type) {
	case nil:
	case Float:
		floatValue := float64(number)
		if !math.IsNaN(floatValue) && (isType[Float](value) || !math.IsInf(floatValue, 0)) {
			return r.truncateToInt(floatValue)
		}
	case BigInt:
		return number
	default:
		return Int(r.requireInt(number))
	}
	return valueOrDefault(boundArgs[0], Int(0))
}

func applyFloatFilter(r *renderer, value Value, args arguments) Value {
	defaultValue, number := valueOrDefault(r.bindArguments(args, 0, "default")[0], Float(0)), r.parseNumber(value)
	if digits, ok := number.(BigInt); ok {
		number = r.parseNumber(String(digits + ".0"))
	}
	if floatValue, ok := asFloat(number); ok {
		return Float(floatValue)
	}
	return defaultValue
}

func applyAbsFilter(r *renderer, value Value) Value {
	if floatValue, ok := value.(Float); ok {
		return Float(math.Abs(float64(floatValue)))
	}
	intValue := r.requireInt(value)
	return r.applyIntOperator("*", intValue, int64(cmp.Compare(intValue, 0)))
}

func applyRoundFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "precision", "method")
	precision := r.requireInt(valueOrDefault(boundArgs[0], Int(0)))
	method := r.requireString(valueOrDefault(boundArgs[1], String("common")))
	if precision < 0 || precision > 15 {
		r.raiseUnsupported("round with a precision outside 0 to 15")
	}
	floatValue, ok := asFloat(value)
	if !ok || method == "common" && !isType[Float](value) {
		return Int(r.requireInt(value))
	}
	if method == "common" {
		floatValue, _ = strconv.ParseFloat(strconv.FormatFloat(floatValue, 'f', int(precision), 64), 64)
		return Float(floatValue)
	}
	roundFunc := map[string]func(float64) float64{"ceil": math.Ceil, "floor": math.Floor}[method]
	if roundFunc == nil {
		r.raiseError("the method of round must be common, ceil or floor")
	}
	scale := math.Pow10(int(precision))
	return r.applyOperator("/", r.truncateToInt(roundFunc(floatValue*scale)), Float(scale))
}
