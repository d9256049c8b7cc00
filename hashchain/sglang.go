package hashchain

import (
	"encoding/binary"
	"math"
)

// computeSaltParent returns the parent hash of the first page of a request with a cache salt.
func computeSaltParent(salt string) (parent Hash) {
	parent.computeDigest([]byte("sglang-cache-salt-v1\x00"+salt), false)
	return parent
}

// checkPageTokens returns an error for a token id that SGLang cannot hash. startPosition is the index of
// tokens[0] in the prompt.
func checkPageTokens(tokens []int64, startPosition int) error {
	for i, token := range tokens {
		if token < 0 || token > math.MaxUint32 {
			return fieldErrorf(fieldTokens,
				"entry %d is %d, but %s accepts only token ids from 0 to 2^32-1; correct the entry",
				startPosition+i, token, SGLang05)
		}
	}
	return nil
}

// appendPage appends the bytes that SGLang digests for a page. A bigram page pairs each token with the next
// token, so it needs one more token than the page size.
func appendPage(data, parent []byte, tokens []int64, isBigram bool) []byte {
	data = append(data, parent...)
	for i, token := range tokens {
		data = binary.LittleEndian.AppendUint32(data, uint32(token))
		if isBigram && i > 0 && i < len(tokens)-1 {
			data = binary.LittleEndian.AppendUint32(data, uint32(token))
		}
	}
	return data
}
