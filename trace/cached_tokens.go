package trace

import (
	"slices"

	"github.com/kvlens/kvlens/trace/internal/format"
)

// omittedCachedTokens tracks the requests whose usage has no cached token count, until any request has such a count.
// SGLang omits the count if the value is 0, whereas a server without cache reporting omits the count from every usage.
type omittedCachedTokens struct {
	requestIndexes []int
	// digest is the trace's digest with each omitted count set to 0. Computing both digests avoids buffering a log that
	// never reports a count.
	digest *digester
}

// resolveOmittedCachedTokens sets each omitted count to 0 once the log has any count. It must be called before
// decodedRequest is added to the loader.
func (l *loader) resolveOmittedCachedTokens(decodedRequest *format.DecodedRequest) {
	omittedCounts := &l.omittedCounts
	if decodedRequest.CallInfo.OmitsCachedTokens && l.summary.ReportedCachedTokens != nil {
		decodedRequest.HasCachedTokens = true
	}
	if decodedRequest.HasCachedTokens {
		l.zeroOmittedCachedTokens()
		return
	}
	if decodedRequest.CallInfo.OmitsCachedTokens {
		omittedCounts.requestIndexes = append(omittedCounts.requestIndexes, len(l.requests))
		if omittedCounts.digest == nil {
			omittedCounts.digest = &digester{
				hash:         new(*l.digest.hash),
				pendingBytes: slices.Clone(l.digest.pendingBytes),
			}
		}
	}
	if omittedCounts.digest != nil {
		request := decodedRequest.Request
		request.HasCachedTokens = decodedRequest.CallInfo.OmitsCachedTokens
		omittedCounts.digest.addFields(&request)
	}
}

func (l *loader) zeroOmittedCachedTokens() {
	if l.omittedCounts.digest == nil {
		return
	}
	for _, index := range l.omittedCounts.requestIndexes {
		l.requests[index].ReportedCachedTokens = 0
		if l.retainedRequests != nil {
			l.retainedRequests.At(index).HasCachedTokens = true
		}
	}
	l.digest, l.omittedCounts = l.omittedCounts.digest, omittedCachedTokens{}
}
