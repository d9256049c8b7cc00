package format

import (
	"errors"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

var nativeFormat = Format{
	Name: NameNative, Family: NameNative,
	Matches: func(sample *Sample) bool {
		return sample.HasFields(FieldPromptTokenIDs) || sample.HasFields(FieldID, FieldInputLength)
	},
	requirement: "id, and input_length or prompt_token_ids",
	typicalFields: []string{
		FieldID, FieldTimestamp, FieldInputLength, FieldOutputLength, FieldHashIDs, FieldPromptTokenIDs, FieldAfter,
	},
	columns: []infile.Column{
		{Name: FieldTimestamp, Kind: infile.DecimalCell}, {Name: FieldDelay, Kind: infile.DecimalCell},
		{Name: FieldSessionID, Kind: infile.IdentifierCell},
		{Name: FieldReplica, Kind: infile.IdentifierCell},
		{Name: FieldInputLength, Kind: infile.CountCell}, {Name: FieldOutputLength, Kind: infile.CountCell},
		{Name: FieldHashIDs, Kind: infile.ListCell}, {Name: FieldAfter, Kind: infile.ListCell},
		{Name: FieldPromptTokenIDs, Kind: infile.ListCell}, {Name: FieldOutputTokenIDs, Kind: infile.ListCell},
	},
	UsesMillis: true,
	NewDecoder: func(state *State) Decoder { return newNativeDecoder(state) },
}

type nativeDecoder struct {
	objectDecoder
	// In Dynamo's agentic rows, requestID replaces id, and toolWaitMicros is added to delay.
	requestID      jsonscan.Value
	toolWaitMicros int64
}

func newNativeDecoder(state *State) *nativeDecoder {
	decoder := new(nativeDecoder)
	newAfterField := func(fieldName string) infile.Field {
		return infile.Field{
			Name: fieldName, Hint: "expected a list of request ids",
			Scan: func(scanner *jsonscan.Scanner) {
				decoder.After = scanner.ReadIdentifiers(decoder.After, limits.MaxRequestTokens)
			},
		}
	}
	decoder.Fields = slices.Concat([]infile.Field{
		decoder.newIDField(FieldID),
		state.TimeParser.newMillisField(&decoder.DecodedRequest, FieldTimestamp),
		decoder.newPromptLengthField(FieldInputLength),
		decoder.newHashIDsField(FieldHashIDs),
		newTokensField(FieldPromptTokenIDs, &decoder.PromptTokenIDs),
	}, decoder.listCommonFields(), []infile.Field{
		newAfterField(FieldAfter),
		newBlockSizeField(FieldBlockSize, &decoder.TraceBlockSize),
		newTokensField(FieldOutputTokenIDs, &decoder.OutputTokenIDs),
		jsonfield.NewLabel(FieldParentSessionID, &decoder.ParentSessionID),
		jsonfield.FilterByFirstByte(`"`, jsonfield.NewLabel(FieldContinues, &decoder.Continues)),
		jsonfield.NewScalar(FieldPrivateTokens, "expected the number of trailing prompt tokens that have no id",
			&decoder.PrivateTokens, infile.ParseTokenCount),
		jsonfield.NewScalar(FieldSystemTokens,
			"expected the number of leading prompt tokens that are tools and system messages", &decoder.SystemTokens,
			infile.ParseTokenCount),
		hashinput.NewUnitField(&decoder.Bytes),
		decoder.newCachedTokensField(FieldCachedTokens),
		jsonfield.NewScalar(FieldResolution, "expected milliseconds, up to one hour",
			&decoder.TimestampResolutionMicros,
			parseResolution),
		state.TimeParser.newTimeUnitField(),
		jsonfield.NewScalar(FieldReuseOutput, "expected true or false", &decoder.ReuseOutput, parseBoolean),
		jsonfield.NewScalar(FieldLaterChoice, "expected true or false", &decoder.LaterChoice, parseBoolean),
		infile.NewRawField("request_id", "expected a string", &decoder.requestID),
		newAfterField("wait_for"),
		jsonfield.NewScalar("tool_wait_ms", "expected milliseconds, 0 or more", &decoder.toolWaitMicros,
			infile.ParseMillis),
	}, hashinput.NewExtrasFields(&decoder.LoRA, &decoder.Media, &decoder.Embeds))
	if !state.options.ForHashes {
		decoder.requiredFields = []string{FieldOutputLength}
	}
	return decoder
}

// Scan reads the next object into the decoder.
func (d *nativeDecoder) Scan(scanner *jsonscan.Scanner) {
	d.requestID, d.toolWaitMicros = nil, 0
	d.objectDecoder.Scan(scanner)
}

func (d *nativeDecoder) Decode(position infile.Position) (int, error) {
	switch hasTokenIDs := d.HasField(FieldPromptTokenIDs); {
	case !hasTokenIDs && !d.HasField(FieldInputLength):
		return 0, position.Errorf(FieldInputLength,
			"is missing, as is prompt_token_ids; expected the number of prompt tokens")
	case hasTokenIDs && d.HasField(FieldInputLength) && d.InputLength != len(d.PromptTokenIDs):
		return 0, hashinput.NewLengthMismatchError(position, d.InputLength, len(d.PromptTokenIDs))
	case hasTokenIDs:
		d.InputLength, d.HashIDs, d.HasHashIDs = len(d.PromptTokenIDs), d.HashIDs[:0], false
	}
	return d.finishRecord(position)
}

// finishRecord validates a record whose prompt has been set.
func (d *nativeDecoder) finishRecord(position infile.Position) (int, error) {
	if id, err := d.requestID.ParseIdentifier(); err == nil && !d.HasID {
		d.ID, d.HasID = id, true
	}
	if d.toolWaitMicros > 0 {
		d.DelayMicros, d.HasDelay = min(d.DelayMicros+d.toolWaitMicros, limits.MaxTimestampMicros), true
	}
	if d.LoRA.Name == "" {
		d.LoRA = hashchain.LoRA{}
	}
	d.SystemTokens = min(d.SystemTokens, d.InputLength)
	switch {
	case d.PrivateTokens > d.InputLength:
		return 0, position.Errorf(FieldPrivateTokens,
			"is %d, but the prompt has only %d tokens; decrease private_tokens",
			d.PrivateTokens, d.InputLength)
	case d.Embeds.RowBytes > 0 && !d.HasField(FieldPromptTokenIDs):
		return 0, position.Errorf(hashinput.FieldEmbeds,
			"requires prompt_token_ids; specify one id per row, all 0 if the prompt has only embeddings")
	}
	if err := hashinput.AddErrorPosition(d.Extras().Check(d.InputLength), position); err != nil {
		return 0, err
	}
	return 1, nil
}

// parseBoolean parses a JSON boolean or a string, since a CSV cell is converted to a string.
func parseBoolean(rawValue jsonscan.Value) (bool, error) {
	value, err := strconv.ParseBool(string(rawValue.AppendText(nil)))
	if err != nil {
		return false, errors.New("is not a boolean")
	}
	return value, nil
}
