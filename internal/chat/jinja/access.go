package jinja

import (
	"math"
	"unicode/utf8"
)

// getAttribute evaluates value.name. Like Jinja's getattr, it tries the Python attribute first and then the dict key.
// isRuntimeName is true if name is the value of an expression, and false if name is an identifier in the template.
func (r *renderer) getAttribute(value Value, name string, isRuntimeName bool) Value {
	if attribute := r.getPythonAttribute(r.requireDefined(value), name); attribute != nil {
		return attribute
	}
	if dict, ok := value.(*Dict); ok {
		if item := dict.Get(name); item != nil {
			return item
		}
	}
	return undefined{name, isRuntimeName}
}

// getItem evaluates value[key]. Like Jinja's getitem, it tries the key or index first and then the Python attribute.
func (r *renderer) getItem(value, key Value) Value {
	if dict, ok := r.requireDefined(value).(*Dict); ok {
		if encodedKey, ok := r.encodeKey(key); ok && dict.findEntry(encodedKey) != nil {
			return dict.Get(encodedKey)
		}
	}
	if name, ok := asString(key); ok {
		return r.getAttribute(value, name, true)
	}
	if index, ok := asInt(key); ok {
		if text, ok := r.asNonMarkupString(value); ok {
			if char := r.getCharacter(text, index); char != "" {
				return String(char)
			}
		} else if items, ok := asSequence(value); ok && index >= -int64(len(items)) && index < int64(len(items)) {
			return items[(index+int64(len(items)))%int64(len(items))]
		}
	}
	return undefined{name: "the item"}
}

// asNonMarkupString is like asString, but raises an unsupported error if value is markup. It is for operations that
// return Markup for Markup input in Python.
func (r *renderer) asNonMarkupString(value Value) (string, bool) {
	if isType[markup](value) {
		r.raiseUnsupported("indexing, repetition, formatting or a str method on the result of the safe filter")
	}
	return asString(value)
}

// getCharacter returns the character of text at index, which counts from the end if negative. It returns "" if index
// is out of range.
func (r *renderer) getCharacter(text string, index int64) string {
	r.chargeCost(int(min(max(index, -(index+1)), int64(len(text)))))
	if index < 0 {
		for ; index < -1 && text != ""; index++ {
			_, runeBytes := utf8.DecodeLastRuneInString(text)
			text = text[:len(text)-runeBytes]
		}
		_, runeBytes := utf8.DecodeLastRuneInString(text)
		return text[len(text)-runeBytes:]
	}
	text = text[findByteOffset(text, index):]
	return text[:findByteOffset(text, 1)]
}

// findByteOffset returns the byte offset in text after runeCount characters, or len(text) if text is shorter.
func findByteOffset(text string, runeCount int64) int {
	for offset := range text {
		runeCount--
		if runeCount < 0 {
			return offset
		}
	}
	return len(text)
}

func (r *renderer) countRunes(text string) int {
	r.chargeCost(len(text) / 2)
	return utf8.RuneCountInString(text)
}

func (r *renderer) getSlice(value, start, stop, step Value) Value {
	stride := int64(1)
	if !isNoneOrOmitted(step) {
		stride = max(min(r.requireInt(step), math.MaxInt32), -math.MaxInt32)
	}
	if stride == 0 {
		r.raiseError("slice step cannot be zero")
	}
	text, isString := r.asNonMarkupString(value)
	if isString && stride == 1 {
		startIndex, stopIndex := r.resolveSliceBounds(r.countRunes(text), start, stop, stride)
		text = text[findByteOffset(text, startIndex):]
		return String(text[:findByteOffset(text, stopIndex-startIndex)])
	}
	items, ok := asSequence(value)
	switch {
	case isString:
		items = r.collectItems(value)
	case !ok:
		r.raiseError("'%s' object cannot be sliced", value.typeName())
	}
	var selectedItems []Value
	if startIndex, stopIndex := r.resolveSliceBounds(len(items), start, stop, stride); stride == 1 {
		selectedItems = items[startIndex:max(startIndex, stopIndex)]
	} else {
		selectedItems = make([]Value, 0, max((stopIndex-startIndex)/stride, 0))
		for i := startIndex; stride > 0 && i < stopIndex || stride < 0 && i > stopIndex; i += stride {
			r.chargeCost(itemCost)
			selectedItems = append(selectedItems, items[i])
		}
	}
	switch value.(type) {
	case String:
		return r.joinValues(selectedItems, "", r.formatStr)
	case tuple:
		return tuple(selectedItems)
	case *view:
		return &view{pythonType: rangeTypeName, items: selectedItems}
	}
	return List(selectedItems)
}

// resolveSliceBounds converts start and stop to indices in a sequence of itemCount items, as Python's slice.indices
// does.
func (r *renderer) resolveSliceBounds(itemCount int, start, stop Value, step int64) (startIndex, stopIndex int64) {
	minIndex, maxIndex := int64(0), int64(itemCount)
	startIndex, stopIndex = minIndex, maxIndex
	if step < 0 {
		minIndex, maxIndex = -1, maxIndex-1
		startIndex, stopIndex = maxIndex, minIndex
	}
	resolveBound := func(bound Value, defaultIndex int64) int64 {
		if isNoneOrOmitted(bound) {
			return defaultIndex
		}
		index := r.requireInt(bound)
		if index < 0 {
			index += int64(itemCount)
		}
		return max(min(index, maxIndex), minIndex)
	}
	return resolveBound(start, startIndex), resolveBound(stop, stopIndex)
}
