package hashchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Keys specifies the extra keys of each block. It is nil for no keys, [Extras] to derive the keys by the
// engine's rules, or [EveryBlock] or [ByBlock] to list them explicitly.
type Keys interface{ isKeys() }

// EveryBlock is a list of keys that applies to every block.
type EveryBlock []Key

// ByBlock returns the keys of the block at blockIndex, where 0 is the first block of the prompt. The function is called
// once per block, in order, and may reuse the returned slice.
type ByBlock func(blockIndex int) []Key

func (Extras) isKeys()     {}
func (EveryBlock) isKeys() {}
func (ByBlock) isKeys()    {}

// A Key is one extra key of a block. The engine's profile determines its encoding. vLLM lists a block's keys
// in the order LoRA, media, salt, embeddings.
type Key struct {
	kind       keyKind
	text, path string
	number     int64
	digest     [sha256.Size]byte
}

// LoRAKey returns the key of the adapter lora.
func LoRAKey(lora LoRA) Key {
	return Key{kind: loraKey, text: lora.Name, path: lora.Path, number: lora.ID}
}

// MediaKey returns the key of a media item. offset is relative to the start of the block, and is negative in every
// block after the item's first block.
func MediaKey(id string, offset int) Key { return Key{kind: mediaKey, text: id, number: int64(offset)} }

// SaltKey returns the key of a cache salt.
func SaltKey(salt string) Key { return Key{kind: saltKey, text: salt} }

// EmbedsKey returns the key of prompt embeddings, from the SHA-256 of the block's rows.
func EmbedsKey(digest [sha256.Size]byte) Key { return Key{kind: embedsKey, digest: digest} }

type keyKind uint8

const (
	noKey keyKind = iota
	loraKey
	mediaKey
	saltKey
	embedsKey
)

var keyTags = [...]string{loraKey: "lora", mediaKey: "mm", saltKey: "cache_salt", embedsKey: "prompt_embeds"}

// tag returns the string that vllm-0.31 encodes before a key of kind k, which is also the name of the trace field.
func (k keyKind) tag() string { return keyTags[k] }

// A keySource returns the validated keys of the block at blockIndex, which must increase by 1 with each call.
type keySource func(blockIndex int) ([]Key, error)

// newKeySource returns the keySource for the blocks from firstBlockIndex on, or nil if no block has keys.
func (e *Engine) newKeySource(keys Keys, firstBlockIndex int) (keySource, error) {
	if extras, ok := asExtras(keys); ok {
		if extras.isEmpty() {
			return nil, nil
		}
		return e.newExtrasKeySource(extras, firstBlockIndex)
	}
	if e.features.isSGLang {
		return nil, fmt.Errorf("%s does not support extra keys; set its cache salt in Extras", e.config.Profile)
	}
	switch keys := keys.(type) {
	case EveryBlock:
		blockKeys := slices.Clone(keys)
		return func(int) ([]Key, error) { return blockKeys, nil }, e.checkKeys(blockKeys...)
	case ByBlock:
		if keys == nil {
			return nil, nil
		}
		return func(blockIndex int) ([]Key, error) {
			blockKeys := keys(blockIndex)
			return blockKeys, e.checkKeys(blockKeys...)
		}, nil
	}
	return nil, fmt.Errorf("unsupported Keys type %T; pass Extras, EveryBlock or ByBlock", keys)
}

func (e *Engine) checkKeys(keys ...Key) error {
	for i := range keys {
		if err := e.checkKey(&keys[i]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) checkKey(key *Key) error {
	features, profile := &e.features, e.config.Profile
	switch {
	case key.kind == noKey:
		return errors.New("a Key is the zero value; create it with LoRAKey, MediaKey, SaltKey or EmbedsKey")
	case features.isSGLang && key.kind != saltKey:
		return fieldErrorf(key.kind.tag(), "is not supported under %s, whose page hashes cover only tokens and a "+
			"cache salt; remove it, or use a vLLM profile", profile)
	case key.kind == embedsKey && !features.supportsEmbeds:
		return fieldErrorf(key.kind.tag(),
			"is not supported under %s, whose releases ignore embeddings or disagree on their key; use %s or later",
			profile, VLLM019)
	case key.kind == embedsKey:
		return nil
	case key.kind == loraKey && features.hashesLoRAID:
		if key.number < 1 {
			return fieldErrorf(fieldLoRAID,
				"is required under %s, which hashes the adapter's integer id; specify an id of at least 1", profile)
		}
		return nil
	case key.text == "" || !utf8.ValidString(key.text):
		return fieldErrorf(key.kind.tag(), "is empty or not valid UTF-8; specify the text that the engine received")
	case key.kind == loraKey && features.hasKeyTags && (key.path == "" || !utf8.ValidString(key.path)):
		return fieldErrorf(fieldLoRAPath, "is required under %s, which hashes the adapter's path; "+
			"specify the exact path that was passed to the server", profile)
	}
	return nil
}
