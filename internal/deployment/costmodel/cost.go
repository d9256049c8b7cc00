// Package costmodel computes the memory use of a model on its GPUs, and the duration of a step or a KV transfer.
// docs/simulate.md has the formulas.
//
// Every product that is an operand of a sum is wrapped in float64(). That prevents fused multiply-add instructions, so
// all processors compute identical results.
package costmodel

import (
	"time"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// A ScheduledRequest is the work of one request in a step.
type ScheduledRequest struct {
	Tokens        int  // tokens that the step computes
	ContextTokens int  // tokens that were computed or cached before the step
	SamplesToken  bool // whether the step generates a token for the request
}

// A Batch is the work of one step.
type Batch struct {
	// DecodeCount is the number of requests that compute and sample one token, and DecodeContextTokens is the sum of
	// their context lengths. Both fields must be 0 unless StepModel.AcceptsDecodeTotals returns true.
	DecodeCount         int
	DecodeContextTokens int64
	OtherRequests       []ScheduledRequest
}

// A StepModel computes the durations of an engine's steps.
type StepModel interface {
	// StepMicros returns the duration of a step that executes batch. The result is at least 1.
	StepMicros(batch Batch) int64
	// AppendDecodeMicros appends to stepMicros the durations of consecutive steps that repeat batch, which contains
	// only decodes whose contexts grow by one token in each step. It appends from 1 to maxSteps non-decreasing
	// durations. isConstant reports that every later step has the duration of the first.
	AppendDecodeMicros(stepMicros []int64, batch Batch, maxSteps int) (_ []int64, isConstant bool)
	// AcceptsDecodeTotals reports whether the model accepts decodes as Batch.DecodeCount and Batch.DecodeContextTokens.
	AcceptsDecodeTotals() bool
}

// Linear is a cost model with a fixed duration plus a duration for each token.
type Linear struct {
	Base, PerToken time.Duration
}

func (l Linear) computeDuration(tokenCount int) time.Duration {
	return l.Base + l.PerToken*time.Duration(tokenCount)
}

// StepMicros implements StepModel.
func (l Linear) StepMicros(batch Batch) int64 {
	tokenCount := batch.DecodeCount
	for _, request := range batch.OtherRequests {
		tokenCount += request.Tokens
	}
	return max(RoundToMicros(l.computeDuration(tokenCount)), 1)
}

// AppendDecodeMicros implements StepModel. The duration does not depend on the context length.
func (l Linear) AppendDecodeMicros(stepMicros []int64, batch Batch, _ int) ([]int64, bool) {
	return append(stepMicros, l.StepMicros(batch)), true
}

// AcceptsDecodeTotals implements StepModel.
func (Linear) AcceptsDecodeTotals() bool { return true }

// A Transfer is the cost of a load from a tier.
type Transfer struct {
	Linear
	// TokensPerSecond, if positive, adds a per-token duration with a higher resolution than PerToken has.
	TokensPerSecond float64
}

// ComputeMicros returns the duration of a transfer of tokenCount tokens. Only the total is rounded.
func (t Transfer) ComputeMicros(tokenCount int) int64 {
	if t.TokensPerSecond == 0 {
		return RoundToMicros(t.computeDuration(tokenCount))
	}
	return roundMicros(float64(t.computeDuration(tokenCount))/1e3 + float64(tokenCount)*1e6/t.TokensPerSecond)
}

// RoundToMicros rounds a duration to the nearest microsecond.
func RoundToMicros(duration time.Duration) int64 {
	return duration.Round(time.Microsecond).Microseconds()
}

// roundMicros rounds micros to an integer. It saturates at MaxTimestampMicros+1, which ends a replay with an error.
func roundMicros(micros float64) int64 { return int64(min(micros+0.5, limits.MaxTimestampMicros+1)) }
