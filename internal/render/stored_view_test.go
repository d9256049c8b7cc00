package render

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/diff"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/render/reportfile"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/report"
)

func readStoredReports(tb testing.TB) (samples [][]byte) {
	tb.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.FindModuleRoot(tb), "testdata/v1/*.json"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		samples = append(samples, text)
	}
	if len(samples) == 0 {
		tb.Fatal("got no reports in testdata/v1, expected at least one")
	}
	return samples
}

// checkRenderings reports whether text is a valid report. If so, it fails the test unless the report renders in each of
// formats and has no diff against itself.
func checkRenderings(t *testing.T, text []byte, formats []Format) bool {
	t.Helper()
	r, err := reportfile.Parse(text)
	if err != nil || r.CheckRequiredFields() != nil {
		return false
	}
	views := []View{NewStoredView(r)}
	if r.Simulation != nil {
		replays := []sweep.NamedReport{{Path: "a", Report: r.Simulation}, {Path: "b", Report: r.Simulation}}
		views = append(views, Grid{Report: sweep.CompareReports(replays)})
	}
	if r.Grid != nil {
		if mergedReport, err := sweep.MergeShards([]sweep.ShardReport{{Report: r.Grid}}); err == nil {
			views = append(views, Grid{Report: mergedReport})
		}
	}
	if selfDiff, err := diff.CompareReports(&diff.Input{Tree: r.Tree}, &diff.Input{Tree: r.Tree}, nil); err == nil &&
		selfDiff.GateFailed {
		t.Fatalf("got changes %+v between a report and itself, expected none", selfDiff.Changes)
	}
	for _, format := range formats {
		for _, view := range views {
			var output bytes.Buffer
			err := Write(&output, format, view)
			hasUnescapedHTML := format == HTML && strings.Contains(output.String(), "<img")
			if err != nil || bytes.ContainsRune(output.Bytes(), 0x1b) || hasUnescapedHTML {
				t.Fatalf("format %s: got error %v, expected no error and only escaped input in:\n%s",
					format, err, &output)
			}
		}
	}
	return true
}

func TestStoredReportsRenderInEveryFormat(t *testing.T) {
	for _, text := range readStoredReports(t) {
		if !checkRenderings(t, text, Formats()) {
			t.Errorf("got a parse error, expected a valid report: %.80s", text)
		}
	}
}

// TestEditedReportsNeverCrash sets each field in turn to a null, empty, extreme or malicious value, as in an edited
// file.
func TestEditedReportsNeverCrash(t *testing.T) {
	edits := map[document.Kind]document.Node{
		document.Number: {Kind: document.Number, Text: "-9000000000000000000"},
		document.String: {Kind: document.String, Text: "\x1b<img>"},
		document.List:   {Kind: document.List},
		document.Object: {Kind: document.Object},
		document.Bool:   {Kind: document.Bool, Text: "true"},
	}
	for _, text := range readStoredReports(t) {
		root, _ := document.ParseJSON(text)
		t.Run(root.Field("kind").Text, func(t *testing.T) {
			t.Parallel()
			acceptedCount, rejectedCount := 0, 0
			var editSubtree func(node *document.Node)
			editSubtree = func(node *document.Node) {
				originalNode := *node
				for _, edit := range []document.Node{{}, edits[node.Kind]} {
					*node, node.Name = edit, originalNode.Name
					if checkRenderings(t, root.JSON(), []Format{Table, HTML}) {
						acceptedCount++
					} else {
						rejectedCount++
					}
				}
				// Edit only the first element of a list, because all elements have one type. The nested reports of a
				// grid are tested separately.
				*node = originalNode
				if node.Kind == document.List {
					originalNode.Children = originalNode.Children[:min(len(originalNode.Children), 1)]
				}
				if !slices.Contains([]string{"report", "config", "calibration"}, node.Name) {
					for _, item := range originalNode.Children {
						editSubtree(item)
					}
				}
			}
			editSubtree(root)
			// A rejected report is not rendered, so the test checks the renderers only if some edits are accepted.
			if acceptedCount == 0 || rejectedCount == 0 {
				t.Errorf("%d edits were accepted and %d rejected, expected some of each", acceptedCount, rejectedCount)
			}
		})
	}
}

func FuzzStored(f *testing.F) {
	for _, text := range readStoredReports(f) {
		tree, _ := document.ParseJSON(text)
		f.Add([]byte(tree.JSON()))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkRenderings(t, text, Formats()) })
}

func TestMarkdownEscapesSyntax(t *testing.T) {
	for text, expected := range map[string]string{
		"ttft_ms.p99>5": "ttft_ms.p99>5", "_a_ __b c__d": `\_a\_ \_\_b c__d`,
		"a|b\\|": `a\|b\\\|`, "<b>&lt;": "&lt;b>&amp;lt;",
		"![x](https://a.b)":       `!\[x\](https:&#8288;//a.b)`,
		"@all #1 `x` *y* ~z~ $w$": "@&#8288;all \\#&#8288;1 \\`x\\` \\*y\\* \\~z\\~ \\$w\\$",
	} {
		if actual := escapeMarkdown(text); actual != expected {
			t.Errorf("escapeMarkdown(%q): got %s, expected %s", text, actual, expected)
		}
	}
	if actual := formatCodeBlock("````\n"); !strings.HasPrefix(actual, "``````text\n") {
		t.Errorf("got %s, expected a fence longer than the backticks in the code", actual)
	}
}

func TestSummaryMetricsAreLabeledReportFields(t *testing.T) {
	cluster := &report.Simulation{Cluster: &report.Cluster{}, Requests: report.Requests{Truncated: 1}}
	for _, metric := range sweep.SelectSummaryMetrics([]sweep.Run{{Report: cluster}}) {
		if reportAccessors()[metric.Field] == nil {
			t.Errorf("%s is not a field of report.Simulation", metric.Field)
		}
		if metric.Label == "" || formattersByUnit[metric.Unit] == nil {
			t.Errorf("%s has no label, or its unit has no formatter", metric.Field)
		}
	}
}
