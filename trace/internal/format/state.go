package format

import (
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
)

// Options are the reader options that affect decoding. trace.Options documents the fields with the same names.
type Options struct {
	Format, TimestampUnit, DateOrder                  string
	Additions, MarkerIsEnd, SplitByModel, MergeModels bool
	// Encoder is nil if text is counted in bytes.
	Encoder *chat.Encoder
	// ForHashes is set if only block hashes are computed, which need neither timestamps nor output lengths.
	ForHashes bool
}

// A State is shared by the Decoder of a trace and the reader that calls the Decoder.
type State struct {
	options    Options
	TimeParser timestampParser
	Calls      callTracker
	// log converts the lines of a vLLM log to records, before the format is detected.
	log *vllmLog
}

// NewState returns the state for decoding records, and configures records to accept CSV tables and vLLM logs.
func NewState(records *infile.RecordReader, options Options) *State {
	log := newVLLMLog(records, options.Format == VLLMLog.Name)
	records.Columns, records.LogFormat = listTableColumns(), log
	return &State{options: options, TimeParser: newTimestampParser(&options), log: log}
}

// CheckLog returns an error if the input is a vLLM log that omits the prompts of most requests.
func (s *State) CheckLog() error { return s.log.checkMissingPrompts() }

// newChatBody returns an empty chat body, or nil if text is counted in bytes.
func (s *State) newChatBody() *chat.Body {
	if s.options.Encoder == nil {
		return nil
	}
	return s.options.Encoder.NewBody()
}
