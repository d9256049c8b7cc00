//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const nobodyID = 65534

// dropPrivileges enables permission checks for the remainder of a test that runs as root.
func dropPrivileges(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		checkNoError(t, syscall.Seteuid(nobodyID))
		t.Cleanup(func() { checkNoError(t, syscall.Seteuid(0)) })
	}
}

// createDirectory creates a directory with mode, in a parent directory that every user can access.
func createDirectory(t *testing.T, mode fs.FileMode) string {
	t.Helper()
	directory, err := os.MkdirTemp("/tmp", "outfile") //nolint:usetesting // the parent of t.TempDir is private
	checkNoError(t, err)
	t.Cleanup(func() {
		checkNoError(t, os.Chmod(directory, 0o700))
		checkNoError(t, os.RemoveAll(directory))
	})
	checkNoError(t, os.Chmod(directory, mode))
	directory, err = filepath.EvalSymlinks(directory)
	checkNoError(t, err)
	return directory
}

func createFile(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	checkNoError(t, os.WriteFile(path, []byte("old"), mode))
	checkNoError(t, os.Chmod(path, mode))
}

func statFile(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	checkNoError(t, err)
	return info
}

func TestFailedRenameRestoresEarlierFiles(t *testing.T) {
	for _, mode := range []fs.FileMode{0o700, 0o700 | fs.ModeSticky} {
		directory := createDirectory(t, mode)
		t.Chdir(directory)
		createFile(t, "replaced", 0o600)
		var set Set
		for _, name := range []string{"replaced", "new", "blocked", "last"} {
			checkNoError(t, writeOutput(&set, name, "new"))
		}
		checkNoError(t, os.Mkdir("blocked", 0o700)) // no file can be renamed to a directory
		err := set.Commit()
		set.Discard()
		if err == nil || !strings.Contains(err.Error(), "directory "+directory) {
			t.Errorf("mode %v: got %v, expected an error that names the directory", mode, err)
		}
		if entries, _ := os.ReadDir("."); len(entries) != 2 || readContent("replaced") != "old" {
			t.Errorf("mode %v: got entries %v and content %q, expected 2 entries and the old content", mode, entries,
				readContent("replaced"))
		}
	}
}

func TestCommitRemovesBackups(t *testing.T) {
	t.Chdir(t.TempDir())
	var set Set
	for _, name := range []string{"a", "b"} {
		createFile(t, name, 0o600)
		checkNoError(t, writeOutput(&set, name, "new"))
	}
	checkNoError(t, set.Commit())
	if entries, _ := os.ReadDir("."); len(entries) != 2 || readContent("a")+readContent("b") != "newnew" {
		t.Errorf("got entries %v, expected 2 files with the new content", entries)
	}
}

func TestCommitRollsBackOnOtherUsersFileInStickyDirectory(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can create the files of two users")
	}
	directory := createDirectory(t, 0o777|fs.ModeSticky)
	ownedPath, otherUserPath := filepath.Join(directory, "owned"), filepath.Join(directory, "foreign")
	createFile(t, otherUserPath, 0o666)
	dropPrivileges(t)
	createFile(t, ownedPath, 0o644)
	for _, paths := range [][]string{{ownedPath, otherUserPath}, {otherUserPath, ownedPath}} {
		var set Set
		checkNoError(t, writeOutput(&set, paths[0], "new"))
		checkNoError(t, writeOutput(&set, paths[1], "new"))
		err := set.Commit()
		set.Discard()
		entries, _ := os.ReadDir(directory)
		if err == nil || len(entries) != 2 || readContent(ownedPath)+readContent(otherUserPath) != "oldold" {
			t.Errorf("%v: got %v and entries %v, expected an error and 2 unchanged files", paths, err, entries)
		}
	}
}

func TestErrorNamesReadOnlyDirectory(t *testing.T) {
	directory := createDirectory(t, 0o755)
	path := filepath.Join(directory, "writable")
	createFile(t, path, 0o666)
	checkNoError(t, os.Chmod(directory, 0o555))
	dropPrivileges(t)
	err := writeOutput(new(Set), path, "new")
	if err == nil || !strings.Contains(err.Error(), "directory "+directory+":") {
		t.Errorf("got %v, expected an error that names the directory", err)
	}
}

func TestGroupPermissionsAreNotGrantedToAnotherGroup(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change a file's group arbitrarily")
	}
	const testGroupID = 12345
	directory := createDirectory(t, 0o777)
	originalPath, derivedPath := filepath.Join(directory, "original"), filepath.Join(directory, "derived")
	createFile(t, originalPath, 0o640)
	checkNoError(t, os.Chown(originalPath, -1, testGroupID))
	replaceOriginal := func() fs.FileInfo {
		var set Set
		checkNoError(t, writeOutput(&set, originalPath, "new"))
		checkNoError(t, set.Commit())
		return statFile(t, originalPath)
	}
	if info := replaceOriginal(); groupID(info) != testGroupID || info.Mode() != 0o640 {
		t.Errorf("got group %d and mode %v, expected the replaced file's group and mode", groupID(info), info.Mode())
	}

	var set Set
	set.ProtectInputs(originalPath)
	_, err := set.CreateWithOptions(derivedPath, Options{RestrictPermissions: true})
	checkNoError(t, err)
	checkNoError(t, set.Commit())
	if mode := statFile(t, derivedPath).Mode(); mode != 0o600 {
		t.Errorf("new file in a different group than its input: got mode %v, expected 0600", mode)
	}

	dropPrivileges(t)
	if info := replaceOriginal(); groupID(info) == testGroupID || info.Mode() != 0o600 {
		t.Errorf("replacement by a non-member: got group %d and mode %v, expected another group and 0600",
			groupID(info), info.Mode())
	}
}
