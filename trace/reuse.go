package trace

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload"
)

// reuseOutputs sets each reply to the tokens at the same positions in the next turn's hash ids, and reports whether
// any reply was set. Unless appliesToAll is set, only the requests with reuse_output are changed.
func (l *loader) reuseOutputs(traceWorkload *workload.Workload, appliesToAll bool) (isReused bool) {
	if !appliesToAll &&
		!slices.ContainsFunc(l.requests, func(request workload.Request) bool { return request.ReuseOutput }) {
		return false
	}
	nextTurnBySession := map[string]int32{}
	// Iterate backwards, so that the last tokens of the next turn are already final.
	for _, i := range slices.Backward(traceWorkload.ComputeTimeOrder()) {
		request := &l.requests[i]
		if request.SessionID == "" {
			continue
		}
		isEligible := request.TokensPerID > 0 && !l.timings[i].hasReply && (appliesToAll || request.ReuseOutput)
		if nextIndex, ok := nextTurnBySession[request.SessionID]; ok && isEligible {
			nextTurn := &l.requests[nextIndex]
			if nextTurn.TokensPerID > 0 && nextTurn.PromptTokens > request.PromptTokens &&
				nextTurn.KnownTokens > request.KnownTokens {
				isCopied := l.prefixes.CopyContinuation(int(i), int(nextIndex), request.HistoryTokens(),
					int(nextTurn.KnownTokens))
				isReused = isReused || isCopied
			}
		}
		nextTurnBySession[request.SessionID] = i
	}
	return isReused
}
