package tokenizer

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/chat/memoize"
)

// An Encoder converts text to token ids. It is not safe for concurrent use.
//
// It caches the ids of the text segments between added tokens, which in a chat are the messages, so the cost of a
// prompt that repeats a history is close to the cost of its new text. Within an uncached segment, it caches the ids
// of the pieces that pre-tokenization produces, which are mostly words.
type Encoder struct {
	*Tokenizer
	merger                       bpeMerger
	segmentCache, longPieceCache memoize.Cache[[]int32]
	// shortPieceCache and wordSplitter are nil in a reference encoder.
	shortPieceCache *pieceTable
	wordSplitter    *wordSplitter

	previousText          resumeState
	pieces, scratchPieces []string
	ids                   []int32
	err                   error
}

// segmentCacheBytes and pieceCacheBytes are the capacities of each of the two generations of the caches.
const segmentCacheBytes, pieceCacheBytes = 64 << 20, 8 << 20

// NewEncoder returns an encoder with empty caches.
func (t *Tokenizer) NewEncoder() *Encoder {
	measureEntry := func(text string, ids []int32) int { return len(text) + 4*len(ids) }
	encoder := t.NewReferenceEncoder()
	encoder.segmentCache = memoize.New(segmentCacheBytes, measureEntry)
	encoder.longPieceCache = memoize.New(pieceCacheBytes, measureEntry)
	encoder.shortPieceCache, encoder.wordSplitter = newPieceTable(), t.wordSplitter
	return encoder
}

// NewReferenceEncoder returns an encoder without caches or word splitting, as a reference implementation for tests.
func (t *Tokenizer) NewReferenceEncoder() *Encoder {
	return &Encoder{Tokenizer: t, merger: newBPEMerger(&t.model)}
}

// AppendTokenIDs appends the token ids of text to ids. It omits the ids that the post-processor adds around a text.
func (e *Encoder) AppendTokenIDs(ids []int64, text string) ([]int64, error) {
	e.err = nil
	previousText := &e.previousText
	appendSegment := func(segment string, offset int) {
		previousText.ids = append(previousText.ids, e.encodeSegment(segment, offset == 0)...)
	}
	cursor := previousText.rewindToCommonPrefix(text, e.rawTrie.maxTokenBytes)
	e.rawTrie.splitText(text, cursor, appendSegment, func(id int32, nextCursor splitCursor) {
		previousText.ids = append(previousText.ids, id)
		if e.err == nil && e.shortPieceCache != nil {
			previousText.checkpoints = append(previousText.checkpoints, checkpoint{nextCursor, len(previousText.ids)})
		}
	})
	return appendAsInt64(ids, previousText.ids), e.err
}

// AppendOrdinaryTokenIDs appends the token ids of text to ids, and encodes any added token in text as ordinary text.
func (e *Encoder) AppendOrdinaryTokenIDs(ids []int64, text string) ([]int64, error) {
	if token, _, _ := e.rawTrie.findToken(text, 0); token == nil && e.normalizedTrie.isEmpty() {
		return e.AppendTokenIDs(ids, text)
	}
	e.ids, e.err = e.ids[:0], nil
	e.encodeNormalized(e.normalizeText(text), true)
	return appendAsInt64(ids, e.ids), e.err
}

func appendAsInt64(ids []int64, newIDs []int32) []int64 {
	startIndex := len(ids)
	ids = slices.Grow(ids, len(newIDs))[:startIndex+len(newIDs)]
	for i, id := range newIDs {
		ids[startIndex+i] = int64(id)
	}
	return ids
}

// encodeSegment returns the token ids of text, a segment between added tokens. The returned slice is valid until the
// next call.
func (e *Encoder) encodeSegment(text string, isFirstSegment bool) []int32 {
	isCacheable := !isFirstSegment || e.spacePrefix.scheme != prependFirst
	if ids, ok := e.segmentCache.Get(text); ok && isCacheable {
		return ids
	}
	e.ids = e.ids[:0]
	appendSegment := func(segment string, offset int) { e.encodeNormalized(segment, isFirstSegment && offset == 0) }
	appendToken := func(id int32, _ splitCursor) { e.ids = append(e.ids, id) }
	e.normalizedTrie.splitText(e.normalizeText(text), splitCursor{}, appendSegment, appendToken)
	if isCacheable && e.err == nil {
		e.segmentCache.Put(text, slices.Clone(e.ids))
	}
	return e.ids
}

// encodeNormalized pre-tokenizes text, which is already normalized, and appends the token ids of its pieces to e.ids.
func (e *Encoder) encodeNormalized(text string, isFirstSegment bool) {
	e.pieces = append(e.pieces[:0], e.spacePrefix.transformSegment(text, isFirstSegment))
	for i := range e.splitters {
		subpieces := e.scratchPieces[:0]
		for _, piece := range e.pieces {
			var err error
			subpieces, err = e.splitters[i].appendPieces(subpieces, piece)
			if err != nil {
				e.err = cmp.Or(e.err, err)
				return
			}
		}
		e.pieces, e.scratchPieces = subpieces, e.pieces
	}
	for _, piece := range e.pieces {
		if e.wordSplitter == nil {
			e.encodePiece(piece)
			continue
		}
		e.scratchPieces = e.wordSplitter.appendWords(e.scratchPieces[:0], piece)
		for _, word := range e.scratchPieces {
			e.encodePiece(word)
		}
	}
}

func (e *Encoder) encodePiece(piece string) {
	startIndex := len(e.ids)
	if table := e.shortPieceCache; table != nil && 0 < len(piece) && len(piece) <= maxShortPieceBytes {
		if slot := table.findSlot(newPieceKey(piece), uint8(len(piece))); slot.pieceBytes != 0 {
			e.ids = table.appendIDs(e.ids, slot)
			return
		}
		e.ids = e.merger.encodePiece(e.ids, piece)
		table.insertPiece(piece, e.ids[startIndex:])
		return
	}
	if ids, ok := e.longPieceCache.Get(piece); ok {
		e.ids = append(e.ids, ids...)
		return
	}
	e.ids = e.merger.encodePiece(e.ids, piece)
	e.longPieceCache.Put(piece, slices.Clone(e.ids[startIndex:]))
}
