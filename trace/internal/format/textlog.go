package format

import (
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

const fieldInput, fieldOutput = "input", "output"

var textLogFormat = Format{
	Name:          "text-log",
	Matches:       func(sample *Sample) bool { return sample.HasValuePrefix(fieldInput, `"`) },
	requirement:   "input that is a string",
	typicalFields: []string{fieldInput, fieldOutput, FieldTimestamp},
	IsRequestLog:  true,
	UsesMillis:    true,
	NewDecoder:    newTextLogDecoder,
}

// A textLogDecoder reads one prompt and its reply per record.
type textLogDecoder struct {
	objectDecoder
	input, output jsonscan.Value
	body          requestBody
}

func newTextLogDecoder(state *State) Decoder {
	decoder := &textLogDecoder{body: requestBody{tokenizedChat: state.newChatBody()}}
	decoder.Fields = []infile.Field{
		jsonfield.NewString(fieldInput, &decoder.input),
		jsonfield.NewString(fieldOutput, &decoder.output),
		jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
		state.TimeParser.newLogTimeField(&decoder.DecodedRequest),
		decoder.newOutputLengthField(FieldOutputLength),
		jsonfield.NewRaw(fieldModel, &decoder.body.call.model),
		jsonfield.NewLabel(FieldCacheSalt, &decoder.CacheSalt),
		jsonfield.NewLabel(FieldExtraKey, &decoder.ExtraKey),
	}
	decoder.requiredFields = []string{fieldInput}
	return decoder
}

// Scan reads the next object into the decoder.
func (d *textLogDecoder) Scan(scanner *jsonscan.Scanner) {
	d.output = nil
	d.body.reset()
	d.objectDecoder.Scan(scanner)
}

func (d *textLogDecoder) Decode(position infile.Position) (int, error) {
	d.body.setTextPrompt(&d.DecodedRequest, d.input)
	// The output field is parsed as an event stream or as reply text, never as a JSON response.
	output, call := string(d.output.AppendText(nil)), &d.body.call
	call.response = chat.ParseEventStream(output)
	if call.response == nil {
		call.response = chat.NewTextResponse(output)
	}
	return call.decodeCall(position, 1)
}

func (d *textLogDecoder) BuildRequest(index int) *DecodedRequest {
	request := d.body.buildChoice(&d.DecodedRequest, index)
	if request.ChatRequest == nil {
		reply := d.body.call.response.ReplyText(index)
		if !request.HasOutputLength {
			request.OutputLength = len(reply)
		}
		d.OutputTokenIDs = appendByteTokens(d.OutputTokenIDs[:0], []byte(reply))
		request.OutputTokenIDs = d.OutputTokenIDs
	}
	return request
}
