package jinja

import (
	"slices"
	"strings"
)

var (
	mutatingListMethods = []string{"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"}
	rangeAttributes     = []string{"index", "count", "start", "stop", "step"}
)

// getPythonAttribute returns the Python attribute of value with the specified name, or nil if value has no such
// attribute. As in Jinja's immutable sandbox, a mutating method is undefined.
func (r *renderer) getPythonAttribute(value Value, name string) Value {
	switch value := value.(type) {
	case *Dict:
		switch name {
		case "get", "items", "keys", "values", "copy", "fromkeys":
			return r.newBoundMethod(name, func(r *renderer, args arguments) Value {
				return r.callDictMethod(value, args)
			})
		case "clear", "pop", "popitem", "setdefault", "update":
			return undefined{name: name + ", which would modify a dict,"}
		}
	case *namespace:
		if !strings.HasPrefix(name, "_") {
			return value.Get(name)
		}
	case *loopContext:
		return r.getLoopAttribute(value, name)
	case String, markup:
		if apply := lookupStringMethod(name); apply != nil {
			return r.newBoundMethod(name, func(r *renderer, args arguments) Value {
				text, _ := r.asNonMarkupString(value)
				return apply(r, text, args)
			})
		}
	case *view:
		if value.pythonType == rangeTypeName && slices.Contains(rangeAttributes, name) {
			r.raiseUnsupported("the attribute %s of a range", name)
		}
	case List, tuple:
		switch {
		case name == "index", name == "count", name == "copy" && isType[List](value):
			return r.newBoundMethod(name, func(r *renderer, args arguments) Value {
				return r.callListMethod(r.collectItems(value), args)
			})
		case slices.Contains(mutatingListMethods, name):
			return undefined{name: name + ", which would modify a list,"}
		}
	}
	return nil
}

func (r *renderer) newBoundMethod(name string, call func(*renderer, arguments) Value) Value {
	r.chargeCost(2 * itemCost)
	return &function{name, call}
}

func (r *renderer) callDictMethod(dict *Dict, args arguments) Value {
	if args.calleeName == "get" {
		boundArgs := r.bindArguments(args, 1, "", "")
		return valueOrDefault(dict.Get(r.mustEncodeKey(boundArgs[0])), valueOrDefault(boundArgs[1], None{}))
	}
	transform := dictEntry.keyValuePair
	switch args.calleeName {
	case "fromkeys":
		r.raiseUnsupported("the method fromkeys")
	case "keys":
		transform = dictEntry.originalKey
	case "values":
		transform = func(entry dictEntry) Value { return entry.value }
	}
	r.bindArguments(args, 0)
	if args.calleeName == "copy" {
		return dict
	}
	return &view{pythonType: "dict_" + args.calleeName, items: r.mapEntries(dict, transform)}
}

func (r *renderer) callListMethod(items []Value, args arguments) Value {
	if args.calleeName == "copy" {
		r.bindArguments(args, 0)
		return List(items)
	}
	if args.calleeName == "index" && len(args.values) > 1 {
		r.raiseUnsupported("index with a start argument")
	}
	searchValue, matchCount := r.bindArguments(args, 1, "")[0], 0
	for i, item := range items {
		if !r.areEqual(item, searchValue) {
			continue
		}
		matchCount++
		if args.calleeName == "index" {
			return Int(i)
		}
	}
	if args.calleeName == "index" {
		r.raiseError("the argument of index is not in the list")
	}
	return Int(matchCount)
}
