package command

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
)

// A ReportOutput specifies the destinations and formats of a command's report.
type ReportOutput struct {
	// Format is the format of standard output, and of each path without an extension.
	Format render.Format
	// Paths are the values of -o.
	Paths []string
	// hasPrompts is true if the report quotes prompt text.
	hasPrompts bool
	// configHasPrompts is true if the report's config has a chat template or template arguments. Only the JSON format
	// includes those two settings.
	configHasPrompts bool
	// canReplaceReport reports whether an existing JSON report of the specified kind may be overwritten. If it is nil,
	// every kind except a calibration may be overwritten.
	canReplaceReport func(kind string) bool
	// loggedSources are the config sources whose warnings are printed separately, with their file names.
	loggedSources config.Sources
}

// reportFiles are the open files of a ReportOutput.
type reportFiles []reportFile

type reportFile struct {
	io.Writer
	format render.Format
}

// createFiles creates a file in fileSet for each of o.Paths, and reserves standard output for the report.
func (o ReportOutput) createFiles(fileSet *outfile.Set) (files reportFiles, err error) {
	if err := fileSet.CheckStandardStreams(); err != nil {
		return nil, err
	}
	fileSet.ReserveStdout()
	for _, path := range o.Paths {
		if path == outfile.StdoutPath {
			return nil, errors.New("-o requires a file path, because the report is always written to " +
				"standard output; use --format to select the format of standard output")
		}
		var file reportFile
		file.format, err = render.LookupFormat(outfile.UncompressedExtension(path), o.Format)
		if err != nil {
			return nil, fmt.Errorf("-o %s: %w", path, err)
		}
		file.Writer, err = createOutput(fileSet, path, o.describeContent(file.format))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (o ReportOutput) describeContent(format render.Format) outputContent {
	hasPrompts := o.hasPrompts || o.configHasPrompts && format == render.JSON
	content := outputContent{hasPrompts: hasPrompts, canReplaceReport: o.canReplaceReport}
	if content.canReplaceReport == nil {
		content.canReplaceReport = func(kind string) bool { return kind != calibrationKind }
	}
	return content
}

// hasJSONOutput reports whether standard output or any of files has the JSON format.
func (o ReportOutput) hasJSONOutput(files reportFiles) bool {
	return o.Format == render.JSON ||
		slices.ContainsFunc(files, func(file reportFile) bool { return file.format == render.JSON })
}

func (files reportFiles) writeReport(view render.View) error {
	for _, file := range files {
		if err := render.Write(file, file.format, view); err != nil {
			return err
		}
	}
	return nil
}

// printAndCommit flushes the output files, prints view unless one of otherOutputPaths is standard output, commits the
// files, and prints the warnings. The commit follows all writes, so a write error leaves the existing files unchanged.
func (o ReportOutput) printAndCommit(env Env, view render.View, otherOutputPaths ...string) error {
	if err := env.Files.Finish(); err != nil {
		return err
	}
	isStdoutAvailable := !slices.Contains(otherOutputPaths, outfile.StdoutPath)
	if isStdoutAvailable {
		if err := o.printReport(env.Files, view); err != nil {
			return err
		}
	}
	if err := env.Files.Commit(); err != nil {
		return err
	}
	// The table format includes the warnings, so printing them to standard error would duplicate them on a terminal.
	if !env.IsStdoutTerminal || o.Format != render.Table || !isStdoutAvailable {
		env.printWarnings(slices.DeleteFunc(slices.Clone(view.ListWarnings()), o.loggedSources.IsLogged))
	}
	return nil
}

func (o ReportOutput) printReport(fileSet *outfile.Set, view render.View) error {
	stdout, err := fileSet.Create(outfile.StdoutPath)
	if err != nil {
		return err
	}
	return render.Write(stdout, o.Format, view)
}

// writeAndCommit writes view to files and calls printAndCommit. All other outputs must already be written.
func (o ReportOutput) writeAndCommit(env Env, files reportFiles, view render.View, otherOutputPaths ...string) error {
	if err := files.writeReport(view); err != nil {
		return err
	}
	return o.printAndCommit(env, view, otherOutputPaths...)
}

// createJSONLinesOutput creates the main output of a command that writes JSON Lines: the file at path, or standard
// output if path is empty. It also returns the progress callback for taskName, which may be nil.
func (env Env) createJSONLinesOutput(
	path, taskName string, content outputContent,
) (writer *bufio.Writer, onProgress func(doneCount, totalCount int64), err error) {
	path = cmp.Or(path, outfile.StdoutPath)
	if path != outfile.StdoutPath { // a progress bar could be interleaved with the lines on standard output
		onProgress = env.Progress.TrackTask(taskName)
	}
	extension := outfile.UncompressedExtension(path)
	if format, ok := rowFormatsByExtension[extension]; !ok || format != rowwriter.JSONLines {
		return nil, nil, fmt.Errorf("-o %s: unsupported extension %s; "+
			"this output is JSON Lines, so use .jsonl, .jsonl.gz or .jsonl.zst", path, extension)
	}
	if err := env.Files.CheckStandardStreams(); err != nil {
		return nil, nil, err
	}
	writer, err = createOutput(env.Files, path, content)
	return writer, onProgress, err
}
