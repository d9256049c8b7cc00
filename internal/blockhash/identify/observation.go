package identify

import (
	"slices"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/infile"
)

// An observation is a token sequence with the hashes that an engine reported for the tokens.
type observation struct {
	position infile.Position
	id       *string
	tokens   []int64
	hashes   []reportedHash
	// parent is nil at the start of a prompt.
	parent *reportedHash
	// blockSize and lookahead are 0 by default, and are set only by the record's fields.
	blockSize, lookahead int

	// keyVariants contains the possible interpretations of the extra keys. The slice is never empty.
	keyVariants []keyVariant
}

func (o *observation) isPromptStart() bool { return o.parent == nil }
func (o *observation) hasKeys() bool       { return o.keyVariants[0].keyBytes > 0 }

// isCheckable reports whether any hash of o can be checked without another record.
func (o *observation) isCheckable() bool { return o.isPromptStart() || o.hasDigestParent() }

// hasDigestParent reports whether the parent of some hash in o is a complete digest, so that checking that
// hash does not need the root hash.
func (o *observation) hasDigestParent() bool {
	return o.parent != nil && o.parent.isDigest() ||
		slices.ContainsFunc(o.hashes[:len(o.hashes)-1], reportedHash.isDigest)
}

func (o *observation) adapter() hashchain.LoRA { return o.keyVariants[0].extras.LoRA }

// estimateBytes returns the approximate memory use of o.
func (o *observation) estimateBytes() int {
	const baseBytes, bytesPerHash = 400, 56
	variant := o.keyVariants[0]
	return baseBytes + 8*len(o.tokens) + bytesPerHash*len(o.hashes) + variant.keyBytes*max(len(variant.blockKeys), 1) +
		len(variant.extras.Embeds.Data)
}

// findParentDigest returns the reported parent hash of the block at blockIndex, and reports whether the parent hash is
// a complete digest.
func (o *observation) findParentDigest(blockIndex int) (hashchain.Hash, bool) {
	parent := o.parent
	if blockIndex > 0 {
		parent = &o.hashes[blockIndex-1]
	}
	if parent == nil {
		return hashchain.Hash{}, false
	}
	return parent.digest, parent.isDigest()
}
