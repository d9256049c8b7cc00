package analyze

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
)

// maxListLength is the maximum number of prefix breaks, and of shared prefixes, in a report.
const maxListLength = 10

// A Rewrite describes where a request diverges from the earlier prompts of the same session.
type Rewrite struct {
	// OffsetTokens is the index of the first token that differs.
	OffsetTokens int
	// Cause is nil unless both requests are tokenized chat requests.
	Cause        *chat.Cause
	earlierIndex int32 // the index of the request whose prompt was rewritten
}

// Description returns the description of the rewrite's cause, or "" if r is nil or the cause is unknown.
func (r *Rewrite) Description() string {
	if r == nil || r.Cause == nil {
		return ""
	}
	return r.Cause.Description
}

// A rewriteGroup contains the requests whose rewrites are reported as one prefix break.
type rewriteGroup struct {
	requestIndexes  []int32 // sorted by rewrite offset
	rewrittenTokens int64
}

// addBreaks adds the rewrite groups with the most rewritten tokens to the report.
func (a *analyzer) addBreaks(ctx context.Context) {
	groups := a.groupRewrites(a.diagnoseRewrites(ctx))
	slices.SortStableFunc(groups, func(left, right rewriteGroup) int {
		return cmp.Compare(right.rewrittenTokens, left.rewrittenTokens)
	})
	for _, group := range groups[:min(len(groups), maxListLength)] {
		a.report.Breaks = append(a.report.Breaks, a.describeBreak(group))
	}
}

// diagnoseRewrites sets the cause of each rewrite between tokenized chat requests.
// It returns the indexes of all requests that have a rewrite, in time order.
func (a *analyzer) diagnoseRewrites(ctx context.Context) (requestIndexes []int32) {
	for _, i := range a.timeOrder {
		rewrite := a.requests[i].Rewrite
		if rewrite == nil || ctx.Err() != nil {
			continue
		}
		earlierChat, laterChat := a.chatRequests[rewrite.earlierIndex], a.chatRequests[i]
		if earlierChat != nil && laterChat != nil {
			rewrite.Cause = a.encoder.Explain(earlierChat, laterChat)
		}
		requestIndexes = append(requestIndexes, i)
	}
	return requestIndexes
}

// groupRewrites groups requestIndexes by rewrite cause, or by rewrite offset where the cause is unknown.
// It sorts requestIndexes in place.
func (a *analyzer) groupRewrites(requestIndexes []int32) (groups []rewriteGroup) {
	slices.SortStableFunc(requestIndexes, func(i, j int32) int {
		left, right := a.requests[i].Rewrite, a.requests[j].Rewrite
		return cmp.Or(
			cmp.Compare(left.Description(), right.Description()),
			cmp.Compare(left.OffsetTokens, right.OffsetTokens),
		)
	})
	for len(requestIndexes) > 0 {
		firstRequest := &a.requests[requestIndexes[0]]
		cause := firstRequest.Rewrite.Description()
		maxOffsetTokens := firstRequest.Rewrite.OffsetTokens + firstRequest.RewriteToleranceTokens()
		requestCount, rewrittenTokens := 0, int64(0)
		for _, i := range requestIndexes {
			request := &a.requests[i]
			if request.Rewrite.Description() != cause || cause == "" && request.Rewrite.OffsetTokens > maxOffsetTokens {
				break
			}
			requestCount++
			rewrittenTokens += request.Misses[MissRewritten]
		}
		groups = append(groups, rewriteGroup{requestIndexes[:requestCount], rewrittenTokens})
		requestIndexes = requestIndexes[requestCount:]
	}
	return groups
}

func (a *analyzer) describeBreak(group rewriteGroup) PrefixBreak {
	sessionSet := map[int32]bool{}
	for _, i := range group.requestIndexes {
		sessionSet[a.sessions.SessionByRequest[i]] = true
	}
	exampleIndex, lastIndex := group.requestIndexes[0], group.requestIndexes[len(group.requestIndexes)-1]
	rewrite := a.requests[exampleIndex].Rewrite
	prefixBreak := PrefixBreak{
		OffsetTokens:     rewrite.OffsetTokens,
		LastOffsetTokens: a.requests[lastIndex].Rewrite.OffsetTokens,
		RequestCount:     len(group.requestIndexes),
		SessionCount:     len(sessionSet),
		RewrittenTokens:  group.rewrittenTokens,
		ExampleID:        a.requests[exampleIndex].ID,
		EarlierID:        a.requests[rewrite.earlierIndex].ID,
		Cause:            rewrite.Cause,
	}
	a.addExcerpts(&prefixBreak, rewrite.earlierIndex, exampleIndex)
	return prefixBreak
}
