package render

import (
	"io"
	"slices"

	"github.com/kvlens/kvlens/internal/render/rowwriter"
)

// A RecordWriter writes records of type T as rows. If a file has several runs, each row starts with the labels of its
// run.
type RecordWriter[T any] struct {
	rowwriter.Writer
	fields rowwriter.Fields[T]
}

func newRecordWriter[T any](
	w io.Writer,
	format rowwriter.Format,
	labels []rowwriter.Column,
	fields rowwriter.Fields[T],
) *RecordWriter[T] {
	return &RecordWriter[T]{rowwriter.NewWriter(w, format, append(slices.Clip(labels), fields.Columns()...)), fields}
}

// WriteRecords writes one row for each of records, starting with labels.
func (r *RecordWriter[T]) WriteRecords(labels []rowwriter.Cell, records []T) error {
	row := slices.Clone(labels)
	for i := range records {
		row = r.fields.AppendCells(row[:len(labels)], &records[i])
		if err := r.Write(row); err != nil {
			return err
		}
	}
	return nil
}

// writeRecordFile writes records as a complete file in format.
func writeRecordFile[T any](w io.Writer, format rowwriter.Format, fields rowwriter.Fields[T], records []T) error {
	writer := newRecordWriter(w, format, nil, fields)
	if err := writer.WriteRecords(nil, records); err != nil {
		return err
	}
	return writer.Close()
}

// writeRecordsAsCSV writes records as CSV, with a column for each scalar field of T.
func writeRecordsAsCSV[T any](w io.Writer, records ...T) error {
	return writeRecordFile(w, rowwriter.CSV, rowwriter.DeriveFields[T](), records)
}
