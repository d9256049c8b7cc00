package testenv

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A dataSet is a directory of public data that is not part of the repository.
type dataSet struct {
	directory string
	// description lists the tests that are skipped without the directory.
	description string
}

var dataSets = []dataSet{
	{"traces", "reading, converting and replaying public traces"},
	{"conformance/scheduler", "vLLM's scheduler on excerpts of Mooncake's traces"},
	{"conformance/text", "vLLM's token ids for chat requests"},
	{"tokenizers", "published tokenizers and chat templates"},
	{"measurements", "step times against measured servers"},
}

// RequirePublicData returns the absolute path of a file or directory of the public data. path is relative to the
// directory KVLENS_SHARED, which is relative to the module's root. If path does not exist, the test is skipped, or
// fails if KVLENS_REQUIRE_SHARED is set. Call this function before t.Run, because a test whose subtests are all skipped
// is reported as passed.
func RequirePublicData(tb testing.TB, path string) string {
	tb.Helper()
	if !slices.ContainsFunc(dataSets, func(set dataSet) bool { return strings.HasPrefix(path, set.directory) }) {
		tb.Fatalf("add the directory of %s to dataSets, so that the notice of skipped tests lists the directory", path)
	}
	path = filepath.Join(resolveDataDirectory(FindModuleRoot(tb)), path)
	if _, err := os.Stat(path); err != nil {
		stopTest := tb.Skipf
		if os.Getenv("KVLENS_REQUIRE_SHARED") != "" {
			stopTest = tb.Fatalf
		}
		stopTest("%v; set KVLENS_SHARED to the directory of public data", err)
	}
	return path
}

func resolveDataDirectory(root string) string {
	directory := cmp.Or(os.Getenv("KVLENS_SHARED"), "../shared")
	if filepath.IsAbs(directory) {
		return directory
	}
	return filepath.Join(root, directory)
}

// DescribeSkippedTests lists the tests that are skipped because their public data is absent. It returns "" if all the
// data is present.
func DescribeSkippedTests() (string, error) {
	root, err := findGoModDirectory()
	if err != nil {
		return "", err
	}
	var rows strings.Builder
	for _, set := range dataSets {
		if _, err := os.Stat(filepath.Join(resolveDataDirectory(root), set.directory)); err != nil {
			fmt.Fprintf(&rows, "  %-23s %s\n", set.directory+"/", set.description)
		}
	}
	if rows.Len() == 0 {
		return "", nil
	}
	return "SKIPPED: the tests that need public data. Set KVLENS_SHARED to a directory that contains:\n" +
		rows.String(), nil
}
