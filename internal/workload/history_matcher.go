package workload

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/workload/prefix"
)

// A historyMatcher finds the earlier request whose history a prompt extends, in one prefix index.
type historyMatcher struct {
	requests []Request
	keys     *prefix.Keys
	// findStartOffset returns the number of leading tokens of a request that the index omits.
	findStartOffset func(requestIndex int) int
	hasSuccessor    []bool

	endsByChain     map[prefix.Chain][]*historyEnd // sorted by depth
	maxDepthByChain map[prefix.Chain]int
	lastPath        prefix.Path // the path of the request last passed to findPredecessor
}

// A historyEnd is a depth in a chain at which the histories of one or more requests end.
type historyEnd struct {
	depth int
	// candidateIndexes is a stack of the requests that may have no successor yet, with the most recent on top.
	candidateIndexes []int32
	// forkableIndex is the index of a request that extended an earlier turn, or -1. Unlike a first turn, whose history
	// may be a prompt template, such a request may have several successors.
	forkableIndex int32
}

func newHistoryMatcher(
	w *Workload,
	index *prefix.Index,
	findStartOffset func(int) int,
	hasSuccessor []bool,
) *historyMatcher {
	return &historyMatcher{
		requests:        w.Requests,
		keys:            index.NewKeys(1),
		findStartOffset: findStartOffset,
		hasSuccessor:    hasSuccessor,
		endsByChain:     map[prefix.Chain][]*historyEnd{},
		maxDepthByChain: map[prefix.Chain]int{},
	}
}

func searchDepth(ends []*historyEnd, depth int) (index int, ok bool) {
	return slices.BinarySearchFunc(ends, depth, func(end *historyEnd, depth int) int {
		return cmp.Compare(end.depth, depth)
	})
}

// findPredecessor returns the index of the earlier request that the request at requestIndex continues, or -1.
func (m *historyMatcher) findPredecessor(requestIndex int32) int32 {
	request, startOffset := &m.requests[requestIndex], m.findStartOffset(int(requestIndex))
	m.lastPath = m.keys.BuildPath(int(requestIndex))
	var deepestEnd *historyEnd
	for span := range m.lastPath.SharedSpans(int(min(request.KnownTokens, request.PromptTokens-1)) - startOffset) {
		ends := m.endsByChain[span.Chain]
		if endCount, _ := searchDepth(ends, span.EndDepth+1); endCount > 0 {
			deepestEnd = ends[endCount-1]
		}
	}
	if deepestEnd == nil {
		return -1
	}
	for len(deepestEnd.candidateIndexes) > 0 {
		topIndex := len(deepestEnd.candidateIndexes) - 1
		candidateIndex := deepestEnd.candidateIndexes[topIndex]
		if !m.hasSuccessor[candidateIndex] {
			candidateTokens := int(m.requests[candidateIndex].PromptTokens) - m.findStartOffset(int(candidateIndex))
			if candidateTokens < int(request.PromptTokens)-startOffset {
				return candidateIndex
			}
			break
		}
		deepestEnd.candidateIndexes = deepestEnd.candidateIndexes[:topIndex]
	}
	return deepestEnd.forkableIndex
}

// addHistory records where the history of the request at requestIndex ends. requestIndex must be the value last passed
// to findPredecessor. extendsHistory reports whether the request's dialogue is longer than the predecessor's dialogue.
func (m *historyMatcher) addHistory(requestIndex int32, hasPredecessor, extendsHistory bool) {
	request := &m.requests[requestIndex]
	depth := request.HistoryTokens() - m.findStartOffset(int(requestIndex))
	var lastSpan prefix.Span
	var hasNewTokens bool
	for lastSpan = range m.lastPath.SharedSpans(depth) {
		hasNewTokens = m.maxDepthByChain[lastSpan.Chain] < lastSpan.EndDepth
		m.maxDepthByChain[lastSpan.Chain] = max(m.maxDepthByChain[lastSpan.Chain], lastSpan.EndDepth)
	}
	// If earlier requests contain all full hash ids of a first turn, the ids may be only a common system prompt.
	if depth <= 0 || lastSpan.EndDepth < depth || request.TokensPerID > 0 && !hasNewTokens && !hasPredecessor {
		return
	}
	ends := m.endsByChain[lastSpan.Chain]
	endIndex, ok := searchDepth(ends, depth)
	if !ok {
		ends = slices.Insert(ends, endIndex, &historyEnd{depth: depth, forkableIndex: -1})
		m.endsByChain[lastSpan.Chain] = ends
	}
	end := ends[endIndex]
	end.candidateIndexes = append(end.candidateIndexes, requestIndex)
	if extendsHistory {
		end.forkableIndex = requestIndex
	}
}
