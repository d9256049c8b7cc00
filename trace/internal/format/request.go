package format

import (
	"errors"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A Request has the same fields as trace.Request, where the fields are documented. Package trace converts pointers
// between the two types without copying, so the compiler rejects any difference in the fields.
type Request struct {
	ID              string
	SessionID       string
	ParentSessionID string
	Continues       string
	LaterChoice     bool

	TimestampMicros           int64
	HasTimestamp              bool
	TimestampResolutionMicros int64
	DelayMicros               int64
	HasDelay                  bool
	After                     []string

	InputLength    int
	OutputLength   int
	HashIDs        []uint64
	TraceBlockSize int
	PromptTokenIDs []int64
	OutputTokenIDs []int64
	ReuseOutput    bool
	PrivateTokens  int
	SystemTokens   int
	Bytes          bool

	Priority        int64
	CacheSalt       string
	ExtraKey        string
	LoRA            hashchain.LoRA
	Media           []hashchain.Media
	Embeds          hashchain.Embeds
	CachedTokens    int
	HasCachedTokens bool
	Replica         string
}

// Extras returns the inputs of the request's block hashes other than the tokens.
func (r *Request) Extras() hashchain.Extras {
	return hashchain.Extras{LoRA: r.LoRA, Media: r.Media, CacheSalt: r.CacheSalt, Embeds: r.Embeds}
}

// CountIdentifiedTokens returns the number of leading prompt tokens that hash ids or token ids identify.
func (r *Request) CountIdentifiedTokens() int { return r.InputLength - r.PrivateTokens }

// UsesHashIDs reports whether hash ids identify the prompt. It also returns true for a prompt that is shorter than one
// block and so has no id.
func (r *Request) UsesHashIDs() bool {
	return r.TraceBlockSize > 0 && (len(r.HashIDs) > 0 || r.PrivateTokens > 0)
}

// A DecodedRequest is a Request with the information that the reader needs for validation, tokenization and linking.
type DecodedRequest struct {
	Request
	Position   infile.Position
	HasID      bool
	HasHashIDs bool // the prompt is identified by hash ids, even if the list is empty
	// HasOutputLength is set if the record specifies the output length.
	HasOutputLength bool
	// CallInfo is zero unless the request is from a logged API call.
	CallInfo callInfo
	// ChatRequest is the input of the tokenizer, or nil if the request needs no tokenization.
	ChatRequest *chat.Request
	// Dialogue contains the messages of a chat that is counted in bytes.
	Dialogue []chat.ByteMessage
	// scope is the namespace within which the hash ids are comparable.
	scope    prefix.Scope
	lifetime lifetime
	TimeCorrection
}

// reset clears the request and keeps the capacity of the slice fields.
func (r *DecodedRequest) reset() {
	*r = DecodedRequest{Request: Request{
		After: r.After[:0], HashIDs: r.HashIDs[:0], Media: r.Media[:0],
		PromptTokenIDs: r.PromptTokenIDs[:0], OutputTokenIDs: r.OutputTokenIDs[:0],
	}}
}

// FormatCacheScope returns a key that is equal for requests that can share cached blocks.
func (r *DecodedRequest) FormatCacheScope() string {
	if r.ExtraKey == "" && r.LoRA.Name == "" {
		return r.CacheSalt
	}
	return strconv.Quote(r.CacheSalt) + strconv.Quote(r.ExtraKey) + strconv.Quote(r.LoRA.Name)
}

// setTextPrompt sets the prompt to text, with one token per byte. The first systemBytes are tools and system messages.
func (r *DecodedRequest) setTextPrompt(text []byte, systemBytes int) {
	r.Bytes, r.InputLength, r.SystemTokens = true, len(text), systemBytes
	r.PromptTokenIDs, r.HashIDs, r.HasHashIDs = appendByteTokens(r.PromptTokenIDs[:0], text), r.HashIDs[:0], false
}

// appendByteTokens appends one token per byte of text, up to limits.MaxRequestTokens. A longer request is rejected
// later.
func appendByteTokens(tokens []int64, text []byte) []int64 {
	text = text[:min(len(text), limits.MaxRequestTokens)]
	tokens = slices.Grow(tokens, len(text))
	for _, textByte := range text {
		tokens = append(tokens, int64(textByte))
	}
	return tokens
}

// NewTooLongError returns the error for a request at position whose totalTokens exceeds limits.MaxRequestTokens.
func NewTooLongError(position infile.Position, totalTokens int) error {
	return position.Errorf(FieldOutputLength,
		"plus the prompt length is %s tokens, which exceeds the limit of %s tokens per request; "+
			"shorten or remove the request",
		humanize.FormatInt(totalTokens), humanize.FormatInt(limits.MaxRequestTokens))
}

// A FatalError is an error on one line that ends reading even if bad lines are skipped.
type FatalError struct{ Cause error }

func (e FatalError) Error() string { return e.Cause.Error() }
func (e FatalError) Unwrap() error { return e.Cause }

// ErrExcluded is returned for a request that has been counted and is not part of the trace.
var ErrExcluded = errors.New("the request is excluded")
