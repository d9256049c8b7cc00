package chat

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

const fieldTruncateTokens, fieldTruncationSide = "truncate_prompt_tokens", "truncation_side"

const sideLeft, sideRight = "left", "right"

// A truncation contains the truncate_prompt_tokens and truncation_side of a request.
type truncation struct {
	maxTokens int64  // -1 for no limit
	side      string // empty if the request does not set truncation_side
}

var noTruncation = truncation{maxTokens: -1}

// truncateIDs shortens ids in place to maxTokens. If side is empty, the first specialCount ids, which the tokenizer
// added, are retained unless specialCount exceeds maxTokens.
func (t truncation) truncateIDs(ids []int64, specialCount int) []int64 {
	if t.maxTokens < 0 || int64(len(ids)) <= t.maxTokens {
		return ids
	}
	maxTokens, startIndex := int(t.maxTokens), 0
	switch {
	case t.side == sideRight:
		startIndex = maxTokens
	case t.side == "" && maxTokens >= specialCount:
		startIndex = specialCount
	}
	return slices.Delete(ids, startIndex, startIndex+len(ids)-maxTokens)
}

// A RawTruncation contains the unvalidated truncation fields of a body that is read without a tokenizer.
// An invalid value is ignored. The zero value truncates nothing.
type RawTruncation struct{ maxTokens, side jsonscan.Value }

// ListFields returns the fields that are scanned into t.
func (t *RawTruncation) ListFields() []infile.Field {
	return []infile.Field{
		jsonfield.NewRaw(fieldTruncateTokens, &t.maxTokens), jsonfield.NewRaw(fieldTruncationSide, &t.side),
	}
}

// IsExceeded reports whether promptTokens exceeds truncate_prompt_tokens.
func (t *RawTruncation) IsExceeded(promptTokens int) bool {
	maxTokens := t.parseFields().maxTokens
	return maxTokens >= 0 && int64(promptTokens) > maxTokens
}

// TruncateIDs shortens ids in place to truncate_prompt_tokens.
func (t *RawTruncation) TruncateIDs(ids []int64) []int64 { return t.parseFields().truncateIDs(ids, 0) }

func (t *RawTruncation) parseFields() truncation {
	if t.maxTokens == nil {
		return noTruncation
	}
	maxTokens, err := infile.ParseTokenCount(t.maxTokens) // rejects -1, which selects the model's limit
	if err != nil || maxTokens == 0 {
		return noTruncation
	}
	if string(t.side) == `"`+sideRight+`"` {
		return truncation{int64(maxTokens), sideRight}
	}
	return truncation{int64(maxTokens), sideLeft}
}
