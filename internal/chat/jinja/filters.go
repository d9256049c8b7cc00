package jinja

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
)

// unsupportedBuiltins lists the Jinja filters and tests that are not implemented. No known chat template uses these
// builtins.
var unsupportedBuiltins = map[string][]string{
	"filter": strings.Fields("attr batch center filesizeformat forceescape groupby pprint random slice " +
		"striptags truncate urlencode urlize wordcount wordwrap xmlattr"),
	"test": strings.Fields("escaped filter test"),
}

// lookupBuiltin returns the filter or test with the specified name, and reports whether Jinja defines name. For a
// builtin that is unknown or not implemented, calling apply raises an error.
func lookupBuiltin[Name string | runtimeText](kind string, name Name) (apply builtin, isDefined bool) {
	if kind == "test" {
		apply = lookupTest(string(name))
	} else {
		apply = lookupScalarFilter(string(name))
		if apply == nil {
			apply = lookupSequenceFilter(string(name))
		}
	}
	if apply != nil {
		return apply, true
	}
	isDefined = slices.Contains(unsupportedBuiltins[kind], string(name))
	return func(r *renderer, _ Value, _ arguments) Value {
		if isDefined {
			r.raiseUnsupported("the %s %s", kind, name)
		}
		r.raiseError("unknown %s %s", kind, name)
		return nil
	}, isDefined
}

func lookupScalarFilter(name string) builtin {
	switch name {
	case "tojson":
		return applyToJSONFilter
	case "default", "d":
		return applyDefaultFilter
	case "string":
		return newStringFilter(func(r *renderer, text string, args arguments) Value {
			r.bindArguments(args, 0)
			return String(text)
		})
	case "trim":
		return newStringFilter(stripString)
	case "upper", "lower", "capitalize":
		return newStringFilter(changeCase)
	case "title":
		return applyTitleFilter
	case "safe":
		return newUnaryBuiltin(func(r *renderer, value Value) Value { return markup(r.formatStr(value)) })
	case "escape", "e":
		return newUnaryBuiltin(func(r *renderer, value Value) Value { return r.escapeHTML(value) })
	case "replace":
		return func(r *renderer, value Value, args arguments) Value {
			boundArgs := r.bindArguments(args, 2, "old", "new", "count")
			if isNoneOrOmitted(boundArgs[2]) {
				boundArgs[2] = Int(-1)
			}
			text, substring, replacement := r.formatStr(value), r.formatStr(boundArgs[0]), r.formatStr(boundArgs[1])
			return r.replaceSubstring(text, substring, replacement, boundArgs[2])
		}
	case "indent":
		return applyIndentFilter
	case "format":
		return applyFormatFilter
	case "int":
		return applyIntFilter
	case "float":
		return applyFloatFilter
	case "abs":
		return newUnaryBuiltin(applyAbsFilter)
	case "round":
		return applyRoundFilter
	}
	return nil
}

// newUnaryBuiltin returns a builtin that calls apply with its subject, and raises an error if the call has arguments.
func newUnaryBuiltin(apply func(*renderer, Value) Value) builtin {
	return func(r *renderer, value Value, args arguments) Value {
		if len(args.values) > 0 {
			r.raiseError("%s takes no arguments, got %d", args.calleeName, len(args.values))
		}
		return apply(r, value)
	}
}

// newStringFilter returns a filter that calls the string method on its subject. The result is markup if the subject
// is markup.
func newStringFilter(method func(*renderer, string, arguments) Value) builtin {
	return func(r *renderer, value Value, args arguments) Value {
		result := method(r, r.formatStr(value), args)
		if isType[markup](value) {
			return markup(r.formatStr(result))
		}
		return result
	}
}

func applyDefaultFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "default_value", "boolean")
	if isType[undefined](value) || IsTruthy(boundArgs[1]) && !IsTruthy(value) {
		return valueOrDefault(boundArgs[0], String(""))
	}
	return value
}

func applyTitleFilter(r *renderer, value Value, args arguments) Value {
	r.bindArguments(args, 0)
	isWordChar := func(char rune) bool { return !IsSpace(char) && !strings.ContainsRune("-({[<", char) }
	return r.mapWords(r.formatStr(value), isWordChar, func(word string) string {
		firstRuneBytes := findByteOffset(word, 1)
		return r.convertCase(word[:firstRuneBytes], cases.Upper) + r.convertCase(word[firstRuneBytes:], cases.Lower)
	})
}

func applyIndentFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "width", "first", "blank")
	r.asNonMarkupString(value)
	indent := r.resolveIndent(valueOrDefault(boundArgs[0], Int(4)))
	lines := r.splitAtLineBreaks(r.requireString(value)+"\n", false)
	for i, line := range lines {
		if i == 0 && IsTruthy(boundArgs[1]) || i > 0 && (line != "" || IsTruthy(boundArgs[2])) {
			lines[i] = r.formatStr(r.joinStrings([]string{indent, line}, ""))
		}
	}
	return r.joinStrings(lines, "\n")
}

func applyFormatFilter(r *renderer, value Value, args arguments) Value {
	r.asNonMarkupString(value)
	if args.keywords == nil {
		return r.formatWithPercent(r.formatStr(value), tuple(args.values))
	}
	if len(args.positionalValues()) > 0 {
		r.raiseError("format takes positional or keyword arguments, not both")
	}
	return r.formatWithPercent(r.formatStr(value), newDict(r, args))
}
