package jinja

import (
	"slices"

	"golang.org/x/text/cases"
)

// computeSortKey returns the key by which item is sorted or deduplicated: the value at path, lowercased unless
// caseSensitive is true.
func (r *renderer) computeSortKey(item, path, caseSensitive Value) Value {
	key := r.resolveAttributePath(item, path, nil)
	if text, ok := asString(key); ok && !IsTruthy(caseSensitive) {
		return String(r.convertCase(text, cases.Lower))
	}
	return key
}

func applyUniqueFilter(r *renderer, value Value, args arguments) Value {
	boundArgs, seenKeys := r.bindArguments(args, 0, "case_sensitive", "attribute"), new(Dict)
	return r.newGenerator(func(yield func(Value)) {
		r.forEachItem(value, func(item Value) {
			previousCount := seenKeys.Len()
			r.setItem(seenKeys, r.computeSortKey(item, boundArgs[1], boundArgs[0]), item)
			if seenKeys.Len() > previousCount {
				yield(item)
			}
		})
	})
}

func (r *renderer) sortByKey(items []Value, reverse Value, computeKey func(Value) Value) Value {
	r.chargeCost(2 * itemCost * len(items))
	keyItemPairs := make([][2]Value, len(items))
	for i, item := range items {
		keyItemPairs[i] = [2]Value{computeKey(item), item}
	}
	slices.SortStableFunc(keyItemPairs, func(left, right [2]Value) int {
		if IsTruthy(reverse) {
			left, right = right, left
		}
		return r.compareValues(left[0], right[0])
	})
	sortedItems := make(List, len(items))
	for i := range keyItemPairs {
		sortedItems[i] = keyItemPairs[i][1]
	}
	return sortedItems
}

func applySortFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "reverse", "case_sensitive", "attribute")
	paths := []Value{boundArgs[2]}
	if text, ok := asString(boundArgs[2]); ok {
		paths = r.collectItems(splitString(r, text, arguments{values: []Value{String(",")}}))
	}
	return r.sortByKey(r.collectItems(value), boundArgs[0], func(item Value) Value {
		var keys List
		for _, path := range paths {
			keys = append(keys, r.computeSortKey(item, path, boundArgs[1]))
		}
		return keys
	})
}

func applyDictSortFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "case_sensitive", "by", "reverse")
	dict, ok := r.requireDefined(value).(*Dict)
	sortIndex := slices.Index([]string{"key", "value"}, r.requireString(valueOrDefault(boundArgs[1], String("key"))))
	if !ok || sortIndex < 0 {
		r.raiseError("dictsort requires a mapping, and its argument by must be key or value")
	}
	computeKey := func(pair Value) Value { return r.computeSortKey(pair, Int(sortIndex), boundArgs[0]) }
	return r.sortByKey(r.mapEntries(dict, dictEntry.keyValuePair), boundArgs[2], computeKey)
}

func applyMinMaxFilter(r *renderer, value Value, args arguments) Value {
	boundArgs, operator := r.bindArguments(args, 0, "case_sensitive", "attribute"), "<"
	if args.calleeName == "max" {
		operator = ">"
	}
	var bestItem, bestKey Value
	for _, item := range r.collectItems(value) {
		key := r.computeSortKey(item, boundArgs[1], boundArgs[0])
		if bestItem == nil || r.applyComparison(operator, key, bestKey) {
			bestItem, bestKey = item, key
		}
	}
	return valueOrDefault(bestItem, undefined{name: "the " + args.calleeName + " of an empty sequence"})
}
