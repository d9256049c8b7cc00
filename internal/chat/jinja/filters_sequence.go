package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func lookupSequenceFilter(name string) builtin {
	switch name {
	case "length", "count":
		return newUnaryBuiltin(applyLengthFilter)
	case "list":
		return newUnaryBuiltin(func(r *renderer, value Value) Value { return List(r.collectItems(value)) })
	case "first":
		return newUnaryBuiltin(applyFirstFilter)
	case "last":
		return newUnaryBuiltin(applyLastFilter)
	case "reverse":
		return newUnaryBuiltin(applyReverseFilter)
	case "items":
		return newUnaryBuiltin(applyItemsFilter)
	case "join":
		return func(r *renderer, value Value, args arguments) Value {
			boundArgs := r.bindArguments(args, 0, "d", "attribute")
			formatItem := func(item Value) string {
				return r.formatStr(r.resolveAttributePath(item, boundArgs[1], nil))
			}
			items := r.collectItems(value)
			return r.joinValues(items, r.formatStr(valueOrDefault(boundArgs[0], String(""))), formatItem)
		}
	case "map":
		return applyMapFilter
	case "select", "reject", "selectattr", "rejectattr":
		return applySelectFilter
	case "unique":
		return applyUniqueFilter
	case "sort":
		return applySortFilter
	case "dictsort":
		return applyDictSortFilter
	case "min", "max":
		return applyMinMaxFilter
	case "sum":
		return applySumFilter
	}
	return nil
}

func applyLengthFilter(r *renderer, value Value) Value {
	if text, ok := asString(value); ok {
		return Int(r.countRunes(text))
	}
	switch value := value.(type) {
	case undefined:
		return Int(0)
	case *Dict:
		return Int(value.Len())
	case *view:
		return Int(len(value.items))
	case *loopContext:
		return Int(value.countItems())
	}
	items, ok := asSequence(value)
	if !ok {
		r.raiseError("an object of type '%s' has no length", value.typeName())
	}
	return Int(len(items))
}

func applyFirstFilter(r *renderer, value Value) Value {
	if itemGenerator, ok := value.(*generator); ok {
		return valueOrDefault(itemGenerator.nextItem(), undefined{name: "the first item"})
	}
	return r.getIterableItem(value, 0)
}

func applyLastFilter(r *renderer, value Value) Value {
	if isType[*generator](value) {
		r.raiseError("the filter last cannot be applied to a generator")
	}
	return r.getIterableItem(value, -1)
}

func (r *renderer) getIterableItem(value Value, index Int) Value {
	if _, isIndexable := asSequence(value); !isIndexable && !isType[String](value) {
		value = List(r.collectItems(value))
	}
	return r.getItem(value, index)
}

func applyReverseFilter(r *renderer, value Value) Value {
	if _, ok := asString(value); ok {
		return r.getSlice(value, None{}, None{}, Int(-1))
	}
	items := r.cloneItems(r.collectItems(value))
	slices.Reverse(items)
	if isType[*generator](value) {
		return List(items)
	}
	return &generator{items: items}
}

func applyItemsFilter(r *renderer, value Value) Value {
	return r.newGenerator(func(yield func(Value)) {
		dict, ok := value.(*Dict)
		if !ok && !isType[undefined](value) {
			r.raiseError("the filter items requires a mapping, got '%s'", value.typeName())
		}
		for _, pair := range r.mapEntries(dict, dictEntry.keyValuePair) {
			yield(pair)
		}
	})
}

// resolveAttributePath returns the attribute of value at a dotted path, such as "function.name", or value itself if
// path is None or omitted. defaultValue, if set, replaces an undefined result.
func (r *renderer) resolveAttributePath(value, path, defaultValue Value) Value {
	if isNoneOrOmitted(path) {
		return value
	}
	keys := []Value{path}
	if text, ok := asString(path); ok {
		keys = keys[:0]
		for key := range strings.SplitSeq(text, ".") {
			r.chargeCost(itemCost + len(key))
			if index, err := strconv.ParseUint(key, 10, 63); err == nil {
				keys = append(keys, Int(index))
			} else {
				keys = append(keys, String(key))
			}
		}
	}
	for _, key := range keys {
		value = r.getItem(value, key)
		if isType[undefined](value) && !isNoneOrOmitted(defaultValue) {
			value = defaultValue
		}
	}
	return value
}

// bindBuiltinFromArguments returns a function that applies the filter or test named by the first of args, with the
// remaining arguments.
func (r *renderer) bindBuiltinFromArguments(kind string, args arguments) func(Value) Value {
	if len(args.positionalValues()) == 0 {
		r.raiseError("%s requires a %s name", args.calleeName, kind)
	}
	name := r.requireString(args.values[0])
	apply, _ := lookupBuiltin(kind, runtimeText(name))
	return func(value Value) Value {
		defer r.enterRecursion()()
		r.chargeCost(stepCost)
		return apply(r, value, arguments{name, args.values[1:], args.keywords})
	}
}

func applyMapFilter(r *renderer, value Value, args arguments) Value {
	return r.newGenerator(func(yield func(Value)) {
		switch {
		case !IsTruthy(value):
		case len(args.positionalValues()) == 0:
			boundArgs := r.bindArguments(args, 1, "attribute", "default")
			r.forEachItem(value, func(item Value) { yield(r.resolveAttributePath(item, boundArgs[0], boundArgs[1])) })
		default:
			apply := r.bindBuiltinFromArguments("filter", args)
			r.forEachItem(value, func(item Value) { yield(apply(item)) })
		}
	})
}

func applySelectFilter(r *renderer, value Value, args arguments) Value {
	return r.newGenerator(func(yield func(Value)) {
		if !IsTruthy(value) {
			return
		}
		var path Value
		if strings.HasSuffix(args.calleeName, "attr") {
			if len(args.positionalValues()) == 0 {
				r.raiseError("%s requires an attribute name", args.calleeName)
			}
			path, args.values = args.values[0], args.values[1:]
		}
		test := func(value Value) Value { return value }
		if len(args.positionalValues()) > 0 {
			test = r.bindBuiltinFromArguments("test", args)
		}
		r.forEachItem(value, func(item Value) {
			if IsTruthy(test(r.resolveAttributePath(item, path, nil))) == (args.calleeName[0] == 's') {
				yield(item)
			}
		})
	})
}

func applySumFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "attribute", "start")
	total := valueOrDefault(boundArgs[1], Int(0))
	for _, item := range r.collectItems(value) {
		total = r.applyOperator("+", total, r.resolveAttributePath(item, boundArgs[0], nil))
		if isType[Float](total) || isType[String](total) {
			// The rounding of a float sum depends on the Python version.
			r.raiseUnsupported("a sum of floats or strings")
		}
	}
	return total
}
