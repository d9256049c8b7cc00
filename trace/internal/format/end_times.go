package format

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// A lifetime is the interval from a request's arrival at the recorded server to the request's completion.
type lifetime struct {
	arrivalMicros, endMicros int64
	// hasEnd is set if the trace records end times.
	hasEnd bool
	// isDetached is set if the request is in a sub-agent that the parent session does not wait for.
	isDetached bool
	// groupID becomes the session id if other requests have the same groupID.
	groupID string
}

// endToleranceMicros is the tolerance for comparing an end time with an arrival time, which may have a resolution of
// one second.
const endToleranceMicros = 1_000_000

// computeCompletionMicros returns the earliest arrival time that counts as later than the completion of the request.
func (l lifetime) computeCompletionMicros() int64 {
	return max(l.arrivalMicros+1, l.endMicros-endToleranceMicros)
}

// A timeline contains the requests of one session.
type timeline struct {
	requestsByArrival []*BufferedRequest
	// requestsByCompletion is sorted by computeCompletionMicros. latestEndedRequests[i] is the request with the latest
	// end in requestsByCompletion[:i+1].
	requestsByCompletion, latestEndedRequests []*BufferedRequest
}

func (t *timeline) sortRequests() {
	slices.SortStableFunc(t.requestsByArrival, func(left, right *BufferedRequest) int {
		return cmp.Compare(left.lifetime.arrivalMicros, right.lifetime.arrivalMicros)
	})
	t.requestsByCompletion = slices.Clone(t.requestsByArrival)
	slices.SortStableFunc(t.requestsByCompletion, func(left, right *BufferedRequest) int {
		return cmp.Compare(left.lifetime.computeCompletionMicros(), right.lifetime.computeCompletionMicros())
	})
	t.latestEndedRequests = slices.Clone(t.requestsByCompletion)
	for i := 1; i < len(t.latestEndedRequests); i++ {
		if t.latestEndedRequests[i-1].lifetime.endMicros > t.latestEndedRequests[i].lifetime.endMicros {
			t.latestEndedRequests[i] = t.latestEndedRequests[i-1]
		}
	}
}

// findPredecessor returns the request with the latest end among the requests that completed before arrivalMicros, or
// nil.
func (t *timeline) findPredecessor(arrivalMicros int64) *BufferedRequest {
	if t == nil {
		return nil
	}
	completedCount := sort.Search(len(t.requestsByCompletion), func(i int) bool {
		return t.requestsByCompletion[i].lifetime.computeCompletionMicros() > arrivalMicros
	})
	if completedCount > 0 {
		return t.latestEndedRequests[completedCount-1]
	}
	return nil
}

// findFirstArrival returns the first request that arrives at or after minMicros, or nil.
func (t *timeline) findFirstArrival(minMicros int64) *BufferedRequest {
	if t == nil {
		return nil
	}
	i := sort.Search(len(t.requestsByArrival), func(i int) bool {
		return t.requestsByArrival[i].lifetime.arrivalMicros >= minMicros
	})
	if i < len(t.requestsByArrival) {
		return t.requestsByArrival[i]
	}
	return nil
}

// linkByEndTimes removes the recorded server's response times from the trace and keeps the client's delays: each
// request depends on the preceding requests, with the recorded delay from the latest end time.
func linkByEndTimes(requests *Buffer) error {
	sessions := map[string]*timeline{}
	var timelines []*timeline
	for request := range requests.All() {
		if request.lifetime.hasEnd && request.sessionID != "" {
			if sessions[request.sessionID] == nil {
				sessions[request.sessionID] = new(timeline)
				timelines = append(timelines, sessions[request.sessionID])
			}
			sessions[request.sessionID].requestsByArrival = append(
				sessions[request.sessionID].requestsByArrival,
				request,
			)
		}
	}
	for _, session := range timelines {
		session.sortRequests()
	}
	for _, session := range timelines {
		for _, request := range session.requestsByArrival {
			// The dependency is the previous turn, or otherwise the request that spawned the sub-agent.
			request.addDependency(cmp.Or(session.findPredecessor(request.lifetime.arrivalMicros),
				sessions[request.parentSessionID].findPredecessor(request.lifetime.arrivalMicros)))
		}
	}
	for _, session := range timelines {
		lastRequest := session.requestsByArrival[len(session.requestsByArrival)-1]
		if !lastRequest.lifetime.isDetached && lastRequest.parentSessionID != lastRequest.sessionID {
			request := sessions[lastRequest.parentSessionID].findFirstArrival(
				lastRequest.lifetime.computeCompletionMicros())
			if request != nil {
				request.addDependency(lastRequest) // the parent joins the sub-agent
			}
		}
	}
	return rebaseTimestamps(requests)
}

func (r *BufferedRequest) addDependency(dependency *BufferedRequest) {
	if dependency == nil {
		return
	}
	delayMicros := min(max(r.lifetime.arrivalMicros-dependency.lifetime.endMicros, 0), limits.MaxTimestampMicros)
	if !r.hasDelay || delayMicros < r.delayMicros {
		r.delayMicros, r.hasDelay = delayMicros, true
	}
	r.dependencyIDs = append(r.dependencyIDs, dependency.id)
}

// rebaseTimestamps makes the timestamps relative to the earliest timestamp, if the trace has end times or a negative
// timestamp.
func rebaseTimestamps(requests *Buffer) error {
	originMicros, hasEndTimes := findEarliestTimestamp(requests)
	if !hasEndTimes {
		originMicros = min(originMicros, 0)
	}
	return subtractOrigin(requests, originMicros)
}

// findEarliestTimestamp returns the minimum timestamp, and reports whether any request has an end time.
func findEarliestTimestamp(requests *Buffer) (originMicros int64, hasEndTimes bool) {
	originMicros = math.MaxInt64
	for request := range requests.All() {
		originMicros, hasEndTimes = min(originMicros, request.TimestampMicros), hasEndTimes || request.lifetime.hasEnd
	}
	return originMicros, hasEndTimes
}

func subtractOrigin(requests *Buffer, originMicros int64) error {
	for request := range requests.All() {
		request.TimestampMicros -= originMicros
		if request.TimestampMicros > limits.MaxTimestampMicros {
			return request.Position.Errorf("",
				"the time since the first request exceeds the limit of 285 years; check the unit of the timestamps")
		}
	}
	return nil
}
