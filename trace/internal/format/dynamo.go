package format

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

var dynamoFormat = Format{
	Name: "dynamo",
	Matches: func(sample *Sample) bool {
		return sample.HasValuePrefix("schema", `"dynamo.`) ||
			sample.HasValuePrefix("event", "{") && sample.parseObject("event").HasValuePrefix("schema", `"dynamo.`)
	},
	requirement:    `event.schema, or schema, starting with "dynamo."`,
	typicalFields:  []string{"event", "schema", "event_type", "agent_context", "request"},
	IsRequestLog:   true,
	UsesMillis:     true,
	BlockSizeField: "request.replay." + FieldBlockSize,
	NewDecoder:     newDynamoDecoder,
	Link:           linkByEndTimes,
}

// A dynamoDecoder reads one event per record, with or without an envelope.
type dynamoDecoder struct {
	objectDecoder
	event, context, call, replay infile.Object
	dynamoEvent
}

type dynamoEvent struct {
	eventType                        string
	model                            jsonscan.Value
	hasCall, hasInputTokens          bool
	durationMicros                   int64
	replayLength                     int
	hasReplayLength                  bool
	trajectoryID, parentTrajectoryID string // the older schema's names for sessions
}

func newDynamoDecoder(state *State) Decoder {
	decoder := new(dynamoDecoder)
	decoder.replay.Fields = []infile.Field{
		newBlockSizeField(FieldBlockSize, &decoder.TraceBlockSize), decoder.newHashIDsField("input_sequence_hashes"),
		jsonfield.TrackPresence(&decoder.hasReplayLength,
			jsonfield.NewScalar(FieldInputLength, "expected the number of prompt tokens", &decoder.replayLength,
				infile.ParseTokenCount)),
	}
	decoder.call.Fields = []infile.Field{
		decoder.newIDField("request_id"),
		jsonfield.TrackPresence(&decoder.hasInputTokens, decoder.newPromptLengthField("input_tokens")),
		decoder.newOutputLengthField("output_tokens"),
		decoder.newCachedTokensField(FieldCachedTokens),
		state.TimeParser.newMillisField(&decoder.DecodedRequest, "request_received_ms"),
		jsonfield.NewScalar("total_time_ms", "expected milliseconds, 0 or more", &decoder.durationMicros,
			infile.ParseMillis),
		infile.NewObjectField("replay", &decoder.replay),
		jsonfield.NewRaw(fieldModel, &decoder.model),
	}
	decoder.context.Fields = []infile.Field{
		jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
		jsonfield.NewLabel(FieldParentSessionID, &decoder.ParentSessionID),
		jsonfield.NewLabel("trajectory_id", &decoder.trajectoryID),
		jsonfield.NewLabel("parent_trajectory_id", &decoder.parentTrajectoryID),
	}
	decoder.event.Fields = []infile.Field{
		jsonfield.NewLabel("event_type", &decoder.eventType), infile.NewObjectField("agent_context", &decoder.context),
		jsonfield.TrackPresence(&decoder.hasCall, infile.NewObjectField("request", &decoder.call)),
	}
	decoder.Fields = append(slices.Clone(decoder.event.Fields), infile.NewObjectField("event", &decoder.event))
	return decoder
}

// Scan reads the next object into the decoder.
func (d *dynamoDecoder) Scan(scanner *jsonscan.Scanner) {
	d.dynamoEvent = dynamoEvent{}
	d.objectDecoder.Scan(scanner)
}

func (d *dynamoDecoder) Decode(position infile.Position) (int, error) {
	switch {
	case d.eventType == "":
		return 0, position.Errorf("event_type", "is missing; expected unmodified Dynamo events")
	case d.eventType != "request_end":
		return 0, nil
	case !d.hasCall:
		return 0, position.Errorf("request", "is missing; expected unmodified Dynamo events")
	case !d.HasTimestamp:
		return 0, position.Errorf("request.request_received_ms",
			"is missing; expected the arrival time in Unix milliseconds")
	case !d.hasInputTokens && !d.hasReplayLength:
		return 0, position.Errorf("request.input_tokens", "is missing; expected the number of prompt tokens")
	case d.HasHashIDs && d.TraceBlockSize == 0:
		return 0, position.Errorf("request.replay."+FieldBlockSize,
			"is missing; expected the number of tokens per hash")
	case !d.hasInputTokens:
		d.InputLength = d.replayLength
	case d.HasHashIDs && d.hasReplayLength:
		d.PrivateTokens = max(d.InputLength-d.replayLength, 0)
	}
	// In the older schema, session_id identifies an entire run, which has many trajectories.
	d.SessionID = cmp.Or(d.trajectoryID, d.SessionID)
	d.ParentSessionID = cmp.Or(d.parentTrajectoryID, d.ParentSessionID)
	d.CallInfo = callInfo{IsLogged: true, model: parseModelName(d.model)}
	d.lifetime = lifetime{
		hasEnd: true, arrivalMicros: d.TimestampMicros, endMicros: d.TimestampMicros + d.durationMicros,
	}
	return 1, nil
}
