package format

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

type usageRecord struct {
	Time  jsontext.Value `json:"time"`
	Usage struct {
		InputTokens tokenCount `json:"input_tokens"`
	} `json:"usage"`
}

// decodeUsageRecord decodes recordJSON as the decoder of a format with a usageRecord would.
func decodeUsageRecord(recordJSON string) (*DecodedRequest, error) {
	decoder := newStructDecoder[usageRecord]("time")
	position := infile.Position{File: "usage.jsonl", Line: 1}
	if err := jsonscan.Value(recordJSON).ScanWith(decoder.Scan); err != nil {
		return nil, position.WrapScanError(err, &decoder)
	}
	record, err := decoder.unmarshalRecord(position)
	if err != nil {
		return nil, err
	}
	decoder.InputLength = int(record.Usage.InputTokens)
	err = new(timestampParser).setTimestamp(&decoder.DecodedRequest, "time", record.Time, position)
	return decoder.BuildRequest(0), err
}

func TestStructDecoderAcceptsLogSyntax(t *testing.T) {
	for recordJSON, expectedTokens := range map[string]int{
		`{"time":1780000000,"usage":{"input_tokens":9}}`:                             9,
		`{"time":1780000000,"usage":{"input_tokens":9,"inputTokens":77}}`:            9,
		`{"time":1780000000,"usage":{"input_tokens":9,"input_tokens":null}}`:         9,
		`{"time":1780000000,"usage":{"input_tokens":9},"usage":null}`:                9,
		`{"TIME":"2026-05-28T20:26:40Z","usage":{"input_tokens":"9"}}`:               9,
		`{"time":1780000000,"note":"\ud83d","note":1,"usage":{"input_tokens":null}}`: 0,
	} {
		request, err := decodeUsageRecord(recordJSON)
		if err != nil || request.InputLength != expectedTokens || request.TimestampMicros != 1780000000e6 {
			t.Errorf("%s: got %+v and %v, expected %d tokens", recordJSON, request, err, expectedTokens)
		}
	}
}

func TestStructDecoderErrorsNameTheField(t *testing.T) {
	for recordJSON, expected := range map[string]string{
		`{"usage":{}}`:                                    "line 1: time: is missing",
		`{"time":"noon"}`:                                 "line 1: time: is not a date",
		`{"time":1780000000,"usage":[]}`:                  "line 1: usage: has an invalid type or value",
		`{"time":1780000000,"usage":{"input_tokens":-1}}`: "line 1: usage.input_tokens: is negative",
		`{"time":1780000000,"score":NaN}`:                 "line 1: the record is not standard JSON",
	} {
		if _, err := decodeUsageRecord(recordJSON); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", recordJSON, err, expected)
		}
	}
}
