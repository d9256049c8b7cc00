package prefix

import (
	"cmp"
	"math"
	"slices"
)

// Media items are not stored in the tree, because their effect on block equality depends on the block size. vLLM's
// block hash includes the id and the offset of each item that overlaps the block, but not the item's length.

// A mediaItem covers the tokens [offset, endOffset).
type mediaItem struct {
	id                int32
	offset, endOffset int32
}

// AddMedia attaches a media item that covers length tokens from offset to the most recently added request.
func (b *Builder) AddMedia(id string, offset, length int) {
	if b.media == nil {
		b.media, b.mediaIDs = map[int][]mediaItem{}, map[string]int32{}
	}
	requestIndex := len(b.requestEnds) - 1
	item := mediaItem{internValue(b.mediaIDs, id), int32(offset), int32(offset + length)}
	b.media[requestIndex] = append(b.media[requestIndex], item)
}

// internValue returns the id of value in ids. New values get consecutive ids, starting at 1.
func internValue[T comparable](ids map[T]int32, value T) int32 {
	id, ok := ids[value]
	if !ok {
		id = int32(len(ids)) + 1
		ids[value] = id
	}
	return id
}

// A mediaTransition derives a media history from previousHistoryID. A media history id represents the media items of
// all blocks up to a depth, and is 0 if there are none. A block whose items differ from the items of the previous block
// applies one transition without an item, and then one transition for each item of the block.
type mediaTransition struct {
	previousHistoryID, blockIndex int32
	itemID, itemOffset            int32
}

// A mediaChain is a chain of tokens combined with one media history.
type mediaChain struct {
	chain     Chain
	historyID int32
}

// applyMedia returns the block keys of a request from tokenPath, the keys without media, and from the media items.
func (k *Keys) applyMedia(tokenPath Path, items []mediaItem) (path Path) {
	// Media chains are numbered after the chains of the tree and the private chains of all requests.
	chainOffset := Chain(len(k.index.branchPoints) + len(k.index.sharedEnds))
	extents := computeMediaExtents(items, k.blockSize)
	var historyID int32
	for blockIndex, nextChangeIndex := 0, 0; len(tokenPath) > 1; {
		if blockIndex == nextChangeIndex {
			for len(extents) > 0 && extents[0].endDepth <= blockIndex {
				extents = extents[1:]
			}
			historyID, nextChangeIndex = k.advanceHistory(historyID, blockIndex, extents)
		}
		span := Span{tokenPath[0].Chain, blockIndex, min(nextChangeIndex, tokenPath[0].EndDepth)}
		if historyID != 0 {
			span.Chain = chainOffset + Chain(internValue(k.mediaChainIDs, mediaChain{span.Chain, historyID}))
		}
		path, blockIndex = append(path, span), span.EndDepth
		if blockIndex == tokenPath[0].EndDepth {
			tokenPath = tokenPath[1:]
		}
	}
	return append(path, tokenPath[0])
}

// advanceHistory applies the transitions of the block at blockIndex, where the set of items changes, to historyID. It
// returns the new history id and the index of the next block where the set changes.
func (k *Keys) advanceHistory(historyID int32, blockIndex int, extents []mediaExtent) (_ int32, nextChangeIndex int) {
	if historyID != 0 {
		transition := mediaTransition{previousHistoryID: historyID, blockIndex: int32(blockIndex)}
		historyID = internValue(k.mediaHistoryIDs, transition)
	}
	nextChangeIndex = math.MaxInt
	for _, extent := range extents {
		if extent.startDepth > blockIndex {
			return historyID, min(nextChangeIndex, extent.startDepth)
		}
		historyID = internValue(
			k.mediaHistoryIDs,
			mediaTransition{historyID, int32(blockIndex), extent.id, extent.offset},
		)
		nextChangeIndex = min(nextChangeIndex, extent.endDepth)
	}
	return historyID, nextChangeIndex
}

// A mediaExtent is a media item with the blocks [startDepth, endDepth) whose hashes include the item.
type mediaExtent struct {
	mediaItem
	startDepth, endDepth int
}

// computeMediaExtents returns the blocks in which vLLM's cursor over the sorted items visits each item. If items
// overlap, an item is not visited before the last block of any preceding item, nor after the last block of the final
// item.
func computeMediaExtents(items []mediaItem, blockSize int) (extents []mediaExtent) {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(left, right mediaItem) int { return cmp.Compare(left.offset, right.offset) })
	findLastBlock := func(item mediaItem) int { return int(item.endOffset-1) / blockSize }
	cursor, maxBlockIndex := 0, findLastBlock(items[len(items)-1])
	for _, item := range items {
		startDepth, endDepth := max(cursor, int(item.offset)/blockSize), min(findLastBlock(item), maxBlockIndex)+1
		if startDepth < endDepth {
			extents = append(extents, mediaExtent{item, startDepth, endDepth})
		}
		cursor = max(cursor, findLastBlock(item))
	}
	return extents
}
