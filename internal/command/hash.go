package command

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kvlens/kvlens/internal/blockhash/hashwriter"
	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// A HashJob contains the arguments of the hash command.
type HashJob struct {
	InputPaths  []string
	Options     hashwriter.Options
	TextOptions config.TextOptions
	// OutputPath is empty for standard output.
	OutputPath string
}

// Run writes one line of block hashes per request.
func (j HashJob) Run(ctx context.Context, env Env) error {
	env.Files.ProtectInputs(append(j.TextOptions.ListFiles(), j.InputPaths...)...)
	format, err := hashwriter.NewFormat(j.Options, env.PrintWarning)
	if err != nil {
		return err
	}
	tokenizer, err := j.TextOptions.NewTokenizer(chat.ForHashes)
	if err != nil {
		return err
	}
	writer, onProgress, err := env.createJSONLinesOutput(j.OutputPath, "hashing", outputContent{})
	if err != nil {
		return err
	}
	writeLines := func(lines []byte) error {
		if _, err := writer.Write(lines); err != nil {
			return err
		}
		return writer.Flush() // the reader of a pipe may be waiting for these lines
	}
	if tokenizer != nil {
		return j.hashText(ctx, env, trace.Options{Tokenizer: tokenizer, OnProgress: onProgress}, format, writeLines)
	}
	records, err := infile.Open(j.InputPaths, onProgress)
	if err != nil {
		return err
	}
	records.AllowDuplicates = true
	if err := records.Convert(ctx, format.NewConverter, writeLines); err != nil {
		return err
	}
	return env.Files.Commit()
}

// hashText tokenizes and hashes the requests sequentially, because the tokenizer reuses the tokens of preceding
// requests.
func (j HashJob) hashText(
	ctx context.Context, env Env, options trace.Options, format *hashwriter.Format, writeLines func([]byte) error,
) error {
	env.setRecordErrorHandlers(&options)
	reader, err := trace.Open(j.InputPaths, options)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // Close always returns nil
	var line []byte
	for encoder := format.NewLineEncoder(); ctx.Err() == nil; {
		request, err := reader.Next()
		if errors.Is(err, io.EOF) {
			env.Progress.Close()
			env.printWarnings(reader.Warnings())
			return env.Files.Commit()
		} else if err != nil {
			return err
		}
		line, err = encoder.AppendLine(line[:0], request.ID, request.PromptTokenIDs, request.Extras())
		if err != nil {
			return fmt.Errorf("request %s: %w", humanize.QuoteInput(request.ID), err)
		}
		if err := writeLines(line); err != nil {
			return err
		}
	}
	return ctx.Err()
}
