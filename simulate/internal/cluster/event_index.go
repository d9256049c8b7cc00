package cluster

import "github.com/kvlens/kvlens/internal/workload/prefix"

// An eventIndex is a router's copy of the block hashes of a cache, which KV cache events update after delayMicros.
type eventIndex struct {
	delayMicros   int64
	blocks        blockMultiset
	pendingEvents []kvEvent
}

type kvEvent struct {
	dueMicros int64
	span      prefix.Span
	copyDelta int
}

func (x *eventIndex) publishEvent(eventMicros int64, span prefix.Span, copyDelta int) {
	x.pendingEvents = append(x.pendingEvents, kvEvent{eventMicros + x.delayMicros, span, copyDelta})
	x.applyDueEvents(eventMicros)
}

func (x *eventIndex) applyDueEvents(nowMicros int64) {
	for len(x.pendingEvents) > 0 && x.pendingEvents[0].dueMicros <= nowMicros {
		x.blocks.addCopies(x.pendingEvents[0].span, x.pendingEvents[0].copyDelta)
		x.pendingEvents = x.pendingEvents[1:]
	}
}

func (x *eventIndex) matchPrefix(nowMicros int64, blockHashes prefix.Path, maxBlocks int) int {
	x.applyDueEvents(nowMicros)
	return x.blocks.matchPrefix(blockHashes, maxBlocks)
}
