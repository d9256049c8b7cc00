package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ProtectInputs registers paths as inputs, which no output may modify. A path is a file, a directory, or "-" for
// standard input.
func (s *Set) ProtectInputs(paths ...string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == "-" {
			info, err = os.Stdin.Stat()
		}
		if err != nil {
			continue // reading the input reports the error
		}
		s.addInput(info)
		if info.IsDir() {
			s.protectDirectoryEntries(path)
		}
	}
}

// protectDirectoryEntries registers the files of directory, which may be links to files elsewhere. It skips
// empty files, because the shell creates one for "> DIRECTORY/FILE".
func (s *Set) protectDirectoryEntries(directory string) {
	entries, _ := os.ReadDir(directory) // a directory that cannot be listed is not read either
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(directory, entry.Name()))
		if err == nil && info.Mode().IsRegular() && info.Size() > 0 && !isHidden(entry.Name()) {
			s.addInput(info)
		}
	}
}

// isHidden reports whether a file is skipped when its directory is read.
func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func (s *Set) addInput(info fs.FileInfo) {
	s.inputs = append(s.inputs, info)
	if info.Mode().IsRegular() && isSameFile(os.Stderr, info) {
		s.isStderrInput.Store(true)
	}
}

// IsStderrInput reports whether standard error is redirected to an input, in which case nothing may be
// written to standard error. It is safe for concurrent use.
func (s *Set) IsStderrInput() bool { return s.isStderrInput.Load() }

func (s *Set) isInput(info fs.FileInfo) bool {
	return slices.ContainsFunc(s.inputs, func(input fs.FileInfo) bool { return os.SameFile(input, info) })
}

// inputFiles returns the inputs that are regular files.
func (s *Set) inputFiles() []fs.FileInfo {
	return slices.DeleteFunc(slices.Clone(s.inputs), func(input fs.FileInfo) bool { return !input.Mode().IsRegular() })
}

var errIsInput = errors.New("the file is also an input; choose another path")

// checkNotInput returns errIsInput if file, which is written in place, is a regular file and an input.
func (s *Set) checkNotInput(file *os.File) error {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && s.isInput(info) {
		return errIsInput
	}
	return nil
}

// checkReplaceable returns an error if an output must not replace the existing file that info describes. path
// is the file's path with symbolic links resolved.
func (s *Set) checkReplaceable(path string, info fs.FileInfo) error {
	switch directoryInfo, _ := os.Stat(filepath.Dir(path)); {
	case s.isInput(info) || s.isInput(directoryInfo) && !isHidden(path):
		return errIsInput
	case isSameFile(os.Stderr, info):
		return errors.New("standard error is also redirected to this file; choose another path")
	case info.Mode().Perm()&0o222 == 0: // a rename ignores the file's write permissions
		return errors.New("the file is read-only; choose another path, or remove the file first")
	}
	return nil
}

// CheckStandardStreams returns an error if standard output or standard error is redirected to an input.
func (s *Set) CheckStandardStreams() error {
	if s.IsStderrInput() {
		return errors.New("standard error is redirected to a file that is also an input; redirect it to another file")
	}
	if s.checkNotInput(os.Stdout) != nil {
		return errors.New("standard output is redirected to a file that is also an input; redirect it to another file")
	}
	return nil
}
