package trace

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// internTokens adds the known tokens of decodedRequest to the prefix index, and stores the token count in
// request.KnownTokens.
func (l *loader) internTokens(decodedRequest *format.Request, request *workload.Request) {
	isEmbedded, identifiedTokens := decodedRequest.Embeds.RowBytes > 0, decodedRequest.CountIdentifiedTokens()
	prefixEnd := l.prefixes.InternRoot(prefix.Scope{
		Salt:          decodedRequest.CacheSalt,
		ExtraKey:      decodedRequest.ExtraKey,
		LoRA:          decodedRequest.LoRA.Name,
		LoRAPath:      decodedRequest.LoRA.Path,
		HasEmbeddings: isEmbedded,
		IsBytes:       decodedRequest.Bytes,
	})
	switch {
	case len(decodedRequest.PromptTokenIDs) > 0:
		tokens := decodedRequest.PromptTokenIDs
		if isEmbedded {
			tokens = hashEmbeddedTokens(decodedRequest)
		}
		prefixEnd = l.prefixes.ExtendTokens(prefixEnd, tokens[:identifiedTokens])
		l.tokenIDsCount++
	case decodedRequest.UsesHashIDs():
		prefixEnd = l.prefixes.ExtendIDs(
			prefixEnd,
			decodedRequest.HashIDs,
			decodedRequest.TraceBlockSize,
			identifiedTokens,
		)
		request.TokensPerID = int32(decodedRequest.TraceBlockSize)
		l.hashIDsCount++
	default:
		if decodedRequest.InputLength > 0 {
			l.lengthsOnlyCount++
		}
		l.prefixes.AddRequest(prefixEnd)
		return
	}
	request.KnownTokens = int32(identifiedTokens)
	if decodedRequest.PrivateTokens == 0 {
		prefixEnd = l.prefixes.ExtendTokens(prefixEnd,
			decodedRequest.OutputTokenIDs[:min(len(decodedRequest.OutputTokenIDs), int(request.OutputTokens))])
	}
	l.prefixes.AddRequest(prefixEnd)
	for _, media := range decodedRequest.Media {
		l.prefixes.AddMedia(media.ID, media.Offset, media.Length)
	}
}

// hashEmbeddedTokens returns a 64-bit hash of each token with its row of embeddings. Storing the rows would take
// kilobytes per token.
func hashEmbeddedTokens(request *format.Request) []int64 {
	tokens, rowBytes := make([]int64, len(request.PromptTokenIDs)), request.Embeds.RowBytes
	var hashInput []byte
	for i, token := range request.PromptTokenIDs {
		hashInput = append(binary.LittleEndian.AppendUint64(hashInput[:0], uint64(token)),
			request.Embeds.Data[i*rowBytes:][:rowBytes]...)
		digest := sha256.Sum256(hashInput)
		tokens[i] = int64(binary.LittleEndian.Uint64(digest[:]))
	}
	return tokens
}
