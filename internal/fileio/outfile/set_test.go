//go:build unix

package outfile

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func checkNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readContent(path string) string {
	data, _ := os.ReadFile(path) // a missing file reads as empty
	return string(data)
}

func writeOutput(set *Set, path, text string) error {
	w, err := set.Create(path)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

func TestCommitReplacesSymlinkTarget(t *testing.T) {
	filePath, linkPath := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	checkNoError(t, os.WriteFile(filePath, []byte("old"), 0o600))
	checkNoError(t, os.Symlink(filePath, linkPath))
	var set Set
	checkNoError(t, writeOutput(&set, linkPath, "new"))
	if readContent(filePath) != "old" {
		t.Error("the file changed before Commit")
	}
	checkNoError(t, set.Commit())
	info, err := os.Stat(filePath)
	checkNoError(t, err)
	if readContent(filePath) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("got %q with mode %v, expected the new content with mode 0600", readContent(filePath), info.Mode())
	}
}

func TestInputsAreProtectedUnderAnyPath(t *testing.T) {
	directory := t.TempDir()
	filePath, linkPath := filepath.Join(directory, "trace"), filepath.Join(t.TempDir(), "link")
	checkNoError(t, os.WriteFile(filePath, []byte("input"), 0o600))
	checkNoError(t, os.Symlink(filePath, linkPath))
	for _, inputPath := range []string{filePath, linkPath, directory} {
		for _, outputPath := range []string{filePath, linkPath} {
			var set Set
			set.ProtectInputs(inputPath)
			if writeOutput(&set, outputPath, "output") == nil {
				t.Errorf("output %s with input %s: got no error, expected a conflict error", outputPath, inputPath)
			}
		}
	}
}

func TestCommitIsAtomicUnderConcurrentDiscard(t *testing.T) {
	for range 50 {
		directory := t.TempDir()
		firstPath, secondPath := filepath.Join(directory, "a"), filepath.Join(directory, "b")
		var set Set
		var waitGroup sync.WaitGroup
		checkNoError(t, writeOutput(&set, firstPath, "one"))
		waitGroup.Go(set.Discard)
		isCommitted := writeOutput(&set, secondPath, "two") == nil && set.Commit() == nil
		waitGroup.Wait()
		entries, err := os.ReadDir(directory)
		checkNoError(t, err)
		if isCommitted && (len(entries) != 2 || readContent(firstPath)+readContent(secondPath) != "onetwo") ||
			!isCommitted && len(entries) != 0 {
			t.Fatalf("isCommitted is %v: got entries %v, expected both files after a commit and none otherwise",
				isCommitted, entries)
		}
	}
}
