package simulate

import (
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// A requestLog is the sink of a replay. The log receives each request once, when the request ends. results is indexed
// by trace record, which assumes that each trace record is replayed once.
type requestLog struct {
	records          []workload.Request
	results          []Request
	numEndedRequests int
	lastEndMicros    int64
}

func newRequestLog(w *workload.Workload) *requestLog {
	return &requestLog{records: w.Requests, results: make([]Request, len(w.Requests))}
}

// addRequest records a request that ended at nowMicros, and returns its entry.
func (l *requestLog) addRequest(params *engine.Params, status Status, nowMicros int64) *Request {
	result := l.initResult(params.TraceIndex, status)
	result.ArrivalMicros, result.Measured = params.ArrivalMicros, params.IsMeasured
	l.numEndedRequests++
	l.lastEndMicros = nowMicros
	return result
}

// addNeverArrivedRequests records each trace record that has no result as abandoned. newRoute returns its Route.
func (l *requestLog) addNeverArrivedRequests(newRoute func() *Route) {
	for traceIndex := range l.results {
		if l.results[traceIndex].Status == "" {
			result := l.initResult(traceIndex, Abandoned)
			result.Route = newRoute()
			result.Route.NeverArrived = true
		}
	}
}

func (l *requestLog) initResult(traceIndex int, status Status) *Request {
	record := &l.records[traceIndex]
	l.results[traceIndex] = Request{
		ID: record.ID, SessionID: record.SessionID, Turn: int(record.TurnIndex), Priority: record.Priority,
		PromptTokens: int(record.PromptTokens), Dependent: record.DependencyCount > 0, Status: status,
	}
	return &l.results[traceIndex]
}
