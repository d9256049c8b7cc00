package hashchain

// A mediaIterator finds the media items of consecutive blocks, with the same cursor logic as vLLM. Disjoint
// items are included in every block that they overlap. vLLM omits some of the items that overlap each other,
// and the iterator must omit the same items.
type mediaIterator struct {
	items            []Media // sorted by offset
	cursor           int
	includesAdjacent bool // see profileFeatures.includesAdjacentMedia
	rescansItems     bool // each block rescans all items, as under lookahead
	blockItems       []Media
}

// nextBlockItems returns the items of the block that covers the tokens [start, end).
func (it *mediaIterator) nextBlockItems(start, end int) []Media {
	precedesBlock := func(media Media) bool {
		return media.endOffset() < start || media.endOffset() == start && !it.includesAdjacent
	}
	it.blockItems = it.blockItems[:0]
	if len(it.items) == 0 || precedesBlock(it.items[len(it.items)-1]) {
		return nil
	}
	for i := it.cursor; i < len(it.items) && it.items[i].Offset < end; i++ {
		item := it.items[i]
		if !precedesBlock(item) {
			it.blockItems = append(it.blockItems, item)
			if item.endOffset() > end {
				break
			}
		}
		// If rescansItems is set, cursor advances only past the leading items that precede the block.
		if !it.rescansItems || len(it.blockItems) == 0 {
			it.cursor = i + 1
		}
	}
	return it.blockItems
}
