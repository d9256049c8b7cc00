package render

import "testing"

func TestTableAlignsCellsByDisplayWidth(t *testing.T) {
	header := []string{"name", "count", "note"}
	for _, testCase := range []struct {
		rows     [][]string
		expected string
	}{
		{nil, "name   count   note\n"},
		{
			[][]string{{"日本語", " 1 ", "e\u0301"}, {"a", "123456", ""}},
			"name      count   note\n----------------------\n日本語        1   e\u0301\na        123456\n",
		},
	} {
		var p page
		p.addTableWithTextColumn(header, testCase.rows)
		if actual := p.blocks[0].Table.formatText(); actual != testCase.expected {
			t.Errorf("got\n%sexpected\n%s", actual, testCase.expected)
		}
	}
}
