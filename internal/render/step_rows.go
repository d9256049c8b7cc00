package render

import (
	"cmp"
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/simulate"
)

// A StepWriter writes one JSON line for each step. In CSV and Parquet, it writes one row for each scheduled request of
// each step.
type StepWriter struct {
	output     io.Writer
	labels     []rowwriter.Column
	flatWriter rowwriter.Writer // nil for JSON Lines
	// engineColumns are the last columns of a row in a cluster.
	engineColumns []rowwriter.Column
}

// NewStepWriter returns a writer of steps to w. Each row starts with the columns in labels.
func NewStepWriter(w io.Writer, format rowwriter.Format, labels []rowwriter.Column, topology Topology) *StepWriter {
	s := &StepWriter{output: w, labels: labels}
	if topology.HasCluster {
		s.engineColumns = []rowwriter.Column{
			{Name: "role", Type: rowwriter.Text}, {Name: "replica", Type: rowwriter.Int},
		}
	}
	if format != rowwriter.JSONLines {
		stepColumns := []rowwriter.Column{
			{Name: "step", Type: rowwriter.Int},
			{Name: "start_us", Type: rowwriter.Int},
			{Name: "end_us", Type: rowwriter.Int},
			{Name: "preempted", Type: rowwriter.Text},
			{Name: "free_blocks", Type: rowwriter.Int},
			{Name: "id", Type: rowwriter.Text},
			{Name: "tokens", Type: rowwriter.Int},
		}
		s.flatWriter = rowwriter.NewWriter(w, format, slices.Concat(labels, stepColumns, s.engineColumns))
	}
	return s
}

// BeginRun returns the function that writes the steps of one run. Each row starts with the cells in labels.
func (s *StepWriter) BeginRun(labels []rowwriter.Cell) func(*simulate.Step) error {
	var line jsonwriter.Object
	var preemptedBuffer []byte
	stepIndex, row := int64(-1), slices.Clone(labels)
	return func(step *simulate.Step) error {
		stepIndex++
		preemptedBuffer = append(preemptedBuffer[:0], '[')
		for i, id := range step.Preempted {
			if i > 0 {
				preemptedBuffer = append(preemptedBuffer, ',')
			}
			preemptedBuffer = jsonwriter.AppendString(preemptedBuffer, id)
		}
		preemptedJSON := string(append(preemptedBuffer, ']'))
		cells := [...]rowwriter.Cell{
			rowwriter.NewTextCell(string(cmp.Or(step.Role, simulate.Aggregated))), rowwriter.NewIntCell(step.Replica),
		}
		engineCells := cells[:len(s.engineColumns)]
		if s.flatWriter != nil {
			row = append(row[:len(labels)], rowwriter.NewIntCell(stepIndex),
				rowwriter.NewIntCell(step.StartMicros), rowwriter.NewIntCell(step.EndMicros),
				rowwriter.NewTextCell(preemptedJSON), rowwriter.NewIntCell(step.FreeBlocks),
				rowwriter.Cell{}, rowwriter.Cell{})
			row = append(row, engineCells...)
			return s.writeEntries(row, step.Scheduled)
		}
		rowwriter.AddFields(&line, s.labels, labels)
		line.AddKey("step").AddInt(stepIndex)
		line.AddKey("start_us").AddInt(step.StartMicros).AddKey("end_us").AddInt(step.EndMicros)
		line.AddKey("scheduled").AddRaw("[")
		for i, entry := range step.Scheduled {
			line.AddSeparator(i).AddRaw("[").AddString(entry.ID).AddRaw(",").AddInt(int64(entry.Tokens)).AddRaw("]")
		}
		line.AddRaw("]").AddKey("preempted").AddRaw(preemptedJSON).AddKey("free_blocks").AddInt(int64(step.FreeBlocks))
		rowwriter.AddFields(&line, s.engineColumns, engineCells)
		_, err := s.output.Write(line.FinishLine())
		return err
	}
}

// writeEntries writes row once for each of entries, with the entry in the two cells before the engine columns.
func (s *StepWriter) writeEntries(row []rowwriter.Cell, entries []simulate.Scheduled) error {
	engineOffset := len(row) - len(s.engineColumns)
	for _, entry := range entries {
		row[engineOffset-2], row[engineOffset-1] = rowwriter.NewTextCell(entry.ID), rowwriter.NewIntCell(entry.Tokens)
		if err := s.flatWriter.Write(row); err != nil {
			return err
		}
	}
	return nil
}

// Close flushes the output.
func (s *StepWriter) Close() error {
	if s.flatWriter == nil {
		return nil
	}
	return s.flatWriter.Close()
}
