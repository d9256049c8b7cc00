// Package workload is the internal representation of a trace.Trace: the requests of a replay,
// their dependencies, and their arrival times under a load shape.
package workload

import (
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// DefaultTokensPerID is the number of tokens per hash id in the published Mooncake traces. The value is the default for
// a trace that specifies no block size.
const DefaultTokensPerID = 512

// TextBlockSize is the block size, in bytes, of text that is not tokenized. 64 bytes are about 16 tokens.
const TextBlockSize = 64

// A Workload contains the requests of a trace and their prefix index. A built Workload is read-only, and safe for
// concurrent replays.
type Workload struct {
	Requests []Request
	Prefixes *prefix.Index
	// BlockSize is the native block size of the trace's content.
	BlockSize int
	// ReplicaNames contains the names of the replicas on which the requests were recorded.
	ReplicaNames []string
}

// MaxRequestTokens returns the maximum over all requests of the sum of prompt tokens and output tokens.
func (w *Workload) MaxRequestTokens() int {
	maxTokens := 0
	for i := range w.Requests {
		maxTokens = max(maxTokens, int(w.Requests[i].PromptTokens+w.Requests[i].OutputTokens))
	}
	return maxTokens
}

// A Request is a trace record without its tokens.
type Request struct {
	ID        string
	SessionID string
	Priority  int64
	// TimestampOrDelayMicros is the delay if DependencyCount is positive, and otherwise the timestamp.
	TimestampOrDelayMicros int64
	// RecordedMicros is the request's timestamp. For a request without a timestamp, the value is the arrival time
	// assuming zero latency for all requests.
	RecordedMicros int64
	// Dependents contains the indexes of the requests that wait for this request to end.
	Dependents []int32
	// DependencyCount is the number of times that this request occurs among the dependents of all requests.
	DependencyCount int32
	// PreviousIndex is the index of the preceding record of the same session, or -1.
	PreviousIndex int32
	// ContinuedIndex is the index of a request whose messages this request repeats, or -1.
	ContinuedIndex int32
	// ParentIndex is the index of a request in the session that started this sub-agent, or -1.
	ParentIndex int32
	// Rank breaks ties between requests. The value is the position in timestamp order if all requests have a timestamp,
	// and otherwise the request index.
	Rank int32
	// TurnIndex is the number of requests of the same session that precede this request in time.
	TurnIndex                  int32
	PromptTokens, OutputTokens int32

	// KnownTokens is the number of leading prompt tokens whose content is known.
	KnownTokens int32
	// TokensPerID is the number of tokens per hash id, or 0 if the tokens are literal.
	TokensPerID int32
	// SystemTokens is the number of leading prompt tokens that belong to tools and system messages.
	SystemTokens int32
	// ReportedCachedTokens is the number of cached tokens that a real server reported, or -1.
	ReportedCachedTokens int32
	// ReplicaOrdinal is the 1-based index in Workload.ReplicaNames of the replica that served the request,
	// or 0 if the replica is unknown.
	ReplicaOrdinal int16
	// HasZeroOutput reports whether the trace has an output length of 0, for which OutputTokens is set to 1.
	HasZeroOutput bool
	// IsText reports whether the tokens are literal bytes of text.
	IsText bool
	// ReuseOutput is copied from the field of the same name in trace.Request.
	ReuseOutput bool
	// IsLaterChoice reports whether this request is another choice of
	// the API call of the request at the previous index.
	IsLaterChoice bool
}

// RecordedOutputTokens returns the output length that the trace specifies, which may be 0.
func (r *Request) RecordedOutputTokens() int32 {
	if r.HasZeroOutput {
		return 0
	}
	return r.OutputTokens
}

// HasReportedCachedTokens reports whether a server reported the cached tokens in the unit of the prompt. The result is
// false if IsText is set, since servers count tokens and not bytes.
func (r *Request) HasReportedCachedTokens() bool { return r.ReportedCachedTokens >= 0 && !r.IsText }

// HistoryTokens returns the number of leading prompt tokens whose repetition in a later turn is detectable. The count
// excludes a partial block, whose hash id changes when the block grows.
func (r *Request) HistoryTokens() int {
	return int(r.KnownTokens - r.KnownTokens%max(r.TokensPerID, 1))
}
