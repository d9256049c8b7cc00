package command

import (
	"context"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/trace"
)

// maxBadLineWarnings and maxRejectionWarnings limit the number of warnings about individual skipped lines and rejected
// requests. A report contains only the total counts.
const maxBadLineWarnings, maxRejectionWarnings = 5, 20

// setRecordErrorHandlers sets the callbacks of options that print a warning for each of the first skipped lines and
// rejected requests.
func (env Env) setRecordErrorHandlers(options *trace.Options) {
	newHandler := func(maxWarnings int, prefix string) func(*trace.Error) {
		errorCount := 0
		return func(recordErr *trace.Error) {
			errorCount++
			if errorCount <= maxWarnings {
				env.Progress.Close() // the progress bar would overwrite the message
				env.PrintWarning(prefix + env.AddExcerpt(recordErr).Error())
			}
		}
	}
	options.OnBadLine = newHandler(maxBadLineWarnings, "skipped ")
	options.OnRejected = newHandler(maxRejectionWarnings, "vLLM would reject ")
}

func (env Env) openTrace(
	paths []string, readerOptions config.ReaderOptions, purpose chat.Purpose,
) (*trace.Reader, error) {
	options, err := readerOptions.BuildTraceOptions(purpose)
	if err != nil {
		return nil, err
	}
	env.setRecordErrorHandlers(&options)
	if env.stdin != nil {
		return trace.NewReader(env.stdin, infile.FormatInputName("-"), options), nil
	}
	return trace.Open(paths, options)
}

func (env Env) loadTrace(
	ctx context.Context, paths []string, readerOptions config.ReaderOptions, purpose chat.Purpose,
) (*trace.Trace, error) {
	readerOptions.OnProgress = env.Progress.TrackTask("reading")
	reader, err := env.openTrace(paths, readerOptions, purpose)
	if err != nil {
		return nil, err
	}
	return trace.Load(ctx, reader)
}

func (env Env) printWarnings(warnings []trace.Warning) {
	for _, warning := range warnings {
		env.PrintWarning(warning.Message)
	}
}
