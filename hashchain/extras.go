package hashchain

import (
	"cmp"
	"crypto/sha256"
	"slices"
)

// Extras contains the request attributes, other than tokens, that affect block hashes. Used as [Keys], Extras derives
// each block's keys by the engine's rules. SGLang supports only CacheSalt, which affects the hashes in SGLang's KV
// events but not its storage keys.
type Extras struct {
	// LoRA is a key of every block. The zero value means no adapter.
	LoRA LoRA
	// Media lists the media items. Each item is a key of the blocks that it overlaps, in stable order of Offset.
	Media []Media
	// CacheSalt, if not empty, is a key of the first block.
	CacheSalt string
	// Embeds adds a key to every block. A [Hasher] reads Embeds.Data incrementally, without copying it.
	Embeds Embeds
}

// A LoRA identifies a LoRA adapter.
type LoRA struct {
	Name string
	// ID is the adapter's 1-based position in the server's load order. Only [VLLM0102] hashes ID, instead of Name.
	ID int64
	// Path is the adapter path from the server's arguments, verbatim. Only [VLLM031] hashes Path. Requests and KV
	// events do not contain the path.
	Path string
}

// Media is an image, audio or video item in a prompt.
type Media struct {
	// ID is the engine's identifier for the item: the client's uuid, or a digest in hex.
	ID string
	// Offset and Length are the index of the item's first placeholder token and the number of placeholder tokens.
	Offset, Length int
}

func (m Media) endOffset() int { return m.Offset + m.Length }

// Embeds is a tensor of prompt embeddings. The zero value means no embeddings.
type Embeds struct {
	// Data is the raw bytes in the tensor's dtype: one row of RowBytes bytes per prompt token. In a prompt
	// that consists only of embeddings, every token id is 0.
	Data     []byte
	RowBytes int
}

func (e Embeds) isPresent() bool { return e.RowBytes != 0 || len(e.Data) > 0 }

// digestRows returns the SHA-256 of the rows of the tokens [start, end). Generated tokens have no rows.
func (e Embeds) digestRows(start, end int) [sha256.Size]byte {
	rowCount := len(e.Data) / e.RowBytes
	return sha256.Sum256(e.Data[min(start, rowCount)*e.RowBytes : min(end, rowCount)*e.RowBytes])
}

// Check returns a [*FieldError] unless all media items are within a prompt of promptTokens tokens and the
// embeddings have one row per token. The result does not depend on the profile.
func (x Extras) Check(promptTokens int) error {
	if err := x.checkShape(); err != nil {
		return err
	}
	for i, item := range x.Media {
		if item.endOffset() > promptTokens {
			return fieldErrorf(mediaKey.tag(), "item %d, at offset %d with length %d, is outside the prompt of %d "+
				"tokens; count in tokens, with each placeholder expanded", i, item.Offset, item.Length, promptTokens)
		}
	}
	if embeds := x.Embeds; embeds.isPresent() && len(embeds.Data)/embeds.RowBytes != promptTokens {
		return fieldErrorf(embedsKey.tag(),
			"has %d rows of %d bytes, but the prompt has %d tokens; specify one row per token",
			len(embeds.Data)/embeds.RowBytes, embeds.RowBytes, promptTokens)
	}
	return nil
}

func (x Extras) isEmpty() bool {
	return x.LoRA == LoRA{} && len(x.Media) == 0 && x.CacheSalt == "" && !x.Embeds.isPresent()
}

// checkShape validates the media items and the embedding row size of x, independently of the prompt length.
func (x Extras) checkShape() error {
	for i, item := range x.Media {
		switch {
		case item.ID == "":
			return fieldErrorf(mediaKey.tag(),
				"item %d has an empty hash; specify the engine's identifier for the item", i)
		case item.Length < 1:
			return fieldErrorf(mediaKey.tag(),
				"item %d has length %d; specify its number of placeholder tokens, at least 1", i, item.Length)
		case item.Offset < 0 || item.Offset > maxPosition || item.Length > maxPosition:
			return fieldErrorf(mediaKey.tag(),
				"item %d, at offset %d with length %d, is outside the prompt; count in tokens from 0", i, item.Offset,
				item.Length)
		}
	}
	if embeds := x.Embeds; embeds.isPresent() && (embeds.RowBytes < 1 || len(embeds.Data)%embeds.RowBytes != 0) {
		return fieldErrorf(embedsKey.tag(),
			"has %d bytes, which is not a multiple of the row size %d; set row_bytes to the size of one token's row",
			len(embeds.Data), embeds.RowBytes)
	}
	return nil
}

// asExtras returns keys as Extras. It reports false if keys is an explicit list.
func asExtras(keys Keys) (Extras, bool) {
	if extrasPointer, ok := keys.(*Extras); ok {
		return *cmp.Or(extrasPointer, new(Extras)), true
	}
	extras, ok := keys.(Extras)
	return extras, ok || keys == nil
}

func (e *Engine) newExtrasKeySource(extras Extras, firstBlockIndex int) (keySource, error) {
	if err := extras.checkShape(); err != nil {
		return nil, err
	}
	// keys initially contains all of the request's keys, for validation, so its capacity suffices for any block.
	keys := extras.appendKeys(nil, extras.Media, 0, 0)
	if err := e.checkKeys(keys...); err != nil || e.features.isSGLang {
		return nil, err
	}

	blockSize, lookahead := e.config.BlockSize, e.config.Lookahead
	iterator := mediaIterator{
		items:            slices.Clone(extras.Media),
		includesAdjacent: e.features.includesAdjacentMedia,
		rescansItems:     lookahead > 0,
	}
	slices.SortStableFunc(iterator.items, func(left, right Media) int { return cmp.Compare(left.Offset, right.Offset) })
	if firstBlockIndex > 0 {
		// Advance iterator.cursor to its position after the block at firstBlockIndex-1.
		iterator.nextBlockItems((firstBlockIndex-1)*blockSize, firstBlockIndex*blockSize+lookahead)
	}
	return func(blockIndex int) ([]Key, error) {
		start, end := blockIndex*blockSize, (blockIndex+1)*blockSize+lookahead
		keys = extras.appendKeys(keys[:0], iterator.nextBlockItems(start, end), start, end)
		return keys, nil
	}, nil
}

// appendKeys appends the keys of the block that covers the tokens [start, end).
func (x *Extras) appendKeys(keys []Key, media []Media, start, end int) []Key {
	if x.LoRA != (LoRA{}) {
		keys = append(keys, LoRAKey(x.LoRA))
	}
	for _, item := range media {
		keys = append(keys, MediaKey(item.ID, item.Offset-start))
	}
	if start == 0 && x.CacheSalt != "" {
		keys = append(keys, SaltKey(x.CacheSalt))
	}
	if x.Embeds.isPresent() {
		keys = append(keys, EmbedsKey(x.Embeds.digestRows(start, end)))
	}
	return keys
}
