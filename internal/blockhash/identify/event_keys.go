package identify

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A keyItem is a JSON value inside an event's extra_keys.
type keyItem struct {
	kind   keyItemKind
	text   string
	number int64
	items  []keyItem
}

type keyItemKind uint8

const (
	nullItem keyItemKind = iota
	textItem
	numberItem
	listItem
)

func scanKeyItem(scanner *jsonscan.Scanner, depth int) (item keyItem) {
	const maxDepth = 3 // the lookahead list, the key list, and a media key
	switch firstByte := scanner.PeekByte(); {
	case scanner.AcceptNull():
	case firstByte == '[' && depth < maxDepth:
		item.kind = listItem
		for range scanner.Entries(limits.MaxMediaItems) {
			item.items = append(item.items, scanKeyItem(scanner, depth+1))
		}
	case firstByte == '"':
		item.kind = textItem
		item.text, _ = scanner.ReadValue().Text()
	default:
		value := scanner.ReadValue()
		number, err := value.ParseInt()
		item.kind, item.number = numberItem, number
		if err != nil {
			scanner.RejectValue("%s is not a valid part of a key", value.Quote())
		}
	}
	return item
}

// An eventBlockKeys is one entry of an event's extra_keys. Under every profile the keys are untagged: a
// string, an adapter id, or a media item's [id, offset].
type eventBlockKeys struct {
	keys            []keyItem
	lookaheadTokens []int64
}

func scanEventBlockKeys(scanner *jsonscan.Scanner) (block eventBlockKeys) {
	entry := scanKeyItem(scanner, 0)
	// Under lookahead the entry is [keys, token, ...]. Without lookahead, an entry of two or more items never ends with
	// a number.
	if itemCount := len(entry.items); itemCount > 1 && entry.items[itemCount-1].kind == numberItem {
		for _, token := range entry.items[1:] {
			block.lookaheadTokens = append(block.lookaheadTokens, token.number)
			if token.kind != numberItem || itemCount > limits.MaxLookaheadTokens {
				scanner.RejectValue("has an entry that is neither a key list nor [keys, lookahead token ids...]")
			}
		}
		entry = entry.items[0]
	}
	if entry.kind != listItem && entry.kind != nullItem {
		scanner.RejectValue("has an entry that is not a list")
	}
	for i, key := range entry.items {
		isMedia := len(key.items) == 2 && key.items[0].kind == textItem && key.items[1].kind == numberItem
		if key.kind != textItem && !isMedia && (key.kind != numberItem || i > 0) {
			scanner.RejectValue("has a key that is neither a string, an adapter id nor [id, offset]")
		}
	}
	block.keys = entry.items
	return block
}

// decodeKeys returns the block's keys other than the adapter key, and reports whether it interpreted the last
// key as a digest of embeddings.
func (b eventBlockKeys) decodeKeys(
	adapterName string, isFirstBlock, allowsEmbeds bool,
) (keys []hashchain.Key, hasEmbeds bool) {
	items := b.keys
	if len(items) > 0 && (items[0].kind == numberItem || adapterName != "" && items[0].text == adapterName) {
		items = items[1:]
	}
	var digest []byte
	if itemCount := len(items); itemCount > 0 && allowsEmbeds {
		var err error
		digest, err = hex.DecodeString(items[itemCount-1].text)
		if err == nil && len(digest) == sha256.Size {
			items, hasEmbeds = items[:itemCount-1], true
		}
	}
	for i, item := range items {
		switch {
		case item.kind == listItem:
			keys = append(keys, hashchain.MediaKey(item.items[0].text, int(item.items[1].number)))
		case isFirstBlock && i == len(items)-1:
			// The string may also be a media id under a profile before vllm-0.19, where media ids and salts have the
			// same encoding.
			keys = append(keys, hashchain.SaltKey(item.text))
		default:
			keys = append(keys, hashchain.MediaKey(item.text, 0))
		}
	}
	if hasEmbeds {
		keys = append(keys, hashchain.EmbedsKey([sha256.Size]byte(digest)))
	}
	return keys, hasEmbeds
}

// keyOverheadBytes is the approximate size of a key, excluding its text.
const keyOverheadBytes = 80

// estimateBytes returns the approximate size of the block's keys.
func (b eventBlockKeys) estimateBytes() (totalBytes int) {
	for _, key := range b.keys {
		totalBytes += keyOverheadBytes + len(key.text)
		for _, part := range key.items {
			totalBytes += len(part.text)
		}
	}
	return totalBytes
}
