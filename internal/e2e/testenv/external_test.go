package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDescribeSkippedTestsListsOnlyAbsentData(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("KVLENS_SHARED", directory)
	for i, set := range dataSets {
		notice, err := DescribeSkippedTests()
		if err != nil || !strings.Contains(notice, set.description) ||
			strings.Count(notice, "\n") != 1+len(dataSets)-i {
			t.Errorf("without %s: got %q, error %v", set.directory, notice, err)
		}
		if err := os.MkdirAll(filepath.Join(directory, set.directory), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if notice, err := DescribeSkippedTests(); notice != "" || err != nil {
		t.Errorf("with all data: got %q, error %v; expected no notice", notice, err)
	}
}
