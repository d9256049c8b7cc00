package format

import (
	"errors"

	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// The Field constants are the names of the native fields. Other formats use many of the same names.
const (
	FieldID              = "id"
	FieldSessionID       = "session_id"
	FieldParentSessionID = "parent_session_id"
	FieldContinues       = "continues"
	FieldTimestamp       = "timestamp"
	FieldTimeUnit        = "timestamp_unit"
	FieldResolution      = "timestamp_resolution"
	FieldLaterChoice     = "later_choice"
	FieldReuseOutput     = "reuse_output"
	FieldDelay           = "delay"
	FieldAfter           = "after"
	FieldInputLength     = "input_length"
	FieldOutputLength    = "output_length"
	FieldHashIDs         = "hash_ids"
	FieldBlockSize       = "trace_block_size"
	FieldPromptTokenIDs  = "prompt_token_ids"
	FieldOutputTokenIDs  = "output_token_ids"
	FieldPrivateTokens   = "private_tokens"
	FieldSystemTokens    = "system_tokens"
	FieldPriority        = "priority"
	FieldCacheSalt       = "cache_salt"
	FieldExtraKey        = "extra_key"
	FieldCachedTokens    = "cached_tokens"
	FieldReplica         = "replica"
)

// UnitTokens and UnitBytes are the values of a record's unit field and of trace.Summary.Unit.
const (
	UnitTokens = "tokens"
	UnitBytes  = hashinput.UnitBytes
)

// UnitMillis is the only value of timestamp_unit.
const UnitMillis = "ms"

func (r *DecodedRequest) newIDField(fieldName string) infile.Field {
	return jsonfield.TrackPresence(&r.HasID,
		jsonfield.NewScalar(fieldName, "expected a unique string", &r.ID, jsonscan.Value.ParseIdentifier))
}

func (r *DecodedRequest) newPromptLengthField(fieldName string) infile.Field {
	return jsonfield.NewScalar(
		fieldName,
		"expected the number of prompt tokens",
		&r.InputLength,
		infile.ParseTokenCount,
	)
}

func (r *DecodedRequest) newOutputLengthField(fieldName string) infile.Field {
	return jsonfield.TrackPresence(
		&r.HasOutputLength,
		jsonfield.NewScalar(
			fieldName,
			"expected the number of generated tokens",
			&r.OutputLength,
			infile.ParseTokenCount,
		),
	)
}

func (r *DecodedRequest) newCachedTokensField(fieldName string) infile.Field {
	return jsonfield.TrackPresence(&r.HasCachedTokens, jsonfield.NewScalar(fieldName,
		"expected the number of tokens that the server reported as cached", &r.CachedTokens, infile.ParseTokenCount))
}

func (r *DecodedRequest) newTimeField(
	fieldName, hint string,
	parseTime func(jsonscan.Value) (int64, error),
) infile.Field {
	return jsonfield.TrackPresence(&r.HasTimestamp, jsonfield.NewScalar(fieldName, hint, &r.TimestampMicros, parseTime))
}

func (r *DecodedRequest) newHashIDsField(fieldName string) infile.Field {
	return infile.Field{
		Name: fieldName,
		Hint: "expected a list of 64-bit integers",
		Scan: func(scanner *jsonscan.Scanner) {
			r.HasHashIDs = true
			r.HashIDs = scanner.ReadIntegers(r.HashIDs[:0], limits.MaxRequestTokens, jsonscan.Value.ParseBits64)
		},
	}
}

// listCommonFields returns the fields that native records and logged request bodies have in common.
func (r *DecodedRequest) listCommonFields() []infile.Field {
	return []infile.Field{
		r.newOutputLengthField(FieldOutputLength),
		jsonfield.NewLabel(FieldSessionID, &r.SessionID),
		jsonfield.TrackPresence(&r.HasDelay,
			jsonfield.NewScalar(FieldDelay, "expected milliseconds, 0 or more", &r.DelayMicros, infile.ParseMillis)),
		jsonfield.NewScalar(FieldPriority, "expected an integer", &r.Priority, jsonscan.Value.ParseInt),
		jsonfield.NewLabel(FieldCacheSalt, &r.CacheSalt),
		jsonfield.FilterByFirstByte(`"0123456789`, jsonfield.NewLabel(FieldReplica, &r.Replica)),
		jsonfield.NewLabel(FieldExtraKey, &r.ExtraKey),
		newMessageModeField("message_mode"),
		newMessageModeField("assistant_responses"),
	}
}

// newMessageModeField returns a field that rejects the values with which AIPerf marks a row as an incomplete prompt.
func newMessageModeField(fieldName string) infile.Field {
	return infile.Field{Name: fieldName, Hint: "specify the complete prompt in each request",
		Scan: func(scanner *jsonscan.Scanner) {
			mode := scanner.ReadValue()
			if text, _ := mode.Text(); text == "delta" || text == "live" {
				scanner.RejectValue("%s means that the line only appends to its session's history", mode.Quote())
			}
		}}
}

func newBlockSizeField(fieldName string, destination *int) infile.Field {
	return jsonfield.NewScalar(fieldName, "expected the number of tokens per hash id", destination,
		func(value jsonscan.Value) (int, error) {
			blockSize, err := infile.ParseTokenCount(value)
			if err == nil && blockSize == 0 {
				err = errors.New("is not positive")
			}
			return blockSize, err
		})
}

func newTokensField(fieldName string, destination *[]int64) infile.Field {
	return infile.Field{Name: fieldName, Hint: "expected a list of token ids, each 0 or more",
		Scan: func(scanner *jsonscan.Scanner) {
			*destination = scanner.ReadIntegers((*destination)[:0], limits.MaxRequestTokens, infile.ParseTokenID)
		}}
}
