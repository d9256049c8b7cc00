package engine

import (
	"iter"
	"maps"
	"slices"
)

// pageMicros is the range of durations in one page of a Histogram.
const pageMicros = 32

// A Histogram counts durations exactly. Consecutive steps have nearly equal durations, so the counts are stored in
// pages, and the most recently used page is cached.
type Histogram struct {
	pages            map[int64]*[pageMicros]int64
	currentPageIndex int64
	currentPage      *[pageMicros]int64
}

func (h *Histogram) addSamples(durationMicros, sampleCount int64) {
	if sampleCount == 0 {
		return
	}
	if pageIndex := durationMicros / pageMicros; h.currentPage == nil || pageIndex != h.currentPageIndex {
		h.selectPage(pageIndex)
	}
	h.currentPage[durationMicros%pageMicros] += sampleCount
}

func (h *Histogram) selectPage(pageIndex int64) {
	if h.pages == nil {
		h.pages = map[int64]*[pageMicros]int64{}
	}
	h.currentPageIndex, h.currentPage = pageIndex, h.pages[pageIndex]
	if h.currentPage == nil {
		h.currentPage = new([pageMicros]int64)
		h.pages[pageIndex] = h.currentPage
	}
}

// Merge adds the counts of source to h.
func (h *Histogram) Merge(source Histogram) {
	for pageIndex, page := range source.pages {
		h.selectPage(pageIndex)
		for i, sampleCount := range page {
			h.currentPage[i] += sampleCount
		}
	}
}

// Len returns the number of distinct durations.
func (h Histogram) Len() (numDurations int) {
	for _, page := range h.pages {
		for _, sampleCount := range page {
			numDurations += int(min(sampleCount, 1))
		}
	}
	return numDurations
}

// All yields each duration with its count, in ascending order of duration.
func (h Histogram) All() iter.Seq2[int64, int64] {
	return func(yield func(durationMicros, sampleCount int64) bool) {
		for _, pageIndex := range slices.Sorted(maps.Keys(h.pages)) {
			for i, sampleCount := range h.pages[pageIndex] {
				if sampleCount > 0 && !yield(pageIndex*pageMicros+int64(i), sampleCount) {
					return
				}
			}
		}
	}
}
