package command

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/trace"
)

// RunConvert converts the files at tracePaths into one trace. It writes the trace to outputPath, or to standard output
// if outputPath is empty.
func RunConvert(ctx context.Context, env Env, options config.Conversion, tracePaths []string, outputPath string) error {
	env.Files.ProtectInputs(append(options.Reader.Text.ListFiles(), tracePaths...)...)
	format := cmp.Or(options.Target.Format, "native")
	content := outputContent{traceFormat: format, hasPrompts: format == "native" && !options.Target.Anonymize}
	writer, onProgress, err := env.createJSONLinesOutput(outputPath, "reading", content)
	if err != nil {
		return err
	}
	if slices.Equal(tracePaths, []string{"-"}) {
		var stopWatching func()
		env.stdin, stopWatching = env.Files.WatchPipe(os.Stdin, outputPath)
		defer stopWatching()
	}
	options.Reader.OnProgress = onProgress
	reader, err := env.openTrace(tracePaths, options.Reader, chat.ForReplay)
	if err != nil {
		return err
	}
	counter, estimator, blockSize := &lineCounter{Writer: writer}, new(arrivalEstimator), 0
	options.Target.ReplayArrivals = estimator.estimateArrivals
	options.Target.OnBlockSize = func(blockTokens int) { blockSize = blockTokens }
	warnings, err := trace.Convert(ctx, reader, counter, options.Target)
	if err != nil {
		return err
	}
	if err := env.Files.Commit(); err != nil {
		return err
	}
	env.Progress.Close()
	env.printWarnings(warnings)
	if options.Target.Format == "mooncake" && counter.lineCount > 0 {
		if estimator.note != "" {
			env.PrintNote(estimator.note)
		}
		env.PrintNote(formatBenchServeHint(outputPath, blockSize, counter.lineCount))
	}
	return nil
}
