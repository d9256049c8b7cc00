package generate

import (
	"slices"

	"github.com/kvlens/kvlens/internal/util/random"
	"github.com/kvlens/kvlens/trace"
)

// vocabularySize is the number of distinct token ids, as in Llama 3.
const vocabularySize = 128_000

// A history contains the tokens of a conversation up to the current turn.
type history struct {
	tokenCount int
	tokenIDs   []int64  // used if useLiteralTokens is set
	hashIDs    []uint64 // one id for each full block, unless useLiteralTokens is set
}

// fork returns a copy of h. Appending to the copy does not affect h.
func (h history) fork() history {
	return history{h.tokenCount, slices.Clip(h.tokenIDs), slices.Clip(h.hashIDs)}
}

// A contentGenerator generates literal tokens or hash ids. The field random is a separate stream, so that both
// encodings of a trace have the same lengths and timing.
type contentGenerator struct {
	useLiteralTokens bool
	blockSize        int
	random           *random.Source
	nextHashID       uint64
}

// appendTokens appends tokenCount new, unshared tokens to conversation.
func (g *contentGenerator) appendTokens(conversation *history, tokenCount int) {
	conversation.tokenCount += tokenCount
	if g.useLiteralTokens {
		for range tokenCount {
			conversation.tokenIDs = append(conversation.tokenIDs, int64(g.random.IntN(vocabularySize)))
		}
		return
	}
	for len(conversation.hashIDs) < conversation.tokenCount/g.blockSize {
		conversation.hashIDs = append(conversation.hashIDs, g.allocateHashID())
	}
}

func (g *contentGenerator) allocateHashID() uint64 {
	g.nextHashID++
	return g.nextHashID - 1
}

// fillRequest sets the prompt of request to conversation, and adds an output of outputTokens to request and
// conversation.
func (g *contentGenerator) fillRequest(conversation *history, request *trace.Request, outputTokens int) {
	request.InputLength, request.OutputLength = conversation.tokenCount, outputTokens
	if !g.useLiteralTokens {
		request.HashIDs, request.TraceBlockSize = slices.Clip(conversation.hashIDs), g.blockSize
		if conversation.tokenCount%g.blockSize != 0 {
			// As in recorded traces, a partial block has a unique id.
			request.HashIDs = append(request.HashIDs, g.allocateHashID())
		}
	}
	g.appendTokens(conversation, outputTokens)
	if g.useLiteralTokens {
		request.PromptTokenIDs = conversation.tokenIDs[:request.InputLength]
		request.OutputTokenIDs = conversation.tokenIDs[request.InputLength:]
	}
}
