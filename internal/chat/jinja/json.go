package jinja

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// A jsonEncoder implements Python's json.dumps.
type jsonEncoder struct {
	*renderer
	buffer                              []byte
	ensureASCII, sortKeys               bool
	hasIndent                           bool
	indent, itemSeparator, keySeparator string
}

func applyToJSONFilter(r *renderer, value Value, args arguments) Value {
	boundArgs := r.bindArguments(args, 0, "ensure_ascii", "indent", "separators", "sort_keys")
	encoder := jsonEncoder{
		renderer:      r,
		ensureASCII:   IsTruthy(boundArgs[0]),
		sortKeys:      IsTruthy(boundArgs[3]),
		hasIndent:     !isNoneOrOmitted(boundArgs[1]),
		itemSeparator: ", ",
		keySeparator:  ": ",
	}
	if encoder.hasIndent {
		encoder.itemSeparator, encoder.indent = ",", r.resolveIndent(boundArgs[1])
	}
	if !isNoneOrOmitted(boundArgs[2]) {
		separators := r.collectItems(boundArgs[2])
		if len(separators) != 2 {
			r.raiseError("the separators argument of tojson must have 2 strings, got %d", len(separators))
		}
		encoder.itemSeparator, encoder.keySeparator = r.requireString(separators[0]), r.requireString(separators[1])
	}
	encoder.writeValue(value, 0)
	return String(encoder.buffer)
}

// resolveIndent returns width if width is a string, and otherwise a string of width spaces.
func (r *renderer) resolveIndent(width Value) string {
	if text, ok := asString(width); ok {
		return text
	}
	return r.formatStr(r.repeatSequence(String(" "), r.requireInt(width)))
}

func (e *jsonEncoder) writeString(text string) {
	e.chargeCost(3 * len(text))
	e.buffer = append(e.buffer, text...)
}

var reprToJSONReplacer = strings.NewReplacer(
	"None", "null", "True", "true", "False", "false", "nan", "NaN", "inf", "Infinity",
)

func (e *jsonEncoder) writeValue(value Value, indentLevel int) {
	if text, ok := asString(value); ok {
		e.writeQuotedString(text)
		return
	}
	switch value := value.(type) {
	case List, tuple:
		items, _ := asSequence(value)
		e.writeContainer("[", len(items), "]", indentLevel, func(i int) { e.writeValue(items[i], indentLevel+1) })
	case *Dict:
		entries := value.entries
		if e.sortKeys {
			e.chargeCost(entryCost * len(entries))
			entries = slices.SortedStableFunc(slices.Values(entries), func(left, right dictEntry) int {
				return e.compareValues(left.originalKey(), right.originalKey())
			})
		}
		e.writeContainer("{", len(entries), "}", indentLevel, func(i int) {
			if entry := entries[i]; entry.key == nil || isType[markup](entry.key) {
				e.writeQuotedString(entry.encodedKey)
			} else {
				e.writeQuotedString(e.formatScalar(entry.key))
			}
			e.writeString(e.keySeparator)
			e.writeValue(entries[i].value, indentLevel+1)
		})
	default:
		e.writeString(e.formatScalar(value))
	}
}

func (e *jsonEncoder) formatScalar(value Value) string {
	if !isType[None](value) && !isNumber(value) {
		e.raiseError("an object of type %s is not JSON serializable", value.typeName())
	}
	return reprToJSONReplacer.Replace(e.formatRepr(value))
}

func (e *jsonEncoder) writeContainer(
	openDelimiter string, itemCount int, closeDelimiter string, indentLevel int, writeItem func(i int),
) {
	defer e.enterRecursion()()
	e.writeString(openDelimiter)
	for i := range itemCount {
		e.chargeCost(stepCost)
		if i > 0 {
			e.writeString(e.itemSeparator)
		}
		e.writeNewline(indentLevel + 1)
		writeItem(i)
	}
	if itemCount > 0 {
		e.writeNewline(indentLevel)
	}
	e.writeString(closeDelimiter)
}

func (e *jsonEncoder) writeNewline(indentLevel int) {
	if e.hasIndent {
		e.writeString("\n")
		for range indentLevel {
			e.writeString(e.indent)
		}
	}
}

func (e *jsonEncoder) writeQuotedString(text string) {
	e.writeString(`"`)
	unescapedStart := 0
	for i, char := range text {
		if char >= ' ' && char != '"' && char != '\\' && (char <= '~' || !e.ensureASCII) {
			continue
		}
		e.writeString(text[unescapedStart:i])
		unescapedStart = i + len(string(char))
		if escapeIndex := strings.IndexRune("\"\\\b\f\n\r\t", char); escapeIndex >= 0 {
			e.writeString(`\"\\\b\f\n\r\t`[2*escapeIndex : 2*escapeIndex+2])
			continue
		}
		for _, codeUnit := range utf16.AppendRune(nil, char) {
			e.writeString(fmt.Sprintf(`\u%04x`, codeUnit))
		}
	}
	e.writeString(text[unescapedStart:])
	e.writeString(`"`)
}
