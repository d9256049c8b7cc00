package trace

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// yieldCopies passes the trace's requests to yield copyCount times: first unchanged, and then as copies. The loader
// must have retained the requests, and buildWorkload must not have been called.
func (l *loader) yieldCopies(ctx context.Context, copyCount int, yield func(*format.DecodedRequest) error) error {
	requestCopier := copier{requests: l.retainedRequests}
	if copyCount > 1 {
		if err := requestCopier.preparePlan(l.buildWorkload(false), copyCount); err != nil {
			return err
		}
		if len(l.lastIndexBySession) == 0 && !l.summary.LengthsOnly {
			l.addWarning("copies_of_inferred_sessions", "the trace has no session ids, so --copies inferred sessions "+
				"from shared history; if that splits a conversation into several sessions, "+
				"its copies share its history, which inflates reuse")
		}
	}
	copyOrder := l.findCopyOrder()
	for copyIndex := range max(copyCount, 1) {
		for i := range l.requests {
			if copyIndex > 0 {
				i = copyOrder[i]
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			request := l.retainedRequests.LoadRequest(i)
			l.dropUnknownDependencies(request, i)
			if copyIndex > 0 {
				requestCopier.convertToCopy(request, i, copyIndex)
			}
			if request.TimestampMicros > limits.MaxTimestampMicros {
				return fmt.Errorf("with --copies %d, a shifted timestamp exceeds the limit of 285 years; "+
					"check the unit of the trace's timestamps", copyCount)
			}
			if err := yield(request); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropUnknownDependencies removes the dependencies that linkRequests dropped from request, and sets the arrival time
// that linkRequests computed, so that the written record is self-contained.
func (l *loader) dropUnknownDependencies(request *format.DecodedRequest, requestIndex int) {
	request.After = slices.DeleteFunc(request.After, func(id string) bool {
		_, isKnown := l.requestIDs.findIndex(id)
		return !isKnown
	})
	if linkedRequest := &l.requests[requestIndex]; linkedRequest.DependencyCount == 0 && l.timestampCount > 0 {
		request.TimestampMicros, request.HasTimestamp = linkedRequest.TimestampOrDelayMicros, true
	}
}

// A copier creates the copies of a request. A copy diverges from the original at the token where the request's session
// diverges from all other sessions.
type copier struct {
	requests *format.Buffer
	plan     *workload.CopyPlan
	// separator is inserted between a request id or session id and the copy index. No id of the trace contains
	// separator.
	separator string
	// tokenStep is greater than every token id. The value is a power of two, so adding tokenStep preserves a byte of
	// text in the low bits.
	tokenStep int64
}

func (c *copier) preparePlan(traceWorkload *workload.Workload, copyCount int) error {
	totalRequests := int64(copyCount) * int64(len(traceWorkload.Requests))
	if totalRequests > limits.MaxCopiedRequests {
		return fmt.Errorf("--copies %d would create %s, which exceeds the limit of %s; "+
			"specify fewer copies or a --limit",
			copyCount, humanize.FormatCount(totalRequests, "request"), humanize.FormatInt(limits.MaxCopiedRequests))
	}
	c.separator = "#"
	tokenBits := int64(math.MaxUint8)
	for i := range traceWorkload.Requests {
		request := c.requests.LoadRequest(i)
		for _, name := range [...]string{request.ID, request.SessionID, request.ParentSessionID} {
			for strings.Contains(name, c.separator) {
				c.separator += c.separator
			}
		}
		for _, tokens := range [...][]int64{request.PromptTokenIDs, request.OutputTokenIDs} {
			for _, token := range tokens {
				tokenBits |= token
			}
		}
	}
	tokenBitWidth := bits.Len64(uint64(tokenBits))
	if tokenBitWidth+bits.Len(uint(copyCount)) > 63 {
		return fmt.Errorf("--copies %d requires unused token ids, but the trace's token ids span 64 bits; "+
			"specify the prompts as hash_ids", copyCount)
	}
	c.plan, c.tokenStep, c.requests.RenumbersIDs = traceWorkload.PlanCopies(copyCount), 1<<tokenBitWidth, true
	return nil
}

func (c *copier) convertToCopy(request *format.DecodedRequest, requestIndex, copyIndex int) {
	suffix := c.separator + strconv.Itoa(copyIndex)
	request.ID += suffix
	for i := range request.After {
		request.After[i] += suffix
	}
	for _, name := range [...]*string{&request.SessionID, &request.ParentSessionID, &request.Continues} {
		if *name != "" {
			*name += suffix
		}
	}
	if request.HasTimestamp {
		request.TimestampMicros += c.plan.ComputeOffsetMicros(requestIndex, copyIndex)
	}

	// A hash id is shared with the original if any token of its block is shared.
	sharedTokens, blockSize := c.plan.SharedTokens[requestIndex], max(request.TraceBlockSize, 1)
	for i := (sharedTokens + blockSize - 1) / blockSize; i < len(request.HashIDs); i++ {
		request.HashIDs[i] += uint64(copyIndex) * c.requests.IDLists.NumPrefixes()
	}
	// Changing one token makes all the following tokens diverge.
	if replyIndex := max(sharedTokens-request.InputLength, 0); sharedTokens < len(request.PromptTokenIDs) {
		request.PromptTokenIDs[sharedTokens] += int64(copyIndex) * c.tokenStep
	} else if replyIndex < len(request.OutputTokenIDs) {
		request.OutputTokenIDs[replyIndex] += int64(copyIndex) * c.tokenStep
	}
}
