package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/diff"
)

func TestSettingChangesCountOmittedFields(t *testing.T) {
	for fieldCount, expectedSuffix := range map[int]string{
		maxDiffRows:      "field39 (1 to 2)",
		maxDiffRows + 1:  "field39 (1 to 2), and 1 more",
		maxDiffRows + 10: "field39 (1 to 2), and 10 more",
	} {
		var changes []diff.Change
		for i := range fieldCount {
			change := diff.Change{Field: fmt.Sprint("field", i), OldValue: []byte("1"), NewValue: []byte("2")}
			changes = append(changes, change)
		}
		const runCount = 2 // a field that changes in several runs counts once
		var p page
		addSettingChanges(&p, "Config", slices.Repeat(changes, runCount), 80)
		if actual := p.blocks[0].Properties[0].Text(); !strings.HasSuffix(actual, expectedSuffix) {
			t.Errorf("%d fields: got %q, expected the suffix %q", fieldCount, actual, expectedSuffix)
		}
	}
}
