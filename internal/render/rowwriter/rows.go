// Package rowwriter writes tables of typed columns as JSON Lines, CSV or Parquet.
package rowwriter

import "io"

// A Type is the data type of a column.
type Type int

// The column types.
const (
	Int Type = iota + 1
	Float
	Text
	Bool
)

// A Column is the name and type of one field of every row. Every column is nullable.
type Column struct {
	Name string
	Type Type
}

// A Cell is one value of its column's type. The zero Cell is null.
type Cell struct {
	valueType Type
	// intValue is the value of an Int cell, and 0 or 1 in a Bool cell.
	intValue   int64
	floatValue float64
	textValue  string
}

// NewIntCell returns a cell of an Int column.
func NewIntCell[T int | int32 | int64](value T) Cell {
	return Cell{valueType: Int, intValue: int64(value)}
}

// NewFloatCell returns a cell of a Float column.
func NewFloatCell(value float64) Cell { return Cell{valueType: Float, floatValue: value} }

// NewTextCell returns a cell of a Text column.
func NewTextCell(value string) Cell { return Cell{valueType: Text, textValue: value} }

// NewBoolCell returns a cell of a Bool column.
func NewBoolCell(value bool) Cell {
	if value {
		return Cell{valueType: Bool, intValue: 1}
	}
	return Cell{valueType: Bool}
}

// NullUnless returns c if isPresent is true, and a null cell otherwise.
func (c Cell) NullUnless(isPresent bool) Cell {
	if isPresent {
		return c
	}
	return Cell{}
}

// Number returns the value of an Int or Float cell, and nil for any other cell.
func (c Cell) Number() *float64 {
	switch c.valueType {
	case Int:
		return new(float64(c.intValue))
	case Float:
		return new(c.floatValue)
	default:
		return nil
	}
}

// A Format is an output file format.
type Format int

// The file formats.
const (
	JSONLines Format = iota
	CSV
	Parquet
)

// A Writer writes rows that have one cell for each column. The output is complete only after Close returns.
type Writer interface {
	Write(row []Cell) error
	Close() error
}

// NewWriter returns a Writer that writes a table of columns to w in format.
func NewWriter(w io.Writer, format Format, columns []Column) Writer {
	switch format {
	case CSV:
		return newCSVWriter(w, columns)
	case Parquet:
		return newParquetWriter(w, columns)
	default:
		return &jsonLinesWriter{output: w, columns: columns}
	}
}

// A Field is a column with the accessor that reads its cell from a record of type T.
type Field[T any] struct {
	Column
	ReadCell func(*T) Cell
}

// Fields is the row schema of records of type T.
type Fields[T any] []Field[T]

// Add appends a field whose cells are read by readCell.
func (f *Fields[T]) Add(name string, columnType Type, readCell func(*T) Cell) {
	*f = append(*f, Field[T]{Column{name, columnType}, readCell})
}

// Columns returns the column of each field.
func (f Fields[T]) Columns() (columns []Column) {
	for _, field := range f {
		columns = append(columns, field.Column)
	}
	return columns
}

// AppendCells appends the cells of record to row and returns the extended row.
func (f Fields[T]) AppendCells(row []Cell, record *T) []Cell {
	for _, field := range f {
		row = append(row, field.ReadCell(record))
	}
	return row
}
