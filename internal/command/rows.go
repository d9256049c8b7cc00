package command

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/render"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/simulate"
)

// A RowOutput contains the values of --requests-out and --steps-out. An empty path disables that output.
type RowOutput struct{ RequestsPath, StepsPath string }

// rowWriters write the outputs of a RowOutput. The writer of a disabled output is nil.
type rowWriters struct {
	requests *render.RecordWriter[simulate.Request]
	steps    *render.StepWriter
}

// createWriters creates the enabled outputs in fileSet. labelColumns identify the run of each row in a grid.
func (o RowOutput) createWriters(
	fileSet *outfile.Set, labelColumns []rowwriter.Column, topology render.Topology,
) (writers rowWriters, err error) {
	if o.RequestsPath == outfile.StdoutPath && o.StepsPath == outfile.StdoutPath {
		return writers, errors.New("--requests-out and --steps-out cannot both be standard output; " +
			"specify a file for one of them")
	}
	file, format, err := createRowFile(fileSet, "--requests-out", o.RequestsPath)
	if err != nil {
		return writers, err
	}
	if file != nil {
		writers.requests = render.NewRequestWriter(file, format, labelColumns, topology)
	}
	file, format, err = createRowFile(fileSet, "--steps-out", o.StepsPath)
	if file != nil {
		writers.steps = render.NewStepWriter(file, format, labelColumns, topology)
	}
	return writers, err
}

func (w rowWriters) writeRequests(labelCells []rowwriter.Cell, result *simulate.Result) error {
	if w.requests == nil {
		return nil
	}
	return w.requests.WriteRecords(labelCells, result.Requests)
}

func (w rowWriters) close() (err error) {
	if w.requests != nil {
		err = w.requests.Close()
	}
	if w.steps != nil && err == nil {
		err = w.steps.Close()
	}
	return err
}

var rowFormatsByExtension = map[string]rowwriter.Format{
	"":         rowwriter.JSONLines,
	".jsonl":   rowwriter.JSONLines,
	".ndjson":  rowwriter.JSONLines,
	".json":    rowwriter.JSONLines,
	".csv":     rowwriter.CSV,
	".parquet": rowwriter.Parquet,
}

// createRowFile creates the output at path, which is the value of the flag flagName, and returns the format that its
// extension selects. It returns a nil file if path is empty.
func createRowFile(
	fileSet *outfile.Set, flagName, path string,
) (file *bufio.Writer, format rowwriter.Format, err error) {
	if path == "" {
		return nil, 0, nil
	}
	extension := outfile.UncompressedExtension(path)
	format, ok := rowFormatsByExtension[extension]
	if !ok {
		return nil, 0, fmt.Errorf("%s %s: unsupported extension %s; use .jsonl, .csv or .parquet, "+
			"and append .gz or .zst for compression", flagName, path, extension)
	}
	file, err = createOutput(fileSet, path, outputContent{})
	return file, format, err
}
