package workload

import (
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A Divergence describes where a prompt diverges from the earlier prompts of its session.
type Divergence struct {
	// MatchedTokens is the length of the longest prefix that the prompt shares with an earlier request of its session.
	MatchedTokens int32
	// MatchedIndex is the index of the request that shares MatchedTokens, or -1 for the first request of a session.
	MatchedIndex int32
	// StableTokens is the length of the prefix that the prompt would share with the request at BaseIndex if the prompt
	// had only appended to the history. StableTokens exceeds MatchedTokens only if the prompt rewrote the history.
	StableTokens int32
	// BaseIndex is the index of the request whose history the prompt continues or rewrites, or -1.
	BaseIndex int32
}

// IsRewrite reports whether the request changed tokens that its session had already sent.
func (d Divergence) IsRewrite() bool { return d.StableTokens > d.MatchedTokens }

// RewriteToleranceTokens returns the maximum distance between the offsets of two rewrites of the same field. For
// example, two timestamps may first differ in the seconds or in the date. The result is 0 if TokensPerID is positive,
// because a hash id does not identify the differing token.
func (r *Request) RewriteToleranceTokens() int {
	if r.TokensPerID > 0 {
		return 0
	}
	return 32
}

// A prefixMatch identifies the most recent request of a session that shares a prompt's tokens up to depth.
type prefixMatch struct{ requestIndex, depth int32 }

// FindDivergences compares each prompt, token by token, with the earlier prompts of its session.
// It returns one element per request. timeOrder is the result of ComputeTimeOrder.
func (w *Workload) FindDivergences(timeOrder []int32, sessions Sessions) []Divergence {
	type historyChain struct {
		historyIndex int32
		chain        prefix.Chain
	}
	keys, lastUses := w.Prefixes.NewKeys(1), prefix.LastUseTable[historyChain]{}
	divergences := make([]Divergence, len(w.Requests))
	historyIndexes, lastIndexes := w.splitSessionsByScope(sessions), slices.Repeat([]int32{-1}, len(w.Requests))
	var matches []prefixMatch
	for _, i := range timeOrder {
		historyIndex := historyIndexes[i]
		matches = matches[:0]
		for span := range keys.BuildPath(int(i)).SharedSpans(int(w.Requests[i].KnownTokens)) {
			lastUses.RecordUse(historyChain{historyIndex, span.Chain}, span, i, func(previousIndex, _, endDepth int32) {
				matches = append(matches, prefixMatch{previousIndex, endDepth})
			})
		}
		divergences[i] = w.findDivergence(&w.Requests[i], lastIndexes[historyIndex], matches)
		lastIndexes[historyIndex] = i
	}
	return divergences
}

// findDivergence returns the divergence of request. previousIndex is the index of the most recent request of the same
// session, or -1, and matches is sorted by depth.
func (w *Workload) findDivergence(request *Request, previousIndex int32, matches []prefixMatch) Divergence {
	// A session may have several parallel threads, so the request is compared with its longest match.
	longestMatch := prefixMatch{requestIndex: previousIndex}
	if len(matches) > 0 {
		longestMatch = matches[len(matches)-1]
	}
	divergence := Divergence{
		MatchedTokens: longestMatch.depth, MatchedIndex: longestMatch.requestIndex,
		StableTokens: longestMatch.depth, BaseIndex: longestMatch.requestIndex,
	}
	countComparableTokens := func(i int32) int32 {
		return int32(min(w.Requests[i].HistoryTokens(), request.HistoryTokens()))
	}
	if previousIndex < 0 || longestMatch.depth >= countComparableTokens(longestMatch.requestIndex) {
		return divergence
	}
	// longestMatch may be an older request only because of a coincidental match, such as one digit of a timestamp. The
	// most recent match within RewriteToleranceTokens is therefore also a candidate for BaseIndex.
	candidateIndex := previousIndex
	if minDepth := longestMatch.depth - int32(request.RewriteToleranceTokens()); minDepth > 0 {
		isWithinTolerance := func(match prefixMatch) bool { return match.depth >= minDepth }
		candidateIndex = matches[slices.IndexFunc(matches, isWithinTolerance)].requestIndex
	}
	if countComparableTokens(candidateIndex) > countComparableTokens(longestMatch.requestIndex) {
		divergence.BaseIndex = candidateIndex
	}
	divergence.StableTokens = countComparableTokens(divergence.BaseIndex)
	return divergence
}

// StabilizeHistories changes the prompts so that no request rewrites the history of its session.
// It reports whether any request had a rewrite.
func (w *Workload) StabilizeHistories() bool {
	timeOrder := w.ComputeTimeOrder()
	divergences := w.FindDivergences(timeOrder, w.GroupSessions(timeOrder))
	if !slices.ContainsFunc(divergences, Divergence.IsRewrite) {
		return false
	}
	w.Prefixes = w.Prefixes.BuildRebasedIndex(timeOrder, func(requestIndex int32) (baseIndex, depth int32) {
		divergence := divergences[requestIndex]
		if divergence.BaseIndex < 0 {
			return 0, 0
		}
		tokensPerID := max(w.Requests[requestIndex].TokensPerID, w.Requests[divergence.BaseIndex].TokensPerID, 1)
		return divergence.BaseIndex, divergence.StableTokens - divergence.StableTokens%tokensPerID
	})
	return true
}
