package rowwriter

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// maxRowGroupRows is the maximum number of rows in a row group, which bounds the memory used by a long table.
const maxRowGroupRows = 1 << 18

type parquetWriter struct {
	output  *parquet.GenericWriter[any] // The schema is built at run time, so rows have no Go type.
	columns []Column
	hasNull []bool
	// rowBuffer is reused by every call to Write.
	rowBuffer [1]parquet.Row
}

// An orderedGroup returns its columns in the order of fields, whereas a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newParquetWriter(w io.Writer, columns []Column) *parquetWriter {
	nodesByType := map[Type]parquet.Node{
		Int: parquet.Int(64), Float: parquet.Leaf(parquet.DoubleType), Bool: parquet.Leaf(parquet.BooleanType),
		Text: parquet.Encoded(parquet.String(), &parquet.RLEDictionary),
	}
	group, indexByName := parquet.Group{}, map[string]int{}
	for i, column := range columns {
		group[column.Name], indexByName[column.Name] = parquet.Optional(nodesByType[column.Type]), i
	}
	fields := slices.SortedFunc(slices.Values(group.Fields()), func(a, b parquet.Field) int {
		return indexByName[a.Name()] - indexByName[b.Name()]
	})
	output := parquet.NewGenericWriter[any](w, parquet.NewSchema("rows", orderedGroup{group, fields}),
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(maxRowGroupRows))
	return &parquetWriter{output: output, columns: columns, hasNull: make([]bool, len(columns))}
}

func (w *parquetWriter) Write(row []Cell) error {
	values := w.rowBuffer[0][:0]
	for i, cell := range row {
		value, definitionLevel := parquet.NullValue(), 1
		switch cell.valueType {
		case Int:
			value = parquet.Int64Value(cell.intValue)
		case Float:
			value = parquet.DoubleValue(cell.floatValue)
		case Bool:
			value = parquet.BooleanValue(cell.intValue == 1)
		case Text:
			value = parquet.ByteArrayValue([]byte(strings.ToValidUTF8(cell.textValue, "\uFFFD")))
		default:
			definitionLevel, w.hasNull[i] = 0, true
		}
		values = append(values, value.Level(0, definitionLevel, i))
	}
	w.rowBuffer[0] = values
	_, err := w.output.WriteRows(w.rowBuffer[:])
	return err
}

func (w *parquetWriter) Close() error {
	w.output.SetKeyValueMetadata("pandas", w.encodePandasMetadata())
	return w.output.Close()
}

// encodePandasMetadata returns the JSON metadata that assigns nullable pandas types to the Int and Bool columns that
// contain a null. Without the metadata, pandas converts such an Int column to floats.
func (w *parquetWriter) encodePandasMetadata() string {
	type pandasColumn struct {
		Name       string    `json:"name"`
		FieldName  string    `json:"field_name"`
		PandasType string    `json:"pandas_type"`
		NumPyType  string    `json:"numpy_type"`
		Metadata   *struct{} `json:"metadata"`
	}
	metadata := struct {
		IndexColumns []string       `json:"index_columns"`
		Columns      []pandasColumn `json:"columns"`
	}{[]string{}, []pandasColumn{}}
	for i, column := range w.columns {
		switch {
		case w.hasNull[i] && column.Type == Int:
			metadata.Columns = append(metadata.Columns, pandasColumn{column.Name, column.Name, "int64", "Int64", nil})
		case w.hasNull[i] && column.Type == Bool:
			metadata.Columns = append(metadata.Columns, pandasColumn{column.Name, column.Name, "bool", "boolean", nil})
		}
	}
	metadataJSON, _ := json.Marshal(metadata) // Encoding strings cannot fail.
	return string(metadataJSON)
}
