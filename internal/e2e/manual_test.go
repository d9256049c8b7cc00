package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// The prefixes of a code block's directive. CONTRIBUTING.md describes their effects.
const skipDirective, saveDirective = "not run: ", "saved as "

// shellPrelude defines a shell function that maps `go run .` to the kvlens binary on the PATH.
const shellPrelude = `go() {
	[ "$1 $2" = "run ." ] || { echo "this test supports only go run ."; return 1; }
	shift 2
	kvlens "$@"
}
`

// TestManual runs the commands of every page in order, and compares their output with the output on the page.
func TestManual(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the manual's commands require a POSIX shell")
	}
	blockCounts := map[string]int{}
	for _, page := range readManualPages(t) {
		for _, block := range page.codeBlocks {
			if !strings.HasPrefix(block.directive, skipDirective) {
				blockCounts[block.language]++
			}
		}
		t.Run(filepath.Base(page.path), func(t *testing.T) {
			t.Parallel()
			runManualPage(t, page)
		})
	}
	if blockCounts["sh"] == 0 || blockCounts["text"] == 0 {
		t.Fatalf("got %d command blocks and %d output blocks, expected both", blockCounts["sh"], blockCounts["text"])
	}
}

func runManualPage(t *testing.T, page manualPage) {
	directory, lastOutput := t.TempDir(), ""
	requireNoError(t, os.CopyFS(filepath.Join(directory, "testdata"), os.DirFS("testdata")))
	for _, block := range page.codeBlocks {
		switch fileName, isFile := strings.CutPrefix(block.directive, saveDirective); {
		case strings.HasPrefix(block.directive, skipDirective), block.language == "go", block.language == "txtar":
		case isFile:
			writeFile(t, filepath.Join(directory, fileName), block.text)
		case block.language == "sh":
			command := newCommand("sh", "-e", "-c", shellPrelude+block.text)
			command.Dir = directory
			output, err := command.CombinedOutput()
			lastOutput = string(output)
			if err != nil {
				t.Fatalf("%s:%d: %v; the output ends with:\n%s",
					page.path, block.lineNumber, err, lastOutput[max(len(lastOutput)-2000, 0):])
			}
		case block.language != "text" && block.language != "json":
			t.Errorf("%s:%d: this code block is not tested; add the directive %q or %q",
				page.path, block.lineNumber, saveDirective+"FILE", skipDirective+"REASON")
		case !matchesOutput(block.text, lastOutput):
			t.Errorf("%s:%d shows:\n%s\nbut the preceding commands print:\n%s",
				page.path, block.lineNumber, block.text, lastOutput)
		}
	}
}

// matchesOutput reports whether blockText matches the complete output. A line of three dots matches any lines.
func matchesOutput(blockText, output string) bool {
	pattern := ""
	for line := range strings.Lines(blockText) {
		if line == "...\n" {
			pattern += `(.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile("^" + pattern + "$").MatchString(output)
}

func TestOutputBlockMustMatchCompleteOutput(t *testing.T) {
	for blockText, expected := range map[string]bool{
		"a 1\nb\nc\n": true, "...\nb\n...\n": true, "a 1\n...\n": true,
		"a 1\nb\n": false, "a 2\n...\n": false, "...\nc\n...\nb\n...\n": false,
	} {
		if actual := matchesOutput(blockText, "a 1\nb\nc\n"); actual != expected {
			t.Errorf("%q: got %v, expected %v", blockText, actual, expected)
		}
	}
}

// TestManualCodeCompiles builds the packages with an overlay that adds the example files of CONTRIBUTING.md.
func TestManualCodeCompiles(t *testing.T) {
	directory, overlay := t.TempDir(), struct{ Replace map[string]string }{map[string]string{}}
	overlayPath := filepath.Join(directory, "overlay.json")
	args := []string{"build", "-overlay", overlayPath}
	for _, block := range readManualPage(t, "CONTRIBUTING.md").codeBlocks {
		if path, isFile := strings.CutPrefix(block.directive, saveDirective); isFile {
			// The overlay also replaces the file if path already exists in the working tree.
			examplePath := filepath.Join(directory, filepath.Base(path))
			overlay.Replace[filepath.Join(testenv.FindModuleRoot(t), path)] = examplePath
			writeFile(t, examplePath, block.text)
			args = append(args, "./"+filepath.Dir(path))
		}
	}
	if len(overlay.Replace) == 0 {
		t.Fatal("CONTRIBUTING.md contains no example files")
	}
	writeFile(t, overlayPath, encodeJSON(t, overlay))
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
