package format

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const fieldBody, fieldCustomID = "body", "custom_id"

func isRequestBody(sample *Sample) bool {
	return sample.HasFields(fieldMessages) || sample.HasFields(fieldPrompt)
}

var chatFormat = Format{
	Name: "openai-chat", Family: "openai",
	Matches: isRequestBody, requirement: "messages or prompt",
	typicalFields: []string{fieldMessages, fieldPrompt, "model", "max_tokens", "temperature"},
	IsRequestLog:  true, UsesMillis: true, NewDecoder: newOpenAIDecoder,
}

var batchFormat = Format{
	Name: "openai-batch", Family: "openai",
	Matches: func(sample *Sample) bool {
		return sample.HasValuePrefix(fieldBody, "{") && isRequestBody(sample.parseObject(fieldBody))
	},
	requirement:   "body.messages or body.prompt",
	typicalFields: []string{fieldCustomID, "method", "url", fieldBody},
	IsRequestLog:  true, UsesMillis: true, NewDecoder: newOpenAIDecoder,
}

// An openAIDecoder reads request bodies, either at the top level of a record or in the body field of a batch file.
type openAIDecoder struct {
	objectDecoder
	body      requestBody
	batchBody infile.Object
	loggedID  jsonscan.Value

	ids               nameSet
	tokenizeCallCount int // the number of calls that only tokenize a prompt
}

func newOpenAIDecoder(state *State) Decoder {
	decoder := &openAIDecoder{ids: nameSet{}, body: requestBody{tokenizedChat: state.newChatBody()}}
	decoder.batchBody.Fields = slices.Concat(decoder.body.listFields(), decoder.listCommonFields(),
		[]infile.Field{state.TimeParser.newLogTimeField(&decoder.DecodedRequest)})
	decoder.Fields = append(slices.Clone(decoder.batchBody.Fields),
		decoder.newIDField(fieldCustomID), infile.NewRawField(FieldID, "expected a string", &decoder.loggedID),
		jsonfield.FilterByFirstByte(`"`, jsonfield.NewLabel("url", &decoder.body.url)),
		jsonfield.FilterByFirstByte("{", infile.NewObjectField(fieldBody, &decoder.batchBody)),
		decoder.body.newPromptField(fieldTextInput)) // an AIPerf file may start with a row that has messages
	return decoder
}

// Scan reads the next object into the decoder.
func (d *openAIDecoder) Scan(scanner *jsonscan.Scanner) {
	d.body.reset()
	d.loggedID = nil
	d.objectDecoder.Scan(scanner)
}

func (d *openAIDecoder) Decode(position infile.Position) (int, error) {
	if api := d.body.findUnsupportedAPI(); api != "" {
		return 0, position.Errorf("", "%s", describeUnsupportedAPI(api))
	}
	if d.body.isEmpty() {
		return 0, position.Errorf(fieldMessages, "is missing, as is prompt; expected the body of a chat, "+
			"messages or completions request, or --trace-format mooncake for AIPerf's rows")
	}
	if strings.Contains(d.body.url, "/count_tokens") || strings.Contains(d.body.url, "/tokenize") {
		d.tokenizeCallCount++
		return 0, nil
	}
	// The id field of a log may have duplicates, unlike the custom_id in a batch.
	if id, err := d.loggedID.ParseIdentifier(); err == nil && !d.HasID {
		d.ID, d.HasID = d.ids.makeUnique(id), true
	}
	if chat.IsAnthropicURL(d.body.url) {
		d.body.call.choices = nil // Anthropic's API has no parameter n
	}
	return d.body.decodeCall(position, d.body.countPrompts())
}

func (d *openAIDecoder) BuildRequest(index int) *DecodedRequest {
	if choiceCount := d.body.call.choiceCount; index%choiceCount == 0 {
		d.body.setPrompt(&d.DecodedRequest, index/choiceCount)
	}
	return d.body.buildChoice(&d.DecodedRequest, index)
}

func (d *openAIDecoder) AddWarnings(warnings WarningSink) {
	d.body.addWarnings(warnings)
	addTokenizeCallWarning(warnings, d.tokenizeCallCount)
}

func addTokenizeCallWarning(warnings WarningSink, callCount int) {
	if callCount > 0 {
		warnings.Add("token_counts_left_out", "excluded %s to /count_tokens or /tokenize, which never reach the engine",
			humanize.FormatCount(callCount, "request"))
	}
}
