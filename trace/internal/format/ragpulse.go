package format

import (
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
)

var ragPulseFormat = Format{
	Name:        "ragpulse",
	Matches:     func(sample *Sample) bool { return sample.HasValuePrefix(FieldHashIDs, "{") },
	requirement: "hash_ids that is an object",
	NewDecoder:  newRAGPulseDecoder,
}

// newRAGPulseDecoder returns a decoder that reads lengths only, since the hash ids identify documents of any length
// and not blocks.
func newRAGPulseDecoder(state *State) Decoder {
	decoder := new(objectDecoder)
	decoder.Fields = []infile.Field{
		state.TimeParser.newSecondsField(&decoder.DecodedRequest, FieldTimestamp),
		decoder.newPromptLengthField(FieldInputLength),
		decoder.newOutputLengthField(FieldOutputLength),
		jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
	}
	decoder.requiredFields = []string{FieldTimestamp, FieldInputLength, FieldOutputLength}
	return decoder
}
