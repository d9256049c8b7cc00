package format

import (
	"time"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/dateparse"
)

const traceLabInput, traceLabOutput, traceLabEvents = "input_tokens_total", "output_tokens", "timing_events"

var traceLabFormat = Format{
	Name:          "tracelab",
	Matches:       func(sample *Sample) bool { return sample.HasFields(traceLabInput) },
	requirement:   traceLabInput,
	typicalFields: []string{traceLabInput, traceLabOutput, "prefix_tokens", traceLabEvents, "round_index"},
	NewDecoder:    newTraceLabDecoder,
	Link:          linkByEndTimes,
}

// A traceLabDecoder reads one model call per record, and derives the arrival and end from the call's events.
type traceLabDecoder struct {
	objectDecoder
	// firstEventTime, lastInputTime and lastOutputTime are noTime if the record has no event of that kind.
	firstEventTime, lastInputTime, lastOutputTime dateparse.ParsedTime
	// resolution is the finest resolution of the event times.
	resolution time.Duration
}

var noTime = dateparse.NewParsedTime(-1)

func newTraceLabDecoder(state *State) Decoder {
	decoder := new(traceLabDecoder)
	var eventType string
	var eventTime dateparse.ParsedTime
	parseEventTime := func(value jsonscan.Value) (dateparse.ParsedTime, error) {
		parsedTime, resolution, err := state.TimeParser.parseTime(value)
		decoder.resolution = min(decoder.resolution, resolution)
		return parsedTime, err
	}
	event := &infile.Object{Fields: []infile.Field{
		jsonfield.NewLabel("event_type", &eventType),
		jsonfield.NewScalar(FieldTimestamp, dateHint, &eventTime, parseEventTime),
	}}
	decoder.Fields = []infile.Field{
		jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
		decoder.newPromptLengthField(traceLabInput),
		decoder.newOutputLengthField(traceLabOutput),
		decoder.newCachedTokensField("prefix_tokens"),
		jsonfield.NewList(traceLabEvents, "expected a list of events, at least one with a timestamp", event,
			func() { eventType, eventTime = "", noTime },
			func(*jsonscan.Scanner) { decoder.addEvent(eventType, eventTime) }),
	}
	decoder.requiredFields = []string{traceLabInput, traceLabOutput}
	return decoder
}

func (d *traceLabDecoder) addEvent(eventType string, eventTime dateparse.ParsedTime) {
	if d.firstEventTime == noTime {
		d.firstEventTime = eventTime
	}
	switch eventType {
	case "user_message", "tool_result":
		d.lastInputTime = d.lastInputTime.Max(eventTime)
	case "reasoning", "text", "tool_call":
		d.lastOutputTime = d.lastOutputTime.Max(eventTime)
	}
}

// Scan reads the next object into the decoder.
func (d *traceLabDecoder) Scan(scanner *jsonscan.Scanner) {
	d.firstEventTime, d.lastInputTime, d.lastOutputTime, d.resolution = noTime, noTime, noTime, time.Minute
	d.objectDecoder.Scan(scanner)
	if d.firstEventTime == noTime {
		d.RejectField(scanner, traceLabEvents, "has no event with a timestamp")
	}
}

func (d *traceLabDecoder) Decode(infile.Position) (int, error) {
	arrivalTime := d.lastInputTime
	if arrivalTime == noTime {
		arrivalTime = d.firstEventTime
	}
	endTime := d.lastOutputTime.Max(arrivalTime)
	if arrivalTime.IsAmbiguous() || endTime.IsAmbiguous() {
		*d.ensureAmbiguousDates() = ambiguousDates{arrivalTime, endTime}
	}
	d.TimestampMicros, d.HasTimestamp = arrivalTime[dateparse.DayFirst], true
	d.TimestampResolutionMicros = d.resolution.Microseconds()
	d.lifetime = lifetime{hasEnd: true, arrivalMicros: d.TimestampMicros, endMicros: endTime[dateparse.DayFirst]}
	return 1, nil
}
