package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A Target describes the output of [Convert]. The zero value selects the native format.
type Target struct {
	// Format is one of [TargetFormats], or empty for native.
	Format string
	// BlockSize is the number of tokens that one written hash id represents. If BlockSize is 0, the trace's block size
	// is used, which is 16 for tokens or text. In Mooncake's format, the default is 512 for a trace with lengths only.
	BlockSize int
	// Anonymize omits all text, tokens and names. Mooncake's format never contains these values.
	Anonymize bool

	// ReplayArrivals, if set, returns the ArrivalMicros of each request in a replay of a trace. Mooncake's format uses
	// these times for the requests that have dependencies and no timestamp. If ReplayArrivals is nil, response times
	// are assumed to be 0.
	ReplayArrivals func(context.Context, *Trace) ([]int64, error)
	// OnBlockSize, if set, is called with the block size of Mooncake's format, which the file does not record.
	OnBlockSize func(blockSize int)
}

// TargetFormats returns the names of the formats that can be written.
func TargetFormats() []string { return []string{format.NameNative, format.NameMooncake} }

// Convert reads a trace as [Load] does, and then writes the trace to output with one Write call per line. It returns
// warnings about the input and about the information that the target format loses. The native format is lossless
// unless target.Anonymize is set.
func Convert(ctx context.Context, reader *Reader, output io.Writer, target Target) ([]Warning, error) {
	defer func() { _ = reader.Close() }() // Close cannot fail
	warnings, err := convertTrace(ctx, reader, output, target)
	return warnings, convertError(err)
}

func convertTrace(ctx context.Context, reader *Reader, output io.Writer, target Target) ([]Warning, error) {
	switch formatName := cmp.Or(target.Format, format.NameNative); {
	case target.BlockSize < 0 || target.BlockSize > limits.MaxRequestTokens:
		return nil, fmt.Errorf("the block size is %d; it must be from 1 to %s", target.BlockSize,
			humanize.FormatInt(limits.MaxRequestTokens))
	case formatName == format.NameMooncake:
		return writeMooncake(ctx, reader, output, target)
	case formatName != format.NameNative:
		return nil, fmt.Errorf("cannot write the format %s; use native or mooncake", humanize.QuoteInput(formatName))
	case target.Anonymize:
		return writeAnonymous(ctx, reader, output, target.BlockSize)
	case target.BlockSize != 0:
		return nil, fmt.Errorf("--block-size requires --to %s or --anonymize, since the native format keeps the "+
			"trace's block size; remove --block-size", format.NameMooncake)
	}
	traceLoader, err := readAllRequests(ctx, reader, true)
	if errors.As(err, new(allRejectedError)) {
		return reader.Warnings(), nil
	} else if err != nil {
		return nil, err
	}
	writer := NewWriter(output)
	keepsResolution := reader.files.timestamps.resolutionMicros > 0 &&
		(reader.options.Copies > 1 || len(traceLoader.findTiedArrivals()) > 0)
	err = traceLoader.yieldCopies(ctx, reader.options.Copies, func(request *format.DecodedRequest) error {
		if !keepsResolution { // the resolution would not affect any replay
			request.TimestampResolutionMicros = 0
		}
		return writer.writeRequest(&request.Request)
	})
	return traceLoader.listConversionWarnings(reader.options), err
}

// listConversionWarnings returns the warnings about the input, and about an unused tokenizer.
func (l *loader) listConversionWarnings(options Options) warningList {
	warnings := warningList(l.summary.listContentWarnings())
	if options.Tokenizer != nil && !l.summary.Tokenized {
		warnings.Add(format.CodeNoEffect,
			"--tokenizer, --model and the chat template flags have no effect, since the trace has no text")
	}
	return warnings
}
