package format

import (
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A callTracker applies the rules for logged calls that depend on the other records of the log. The zero value is
// ready to use.
type callTracker struct {
	// models contains every model name that has been read, including "". firstModel is the model of the first request.
	models     map[string]bool
	firstModel string
	sessions   map[string]*sessionCalls

	// failedCount, gatewayCacheHitCount and otherCallTypes count the calls that did not reach an engine.
	failedCount, gatewayCacheHitCount int
	otherCallTypes                    RequestCounter
	// duplicateCount counts the records that repeat an earlier record.
	duplicateCount int

	unparsedResponses      RequestCounter
	shortPrompts           shortPromptCheck
	hasCachedTokensInBytes bool
}

// sessionCalls contains the state of a session's earlier calls on which the session's next request depends.
type sessionCalls struct {
	// latestIDs and previousIDs are the request ids of the session's last two calls, one id for each choice.
	latestIDs, previousIDs []string
	// startMicros is the timestamp of a failed call that no request of the session precedes.
	startMicros int64
	hasStart    bool
}

func (t *callTracker) getOrCreateSession(sessionID string) *sessionCalls {
	if t.sessions == nil {
		t.sessions = map[string]*sessionCalls{}
	}
	if t.sessions[sessionID] == nil {
		t.sessions[sessionID] = new(sessionCalls)
	}
	return t.sessions[sessionID]
}

// AdmitRequest returns ErrExcluded if the call of request failed, and otherwise assigns the cache partition of the
// model. It must be called before request is tokenized.
func (t *callTracker) AdmitRequest(request *DecodedRequest, mergeModels bool) error {
	if request.SessionID != "" {
		t.getOrCreateSession(request.SessionID).inheritStart(request)
	}
	if request.CallInfo.IsFailed {
		t.failedCount++
		return ErrExcluded
	}
	t.separateModels(request, mergeModels)
	return nil
}

// inheritStart copies the timestamp of a session's failed first call to a successor that has only a delay.
func (s *sessionCalls) inheritStart(request *DecodedRequest) {
	switch {
	case len(s.latestIDs) > 0:
	case request.CallInfo.IsFailed && request.HasTimestamp:
		s.startMicros, s.hasStart = request.TimestampMicros, true
	case !request.HasTimestamp && s.hasStart:
		request.TimestampMicros, request.HasTimestamp = s.startMicros, true
	}
}

// separateModels puts each model except the first in a separate cache partition. The first model needs no partition
// key, so the requests and digest of a single-model log do not depend on the model's name.
func (t *callTracker) separateModels(request *DecodedRequest, mergeModels bool) {
	model := request.CallInfo.model
	if t.models == nil {
		t.models, t.firstModel = map[string]bool{}, model
	}
	t.models[model] = true
	if model != t.firstModel && !mergeModels {
		request.ExtraKey = "model=" + strconv.Quote(model) + request.ExtraKey
	}
}

// HasModelNames reports whether any logged call names its model.
func (t *callTracker) HasModelNames() bool { return t.firstModel != "" || len(t.models) > 1 }

// RecordRequest updates the warning counters and the session state for request. It must be called only for a request
// that is part of the trace.
func (t *callTracker) RecordRequest(request *DecodedRequest) {
	if request.CallInfo.isResponseUnparsed && !request.LaterChoice {
		t.unparsedResponses.AddID(request.ID)
	}
	t.shortPrompts.compareLengths(request)
	t.hasCachedTokensInBytes = t.hasCachedTokensInBytes || request.Bytes && request.HasCachedTokens
	// A format with end times derives the dependencies from the end times.
	if request.SessionID != "" && !request.lifetime.hasEnd {
		t.getOrCreateSession(request.SessionID).linkChoices(request)
	}
}

// linkChoices makes the choices of a call arrive together, and makes the next turn wait for all the choices. By
// default a request with a delay or without a timestamp would wait for the previous request of its session.
func (s *sessionCalls) linkChoices(request *DecodedRequest) {
	isFirstChoice := !request.LaterChoice
	if isFirstChoice {
		s.previousIDs, s.latestIDs = s.latestIDs, s.previousIDs[:0]
	}
	s.latestIDs = append(s.latestIDs, request.ID)
	switch {
	case len(request.After) > 0 || request.HasTimestamp && !request.HasDelay:
	case len(s.previousIDs) > 1 || len(s.previousIDs) == 1 && !isFirstChoice:
		request.After = slices.Clone(s.previousIDs)
	case isFirstChoice:
	case request.HasTimestamp:
		request.DelayMicros, request.HasDelay = 0, false
	default:
		// Only the first request of a session can arrive with neither a timestamp nor a dependency.
		request.SessionID, request.ParentSessionID = request.SessionID+"/"+request.ID, request.SessionID
	}
}

// AddWarnings adds the warnings about excluded calls, multiple models and unparsed responses.
func (t *callTracker) AddWarnings(warnings WarningSink, mergeModels, forHashes bool) {
	var reasons []string
	addReason := func(callCount int, reason string) {
		if callCount > 0 {
			reasons = append(reasons, humanize.FormatCount(callCount, "call")+reason)
		}
	}
	addReason(t.failedCount, " that failed")
	addReason(t.gatewayCacheHitCount, " served from LiteLLM's response cache")
	addReason(t.duplicateCount, " logged again with the same id, times and messages")
	addReason(t.otherCallTypes.Count,
		" for neither a chat nor a completion (first "+humanize.QuoteInput(t.otherCallTypes.firstID)+")")
	if len(reasons) > 0 {
		warnings.Add("calls_left_out", "excluded %s", humanize.JoinWithAnd(reasons))
	}
	t.shortPrompts.addWarning(warnings)
	if forHashes { // block hashes depend on neither the model name nor the response
		return
	}
	t.addModelWarning(warnings, mergeModels)
	if t.unparsedResponses.Count > 0 {
		warnings.Add("responses_not_read",
			"in %v the response has no reply and no usage in a known format, so the output length is unknown",
			t.unparsedResponses)
	}
	if t.hasCachedTokensInBytes {
		warnings.Add("reported_in_tokens",
			"the cached tokens that the server reported cannot be compared with prompts in bytes; specify --tokenizer")
	}
}

func (t *callTracker) addModelWarning(warnings WarningSink, mergeModels bool) {
	const code = "several_models"
	if len(t.models) < 2 {
		return
	}
	modelCountText := humanize.FormatCount(len(t.models), "model")
	if t.models[""] {
		modelCountText += " (calls without a model name count as one)"
	}
	if mergeModels {
		warnings.Add(
			code,
			"the log has calls to %s, which share one cache since split-by-model is false",
			modelCountText,
		)
		return
	}
	warnings.Add(code, "the log has calls to %s, which share no prefix but count as the load of one deployment; "+
		"if the names are aliases of one model, specify --split-by-model=false", modelCountText)
}
