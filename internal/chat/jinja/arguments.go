package jinja

import "slices"

// arguments contains the evaluated arguments of a call. keywords names the last len(keywords) values.
type arguments struct {
	calleeName string
	values     []Value
	keywords   []string
}

func (a arguments) positionalValues() []Value { return a.values[:len(a.values)-len(a.keywords)] }

// bindArguments returns one value for each of parameters, with nil for an omitted argument. It raises an error if any
// of the first requiredCount arguments is omitted.
func (r *renderer) bindArguments(args arguments, requiredCount int, parameters ...string) []Value {
	positionalArgs := args.positionalValues()
	if len(positionalArgs) > len(parameters) {
		r.raiseError("%s takes at most %d arguments, got %d", args.calleeName, len(parameters), len(positionalArgs))
	}
	r.chargeCost(len(parameters) * (stepCost + len(args.keywords)))
	boundArgs := make([]Value, len(parameters))
	copy(boundArgs, positionalArgs)
	for i, keyword := range args.keywords {
		parameterIndex := slices.Index(parameters, keyword)
		if parameterIndex < 0 || boundArgs[parameterIndex] != nil {
			r.raiseError("%s got an unexpected argument %s", args.calleeName, keyword)
		}
		boundArgs[parameterIndex] = args.values[len(positionalArgs)+i]
	}
	for i, value := range boundArgs[:requiredCount] {
		if value == nil {
			r.raiseError("%s is missing required argument %d", args.calleeName, i+1)
		}
	}
	return boundArgs
}

// valueOrDefault returns value, or defaultValue if value is nil, which represents an omitted argument.
func valueOrDefault(value, defaultValue Value) Value {
	if value == nil {
		return defaultValue
	}
	return value
}

// isNoneOrOmitted reports whether value is None or an omitted argument.
func isNoneOrOmitted(value Value) bool { return value == nil || isType[None](value) }

func (r *renderer) requireString(value Value) string {
	text, ok := asString(value)
	if !ok {
		r.raiseError("expected a string, got '%s'", value.typeName())
	}
	r.chargeScanCost(len(text))
	return text
}

func (r *renderer) requireInt(value Value) int64 {
	intValue, ok := asInt(value)
	if isType[BigInt](value) {
		r.raiseUnsupported("an integer of more than 63 bits")
	} else if !ok {
		r.raiseError("'%s' object cannot be interpreted as an integer", value.typeName())
	}
	return intValue
}
