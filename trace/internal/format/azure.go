package format

import (
	"github.com/kvlens/kvlens/internal/fileio/infile"
)

const azureTime, azureInput, azureOutput = "TIMESTAMP", "ContextTokens", "GeneratedTokens"

// Azure is the CSV format of the Azure LLM inference traces.
var Azure = Format{
	Name:          "azure",
	Matches:       func(sample *Sample) bool { return sample.HasFields("contexttokens") },
	requirement:   "the column " + azureInput,
	typicalFields: []string{FieldTimestamp, "contexttokens", "generatedtokens"},
	columns: []infile.Column{
		{Name: azureInput, Kind: infile.CountCell}, {Name: azureOutput, Kind: infile.CountCell},
	},
	NewDecoder: newAzureDecoder,
}

func newAzureDecoder(state *State) Decoder {
	decoder := new(objectDecoder)
	decoder.Fields = []infile.Field{
		decoder.newTimeField(azureTime, dateHint, state.TimeParser.newArrivalParser(&decoder.DecodedRequest)),
		decoder.newPromptLengthField(azureInput), decoder.newOutputLengthField(azureOutput),
	}
	decoder.requiredFields = []string{azureTime, azureInput, azureOutput}
	return decoder
}
