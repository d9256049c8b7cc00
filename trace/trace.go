package trace

import (
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/workload"
)

// A Trace is a complete trace in memory, ready to replay. Each prefix is stored once. A Trace is read-only, and safe
// for concurrent use.
type Trace workload.Handle[metadata]

// metadata is the part of a Trace that a replay does not use.
type metadata struct {
	Summary Summary
	// ChatRequests maps a request index to the chat request that Encoder tokenized. ChatRequests and Encoder are set
	// only for an analysis, which does not share the trace.
	ChatRequests map[int32]*chat.Request
	Encoder      *chat.Encoder
}

// A Summary describes a loaded trace.
type Summary struct {
	// Format is the format that was read, and DetectedFormat is the format detected from the content. The two fields
	// differ only if [Options] sets a format.
	Format, DetectedFormat string
	// Unit is the unit of lengths: "tokens", or "bytes" in a trace with untokenized text.
	Unit string
	// Digest identifies the requests, independent of their syntax and compression.
	Digest string
	// TraceBlockSize is the number of tokens that one hash id represents.
	TraceBlockSize int
	// TraceBlockSizeInferred is set if TraceBlockSize was inferred from the hash id counts.
	TraceBlockSizeInferred bool
	// TimestampsMayBeSeconds is set if timestamps were assumed to be milliseconds, and seconds are also plausible.
	TimestampsMayBeSeconds bool
	Requests               int
	// PromptTokens and OutputTokens are the sums of the recorded lengths.
	PromptTokens, OutputTokens int64
	// ReportedCachedTokens is the sum of the cached tokens that the recorded server reported, or nil.
	ReportedCachedTokens *int64
	// WithReplica counts the requests that have a recorded replica.
	WithReplica int
	// SplitByModel reports whether requests to different models share no prefix, by [Options] or by the format's
	// default.
	SplitByModel bool
	// LengthsOnly is set if no prompt has tokens or hash ids, so that reuse is unknown.
	LengthsOnly bool
	// SkippedLines counts the lines that were skipped because of [Options.SkipBadLines].
	SkippedLines int
	// Tokenized is set if a tokenizer produced any prompt. RejectedRequests then counts the requests that vLLM would
	// reject, which no other count includes. MediaParts counts the image and audio parts, whose tokens are unknown.
	Tokenized                    bool
	RejectedRequests, MediaParts int
	Warnings                     []Warning
}

// A Warning describes a condition that may make a result inaccurate.
type Warning struct {
	// Code is a stable identifier for programs.
	Code string `json:"code"`
	// Message is a human-readable description of the condition and of the recommended correction.
	Message string `json:"message"`
}

// Summary returns a description of the trace. The caller must not modify the data that the result points to.
func (t *Trace) Summary() Summary {
	return workload.UnwrapMetadata(t).Summary
}
