package trace

import (
	"errors"

	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A requestTokenizer contains the tokenization state of one Reader. The pointer is nil if text is counted in bytes.
type requestTokenizer struct {
	*chat.Encoder
	purpose    chat.Purpose
	onRejected func(*Error)
	prompt     chat.Prompt
	tracker    chat.ContinuationTracker

	clock templateClock
	// hasCheckedClock is set once a request without a timestamp has been checked for hasFrozenClock.
	hasCheckedClock, hasFrozenClock bool
	// excludedIDs contains the ids of the requests that are not part of the trace.
	excludedIDs                                     map[string]bool
	rejectedRequests, mediaRequests, privateReplies format.RequestCounter
	// promptMismatches and replyMismatches count the prompts and replies whose token count differs from the logged
	// count.
	promptMismatches, replyMismatches format.RequestCounter
	mediaPartCount                    int
}

func newRequestTokenizer(options *Options) *requestTokenizer {
	setup := chat.Unwrap(options.Tokenizer)
	if setup.ModelDirectory == nil {
		return nil
	}
	return &requestTokenizer{
		Encoder: setup.NewEncoder(), purpose: setup.Purpose, onRejected: options.OnRejected,
		excludedIDs: map[string]bool{},
		clock:       templateClock{startTime: setup.Now, sessionArrivals: map[string]arrivalTime{}},
	}
}

func (t *requestTokenizer) isUsed() bool { return t != nil && t.HasLoadedModel() }

func (t *requestTokenizer) isForHashes() bool { return t != nil && t.purpose == chat.ForHashes }

// tokenizeRequest sets the tokens of request from request.ChatRequest, unless that field is nil.
func (t *requestTokenizer) tokenizeRequest(request *format.DecodedRequest) error {
	if request.ChatRequest == nil {
		if t.isForHashes() {
			return hashinput.CheckTokenIDs(len(request.PromptTokenIDs) > 0, request.Bytes, request.Position)
		}
		return nil
	}
	prompt := &t.prompt
	requestArrival := t.clock.recordArrival(request)
	if err := t.Encode(prompt, request.ChatRequest, t.clock.convertToTime(requestArrival)); err != nil {
		return t.handleEncodeError(request, err)
	}
	if !requestArrival.hasTimestamp && !t.hasCheckedClock && !t.isForHashes() {
		t.hasCheckedClock, t.hasFrozenClock = true, t.PrintsTimeOfDay(request.ChatRequest)
	}
	request.CallInfo.HasMedia = prompt.MediaPartCount > 0
	if prompt.MediaPartCount > 0 {
		t.mediaRequests.AddID(request.ID)
		t.mediaPartCount += prompt.MediaPartCount
		if t.isForHashes() {
			return t.excludeRequest(request)
		}
	}
	t.copyTokens(request)
	return nil
}

func (t *requestTokenizer) handleEncodeError(request *format.DecodedRequest, err error) error {
	if errors.As(err, new(*infile.Error)) { // the error names a file of the model
		return format.FatalError{Cause: err}
	}
	if errors.As(err, new(chat.SetupError)) {
		return format.FatalError{Cause: request.Position.Errorf("", "%v", err)}
	}
	rejection, ok := errors.AsType[*chat.Rejection](err)
	if !ok {
		return request.Position.Errorf("", "%v", err)
	}
	t.rejectedRequests.AddID(request.ID)
	if t.onRejected != nil {
		t.onRejected(&Error{
			File:    request.Position.File,
			Line:    request.Position.Line,
			Field:   rejection.Field,
			Problem: humanize.EscapeNonPrintable(humanize.TruncateText(rejection.Reason, 500)),
			Excerpt: rejection.Excerpt,
		})
	}
	return t.excludeRequest(request)
}

func (t *requestTokenizer) excludeRequest(request *format.DecodedRequest) error {
	t.excludedIDs[request.ID] = true
	return format.ErrExcluded
}

func (t *requestTokenizer) copyTokens(request *format.DecodedRequest) {
	prompt := &t.prompt
	request.PromptTokenIDs = prompt.IDs
	request.InputLength = len(prompt.IDs)
	request.SystemTokens = prompt.SystemTokens
	request.Media = append(request.Media, prompt.Media...)
	request.HashIDs, request.HasHashIDs, request.Bytes, request.PrivateTokens = request.HashIDs[:0], false, false, 0
	if !request.HasOutputLength {
		request.OutputLength = prompt.ReplyLength
	}
	if len(request.OutputTokenIDs) == 0 {
		request.OutputTokenIDs = append(request.OutputTokenIDs,
			prompt.Reply[:min(len(prompt.Reply), request.OutputLength)]...)
	}
	t.compareCounts(request)
	if prompt.HasPrivateReply {
		t.privateReplies.AddID(request.ID)
	}
	if request.SessionID == "" && !t.isForHashes() {
		request.Continues = t.tracker.AddChat(request.ChatRequest, request.ID, request.FormatCacheScope())
	}
	request.ChatRequest = request.ChatRequest.RetainForExplain()
	if t.purpose != chat.ForAnalysis {
		request.ChatRequest = nil
	}
}

// replyToleranceTokens is the maximum accepted difference from a reply's logged token count. A template may write more
// end-of-turn tokens than the model generated.
const replyToleranceTokens = 2

func (t *requestTokenizer) compareCounts(request *format.DecodedRequest) {
	callInfo := request.CallInfo
	if callInfo.ReportedPromptTokens > 0 && !callInfo.HasMedia && callInfo.ReportedPromptTokens != request.InputLength {
		t.promptMismatches.AddID(request.ID)
	}
	replyLength := len(t.prompt.Reply)
	differenceTokens := max(replyLength-request.OutputLength, request.OutputLength-replyLength)
	if callInfo.ChecksReplyLength && replyLength > 0 && differenceTokens > replyToleranceTokens {
		t.replyMismatches.AddID(request.ID)
	}
}

// isExcluded reports whether the request with id was excluded from the trace.
func (t *requestTokenizer) isExcluded(id string) bool { return t != nil && t.excludedIDs[id] }

// restoreSessionStart sets a missing timestamp of request to the timestamp of its session's excluded first request.
func (t *requestTokenizer) restoreSessionStart(request *format.DecodedRequest) {
	if t != nil && !request.HasTimestamp && request.SessionID != "" {
		requestArrival := t.clock.sessionArrivals[request.SessionID]
		request.TimestampMicros, request.HasTimestamp = requestArrival.timestampMicros, requestArrival.hasTimestamp
	}
}

func (t *requestTokenizer) addWarnings(warnings *warningList) {
	if !t.isUsed() {
		return
	}
	if t.rejectedRequests.Count > 0 {
		warnings.Add("rejected_by_server", "excluded %v that vLLM would reject before scheduling",
			t.rejectedRequests)
	}
	switch partCountText := humanize.FormatCount(t.mediaPartCount, "content part"); {
	case t.mediaPartCount == 0:
	case t.isForHashes():
		warnings.Add(codeMedia, "excluded %v, whose hashes depend on %s of images, audio or video", t.mediaRequests,
			partCountText)
	default:
		warnings.Add(codeMedia, "the tokens of images, audio and video are unknown, "+
			"so zero tokens are counted for %s in %v, and the lengths of those prompts are understated",
			partCountText, t.mediaRequests)
	}
	if t.privateReplies.Count > 0 {
		warnings.Add("private_replies", "in %v the logged reply does not tokenize as a continuation of the prompt, "+
			"so no later turn reuses the reply", t.privateReplies)
	}
	if t.hasFrozenClock {
		warnings.Add("template_clock_frozen", "the template prints the time of day, but requests without a timestamp "+
			"all use the same time, which overstates reuse; add a timestamp to each request")
	}
	if t.promptMismatches.Count > 0 {
		warnings.Add(format.CodeTokenCounts, "in %v the prompt's token count differs from the log's prompt_tokens, "+
			"so the server built a different prompt; check --tokenizer, "+
			"--chat-template and --default-chat-template-kwargs", t.promptMismatches)
	}
	if t.replyMismatches.Count > 0 {
		warnings.Add(format.CodeTokenCounts, "in %v the reply's token count differs from the log's "+
			"completion_tokens, so later turns may have reused fewer reply tokens", t.replyMismatches)
	}
	if t.IgnoresTemplate() {
		warnings.Add(format.CodeNoEffect, "--chat-template has no effect, since vLLM uses Harmony for gpt-oss and "+
			"no template")
	}
}
