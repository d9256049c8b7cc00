package config

import (
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace"
)

// Conversion contains the options of kvlens trace convert.
type Conversion struct {
	Reader ReaderOptions
	Target trace.Target
}

var targetFlags = newGroup("Output", 0, flagTable[trace.Target]{{
	name:  "to",
	usage: choicesPlaceholder,
	value: bindField(newChoiceType(trace.TargetFormats), func(t *trace.Target) *string { return &t.Format }),
}, {
	name:  "anonymize",
	usage: "write salted block ids instead of text, tokens and names",
	value: bindField(flagvalue.NewBool, func(t *trace.Target) *bool { return &t.Anonymize }),
}, {
	name:   blockSizeFlagName,
	usage:  "tokens per hash id in the output (default: the trace's block size; 16 for tokens or text)",
	value:  bindField(newCountType(1, limits.MaxRequestTokens), func(t *trace.Target) *int { return &t.BlockSize }),
	traits: vllmNameConflict,
}})

// DefaultConversion returns the options of a conversion without flags.
func DefaultConversion() Conversion {
	return Conversion{Reader: defaultReaderOptions(), Target: trace.Target{Format: trace.TargetFormats()[0]}}
}

// Flags returns the flags that set c.
func (c *Conversion) Flags() []flagvalue.Flag {
	return slices.Concat(
		traceFlags.bind(&c.Reader), c.Reader.Text.Flags(), targetFlags.bind(&c.Target), traceSizeFlags.bind(&c.Reader),
	)
}
