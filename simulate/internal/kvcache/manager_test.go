package kvcache

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// newIdenticalTables returns the empty tables of two requests with the same numTokens tokens, at a block size of 1.
func newIdenticalTables(numTokens int) (firstTable, secondTable BlockTable) {
	var builder prefix.Builder
	for range 2 {
		builder.AddRequest(builder.ExtendTokens(builder.InternRoot(prefix.Scope{}), make([]int64, numTokens)))
	}
	index := builder.BuildIndex()
	firstTable.blockHashes, secondTable.blockHashes = index.NewKeys(1).BuildPath(0), index.NewKeys(1).BuildPath(1)
	return firstTable, secondTable
}

func prefillTable(manager *Manager, table *BlockTable, numTokens int) {
	manager.AllocateComputedBlocks(table, manager.GetComputedBlocks(table, numTokens))
	manager.AllocateSlots(table, numTokens)
	manager.CacheBlocks(table, numTokens)
}

func TestCheckAllFreeDetectsReferencedBlocks(t *testing.T) {
	blockPool := NewBlockPool(10)
	manager := NewManager(blockPool, 1, true)
	firstTable, secondTable := newIdenticalTables(4)
	prefillTable(manager, &firstTable, 4)
	prefillTable(manager, &secondTable, 4)
	manager.Free(&firstTable)
	if err := blockPool.CheckAllFree(); err == nil || manager.NumUsedBlocks() != 4 {
		t.Errorf("got %d used blocks and error %v, expected 4 and an error", manager.NumUsedBlocks(), err)
	}
	manager.Free(&secondTable)
	if err := blockPool.CheckAllFree(); err != nil {
		t.Error(err)
	}
}

// Without merging, the cost of a turn would be proportional to the number of earlier turns.
func TestSessionHistoryIsMergedIntoOneExtent(t *testing.T) {
	const numTurns = 100
	manager := NewManager(NewBlockPool(numTurns+2), 1, true)
	turnTable, concurrentTable := newIdenticalTables(numTurns)
	for numTokens := 2; numTokens <= numTurns; numTokens++ {
		// A second reference to the history prevents TryExtend from extending its extent in place.
		manager.AllocateComputedBlocks(&concurrentTable, manager.GetComputedBlocks(&concurrentTable, numTokens))
		prefillTable(manager, &turnTable, numTokens)
		if len(turnTable.cachedExtents) > 2 {
			t.Fatalf("%d tokens: got %d extents, expected at most 2", numTokens, len(turnTable.cachedExtents))
		}
		manager.Free(&concurrentTable)
		manager.Free(&turnTable)
	}
}

func TestPredictedAllocationsMatchAllocateSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		blockSize := rapid.IntRange(1, 8).Draw(t, "block size")
		numTokens := rapid.IntRange(1, 30).Draw(t, "token count")
		numSteps := rapid.IntRange(1, 30).Draw(t, "step count")
		firstStep := rapid.IntRange(0, 30).Draw(t, "first step")
		manager := NewManager(NewBlockPool(100), blockSize, false)
		var table BlockTable
		manager.AllocateSlots(&table, numTokens)

		tableSeries := manager.PredictAllocations(&table, numTokens+numSteps, numSteps)
		var allocatorSeries, expected AllocationSeries
		allocator := manager.NewDecodeAllocator()
		allocator.AddRequest(firstStep, numTokens)
		allocator.VisitAllocations(firstStep, numSteps, func(_ int, series AllocationSeries) {
			allocatorSeries = series
		})
		for step := range numSteps {
			if manager.NumBlocksToAllocate(&table, numTokens+step+1) > 0 {
				expected = AllocationSeries{expected.NumBlocks + 1, step, blockSize}
			}
			manager.AllocateSlots(&table, numTokens+step+1)
		}
		if tableSeries != expected || allocatorSeries != expected {
			t.Fatalf("got %+v and %+v, expected %+v", tableSeries, allocatorSeries, expected)
		}
	})
}
