package analyze

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
)

// A MissCause is the reason that a prompt token missed the cache.
type MissCause int

// The causes of a cache miss, in report order.
const (
	MissNew MissCause = iota
	MissRewritten
	MissSaltOrAdapter
	MissEvicted
	MissPartialBlock
	MissUnknownContent
	causeCount
)

func (c MissCause) String() string {
	return [causeCount]string{"new", "rewritten", "salt_or_adapter", "evicted", "partial_block", "unnamed"}[c]
}

// JSONField returns the name of the JSON field that contains the token count of c.
func (c MissCause) JSONField() string { return c.String() + "_tokens" }

// Misses contains the number of missed tokens for each cause.
type Misses [causeCount]int64

// FindLargestCause returns the cause with the most missed tokens, and reports whether any token missed.
func (m *Misses) FindLargestCause() (largestCause MissCause, hasMisses bool) {
	for cause, tokenCount := range m {
		if tokenCount > m[largestCause] {
			largestCause = MissCause(cause)
		}
	}
	return largestCause, m[largestCause] > 0
}

// TraceMisses contains the cache misses of an entire trace. Misses is nil if the trace has only lengths.
type TraceMisses struct{ *Misses }

// MarshalJSON encodes an object with one field for each cause.
func (t TraceMisses) MarshalJSON() ([]byte, error) {
	var object jsonwriter.Object
	for cause, tokenCount := range cmp.Or(t.Misses, &Misses{}) {
		object.AddKey(MissCause(cause).JSONField()).AddIntOrNull(t.Misses != nil, tokenCount)
	}
	return object.FinishLine(), nil
}

// UnmarshalJSON decodes the output of MarshalJSON.
func (t *TraceMisses) UnmarshalJSON(data []byte) error {
	var fields map[string]*int64
	if err := json.Unmarshal(data, &fields); err != nil {
		return fmt.Errorf("misses: %w", err)
	}
	for cause := range causeCount {
		if tokenCount := fields[cause.JSONField()]; tokenCount != nil {
			if t.Misses == nil {
				t.Misses = new(Misses)
			}
			t.Misses[cause] = *tokenCount
		}
	}
	return nil
}
