package workload

import "slices"

// Sessions is the assignment of a workload's requests to sessions.
type Sessions struct {
	// SessionByRequest identifies the session of each request by the index of the session's first request.
	SessionByRequest []int32
	// IsInferred reports whether the trace has no session ids, so that the sessions were inferred from common prefixes.
	IsInferred bool
}

// GroupSessions groups the requests by session id, or infers the sessions if no request has a session id.
// A request that belongs to no session forms a session of one request. timeOrder is the result of ComputeTimeOrder.
func (w *Workload) GroupSessions(timeOrder []int32) Sessions {
	if !slices.ContainsFunc(w.Requests, func(r Request) bool { return r.SessionID != "" }) {
		return Sessions{SessionByRequest: w.inferSessions(timeOrder), IsInferred: true}
	}
	sessionIndexes := make([]int32, len(w.Requests))
	firstRequestIndexes, sessionByFirstRequest := w.findFirstRequestIndexes(), slices.Repeat(
		[]int32{-1},
		len(w.Requests),
	)
	for _, i := range timeOrder {
		request, sessionIndex := &w.Requests[i], &sessionByFirstRequest[firstRequestIndexes[i]]
		switch {
		case *sessionIndex >= 0:
		case request.IsLaterChoice && w.isEarlier(i-1, i):
			*sessionIndex = sessionIndexes[i-1]
		case request.SessionID == "" && request.ContinuedIndex >= 0 && w.isEarlier(request.ContinuedIndex, i):
			*sessionIndex = sessionIndexes[request.ContinuedIndex]
		default:
			*sessionIndex = i
		}
		sessionIndexes[i] = *sessionIndex
	}
	return Sessions{SessionByRequest: sessionIndexes}
}

// inferSessions returns the index of the first request of each request's session. A request with a ContinuedIndex joins
// the session of the continued request. Any other request joins the session of the longest earlier prompt that is a
// prefix of its prompt, compared with or without the system messages.
func (w *Workload) inferSessions(timeOrder []int32) []int32 {
	predecessorIndexes, hasSuccessor := make([]int32, len(w.Requests)), make([]bool, len(w.Requests))
	matchers := []*historyMatcher{newHistoryMatcher(w, w.Prefixes, func(int) int { return 0 }, hasSuccessor)}
	if slices.ContainsFunc(w.Requests, func(r Request) bool { return r.SystemTokens > 0 }) {
		dialogueIndex := w.Prefixes.BuildSuffixIndex(w.findDialogueOffset)
		matchers = append(matchers, newHistoryMatcher(w, dialogueIndex, w.findDialogueOffset, hasSuccessor))
	}
	for _, i := range timeOrder {
		if w.Requests[i].IsLaterChoice && w.isEarlier(i-1, i) {
			// hasSuccessor stays false, so that the next turn can continue the first choice.
			predecessorIndexes[i] = i - 1
			continue
		}
		predecessorIndex, predecessorTokens := int32(-1), 0
		for _, matcher := range matchers {
			candidateIndex := matcher.findPredecessor(i)
			if candidateIndex >= 0 &&
				(predecessorIndex < 0 || w.countDialogueTokens(candidateIndex) > predecessorTokens) {
				predecessorIndex, predecessorTokens = candidateIndex, w.countDialogueTokens(candidateIndex)
			}
		}
		if continuedIndex := w.Requests[i].ContinuedIndex; continuedIndex >= 0 && w.isEarlier(continuedIndex, i) {
			predecessorIndex, predecessorTokens = continuedIndex, w.countDialogueTokens(continuedIndex)
		}
		predecessorIndexes[i] = predecessorIndex
		hasPredecessor := predecessorIndex >= 0
		if hasPredecessor {
			hasSuccessor[predecessorIndex] = true
		}
		for _, matcher := range matchers {
			matcher.addHistory(i, hasPredecessor, hasPredecessor && w.countDialogueTokens(i) > predecessorTokens)
		}
	}
	w.linkSuffixRewrites(timeOrder, predecessorIndexes, hasSuccessor)
	sessionIndexes := make([]int32, len(w.Requests))
	for _, i := range timeOrder {
		sessionIndexes[i] = i
		if predecessorIndexes[i] >= 0 {
			sessionIndexes[i] = sessionIndexes[predecessorIndexes[i]]
		}
	}
	return sessionIndexes
}

// findDialogueOffset returns the token offset at which the system messages of the request at requestIndex end,
// rounded up to a hash id boundary.
func (w *Workload) findDialogueOffset(requestIndex int) int {
	request := &w.Requests[requestIndex]
	tokensPerID := max(request.TokensPerID, 1)
	return int((request.SystemTokens + tokensPerID - 1) / tokensPerID * tokensPerID)
}

// countDialogueTokens returns the history length of the request at requestIndex without the system messages.
func (w *Workload) countDialogueTokens(requestIndex int32) int {
	return w.Requests[requestIndex].HistoryTokens() - w.findDialogueOffset(int(requestIndex))
}
