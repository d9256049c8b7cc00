package jinja

import (
	"iter"
	"math"
	"strconv"
)

// A Dict is a Python dict, which preserves insertion order. A nil *Dict is empty.
type Dict struct {
	entries    []dictEntry
	indexByKey map[string]int // nil unless there are more than maxLinearSearchEntries entries
}

type dictEntry struct {
	// encodedKey is the key itself if the key is a string. Any other key is encoded as invalid UTF-8, which cannot
	// collide with a string key.
	encodedKey string
	// key is the original key, or nil if the original key is a String.
	key, value Value
}

// maxLinearSearchEntries is the largest entry count for which a linear search is faster than a map lookup.
const maxLinearSearchEntries = 16

// Len returns the number of keys.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

func (d *Dict) findEntry(encodedKey string) *dictEntry {
	switch {
	case d == nil:
	case d.indexByKey != nil:
		if i, ok := d.indexByKey[encodedKey]; ok {
			return &d.entries[i]
		}
	default:
		for i := range d.entries {
			if d.entries[i].encodedKey == encodedKey {
				return &d.entries[i]
			}
		}
	}
	return nil
}

// Get returns the value of key, or nil if key is absent.
func (d *Dict) Get(key string) Value {
	if entry := d.findEntry(key); entry != nil {
		return entry.value
	}
	return nil
}

// Set assigns value to key and returns d. An existing key keeps its position in the iteration order.
func (d *Dict) Set(key string, value Value) *Dict {
	d.putEntry(dictEntry{encodedKey: key, value: value})
	return d
}

func (d *Dict) putEntry(entry dictEntry) {
	if existingEntry := d.findEntry(entry.encodedKey); existingEntry != nil {
		existingEntry.value = entry.value
		return
	}
	if d.entries == nil {
		d.entries = make([]dictEntry, 0, 4)
	}
	d.entries = append(d.entries, entry)
	if len(d.entries) <= maxLinearSearchEntries {
		return
	}
	if d.indexByKey == nil {
		d.indexByKey = map[string]int{}
	}
	for i := len(d.indexByKey); i < len(d.entries); i++ {
		d.indexByKey[d.entries[i].encodedKey] = i
	}
}

// All returns an iterator over the keys and values of d. All keys must be strings, as in a dict decoded from JSON.
func (d *Dict) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for i := range d.Len() {
			if !yield(d.entries[i].encodedKey, d.entries[i].value) {
				return
			}
		}
	}
}

func (e dictEntry) originalKey() Value {
	if e.key == nil {
		return String(e.encodedKey)
	}
	return e.key
}

// encodeKey returns a string that is identical for keys that are equal in Python. ok is false if key is unhashable: a
// list, a dict, or a tuple that contains either.
func (r *renderer) encodeKey(key Value) (encodedKey string, ok bool) {
	if text, ok := asString(key); ok {
		r.chargeScanCost(len(text))
		return text, true
	}
	if floatKey, ok := key.(Float); ok {
		if value := float64(floatKey); value == math.Trunc(value) && math.Abs(value) < 1<<62 {
			key = Int(floatKey)
		}
	}
	if intKey, ok := asInt(key); ok {
		return "\xff" + strconv.FormatInt(intKey, 10), true
	}
	switch key := key.(type) {
	case List, *Dict:
		return "", false
	case tuple:
		defer r.enterRecursion()()
		encodedTuple := []byte("\xff(")
		for _, item := range key {
			encodedItem, ok := r.encodeKey(item)
			if !ok {
				return "", false
			}
			encodedTuple = strconv.AppendInt(encodedTuple, int64(len(encodedItem)), 10)
			encodedTuple = append(append(encodedTuple, ':'), encodedItem...)
			r.chargeCost(len(encodedItem) + itemCost)
		}
		return string(encodedTuple), true
	}
	return "\xff" + r.formatRepr(key), true
}

func (r *renderer) mustEncodeKey(key Value) string {
	encodedKey, ok := r.encodeKey(key)
	if !ok {
		r.raiseError("unhashable type: '%s'", key.typeName())
	}
	return encodedKey
}

func (r *renderer) setItem(dict *Dict, key, value Value) {
	r.chargeCost(entryCost)
	entry := dictEntry{encodedKey: r.mustEncodeKey(key), value: value}
	if !isType[String](key) {
		entry.key = key
	}
	dict.putEntry(entry)
}

// mapEntries returns the result of applying transform to each entry of dict.
func (r *renderer) mapEntries(dict *Dict, transform func(dictEntry) Value) []Value {
	r.chargeCost(entryCost * dict.Len())
	items := make([]Value, dict.Len())
	for i := range items {
		items[i] = transform(dict.entries[i])
	}
	return items
}

func (e dictEntry) keyValuePair() Value { return tuple{e.originalKey(), e.value} }
