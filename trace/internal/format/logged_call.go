package format

import (
	"bytes"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const fieldModel, fieldChoiceCount = "model", "n"

// A loggedCall is the part of a logged API call that does not determine the prompt's tokens. Every format with request
// bodies uses this type, with or without a tokenizer.
type loggedCall struct {
	rawCallFields
	response *chat.Response // nil if no response is logged
	// The call becomes promptCount * choiceCount engine requests.
	promptCount, choiceCount int
	// outputLengths has one entry for each engine request, or is nil if the usage has no output count.
	outputLengths []int
	// requestedLength is the output length that the request body specifies, or 0.
	requestedLength int
	adapterPath     string
}

// rawCallFields are validated only once a record is known to be a call, since other records may use the same names.
type rawCallFields struct {
	model, choices, loraPath, rawResponse, rawError         jsonscan.Value
	outputTokens, ignoreEOS, maxCompletionTokens, maxTokens jsonscan.Value
}

// callInfo contains the properties of a request's API call that are needed by rules that depend on the entire log.
type callInfo struct {
	IsLogged bool
	model    string
	IsFailed bool
	// isResponseUnparsed is set if the response has no reply and no output count.
	isResponseUnparsed bool
	// OmitsCachedTokens is set if the usage has no cached token count.
	OmitsCachedTokens bool
	// ReportedPromptTokens is the server's count for this request's prompt, or 0.
	ReportedPromptTokens int
	// ChecksReplyLength is set if OutputLength is expected to equal the token count of the reply.
	ChecksReplyLength bool
	// contentBytes, if not 0, is the size of the logged prompt in a format that may omit parts of the prompt.
	contentBytes int
	// HasMedia is set by a tokenizer if the prompt has media parts, whose tokens are unknown.
	HasMedia bool
}

func (c *rawCallFields) listFields() []infile.Field {
	return []infile.Field{
		jsonfield.NewRaw(fieldModel, &c.model), jsonfield.NewRaw(fieldChoiceCount, &c.choices),
		jsonfield.NewRaw(hashinput.FieldLoRAPath, &c.loraPath), jsonfield.NewRaw(fieldResponse, &c.rawResponse),
		jsonfield.NewRaw("output_tokens", &c.outputTokens), jsonfield.NewRaw("ignore_eos", &c.ignoreEOS),
		jsonfield.NewRaw("max_completion_tokens", &c.maxCompletionTokens), jsonfield.NewRaw("max_tokens", &c.maxTokens),
		jsonfield.NewRaw("error", &c.rawError),
	}
}

// parseModelName returns the model name in value, or "" if value is absent or is not a name.
func parseModelName(value jsonscan.Value) string {
	if value == nil {
		return ""
	}
	name, _ := value.ParseIdentifier()
	return name
}

// parseResponse parses the response and error fields. It must precede decodeCall, and is separate so that a format can
// add the record's token counts to the usage.
func (c *loggedCall) parseResponse() {
	c.response = nil
	if c.rawResponse != nil {
		c.response = chat.ParseResponse(c.rawResponse)
	}
	// A batch's output has an error field in addition to the response field.
	if c.rawError != nil && (c.response == nil || !c.response.HasOutput()) && chat.IsErrorValue(c.rawError) {
		c.response = &chat.Response{Failed: true}
	}
}

// decodeCall validates the scanned fields, and returns the number of engine requests that the call becomes.
func (c *loggedCall) decodeCall(position infile.Position, promptCount int) (requestCount int, err error) {
	c.promptCount, c.choiceCount, c.outputLengths, c.requestedLength, c.adapterPath = promptCount, 1, nil, 0, ""
	if c.response != nil && c.response.Failed {
		c.promptCount = 1 // a failed call counts once, and may have invalid parameters
		return 1, nil
	}
	if err := c.decodeChoiceCount(position); err != nil {
		return 0, err
	}
	if c.loraPath != nil {
		if !c.loraPath.IsString() {
			return 0, position.Errorf(hashinput.FieldLoRAPath, "is not a string; expected one adapter per line")
		}
		c.adapterPath = string(c.loraPath.AppendText(nil))
	}
	requestCount = promptCount * c.choiceCount
	if c.response != nil && c.response.Usage.HasOutputTokens {
		c.outputLengths = c.response.SplitOutputTokens(requestCount)
	}
	return requestCount, c.decodeRequestedLength(position)
}

func (c *loggedCall) decodeChoiceCount(position infile.Position) error {
	if c.choices == nil {
		if c.response != nil {
			c.choiceCount = max(c.response.ReplyCount()/c.promptCount, 1)
		}
		return nil
	}
	maxChoiceCount := min(limits.MaxChoices, max(limits.MaxArrayLength/c.promptCount, 1))
	choiceCount, err := c.choices.ParseInt()
	if err != nil || choiceCount < 1 || choiceCount > int64(maxChoiceCount) {
		problem := "is not an integer"
		if err == nil {
			problem = "is " + humanize.FormatInt(choiceCount) + ", but must be"
		}
		return position.Errorf(fieldChoiceCount, "%s from 1 to %s; specify the number of choices to generate",
			problem, humanize.FormatInt(maxChoiceCount))
	}
	c.choiceCount = int(choiceCount)
	return nil
}

func (c *loggedCall) decodeRequestedLength(position infile.Position) (err error) {
	fieldName, value := "output_tokens", c.outputTokens
	// Some logs use output_tokens for the list of generated tokens.
	if value == nil || value[0] == '[' {
		if !bytes.EqualFold(bytes.Trim(c.ignoreEOS, `"`), []byte("true")) {
			return nil // max_tokens is then only an upper bound
		}
		fieldName, value = "max_completion_tokens", c.maxCompletionTokens
	}
	if value == nil {
		fieldName, value = "max_tokens", c.maxTokens
	}
	if value == nil {
		return nil
	}
	c.requestedLength, err = infile.ParseTokenCount(value)
	if err != nil {
		return position.Errorf(fieldName, "%v; expected the number of tokens to generate", err)
	}
	return nil
}

// applyCall converts request, which contains the record's fields and prompt, to the call's request at index.
func (c *loggedCall) applyCall(request *DecodedRequest, index int) {
	request.CallInfo = callInfo{IsLogged: true, model: parseModelName(c.model)}
	request.LaterChoice = request.LaterChoice || index%c.choiceCount > 0
	if request.HasID && c.promptCount*c.choiceCount > 1 {
		request.ID = formatIndexedID(request.ID, index)
	}
	if c.adapterPath != "" && request.LoRA.Name == "" {
		request.LoRA = hashchain.LoRA{Name: c.adapterPath, Path: c.adapterPath}
	}
	if request.ChatRequest != nil {
		request.ChatRequest = request.ChatRequest.WithReply(c.response, index)
	}
	switch {
	case request.HasOutputLength:
	case c.outputLengths != nil:
		// A count of 0 with a reply is a gateway's placeholder, so a tokenizer may still count the reply.
		request.OutputLength, request.HasOutputLength = c.outputLengths[index], c.response.Usage.OutputTokens > 0
	case c.requestedLength > 0:
		request.OutputLength, request.HasOutputLength = c.requestedLength, true
	}
	if c.response != nil {
		c.applyResponse(request)
	}
}

func (c *loggedCall) applyResponse(request *DecodedRequest) {
	usage, callInfo := c.response.Usage, &request.CallInfo
	callInfo.IsFailed, callInfo.isResponseUnparsed = c.response.Failed, !c.response.HasOutput() &&
		!usage.HasOutputTokens
	// The prompt's counts describe the first choice, and cannot be divided among several prompts.
	if c.promptCount > 1 || request.LaterChoice {
		return
	}
	callInfo.ReportedPromptTokens = usage.PromptTokens
	if !request.HasCachedTokens {
		request.CachedTokens, request.HasCachedTokens = usage.CachedTokens, usage.HasCachedTokens
		callInfo.OmitsCachedTokens = usage.HasCounts() && !usage.HasCachedTokens
	}
}

// formatIndexedID returns the id of the request at index of a call that has several requests.
func formatIndexedID(callID string, index int) string { return callID + "-" + strconv.Itoa(index) }
