package rowwriter

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/parquet-go/parquet-go"
)

type nestedRecord struct {
	Rate *float64 `json:"rate"`
}

type record struct {
	Name    string        `json:"name"`
	Count   int64         `json:"count"`
	Nested  *nestedRecord `json:"nested"`
	List    []int         `json:"list"`
	Enabled bool          `json:"enabled"`
}

func encodeRecords(t *testing.T, format Format, records ...record) []byte {
	t.Helper()
	var buffer bytes.Buffer
	fields := DeriveFields[record]()
	w := NewWriter(&buffer, format, fields.Columns())
	for i := range records {
		if err := w.Write(fields.AppendCells(nil, &records[i])); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

var sampleRecords = []record{
	{Name: "a,\"b\"", Count: 1<<53 + 1, Nested: &nestedRecord{new(2.0)}, Enabled: true},
	{Name: "=1+1", Count: -3},
}

func TestWriteCSVAndJSONLines(t *testing.T) {
	for format, expected := range map[Format]string{
		CSV: "name,count,nested.rate,enabled\n\"a,\"\"b\"\"\",9007199254740993,2.0,true\n'=1+1,-3,,false\n",
		JSONLines: `{"name":"a,\"b\"","count":9007199254740993,"nested.rate":2.0,"enabled":true}` + "\n" +
			`{"name":"=1+1","count":-3,"nested.rate":null,"enabled":false}` + "\n",
	} {
		if actual := string(encodeRecords(t, format, sampleRecords...)); actual != expected {
			t.Errorf("got\n%sexpected\n%s", actual, expected)
		}
	}
}

func TestEscapeCSVTextEscapesFormulas(t *testing.T) {
	for text, expected := range map[string]string{
		"+1": "'+1", "-1+1": "'-1+1", "@SUM(1)": "'@SUM(1)", "\t =1": "'\t =1", "-": "'-",
		"\r=1": `\r=1`, "-1.5e-7": "-1.5e-7", "a=1": "a=1", "": "",
	} {
		if actual := escapeCSVText(text); actual != expected {
			t.Errorf("escapeCSVText(%q): got %q, expected %q", text, actual, expected)
		}
	}
}

func TestParquetPreservesColumnOrderTypesAndNulls(t *testing.T) {
	data := encodeRecords(t, Parquet, sampleRecords...)
	reader, actual := parquet.NewReader(bytes.NewReader(data)), ""
	for _, field := range reader.Schema().Fields() {
		actual += fmt.Sprintf("%s %s; ", field.Name(), field.Type().Kind())
	}
	rows := make([]parquet.Row, 3)
	rowCount, _ := reader.ReadRows(rows)
	actual += fmt.Sprint(rows[:rowCount])
	expected := `name BYTE_ARRAY; count INT64; nested.rate DOUBLE; enabled BOOLEAN; ` +
		`[[a,"b" 9007199254740993 2 true] [=1+1 -3 <null> false]]`
	if actual != expected {
		t.Errorf("got      %s\nexpected %s", actual, expected)
	}
	if emptyFile := encodeRecords(t, Parquet); parquet.NewReader(bytes.NewReader(emptyFile)).NumRows() != 0 {
		t.Error("got rows from an empty table, expected none")
	}
}
