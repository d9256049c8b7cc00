package chat

import (
	"encoding/hex"
	"strings"

	"github.com/zeebo/xxh3"
	"lukechampine.com/blake3"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// Only the model's processor can compute the tokens of an image or audio part. The template therefore renders a
// placeholder, whose digest becomes an extra key of the block at the placeholder's offset.
const (
	placeholderPrefix = "KVLENSMEDIA"
	placeholderDigits = 32
)

func formatMediaPlaceholder(content jinja.Value) string {
	if loggedFields := toDict(content); loggedFields != nil {
		// cache_control is a caching directive, so the digest excludes that key.
		content = copyMissingKeys(new(jinja.Dict), loggedFields,
			func(key string) bool { return key == "cache_control" })
	}
	digest := blake3.Sum256([]byte(jinja.EncodeJSON(content)))
	return placeholderPrefix + hex.EncodeToString(digest[:placeholderDigits/2])
}

// A MediaHasher identifies the media parts of chats that are read without a tokenizer. The zero value is ready to use.
type MediaHasher struct {
	// ids is keyed by the hash of a part's raw JSON, so a part that occurs in several turns is parsed once.
	ids map[xxh3.Uint128]string
}

// HashPart returns a content hash of partJSON that is independent of whitespace and escaping.
func (h *MediaHasher) HashPart(partJSON []byte) string {
	key := xxh3.Hash128(partJSON)
	if id, ok := h.ids[key]; ok {
		return id
	}
	content, err := parseJSON(partJSON)
	if err != nil {
		content = jinja.String(partJSON)
	}
	if h.ids == nil {
		h.ids = map[xxh3.Uint128]string{}
	}
	h.ids[key] = strings.TrimPrefix(formatMediaPlaceholder(content), placeholderPrefix)
	return h.ids[key]
}

func (r *Request) countMediaParts() (count int) {
	for _, chatMessage := range r.messages {
		for i := range chatMessage.parts {
			if chatMessage.parts[i].isMedia() {
				count++
			}
		}
	}
	return count
}

// encodeAroundMedia appends the tokens of text, without the media placeholders, to ids. If media is not nil, the
// offsets of the placeholders are appended to *media.
func (e *Encoder) encodeAroundMedia(ids []int64, text string, media *[]hashchain.Media) (_ []int64, err error) {
	for {
		leadingText, trailingText, _ := strings.Cut(text, placeholderPrefix)
		if len(trailingText) < placeholderDigits {
			return e.textEncoder.AppendTokenIDs(ids, text)
		}
		ids, err = e.textEncoder.AppendTokenIDs(ids, leadingText)
		if err != nil {
			return nil, err
		}
		text = trailingText[placeholderDigits:]
		if media != nil {
			*media = append(*media,
				hashchain.Media{ID: strings.Clone(trailingText[:placeholderDigits]), Offset: len(ids), Length: 1})
		}
	}
}
