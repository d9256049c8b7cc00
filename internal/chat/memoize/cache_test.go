package memoize

import "testing"

func TestCacheRetainsUsedEntriesAndEvictsIdleEntries(t *testing.T) {
	cache := New(2*entryOverheadBytes, func(string, int) int { return 0 })
	cache.Put("used", 1)
	cache.Put("idle", 2)
	for i, key := range []string{"a", "b", "c", "d"} {
		cache.Put(key, i)
		if value, ok := cache.Get([]byte("used")); !ok || value != 1 {
			t.Fatalf("after %s: got (%d, %v), expected (1, true)", key, value, ok)
		}
	}
	if _, ok := cache.Get("idle"); ok || len(cache.youngGeneration)+len(cache.oldGeneration) > 4 {
		t.Errorf("got generations %v and %v, expected at most 4 entries and no idle entry",
			cache.youngGeneration, cache.oldGeneration)
	}
}

func TestCacheIgnoresOversizedEntries(t *testing.T) {
	for _, cache := range []Cache[int]{{}, New(100, func(string, int) int { return 100 })} {
		cache.Put("a", 1)
		if _, ok := cache.Get("a"); ok {
			t.Errorf("cache of %d bytes: got a hit, expected a miss", cache.maxGenerationBytes)
		}
	}
}
