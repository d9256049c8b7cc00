package command

import (
	"context"

	"github.com/kvlens/kvlens/internal/blockhash/identify"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/render"
)

// RunIdentify searches for the settings that reproduce the hashes in the files at paths. If no settings match, it
// writes its report and then returns ErrCheckFailed.
func RunIdentify(ctx context.Context, env Env, options identify.Options, paths []string, output ReportOutput) error {
	env.Files.ProtectInputs(paths...)
	files, err := output.createFiles(env.Files)
	if err != nil {
		return err
	}
	records, err := infile.Open(paths, env.Progress.TrackTask("reading"))
	if err != nil {
		return err
	}
	report, err := identify.Run(ctx, records, options)
	if err != nil {
		return err
	}
	env.Progress.Close()

	return resolveCheckError(!report.Matched, output.writeAndCommit(env, files, render.Identification{Report: report}))
}
