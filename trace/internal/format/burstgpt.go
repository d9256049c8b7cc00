package format

import (
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

const (
	burstTime    = "Timestamp"
	burstInput   = "Request tokens"
	burstOutput  = "Response tokens"
	burstElapsed = "Elapsed time"
)

var burstGPTFormat = Format{
	Name:          "burstgpt",
	Matches:       func(sample *Sample) bool { return sample.HasFields("request tokens") },
	requirement:   "the column " + burstInput,
	typicalFields: []string{FieldTimestamp, "request tokens", "response tokens", "log type", "total tokens"},
	columns: []infile.Column{
		{Name: burstInput, Kind: infile.CountCell}, {Name: burstOutput, Kind: infile.CountCell},
		{Name: burstElapsed, Kind: infile.DecimalCell},
	},
	NewDecoder: newBurstGPTDecoder,
	Link: func(requests *Buffer) error {
		// Only newer files record end times, and a row of such a file may omit the end time.
		hasEndTimes := false
		for request := range requests.All() {
			hasEndTimes = hasEndTimes || request.lifetime.hasEnd
		}
		for request := range requests.All() {
			request.lifetime.hasEnd = hasEndTimes
		}
		return linkByEndTimes(requests)
	},
}

type burstGPTDecoder struct {
	objectDecoder
	elapsedMicros int64
	failedCount   int
}

func newBurstGPTDecoder(state *State) Decoder {
	decoder := new(burstGPTDecoder)
	decoder.Fields = []infile.Field{
		state.TimeParser.newSecondsField(&decoder.DecodedRequest, burstTime), decoder.newPromptLengthField(burstInput),
		decoder.newOutputLengthField(burstOutput),
		// FieldSessionID is the normalized form of the CSV header "Session ID".
		jsonfield.NewLabel("Session ID", &decoder.SessionID), jsonfield.NewLabel(FieldSessionID, &decoder.SessionID),
		jsonfield.TrackPresence(&decoder.lifetime.hasEnd,
			jsonfield.NewScalar(burstElapsed, "expected seconds, 0 or more", &decoder.elapsedMicros,
				infile.ParseSeconds)),
	}
	decoder.requiredFields = []string{burstTime, burstInput, burstOutput}
	return decoder
}

// Scan reads the next object into the decoder.
func (d *burstGPTDecoder) Scan(scanner *jsonscan.Scanner) {
	d.elapsedMicros = 0
	d.objectDecoder.Scan(scanner)
}

func (d *burstGPTDecoder) Decode(infile.Position) (int, error) {
	d.lifetime.arrivalMicros, d.lifetime.endMicros = d.TimestampMicros, d.TimestampMicros+d.elapsedMicros
	if d.OutputLength == 0 {
		d.failedCount++
	}
	return 1, nil
}

func (d *burstGPTDecoder) AddWarnings(warnings WarningSink) {
	if d.failedCount > 0 {
		warnings.Add("failed_requests", "kept %s with no response tokens, which failed on the recorded server",
			humanize.FormatCount(d.failedCount, "request"))
	}
}
