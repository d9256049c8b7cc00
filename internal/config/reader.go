package config

import (
	"strconv"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/trace"
)

// ReaderOptions are the options with which traces are read. Options.Tokenizer is nil, because BuildTraceOptions loads
// the tokenizer from Text on demand.
type ReaderOptions struct {
	trace.Options
	Text TextOptions
}

func defaultReaderOptions() ReaderOptions { return ReaderOptions{Copies: 1} }

// BuildTraceOptions returns the options of a trace reader, with the tokenizer.
func (r ReaderOptions) BuildTraceOptions(purpose chat.Purpose) (_ trace.Options, err error) {
	r.Tokenizer, err = r.Text.NewTokenizer(purpose)
	return r.Options, err
}

// CacheKey returns a key that is equal for options that load the same trace.
func (r ReaderOptions) CacheKey() string {
	var directoryPath string
	if directory := r.Text.selectDirectory(); directory != nil {
		// Encoding the directory would read its files to compute their digest.
		directoryPath, r.Text.tokenizerDirectory = directory.Path(), nil
	}
	flagsJSON := EncodeFlags(replayReaderFlags.bind(&r))
	return string(flagsJSON) + strconv.FormatBool(r.Text.isTemplateMissing) + directoryPath
}

// withModel returns a copy of r with the tokenizer that the model's directory implies.
func (r ReaderOptions) withModel(hardware *Hardware) ReaderOptions {
	r.Text.modelDirectory = hardware.modelDirectory
	return r
}

// resolve returns a copy of r with the values that depend on the trace.
func (r ReaderOptions) resolve(input trace.Summary) ReaderOptions {
	r.Text = r.Text.resolve(input)
	r.SplitByModel, r.MergeModels = input.SplitByModel, !input.SplitByModel
	r.TraceBlockSize = input.TraceBlockSize
	if r.Format == input.DetectedFormat {
		r.Format = "" // the flag had no effect
	}
	return r
}
