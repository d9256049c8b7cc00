package identify

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
)

// A keyVariant is one interpretation of a record's extra keys.
type keyVariant struct {
	extras hashchain.Extras
	// blockKeys contains each block's keys other than the adapter key. blockKeys is nil if the record lists no keys.
	blockKeys [][]hashchain.Key
	// divisibleBlockCount is the number of leading blocks that list no media or embeddings key. A block with such a key
	// cannot be divided into smaller hash blocks, because extra_keys does not specify which hash block has the key.
	divisibleBlockCount int
	// keyBytes is the approximate maximum size of the keys of one block, excluding embedding rows. keyBytes is 0 if
	// there are no keys.
	keyBytes int
}

// listKeyVariants returns one variant for each possible adapter path. In JSON a digest of embeddings is
// indistinguishable from a string key, so there are variants for both interpretations.
func listKeyVariants(
	extras hashchain.Extras, eventKeys []eventBlockKeys, isPromptStart bool, loraPaths []string,
) (variants []keyVariant) {
	extras.Media = slices.Clone(extras.Media)
	if !isPromptStart {
		extras.CacheSalt = ""
	}
	if len(eventKeys) > 0 && len(eventKeys[0].keys) > 0 {
		extras.LoRA.ID = cmp.Or(extras.LoRA.ID, eventKeys[0].keys[0].number)
	}
	if extras.LoRA.Name == "" && extras.LoRA.ID < 1 {
		extras.LoRA = hashchain.LoRA{}
	}
	if extras.LoRA.Name == "" || extras.LoRA.Path != "" || len(loraPaths) == 0 {
		loraPaths = []string{extras.LoRA.Path}
	}
	maxKeyBytes := 0
	for _, block := range eventKeys {
		maxKeyBytes = max(maxKeyBytes, block.estimateBytes())
	}
	if maxKeyBytes == 0 {
		eventKeys = nil
	}

	for _, allowsEmbeds := range []bool{false, true} {
		variant, hasAnyEmbeds := keyVariant{extras: extras, keyBytes: maxKeyBytes + estimateExtrasBytes(extras)}, false
		for i, block := range eventKeys {
			keys, hasEmbeds := block.decodeKeys(extras.LoRA.Name, isPromptStart && i == 0, allowsEmbeds)
			variant.blockKeys, hasAnyEmbeds = append(variant.blockKeys, keys), hasAnyEmbeds || hasEmbeds
			isDivisible := len(keys) == 0 ||
				isPromptStart && i == 0 && keys[0] == hashchain.SaltKey(block.keys[len(block.keys)-1].text)
			if variant.divisibleBlockCount == i && isDivisible {
				variant.divisibleBlockCount++
			}
		}
		for _, path := range loraPaths {
			variant.extras.LoRA.Path = path
			if hasAnyEmbeds == allowsEmbeds {
				variants = append(variants, variant)
			}
		}
	}
	return variants
}

func estimateExtrasBytes(extras hashchain.Extras) int {
	totalBytes := len(extras.LoRA.Name) + len(extras.LoRA.Path) + len(extras.CacheSalt)
	if extras.LoRA.ID > 0 || extras.Embeds.RowBytes > 0 {
		totalBytes += keyOverheadBytes
	}
	for _, item := range extras.Media {
		totalBytes += keyOverheadBytes + len(item.ID)
	}
	return totalBytes
}

// buildKeys returns the keys for an engine that hashes each reported block as hashesPerBlock smaller blocks.
// A salt is assigned to the first of the smaller blocks.
func (v keyVariant) buildKeys(hashesPerBlock int) hashchain.Keys {
	if v.blockKeys == nil {
		return v.extras
	}
	var keys []hashchain.Key
	return hashchain.ByBlock(func(blockIndex int) []hashchain.Key {
		keys = keys[:0]
		if v.extras.LoRA != (hashchain.LoRA{}) {
			keys = append(keys, hashchain.LoRAKey(v.extras.LoRA))
		}
		if blockIndex%hashesPerBlock == 0 {
			keys = append(keys, v.blockKeys[blockIndex/hashesPerBlock]...)
		}
		return keys
	})
}
