package format

import (
	"iter"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// bufferChunkSize is the number of requests in one allocation. Growing a single slice would double the peak memory.
const bufferChunkSize = 1024

// A Buffer stores requests that must be read again. Common prefixes of the id lists are stored once.
type Buffer struct {
	chunks  [][]BufferedRequest
	IDLists prefix.Store
	// RenumbersIDs replaces the hash ids with numbers that each represent one scope and prefix.
	RenumbersIDs bool
	// KeepsDecoderState also stores the fields that only tokenization and validation need.
	KeepsDecoderState bool
	loadedRequest     DecodedRequest
}

// A BufferedRequest is the compact form of a request in a Buffer.
type BufferedRequest struct {
	Position                                       infile.Position
	id, sessionID, parentSessionID                 string
	dependencyIDs                                  []string
	TimestampMicros, resolutionMicros, delayMicros int64
	TimeCorrection
	lifetime                                                             lifetime
	inputLength, outputLength, privateTokens, systemTokens, cachedTokens int32
	BlockSize                                                            int32
	hashIDs, promptTokenIDs, outputTokenIDs                              prefix.Node
	hasID, hasTimestamp, hasDelay, HasCachedTokens                       bool
	isBytes, omitsCachedTokens, reusesOutput                             bool
	isLaterChoice                                                        bool
	// rareFields is nil if all the optional fields are empty.
	rareFields *rareFields
}

type rareFields struct {
	hashchain.Extras
	priority             int64
	continuedID, replica string
	extraKey             string
	chatRequest          *chat.Request
	decoderState         *decoderState // nil unless Buffer.KeepsDecoderState is set
}

type decoderState struct {
	callInfo                    callInfo
	hasHashIDs, hasOutputLength bool
}

// Len returns the number of requests.
func (b *Buffer) Len() int {
	if len(b.chunks) == 0 {
		return 0
	}
	return (len(b.chunks)-1)*bufferChunkSize + len(b.chunks[len(b.chunks)-1])
}

// At returns the stored form of the request at index, which the caller may modify.
func (b *Buffer) At(index int) *BufferedRequest {
	return &b.chunks[index/bufferChunkSize][index%bufferChunkSize]
}

// All iterates over the stored forms of the requests, in order.
func (b *Buffer) All() iter.Seq[*BufferedRequest] {
	return func(yield func(*BufferedRequest) bool) {
		for index := range b.Len() {
			if !yield(b.At(index)) {
				return
			}
		}
	}
}

// AddRequest appends a copy of request.
func (b *Buffer) AddRequest(request *DecodedRequest) {
	bufferedRequest := BufferedRequest{
		Position: request.Position, id: request.ID, sessionID: request.SessionID,
		parentSessionID: request.ParentSessionID, dependencyIDs: slices.Clone(request.After),
		lifetime: request.lifetime,
		hasID:    request.HasID, TimeCorrection: request.TimeCorrection,
		resolutionMicros: request.TimestampResolutionMicros, reusesOutput: request.ReuseOutput,
		TimestampMicros: request.TimestampMicros, hasTimestamp: request.HasTimestamp,
		delayMicros: request.DelayMicros, hasDelay: request.HasDelay,
		inputLength: int32(request.InputLength), outputLength: int32(request.OutputLength),
		privateTokens: int32(request.PrivateTokens), systemTokens: int32(request.SystemTokens),
		cachedTokens: int32(request.CachedTokens), HasCachedTokens: request.HasCachedTokens,
		BlockSize: int32(request.TraceBlockSize), isBytes: request.Bytes,
		hashIDs:        b.IDLists.PutList(request.scope, request.HashIDs),
		promptTokenIDs: b.IDLists.PutList(request.scope, request.PromptTokenIDs),
		outputTokenIDs: b.IDLists.PutList(request.scope, request.OutputTokenIDs),
	}
	bufferedRequest.omitsCachedTokens = request.CallInfo.OmitsCachedTokens
	bufferedRequest.isLaterChoice = request.LaterChoice
	if request.Priority != 0 || request.CacheSalt != "" || request.LoRA.Name != "" || len(request.Media) > 0 ||
		request.Embeds.RowBytes > 0 ||
		request.Continues != "" || request.Replica != "" || request.ExtraKey != "" || request.ChatRequest != nil ||
		b.KeepsDecoderState {
		bufferedRequest.rareFields = &rareFields{
			Extras: request.Extras(), priority: request.Priority, continuedID: request.Continues,
			replica: request.Replica, extraKey: request.ExtraKey, chatRequest: request.ChatRequest,
		}
		bufferedRequest.rareFields.Media = slices.Clone(request.Media)
		if b.KeepsDecoderState {
			bufferedRequest.rareFields.decoderState = &decoderState{
				request.CallInfo, request.HasHashIDs, request.HasOutputLength,
			}
		}
	}
	if b.Len()%bufferChunkSize == 0 {
		b.chunks = append(b.chunks, make([]BufferedRequest, 0, bufferChunkSize))
	}
	lastChunk := &b.chunks[len(b.chunks)-1]
	*lastChunk = append(*lastChunk, bufferedRequest)
}

// LoadRequest returns the request at index, which is valid until the next call.
func (b *Buffer) LoadRequest(index int) *DecodedRequest {
	bufferedRequest, request := b.At(index), &b.loadedRequest
	request.reset()
	request.Position = bufferedRequest.Position
	request.ID = bufferedRequest.id
	request.SessionID = bufferedRequest.sessionID
	request.ParentSessionID = bufferedRequest.parentSessionID
	request.After = append(request.After, bufferedRequest.dependencyIDs...)
	request.TimestampMicros = bufferedRequest.TimestampMicros
	request.HasTimestamp = bufferedRequest.hasTimestamp
	request.DelayMicros = bufferedRequest.delayMicros
	request.HasDelay = bufferedRequest.hasDelay
	request.TimestampResolutionMicros = bufferedRequest.resolutionMicros
	request.ReuseOutput = bufferedRequest.reusesOutput
	request.InputLength = int(bufferedRequest.inputLength)
	request.OutputLength = int(bufferedRequest.outputLength)
	request.PrivateTokens = int(bufferedRequest.privateTokens)
	request.SystemTokens = int(bufferedRequest.systemTokens)
	request.CachedTokens = int(bufferedRequest.cachedTokens)
	request.HasCachedTokens = bufferedRequest.HasCachedTokens
	request.TraceBlockSize = int(bufferedRequest.BlockSize)
	request.Bytes = bufferedRequest.isBytes
	request.PromptTokenIDs = b.IDLists.AppendList(bufferedRequest.promptTokenIDs, request.PromptTokenIDs)
	request.OutputTokenIDs = b.IDLists.AppendList(bufferedRequest.outputTokenIDs, request.OutputTokenIDs)
	request.CallInfo.OmitsCachedTokens = bufferedRequest.omitsCachedTokens
	request.LaterChoice = bufferedRequest.isLaterChoice
	request.HasID = bufferedRequest.hasID
	if b.RenumbersIDs {
		request.HashIDs = b.IDLists.AppendPrefixIDs(bufferedRequest.hashIDs, request.HashIDs)
	} else {
		request.HashIDs = b.IDLists.AppendList(bufferedRequest.hashIDs, request.HashIDs)
	}
	if fields := bufferedRequest.rareFields; fields != nil {
		request.Continues = fields.continuedID
		request.Replica = fields.replica
		request.ExtraKey = fields.extraKey
		request.ChatRequest = fields.chatRequest
		request.Priority = fields.priority
		request.CacheSalt = fields.CacheSalt
		request.LoRA = fields.LoRA
		request.Embeds = fields.Embeds
		request.Media = append(request.Media, fields.Media...)
		if state := fields.decoderState; state != nil {
			request.CallInfo = state.callInfo
			request.HasHashIDs = state.hasHashIDs
			request.HasOutputLength = state.hasOutputLength
			request.lifetime, request.TimeCorrection = bufferedRequest.lifetime, bufferedRequest.TimeCorrection
		}
	}
	return request
}

// SetContinues sets the Continues field of the request at index to id.
func (b *Buffer) SetContinues(index int, id string) {
	bufferedRequest := b.At(index)
	if bufferedRequest.rareFields == nil {
		bufferedRequest.rareFields = new(rareFields)
	}
	bufferedRequest.rareFields.continuedID = id
}

// ReleaseRequest drops the references of the request at index, which must not be read again.
func (b *Buffer) ReleaseRequest(index int) { *b.At(index) = BufferedRequest{} }
