package document

import (
	"strconv"
	"testing"
)

func TestFieldFindsAppendedChildren(t *testing.T) {
	for _, fieldCount := range []int{1, 200} {
		fields := map[string]int{}
		for i := range fieldCount {
			fields[strconv.Itoa(i)] = i
		}
		object, appendedField := FromValue(fields), &Node{Name: "appended"}
		object.Children = append(object.Children, appendedField)
		if object.Field("appended") != appendedField || object.Field("0") == nil || object.Field("absent") != nil {
			t.Errorf("with %d parsed fields: Field does not find exactly the parsed and appended children", fieldCount)
		}
	}
}
