package hashchain

// An encoder serializes one Python value as pickle or CBOR, into a reused buffer. No library is suitable: the
// hashes depend on CPython's exact choice of opcodes, frames and back-references, and encoding must not
// allocate.
type encoder interface {
	beginMessage()
	writeNone()
	writeInt(int64)
	writeInts([]int64)
	writeBytes([]byte)
	writeString(string)
	// writeTag writes a string that is a constant in the engine's source code.
	writeTag(keyKind)
	// beginTuple and endTuple enclose the items of a tuple. itemCount is at least 1.
	beginTuple(itemCount int)
	endTuple(itemCount int)
	endMessage() []byte
}

// encodeBlock encodes the tuple (parent, tokens, extra), where extra is keys, or with lookahead the tuple
// (keys, lookaheadTokens...).
func encodeBlock(
	enc encoder, features *profileFeatures, parent *Hash, tokens []int64, keys []Key, lookaheadTokens []int64,
) []byte {
	enc.beginMessage()
	enc.beginTuple(3)
	enc.writeBytes(parent.digestSlice())
	enc.beginTuple(len(tokens))
	enc.writeInts(tokens)
	enc.endTuple(len(tokens))
	if len(lookaheadTokens) == 0 {
		encodeKeys(enc, features, keys)
	} else {
		enc.beginTuple(1 + len(lookaheadTokens))
		encodeKeys(enc, features, keys)
		enc.writeInts(lookaheadTokens)
		enc.endTuple(1 + len(lookaheadTokens))
	}
	enc.endTuple(3)
	return enc.endMessage()
}

func encodeKeys(enc encoder, features *profileFeatures, keys []Key) {
	if len(keys) == 0 {
		enc.writeNone()
		return
	}
	enc.beginTuple(len(keys))
	for i := range keys {
		encodeKey(enc, features, &keys[i])
	}
	enc.endTuple(len(keys))
}

// encodeKey encodes key as its value alone, or as a tuple with a tag before the value and a path or offset
// after the value, as features requires.
func encodeKey(enc encoder, features *profileFeatures, key *Key) {
	hasPath, hasOffset := key.kind == loraKey && features.hasKeyTags, key.kind == mediaKey && features.hashesMediaOffset
	itemCount := 1
	if features.hasKeyTags {
		itemCount++
	}
	if hasPath || hasOffset {
		itemCount++
	}
	if itemCount > 1 {
		enc.beginTuple(itemCount)
	}
	if features.hasKeyTags {
		enc.writeTag(key.kind)
	}
	switch {
	case key.kind == embedsKey:
		enc.writeBytes(key.digest[:])
	case key.kind == loraKey && features.hashesLoRAID:
		enc.writeInt(key.number)
	default:
		enc.writeString(key.text)
	}
	if hasPath {
		enc.writeString(key.path)
	} else if hasOffset {
		enc.writeInt(key.number)
	}
	if itemCount > 1 {
		enc.endTuple(itemCount)
	}
}
