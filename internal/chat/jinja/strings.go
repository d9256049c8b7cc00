package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// unsupportedStringMethods lists the methods of Python's str that are not implemented. No known chat template calls
// these methods.
var unsupportedStringMethods = strings.Fields(`casefold center encode expandtabs format_map isascii isdecimal
	isidentifier isnumeric isprintable istitle maketrans swapcase translate`)

// lookupStringMethod returns the implementation of the str method name, or nil if Python's str has no such method.
func lookupStringMethod(name string) func(r *renderer, text string, args arguments) Value {
	switch name {
	case "strip", "lstrip", "rstrip":
		return stripString
	case "startswith", "endswith":
		return hasAffix
	case "removeprefix", "removesuffix":
		return removeAffix
	case "split", "rsplit":
		return splitString
	case "splitlines":
		return splitLines
	case "partition", "rpartition":
		return partitionString
	case "find", "rfind", "index", "rindex", "count":
		return searchSubstring
	case "replace":
		return callReplaceMethod
	case "join":
		return func(r *renderer, text string, args arguments) Value {
			return r.joinValues(r.collectItems(r.bindArguments(args, 1, "")[0]), text, r.requireString)
		}
	case "format":
		return formatWithBraces
	case "upper", "lower", "capitalize", "title":
		return changeCase
	case "isdigit", "isalpha", "isalnum", "isspace", "isupper", "islower":
		return testCharacterClass
	case "ljust", "rjust", "zfill":
		return padString
	}
	if !slices.Contains(unsupportedStringMethods, name) {
		return nil
	}
	return func(r *renderer, _ string, _ arguments) Value {
		r.raiseUnsupported("the method %s", name)
		return nil
	}
}

func (r *renderer) joinValues(items []Value, separator string, formatItem func(Value) string) Value {
	r.chargeCost(itemCost / 2 * len(items))
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = formatItem(item)
	}
	return r.joinStrings(parts, separator)
}

func stripString(r *renderer, text string, args arguments) Value {
	shouldStrip, originalBytes := IsSpace, len(text)
	if charsArg := r.bindArguments(args, 0, "chars")[0]; !isNoneOrOmitted(charsArg) {
		cutset := r.requireString(charsArg)
		shouldStrip = func(char rune) bool {
			r.chargeScanCost(len(cutset))
			return strings.ContainsRune(cutset, char)
		}
	}
	if args.calleeName != "rstrip" {
		text = strings.TrimLeftFunc(text, shouldStrip)
	}
	if args.calleeName != "lstrip" {
		text = strings.TrimRightFunc(text, shouldStrip)
	}
	r.chargeCost(originalBytes - len(text))
	return String(text)
}

// sliceSubstring returns text[start:end] for the optional bounds of a str method, and the character index at which
// the substring starts. ok is false if start is after end or past the end of text.
func (r *renderer) sliceSubstring(text string, start, end Value) (substring string, startIndex int64, ok bool) {
	if isNoneOrOmitted(start) && isNoneOrOmitted(end) {
		return text, 0, true
	}
	runeCount := r.countRunes(text)
	startIndex, endIndex := r.resolveSliceBounds(runeCount, start, end, 1)
	substring = text[findByteOffset(text, startIndex):]
	ok = startIndex <= endIndex && (isNoneOrOmitted(start) || r.requireInt(start) <= int64(runeCount))
	return substring[:findByteOffset(substring, endIndex-startIndex)], startIndex, ok
}

func hasAffix(r *renderer, text string, args arguments) Value {
	boundArgs, matchesAffix := r.bindArguments(args, 1, "", "", ""), strings.HasPrefix
	if args.calleeName == "endswith" {
		matchesAffix = strings.HasSuffix
	}
	affixes, ok := boundArgs[0].(tuple)
	if !ok {
		affixes = boundArgs[:1]
	}
	text, _, ok = r.sliceSubstring(text, boundArgs[1], boundArgs[2])
	return Bool(slices.ContainsFunc(r.collectItems(affixes), func(affix Value) bool {
		return matchesAffix(text, r.requireString(affix)) && ok
	}))
}

func removeAffix(r *renderer, text string, args arguments) Value {
	affix := r.requireString(r.bindArguments(args, 1, "")[0])
	if args.calleeName == "removeprefix" {
		return String(strings.TrimPrefix(text, affix))
	}
	return String(strings.TrimSuffix(text, affix))
}

func searchSubstring(r *renderer, text string, args arguments) Value {
	boundArgs := r.bindArguments(args, 1, "", "", "")
	substring := r.requireString(boundArgs[0])
	text, startIndex, ok := r.sliceSubstring(text, boundArgs[1], boundArgs[2])
	r.chargeCost(len(text))
	offset := strings.Index(text, substring)
	switch {
	case args.calleeName == "count" && !ok:
		return Int(0)
	case args.calleeName == "count":
		return Int(strings.Count(text, substring))
	case ok && offset >= 0 && args.calleeName[0] == 'r':
		return Int(startIndex) + Int(utf8.RuneCountInString(text[:strings.LastIndex(text, substring)]))
	case ok && offset >= 0:
		return Int(startIndex) + Int(utf8.RuneCountInString(text[:offset]))
	case strings.HasSuffix(args.calleeName, "index"):
		r.raiseError("the substring argument of %s was not found", args.calleeName)
	}
	return Int(-1)
}

func callReplaceMethod(r *renderer, text string, args arguments) Value {
	boundArgs := r.bindArguments(args, 2, "", "", "count")
	substring, replacement := r.requireString(boundArgs[0]), r.requireString(boundArgs[1])
	return r.replaceSubstring(text, substring, replacement, valueOrDefault(boundArgs[2], Int(-1)))
}

func (r *renderer) replaceSubstring(text, substring, replacement string, maxCount Value) Value {
	replacementCount := int64(strings.Count(text, substring))
	if countLimit := r.requireInt(maxCount); countLimit >= 0 {
		replacementCount = min(replacementCount, countLimit)
	}
	r.chargeCost(len(text))
	r.chargeCostPerItem(replacementCount, len(replacement)+1)
	return String(strings.Replace(text, substring, replacement, int(replacementCount)))
}

func padString(r *renderer, text string, args arguments) Value {
	boundArgs := r.bindArguments(args, 1, "", "")
	fillChar := valueOrDefault(boundArgs[1], String(" "))
	if r.countRunes(r.requireString(fillChar)) != 1 || args.calleeName == "zfill" && boundArgs[1] != nil {
		r.raiseError("%s got an invalid fill character", args.calleeName)
	}
	paddingOffset := 0
	switch args.calleeName {
	case "ljust":
		paddingOffset = len(text)
	case "zfill":
		fillChar = String("0")
		if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
			paddingOffset = 1
		}
	}
	paddingLength := max(r.requireInt(boundArgs[0]), 0) - int64(r.countRunes(text))
	padding := r.formatStr(r.repeatSequence(fillChar, paddingLength))
	return r.joinStrings([]string{text[:paddingOffset], padding, text[paddingOffset:]}, "")
}
