package trace

import (
	"time"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A templateClock computes the time that a chat template reads for each request.
type templateClock struct {
	// startTime is the time of the earliest request, or zero to use the dates in the trace.
	startTime time.Time
	// minMicros is the earliest timestamp that has been decoded.
	minMicros    int64
	hasTimestamp bool
	// sessionArrivals maps a session id to the arrival of the session's latest request, and "" to the arrival of the
	// latest record.
	sessionArrivals map[string]arrivalTime
}

// An arrivalTime is an optional timestamp, plus the sum of the delays of the requests since that timestamp.
type arrivalTime struct {
	timestampMicros, delayMicros int64
	hasTimestamp                 bool
}

func (c *templateClock) observeTimestamp(request *format.DecodedRequest) {
	if request.HasTimestamp && !request.CallInfo.IsFailed &&
		(!c.hasTimestamp || request.TimestampMicros < c.minMicros) {
		c.minMicros, c.hasTimestamp = request.TimestampMicros, true
	}
}

// recordArrival stores and returns the arrival of request. Response times are unknown during reading, and are assumed
// to be 0.
func (c *templateClock) recordArrival(request *format.DecodedRequest) arrivalTime {
	if request.LaterChoice {
		return c.sessionArrivals[""]
	}
	arrival := arrivalTime{timestampMicros: request.TimestampMicros, hasTimestamp: request.HasTimestamp}
	if !request.HasTimestamp {
		previousArrival, isLaterTurn := c.sessionArrivals[request.SessionID]
		if isLaterTurn && request.SessionID != "" {
			arrival = previousArrival
		} else if len(request.After) > 0 {
			arrival = c.sessionArrivals[""]
		}
		arrival.delayMicros = min(arrival.delayMicros+request.DelayMicros, limits.MaxTimestampMicros)
	}
	c.sessionArrivals[""], c.sessionArrivals[request.SessionID] = arrival, arrival
	return arrival
}

func (c *templateClock) convertToTime(arrival arrivalTime) time.Time {
	timeMicros := arrival.timestampMicros + arrival.delayMicros
	switch {
	case !c.startTime.IsZero() && arrival.hasTimestamp:
		timeMicros += c.startTime.UnixMicro() - c.minMicros
	case !c.startTime.IsZero():
		timeMicros += c.startTime.UnixMicro()
	case arrival.timestampMicros < format.MinUnixSeconds*1e6:
		timeMicros += chat.DefaultStartTime().UnixMicro()
	}
	return time.UnixMicro(timeMicros).In(c.startTime.Location())
}

// needsLookahead reports whether the prompt of request depends on later records, which determine the earliest
// timestamp and the order of day and month.
func (t *requestTokenizer) needsLookahead(request *format.DecodedRequest) bool {
	return request.ChatRequest != nil &&
		(!t.clock.startTime.IsZero() && t.clock.hasTimestamp || request.AmbiguousDates != nil) &&
		t.ReadsClock(request.ChatRequest)
}

// readUntokenizedRequest returns the next decoded request. If the prompt of the request depends on later records, all
// the remaining requests are buffered first.
func (f *fileSource) readUntokenizedRequest() (*format.DecodedRequest, error) {
	if f.untokenizedRequests.hasRequests() {
		return f.untokenizedRequests.popRequest(), f.checkInterrupted()
	}
	request, err := f.readDecodedRequest()
	if err != nil || f.tokenizer == nil || f.isClockResolved {
		return request, err
	}
	f.tokenizer.clock.observeTimestamp(request)
	if !f.tokenizer.needsLookahead(request) {
		return request, nil
	}
	if err := f.resolveClock(request); err != nil {
		return nil, err
	}
	return f.readUntokenizedRequest()
}

// resolveClock buffers firstRequest and all later requests, and finds the earliest timestamp.
func (f *fileSource) resolveClock(firstRequest *format.DecodedRequest) error {
	requests := &f.untokenizedRequests
	f.isClockResolved, requests.KeepsDecoderState = true, true
	err := requests.fillBuffer(firstRequest, f.readDecodedRequest, func() bool {
		return f.options.isLimitReached(f.requestCount+requests.Len()) && !f.TimeParser.IsUnresolved()
	})
	if err != nil {
		return err
	}
	clock := &f.tokenizer.clock
	// The timestamp of an ambiguous date was observed in one date order only.
	clock.hasTimestamp = clock.hasTimestamp && requests.At(0).TimeCorrection == format.TimeCorrection{}
	for i := range requests.Len() {
		bufferedRequest := requests.At(i)
		bufferedRequest.TimestampMicros, err = f.TimeParser.ResolveTimestamp(bufferedRequest.TimestampMicros,
			&bufferedRequest.TimeCorrection, bufferedRequest.Position)
		if err != nil {
			return err
		}
		clock.observeTimestamp(requests.LoadRequest(i))
	}
	return nil
}
