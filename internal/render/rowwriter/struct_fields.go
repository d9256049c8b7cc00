package rowwriter

import (
	"reflect"
	"slices"
	"strings"
)

// DeriveFields returns a field for each number, string and boolean of the struct T. It descends into nested structs and
// skips slices. The name of a field is its JSON path, such as ttft_ms.p99.
func DeriveFields[T any]() (fields Fields[T]) {
	var collectFields func(valueType reflect.Type, path []string, index []int)
	collectFields = func(valueType reflect.Type, path []string, index []int) {
		if valueType.Kind() == reflect.Pointer {
			valueType = valueType.Elem()
		}
		if columnType, ok := columnTypesByKind[valueType.Kind()]; ok {
			fields.Add(strings.Join(path, "."), columnType, func(record *T) Cell {
				return readNestedField(reflect.ValueOf(record), index)
			})
		}
		for i := 0; valueType.Kind() == reflect.Struct && i < valueType.NumField(); i++ {
			field, fieldIndex := valueType.Field(i), append(slices.Clip(index), i)
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous && name == "":
				collectFields(field.Type, path, fieldIndex)
			case name != "" && name != "-" && name != "schema" && (name != "kind" || len(path) > 0):
				collectFields(field.Type, append(slices.Clip(path), name), fieldIndex)
			}
		}
	}
	collectFields(reflect.TypeFor[T](), nil, nil)
	return fields
}

var columnTypesByKind = map[reflect.Kind]Type{
	reflect.Int: Int, reflect.Int64: Int, reflect.Float64: Float, reflect.String: Text, reflect.Bool: Bool,
}

// readNestedField returns the cell of the nested field of value at index, as in reflect.Value.FieldByIndex.
// It returns a null cell if any pointer on that path is nil.
func readNestedField(value reflect.Value, index []int) Cell {
	for _, i := range index {
		value = reflect.Indirect(value)
		if !value.IsValid() {
			return Cell{}
		}
		value = value.Field(i)
	}
	value = reflect.Indirect(value)
	switch columnTypesByKind[value.Kind()] {
	case Int:
		return NewIntCell(value.Int())
	case Float:
		return NewFloatCell(value.Float())
	case Text:
		return NewTextCell(value.String())
	case Bool:
		return NewBoolCell(value.Bool())
	default:
		return Cell{}
	}
}
