package format

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const fieldStartTime, fieldParameters, fieldResponse = "startTime", "model_parameters", "response"

var liteLLMFormat = Format{
	Name: "litellm",
	Matches: func(sample *Sample) bool {
		return sample.HasFields("starttime") && (sample.HasFields(fieldMessages) || sample.HasFields("call_type"))
	},
	requirement:   "startTime and messages",
	typicalFields: []string{"starttime", "endtime", "call_type", "api_base", fieldParameters},
	IsRequestLog:  true,
	NewDecoder:    newLiteLLMDecoder,
	Link:          linkLiteLLMCalls,
}

// A liteLLMDecoder reads LiteLLM's record of a call. The messages and parameters are parsed only after the other
// fields show that the call reached an engine.
type liteLLMDecoder struct {
	objectDecoder
	liteLLMCall
	body    requestBody
	content infile.Object

	ids          nameSet
	decodedCalls map[liteLLMCallKey]bool
	calls        *callTracker
}

// A liteLLMCallKey is equal for the copies of a record that a logger with at-least-once delivery writes.
type liteLLMCallKey struct {
	id                     string
	startMicros, endMicros int64
	messagesChecksum       uint32
}

type liteLLMCall struct {
	record, messages, parameters, response jsonscan.Value
	systemPrompt, model                    jsonscan.Value
	callType, status, traceID, apiBase     string
	cacheHit                               jsonscan.Value
	endMicros                              int64
	// usage contains the record's top-level token counts, which override the counts in the response.
	usage chat.Usage
	// addsSystemPrompt is set if systemPrompt becomes the first message.
	addsSystemPrompt bool
	hasResponseUsage bool
}

func newLiteLLMDecoder(state *State) Decoder {
	decoder := &liteLLMDecoder{
		ids:   nameSet{},
		calls: &state.Calls,
		body:  requestBody{tokenizedChat: state.newChatBody()},
	}
	decoder.decodedCalls = map[liteLLMCallKey]bool{}
	const timeHint = "expected Unix seconds, or a date"
	decoder.Fields = []infile.Field{
		decoder.newIDField(FieldID),
		decoder.newIDField("request_id"),
		decoder.newTimeField(fieldStartTime, timeHint, state.TimeParser.newArrivalParser(&decoder.DecodedRequest)),
		jsonfield.NewScalar("endTime", timeHint, &decoder.endMicros,
			state.TimeParser.newEndParser(&decoder.DecodedRequest)),
		jsonfield.NewLabel("call_type", &decoder.callType),
		jsonfield.NewLabel("status", &decoder.status),
		jsonfield.NewRaw(fieldModel, &decoder.model),
		infile.NewRawField("cache_hit", "expected true or false", &decoder.cacheHit),
		jsonfield.NewLabel("trace_id", &decoder.traceID),
		jsonfield.NewLabel("litellm_session_id", &decoder.SessionID),
		jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
		jsonfield.NewLabel("api_base", &decoder.apiBase),
		jsonfield.NewScalar("prompt_tokens", "expected the number of prompt tokens", &decoder.usage.PromptTokens,
			infile.ParseTokenCount),
		jsonfield.TrackPresence(&decoder.usage.HasOutputTokens,
			jsonfield.NewScalar("completion_tokens", "expected the number of output tokens",
				&decoder.usage.OutputTokens,
				infile.ParseTokenCount)),
		jsonfield.FilterByFirstByte(`"[`, jsonfield.NewRaw(fieldSystemPrompt, &decoder.systemPrompt)),
		newDeferredField(fieldMessages, &decoder.messages),
		newDeferredField(fieldParameters, &decoder.parameters),
		newDeferredField(fieldResponse, &decoder.response),
	}
	decoder.requiredFields = []string{fieldStartTime}
	decoder.content.Fields = decoder.listContentFields()
	return decoder
}

// newDeferredField returns a field that stores the JSON value in destination without validation, for a second scan.
func newDeferredField(name string, destination *jsonscan.Value) infile.Field {
	return infile.Field{Name: name, Scan: func(scanner *jsonscan.Scanner) {
		if !scanner.SkipKnownValue(func(value jsonscan.Value) bool { *destination = value; return true }) {
			*destination = scanner.ReadLenientValue()
		}
	}}
}

// listContentFields returns the fields of a request body, at the JSON paths of LiteLLM's records.
func (d *liteLLMDecoder) listContentFields() []infile.Field {
	bodyFields := d.body.listFields()
	messages := bodyFields[0]
	options := slices.DeleteFunc(slices.Clone(bodyFields[1:]), func(field infile.Field) bool {
		return field.Name == fieldResponse || field.Name == fieldPrompt
	})
	options = append(options,
		jsonfield.NewScalar(FieldPriority, "expected an integer", &d.Priority, jsonscan.Value.ParseInt),
		jsonfield.NewLabel(FieldCacheSalt, &d.CacheSalt), jsonfield.NewLabel(FieldExtraKey, &d.ExtraKey))
	parameters := &infile.Object{
		Fields: append(options,
			jsonfield.FilterByFirstByte("{",
				infile.NewObjectField("extra_body", &infile.Object{Fields: slices.Clone(options)}))),
	}

	scanChat := messages.Scan
	messages.Scan = func(scanner *jsonscan.Scanner) {
		switch {
		case scanner.PeekByte() == '"' || strings.Contains(d.callType, "text_completion"):
			d.scanCompletion(scanner)
		case d.addsSystemPrompt:
			scanner.ReadLenientValue()
			if err := d.prependSystemPrompt().ScanWith(scanChat); err != nil {
				scanner.RejectValue("%v (system_prompt is message 0)", err)
			}
		default:
			scanChat(scanner)
		}
	}
	return []infile.Field{
		messages,
		jsonfield.FilterByFirstByte("{", infile.NewObjectField(fieldParameters, parameters)),
	}
}

// scanCompletion scans a completion's prompt, which LiteLLM may have wrapped in a message.
func (d *liteLLMDecoder) scanCompletion(scanner *jsonscan.Scanner) {
	if !bytes.HasPrefix(bytes.TrimLeft(d.messages, "[ \t\r\n"), []byte("{")) {
		d.body.scanCompletions(scanner)
		return
	}
	wrapper := infile.Object{Fields: []infile.Field{d.body.newPromptField("content")}}
	for i := range scanner.Entries(1) {
		wrapper.ScanEntry(scanner, i)
	}
}

// Scan reads the next object into the decoder.
func (d *liteLLMDecoder) Scan(scanner *jsonscan.Scanner) {
	d.liteLLMCall = liteLLMCall{}
	d.record = scanner.CaptureValue(d.objectDecoder.Scan)
}

func (d *liteLLMDecoder) Decode(position infile.Position) (int, error) {
	d.callType = strings.ToLower(strings.TrimSpace(d.callType))
	switch callType := d.callType; {
	case strings.EqualFold(strings.Trim(string(d.cacheHit), `"`), "true"):
		d.calls.gatewayCacheHitCount++
		return 0, nil
	case strings.HasPrefix(strings.ToLower(d.status), "fail"):
		d.calls.failedCount++
		return 0, nil
	case strings.HasSuffix(callType, "responses"):
		return 0, position.Errorf("call_type", "%s", describeUnsupportedAPI(responsesAPI))
	case callType != "" && !strings.HasSuffix(callType, "completion") && !strings.HasSuffix(callType, "messages"):
		d.calls.otherCallTypes.AddID(callType)
		return 0, nil
	}
	if err := cmp.Or(d.validateContent(position), d.readContent(position)); err != nil {
		return 0, err
	}
	d.HasID = d.ID != ""
	if d.HasID {
		key := liteLLMCallKey{d.ID, d.TimestampMicros, d.endMicros, crc32.ChecksumIEEE(d.messages)}
		if d.decodedCalls[key] {
			d.calls.duplicateCount++
			return 0, nil
		}
		d.decodedCalls[key] = true
		d.ID = d.ids.makeUnique(d.ID)
	}
	d.lifetime = lifetime{
		hasEnd: d.endMicros > 0, arrivalMicros: d.TimestampMicros, endMicros: max(d.endMicros, d.TimestampMicros),
		groupID: d.traceID,
	}
	d.Replica = parseServerName(d.apiBase)
	d.mergeUsage()
	return d.body.call.decodeCall(position, 1)
}

// mergeUsage parses the response, and overrides the response's usage with the record's top-level token counts.
func (d *liteLLMDecoder) mergeUsage() {
	call := &d.body.call
	call.parseResponse()
	if d.usage.HasCounts() && call.response == nil {
		call.response = new(chat.Response)
	}
	if call.response == nil {
		return
	}
	usage := &call.response.Usage
	d.hasResponseUsage = usage.HasCounts()
	usage.PromptTokens = cmp.Or(d.usage.PromptTokens, usage.PromptTokens)
	// d.usage.OutputTokens is ignored if the response counts reasoning tokens separately, because the value may exclude
	// reasoning.
	if d.usage.OutputTokens > 0 && !usage.HasSeparateReasoning {
		usage.OutputTokens = d.usage.OutputTokens
	}
	usage.HasOutputTokens = d.usage.HasOutputTokens || usage.HasOutputTokens
}

func (d *liteLLMDecoder) BuildRequest(index int) *DecodedRequest {
	request := d.body.buildChoice(&d.DecodedRequest, index)
	callInfo := &request.CallInfo
	callInfo.contentBytes = len(d.messages) + len(d.systemPrompt) + len(d.parameters)
	callInfo.ChecksReplyLength = d.body.call.choiceCount == 1 && d.usage.OutputTokens > 0
	// OmitsCachedTokens applies only if the response has a usage, and isResponseUnparsed only if the record has a
	// response.
	callInfo.OmitsCachedTokens = callInfo.OmitsCachedTokens && d.hasResponseUsage
	callInfo.isResponseUnparsed = callInfo.isResponseUnparsed && d.response != nil
	return request
}

// validateContent returns an error if LiteLLM has omitted, redacted or truncated the content.
func (d *liteLLMDecoder) validateContent(position infile.Position) error {
	if len(bytes.Trim(d.messages, `{}[]" `)) == 0 {
		return position.Errorf(fieldMessages, "is missing or empty; LiteLLM's spend logs omit prompts, "+
			"so use the records of a logging callback, such as s3_v2 or generic_api")
	}
	return d.checkMarkers(position)
}

func (d *liteLLMDecoder) readContent(position infile.Position) error {
	d.body.reset()
	d.addsSystemPrompt = d.needsSystemPrompt()
	if strings.HasSuffix(d.callType, "completion") {
		d.body.url = "/chat/completions"
	} else if d.addsSystemPrompt {
		d.body.url = "/v1/messages"
	}
	if err := d.record.ScanWith(d.content.Scan); err != nil {
		return position.WrapScanError(err, &d.content)
	}
	if d.body.countPrompts() != 1 {
		return position.Errorf(fieldMessages, "has %s; expected one per record",
			humanize.FormatCount(d.body.countPrompts(), "prompt"))
	}
	d.body.call.model, d.body.call.rawResponse = d.model, d.response
	d.body.setPrompt(&d.DecodedRequest, 0)
	return nil
}

// parseServerName returns the host and base path of address, which identify a server. Any password or key in address
// is omitted.
func parseServerName(address string) string {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsedURL, err := url.Parse(address)
	if err != nil {
		return ""
	}
	path, _, _ := strings.Cut(parsedURL.Path+"/", "/v1/")
	return parsedURL.Host + strings.TrimSuffix(strings.TrimRight(path, "/"), "/chat/completions")
}

// linkLiteLLMCalls uses a trace_id as the session id if several calls have the same trace_id. Unless the client names a
// session, each call has a unique trace_id.
func linkLiteLLMCalls(requests *Buffer) error {
	callCounts := map[string]int{}
	for request := range requests.All() {
		callCounts[request.lifetime.groupID]++
	}
	for request := range requests.All() {
		if request.sessionID == "" && callCounts[request.lifetime.groupID] > 1 {
			request.sessionID = request.lifetime.groupID
		}
	}
	return linkByEndTimes(requests)
}

func (d *liteLLMDecoder) AddWarnings(warnings WarningSink) { d.body.addWarnings(warnings) }
