package format

import (
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// fieldTextInput and fieldPayload are the fields in which AIPerf stores a prompt as text.
const fieldTextInput, fieldPayload = "text_input", "payload"

var mooncakeFormat = Format{
	Name: NameMooncake, Family: NameNative,
	Matches: func(sample *Sample) bool {
		return sample.HasFields(FieldInputLength) || sample.HasFields(fieldTextInput) || sample.HasFields(fieldPayload)
	},
	requirement:   "input_length, text_input or payload",
	typicalFields: []string{FieldTimestamp, FieldInputLength, FieldOutputLength, FieldHashIDs},
	UsesMillis:    true,
	NewDecoder:    newMooncakeDecoder,
}

// A mooncakeDecoder reads native records, and AIPerf's additional prompt fields.
type mooncakeDecoder struct {
	*nativeDecoder
	text        jsonscan.Value
	body        requestBody
	payload     infile.Object
	contextMode jsonscan.Value
	isCall      bool // the row's prompt is text or a request body

	hasAdditions bool // Options.Additions
	// sessions and promptStarts contain the distinct values in rowCount rows, so the result does not depend on row
	// order.
	sessions        map[string]bool
	promptStarts    map[promptStart]bool
	rowCount        int
	hasHashIDStarts bool
}

// A promptStart contains the first hash id, or a hash of the first tokens, of a row of a session.
type promptStart struct {
	sessionID string
	startHash uint64
}

func newMooncakeDecoder(state *State) Decoder {
	decoder := &mooncakeDecoder{
		nativeDecoder: newNativeDecoder(state),
		body:          requestBody{tokenizedChat: state.newChatBody()},
	}
	decoder.hasAdditions = state.options.Additions
	decoder.sessions, decoder.promptStarts = map[string]bool{}, map[promptStart]bool{}
	decoder.payload.Fields = append(decoder.body.listFields(), decoder.listCommonFields()...)
	decoder.Fields = append(append(decoder.Fields, decoder.body.listInlineFields()...),
		jsonfield.FilterByFirstByte(`"`, jsonfield.NewString(fieldTextInput, &decoder.text)),
		jsonfield.FilterByFirstByte("{", infile.NewObjectField(fieldPayload, &decoder.payload)),
		infile.NewRawField("context_mode", "expected a string", &decoder.contextMode))
	decoder.requiredFields = nil
	return decoder
}

// Scan reads the next object into the decoder.
func (d *mooncakeDecoder) Scan(scanner *jsonscan.Scanner) {
	d.text, d.contextMode, d.isCall = nil, nil, false
	d.body.reset()
	d.nativeDecoder.Scan(scanner)
}

func (d *mooncakeDecoder) Decode(position infile.Position) (requestCount int, err error) {
	switch {
	case d.HasField(FieldInputLength) || d.HasField(FieldPromptTokenIDs):
		requestCount, err = d.nativeDecoder.Decode(position)
	case d.text == nil && d.body.findUnsupportedAPI() != "":
		err = position.Errorf(fieldPayload, "%s", describeUnsupportedAPI(d.body.findUnsupportedAPI()))
	case d.text == nil && d.body.isEmpty():
		requestCount, err = d.nativeDecoder.Decode(position)
	case d.text != nil:
		d.body.setTextPrompt(&d.DecodedRequest, d.text)
		requestCount, err = d.finishCall(position)
	case d.body.countPrompts() != 1:
		err = position.Errorf(fieldPayload, "has %s; expected one per line",
			humanize.FormatCount(d.body.countPrompts(), "prompt"))
	default:
		d.body.setPrompt(&d.DecodedRequest, 0)
		requestCount, err = d.finishCall(position)
	}
	mode, _ := d.contextMode.Text()
	if err == nil && d.SessionID != "" && d.body.isEmpty() && mode != "message_array_with_responses" {
		d.recordPromptStart()
	}
	return requestCount, err
}

// finishCall extends finishRecord for a row that has the parameters of a logged call.
func (d *mooncakeDecoder) finishCall(position infile.Position) (int, error) {
	d.isCall = true
	if d.LoRA.Name == "" {
		d.LoRA.Name = d.LoRA.Path // as in a request body
	}
	if _, err := d.finishRecord(position); err != nil {
		return 0, err
	}
	return d.body.decodeCall(position, 1)
}

func (d *mooncakeDecoder) BuildRequest(index int) *DecodedRequest {
	if d.isCall {
		return d.body.buildChoice(&d.DecodedRequest, index)
	}
	return &d.DecodedRequest
}

// recordPromptStart collects the data for detecting rows that only append to their session's history, as AIPerf's rows
// do.
func (d *mooncakeDecoder) recordPromptStart() {
	const comparedTokens = 8 // about one word of text
	var startHash uint64
	switch {
	case len(d.HashIDs) > 0 && d.hasAdditions:
		return
	case len(d.HashIDs) > 0:
		startHash, d.hasHashIDStarts = d.HashIDs[0], true
	case len(d.PromptTokenIDs) >= comparedTokens:
		for _, token := range d.PromptTokenIDs[:comparedTokens] {
			startHash = startHash<<8 ^ uint64(token)
		}
	default:
		return
	}
	d.rowCount, d.sessions[d.SessionID], d.promptStarts[promptStart{d.SessionID, startHash}] = d.rowCount+1, true, true
}

func (d *mooncakeDecoder) AddWarnings(warnings WarningSink) {
	d.body.addWarnings(warnings)
	laterTurnCount, divergentCount := d.rowCount-len(d.sessions), len(d.promptStarts)-len(d.sessions)
	if 2*divergentCount > laterTurnCount {
		hint := "specify the complete prompt in each row"
		if d.hasHashIDStarts {
			hint = "specify --additions"
		}
		warnings.Add("rows_look_like_additions", "in %s of %s the prompt shares no prefix with any other turn of "+
			"the session. Every row is read as a complete prompt; if rows only append to a history, as AIPerf's do, "+
			"prompts and reuse are both understated, so %s",
			humanize.FormatInt(divergentCount), humanize.FormatCount(laterTurnCount, "later turn"), hint)
	}
}
