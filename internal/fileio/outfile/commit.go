package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Commit finishes every output, and only then renames the temporary files to their target paths. If a rename fails,
// Commit restores the targets that were already replaced.
func (s *Set) Commit() error {
	if err := s.Finish(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isDiscarded {
		return errDiscarded
	}
	stagedOutputs := slices.DeleteFunc(slices.Clone(s.outputs), func(output *outputFile) bool {
		return output.targetPath == ""
	})
	for _, output := range stagedOutputs {
		if err := s.checkPinnedFiles(output); err != nil {
			return err
		}
	}
	for i, output := range stagedOutputs {
		isLast := i == len(stagedOutputs)-1 // the last rename is never rolled back and needs no backup
		if err := output.replaceTarget(!isLast); err != nil {
			err = output.wrapError(fmt.Errorf("cannot replace a file in the directory %s: %w; choose another path",
				filepath.Dir(output.targetPath), errors.Unwrap(err)))
			for _, attemptedOutput := range stagedOutputs[:i+1] {
				err = errors.Join(err, attemptedOutput.restoreTarget())
			}
			return err
		}
	}
	for _, output := range stagedOutputs {
		output.removeBackup()
	}
	s.outputs = nil
	return nil
}

// newTemporaryPath returns an unused hidden path in the directory of targetPath.
func newTemporaryPath(targetPath string) string {
	return filepath.Join(filepath.Dir(targetPath), fmt.Sprintf(".kvlens-%016x.tmp", rand.Uint64()))
}

func (o *outputFile) replaceTarget(needsBackup bool) error {
	if info, err := os.Lstat(o.targetPath); needsBackup && err == nil && info.Mode().IsRegular() {
		backupPath := newTemporaryPath(o.targetPath)
		if err := createBackup(o.targetPath, backupPath); err != nil {
			return err
		}
		o.backupPath = backupPath
	}
	err := os.Rename(o.file.Name(), o.targetPath)
	o.isRenamed = err == nil
	return err
}

// createBackup preserves the file at targetPath as backupPath. It prefers a hard link, so that targetPath exists at all
// times. In a sticky directory createBackup renames the file instead, because a link to another user's file could not
// be removed.
func createBackup(targetPath, backupPath string) error {
	directoryInfo, err := os.Stat(filepath.Dir(targetPath))
	if err == nil && directoryInfo.Mode()&fs.ModeSticky == 0 && os.Link(targetPath, backupPath) == nil {
		return nil
	}
	return os.Rename(targetPath, backupPath)
}

// restoreTarget undoes replaceTarget, whether or not replaceTarget succeeded.
func (o *outputFile) restoreTarget() error {
	switch {
	case o.backupPath != "":
		if err := os.Rename(o.backupPath, o.targetPath); err != nil {
			return fmt.Errorf("the previous content of %s is in %s: %w", o.path, o.backupPath, errors.Unwrap(err))
		}
		o.removeBackup() // a rename between two hard links to the same file keeps both links
	case o.isRenamed:
		return os.Remove(o.targetPath)
	}
	return nil
}

func (o *outputFile) removeBackup() {
	if o.backupPath != "" {
		_ = os.Remove(o.backupPath) // the target is correct even if the removal fails
	}
}
