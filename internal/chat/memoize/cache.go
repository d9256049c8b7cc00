// Package memoize caches computed values by string key, in bounded memory.
package memoize

import "strings"

// entryOverheadBytes is the approximate memory overhead of one map entry.
const entryOverheadBytes = 80

// A Cache retains recently used entries in two generations. When youngGeneration is full, oldGeneration is evicted and
// youngGeneration replaces it. The zero value stores nothing.
type Cache[V any] struct {
	youngGeneration, oldGeneration map[string]V
	youngBytes, maxGenerationBytes int
	measureEntry                   func(key string, value V) int
}

// New returns a cache with a capacity of maxGenerationBytes per generation. measureEntry returns the size in bytes of
// an entry's key and value.
func New[V any](maxGenerationBytes int, measureEntry func(key string, value V) int) Cache[V] {
	return Cache[V]{maxGenerationBytes: maxGenerationBytes, measureEntry: measureEntry}
}

// Get returns the value cached for key, and reports whether key is present. A hit in the old generation promotes the
// entry to the young generation.
func (c *Cache[V]) Get[T ~string | ~[]byte](key T) (V, bool) {
	value, ok := c.youngGeneration[string(key)]
	if !ok {
		value, ok = c.oldGeneration[string(key)]
		if ok {
			c.Put(string(key), value)
		}
	}
	return value, ok
}

// Put stores value under key. It copies key, which may be a substring that would otherwise keep a long string alive.
func (c *Cache[V]) Put(key string, value V) {
	if c.maxGenerationBytes == 0 {
		return
	}
	entryBytes := entryOverheadBytes + c.measureEntry(key, value)
	if entryBytes > c.maxGenerationBytes {
		return
	}
	c.youngBytes += entryBytes
	if c.youngGeneration == nil || c.youngBytes > c.maxGenerationBytes {
		c.youngGeneration, c.oldGeneration, c.youngBytes = map[string]V{}, c.youngGeneration, entryBytes
	}
	c.youngGeneration[strings.Clone(key)] = value
}
