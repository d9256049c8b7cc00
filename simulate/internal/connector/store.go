package connector

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/extent"
	"github.com/kvlens/kvlens/simulate/internal/timeseries"
)

// A Store contains the blocks of one external tier, with LRU eviction. Several engines may share a Store.
type Store struct {
	capacityBlocks int
	blocks         *extent.Set
	pendingSaves   []pendingSave // in order of dueMicros

	numBlocks, peakBlocks int
	blockMicros           float64 // numBlocks integrated up to statsMicros
	statsMicros           int64
	usageSeries           timeseries.Series
}

// A pendingSave adds the blocks [startDepth, endDepth) of blockHashes at dueMicros.
type pendingSave struct {
	dueMicros            int64
	blockHashes          prefix.Path
	startDepth, endDepth int
}

// NewStore returns an empty store for a replay that starts at startMicros.
func NewStore(capacityBlocks int, startMicros int64) *Store {
	return &Store{capacityBlocks: capacityBlocks, blocks: extent.NewSet(), usageSeries: timeseries.New(startMicros)}
}

// PeekPrefix returns the number of leading blocks of blockHashes, at most maxBlocks, that are stored at nowMicros.
// The LRU order is unchanged.
func (s *Store) PeekPrefix(nowMicros int64, blockHashes prefix.Path, maxBlocks int) int {
	s.applyDueSaves(nowMicros)
	numBlocks, _ := s.blocks.MatchPrefix(blockHashes, maxBlocks)
	return numBlocks
}

// lookupPrefix returns the result of PeekPrefix, and marks the matched blocks as recently used.
func (s *Store) lookupPrefix(nowMicros int64, blockHashes prefix.Path, maxBlocks int) int {
	numBlocks := s.PeekPrefix(nowMicros, blockHashes, maxBlocks)
	s.blocks.MarkRecentlyUsed(blockHashes, 0, numBlocks)
	return numBlocks
}

// Subscribe registers a callback for each insertion (copyDelta 1) and removal (-1) of blocks.
func (s *Store) Subscribe(onChange func(eventMicros int64, span prefix.Span, copyDelta int)) {
	s.blocks.OnChange = func(span prefix.Span, copyDelta int) { onChange(s.statsMicros, span, copyDelta) }
}

// Clear removes every block, and discards the saves that are due after nowMicros.
func (s *Store) Clear(nowMicros int64) {
	s.applyDueSaves(nowMicros)
	s.advanceStats(nowMicros)
	s.blocks.Evict(s.numBlocks)
	s.pendingSaves, s.numBlocks = nil, 0
}

// Usage returns the peak number of stored blocks, and the number of stored blocks integrated up to nowMicros.
func (s *Store) Usage(nowMicros int64) (peakBlocks int, blockMicros float64) {
	s.applyDueSaves(nowMicros)
	s.advanceStats(nowMicros)
	return s.peakBlocks, s.blockMicros
}

// MeanBlocks returns the mean number of stored blocks in each interval of a replay that ended at endMicros.
func (s *Store) MeanBlocks(endMicros int64) []float64 {
	s.applyDueSaves(endMicros)
	_, means := s.usageSeries.ComputeMeans(endMicros, s.integrateBlocks)
	return means
}

func (s *Store) enqueueSave(nowMicros int64, save pendingSave) {
	s.applyDueSaves(nowMicros)
	// The connectors of a shared store may have different save latencies.
	index := len(s.pendingSaves)
	for index > 0 && s.pendingSaves[index-1].dueMicros > save.dueMicros {
		index--
	}
	s.pendingSaves = slices.Insert(s.pendingSaves, index, save)
}

// applyDueSaves applies the saves that are due by nowMicros. Applying the saves lazily is exact, because every method
// that reads the store calls applyDueSaves first.
func (s *Store) applyDueSaves(nowMicros int64) {
	saves := s.pendingSaves
	for ; len(saves) > 0 && saves[0].dueMicros <= nowMicros; saves = saves[1:] {
		save := saves[0]
		s.advanceStats(save.dueMicros)
		// Evicting once after the save leaves the same blocks as evicting after each block.
		s.blocks.MarkRecentlyUsed(save.blockHashes, save.startDepth, save.endDepth)
		s.blocks.Evict(s.blocks.NumQueuedBlocks() - s.capacityBlocks)
		s.numBlocks = s.blocks.NumQueuedBlocks()
		s.peakBlocks = max(s.peakBlocks, s.numBlocks)
	}
	// Moving a short remainder to the front reuses the backing array.
	if len(saves) <= len(s.pendingSaves)/2 {
		saves = append(s.pendingSaves[:0], saves...)
	}
	s.pendingSaves = saves
}

func (s *Store) advanceStats(nowMicros int64) {
	if s.usageSeries.HasCompletedInterval(nowMicros) {
		s.usageSeries.Advance(nowMicros, s.integrateBlocks)
	}
	s.blockMicros, s.statsMicros = s.integrateBlocks(nowMicros), nowMicros
}

func (s *Store) integrateBlocks(endMicros int64) float64 {
	return s.blockMicros + float64(float64(s.numBlocks)*float64(endMicros-s.statsMicros))
}
