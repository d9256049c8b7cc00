package command

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/vllmmetrics"
	"github.com/kvlens/kvlens/trace"
)

const calibrationKind = "calibrate"

// An outputContent describes the content of an output file, for its permissions and its overwrite check.
type outputContent struct {
	// traceFormat is empty unless the output is a trace.
	traceFormat string
	// canReplaceReport reports whether the output may overwrite an existing JSON report of the specified kind. It is
	// nil unless the output is a report.
	canReplaceReport func(kind string) bool
	// hasPrompts is true if the output contains prompt text or token ids.
	hasPrompts bool
}

// createOutput creates the output at path in fileSet, with the permissions and the overwrite check for content.
func createOutput(fileSet *outfile.Set, path string, content outputContent) (*bufio.Writer, error) {
	options := outfile.Options{RestrictPermissions: content.hasPrompts, CheckExisting: content.checkOverwrite}
	return fileSet.CreateWithOptions(path, options)
}

// checkOverwrite returns an error if the existing file at path contains a different type of data than the output. The
// typical cause is an output flag without a value, which consumes the first input path.
func (c outputContent) checkOverwrite(path string) error {
	description := c.describeConflict(path)
	if description == "" {
		return nil
	}
	return fmt.Errorf("it is %s, which this output would overwrite; "+
		"specify another output path, or remove the file first", description)
}

// describeConflict returns the type of the file at path, or "" if the output may overwrite the file.
func (c outputContent) describeConflict(path string) string {
	head := readJSONHead(path)
	if kind := head.reportKind(); kind != "" {
		if c.canReplaceReport != nil && c.canReplaceReport(kind) {
			return ""
		}
		return "a report of kvlens " + kind
	}
	switch format := trace.DetectFormat(path); {
	case format != "" && format == c.traceFormat:
		return ""
	case format != "":
		return "a trace (format: " + format + ")"
	case head.isRowOutput():
		return ""
	case measurement.IsBenchmarkResult(path):
		return "a benchmark result"
	case head.isKVEvent():
		return "a file of KV events"
	case head.isConfig():
		return "a config file"
	case len(head.fieldNames) > 0 && exceedsPlaceholderSize(path):
		return "JSON that kvlens did not write"
	case vllmmetrics.IsScrape(path):
		return "a scrape of metrics"
	}
	return ""
}

// exceedsPlaceholderSize reports whether the file at path contains at least 1 KiB of text.
func exceedsPlaceholderSize(path string) bool {
	const maxPlaceholderBytes = 1<<10 - 1
	_, err := infile.ReadText(path, maxPlaceholderBytes)
	return errors.Is(err, infile.ErrTooLarge)
}
