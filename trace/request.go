// Package trace reads and writes request traces.
//
// A [Reader] streams the requests of files in any of [Formats], uncompressed or compressed. [Load] interns the
// requests into a [Trace], which package simulate replays. A [Writer] writes requests in the native format, and
// [Convert] writes an entire trace. docs/traces.md describes the files.
package trace

import (
	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A Request is one inference request of a trace.
//
// The prompt is PromptTokenIDs if that list is not empty, and otherwise InputLength tokens that HashIDs identify. If
// both lists are empty, the prompt has only a length, and shares no token with another request.
type Request struct {
	// ID is unique in the trace. If a record has no id, a reader uses the 0-based index of the request.
	ID string
	// SessionID groups the turns of one conversation.
	SessionID string
	// ParentSessionID is, for a sub-agent, the session that started the sub-agent.
	ParentSessionID string
	// Continues is the ID of an earlier request whose messages this request repeats. The field is used only to infer
	// the sessions of a trace without session ids.
	Continues string
	// LaterChoice is set for each choice except the first of a call with n above 1. Such a request belongs to the
	// session of the preceding request, and load shapes, copies and arrival spreading keep the two requests together.
	LaterChoice bool

	// TimestampMicros is the arrival time of a request that has no dependencies.
	TimestampMicros int64
	HasTimestamp    bool
	// TimestampResolutionMicros is the interval to which the timestamp was truncated, or 0 if the timestamp is exact. A
	// replay spreads the requests of one timestamp over the finest resolution in the trace.
	TimestampResolutionMicros int64
	// DelayMicros is the time from the end of the dependencies to the arrival. If HasDelay is set and After is empty,
	// the request depends on the previous request of its session.
	DelayMicros int64
	HasDelay    bool
	// After contains the IDs of the requests that this request depends on.
	After []string

	InputLength  int
	OutputLength int
	// HashIDs identify the prompt's tokens, with TraceBlockSize tokens per id. The last block may be partial.
	HashIDs        []uint64
	TraceBlockSize int
	PromptTokenIDs []int64
	// OutputTokenIDs are the leading generated tokens. The remaining generated tokens are private.
	OutputTokenIDs []int64
	// ReuseOutput is [Options.ReuseOutput] for this request only: the hash ids of the session's next turn contain the
	// reply.
	ReuseOutput bool
	// PrivateTokens is the number of trailing prompt tokens that no id identifies.
	PrivateTokens int
	// SystemTokens is the number of leading prompt tokens that are tools and system messages.
	SystemTokens int
	// Bytes is set if each token is a byte of UTF-8 text.
	Bytes bool

	// Priority orders requests under the priority policy, smallest first.
	Priority int64
	// CacheSalt partitions the cache: requests with different salts share no block.
	CacheSalt string
	// ExtraKey is SGLang's extra_key. ExtraKey partitions the cache together with CacheSalt, but is not part of any
	// block hash. In a log with several models, a reader prefixes ExtraKey with the name of each model except the
	// first.
	ExtraKey string
	// LoRA, Media and Embeds distinguish blocks in the same way as in the hashes of [hashchain.VLLM031]. Embeds
	// requires PromptTokenIDs.
	LoRA   hashchain.LoRA
	Media  []hashchain.Media
	Embeds hashchain.Embeds
	// CachedTokens is the number of cached tokens that the recorded server reported. If a logged usage omits the
	// count, [Load] and [Convert] use 0, provided that another request of the trace has a count.
	CachedTokens    int
	HasCachedTokens bool
	// Replica is the name of the recorded server that received the request, or empty if unknown.
	Replica string
}

// Extras returns the inputs of the request's block hashes other than the tokens.
func (r *Request) Extras() hashchain.Extras { return (*format.Request)(r).Extras() }
