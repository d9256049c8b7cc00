package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// resolveDestination sets output.file if output is written in place, or output.targetPath if output is renamed. It
// returns the fs.FileInfo of the file that the output will replace, or nil.
func (s *Set) resolveDestination(output *outputFile) (replacedInfo fs.FileInfo, err error) {
	if output.path == StdoutPath {
		output.file = os.Stdout
		return nil, nil
	}
	output.file, err = openDescriptor(output.path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(output.path)
	switch exists := err == nil; {
	case output.file != nil:
		return nil, s.checkNotInput(output.file)
	case exists && isSameFile(os.Stdout, info):
		output.file = os.Stdout
		if info.Mode().IsRegular() {
			return nil, errors.New("standard output is also redirected to this file; use a separate file for each")
		}
		return nil, nil
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case exists && info.IsDir(), os.IsPathSeparator(output.path[len(output.path)-1]):
		return nil, errors.New("the path is a directory; specify a file")
	case exists && !info.Mode().IsRegular(): // a pipe or device cannot be replaced
		output.file, err = os.OpenFile(output.path, os.O_WRONLY, 0)
		return nil, err
	}
	output.targetPath, err = resolveSymlinks(output.path)
	if err != nil || info == nil {
		return nil, err
	}
	err = s.checkReplaceable(output.targetPath, info)
	if err == nil && output.options.CheckExisting != nil {
		err = output.options.CheckExisting(output.targetPath)
	}
	return info, err
}

// conflictsWith reports whether o and otherOutput would write to the same pipe or file concurrently. A character device
// such as /dev/null may receive both outputs.
func (o *outputFile) conflictsWith(otherOutput *outputFile) bool {
	switch {
	case otherOutput.isFinished:
		return false
	case o.targetPath != "":
		return isSameFile(otherOutput.file, o.replacedInfo)
	case otherOutput.targetPath != "":
		return isSameFile(o.file, otherOutput.replacedInfo)
	}
	info, err := o.file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice == 0 && isSameFile(otherOutput.file, info)
}

// isSameFile reports whether info, which may be nil, describes the open file.
func isSameFile(file *os.File, info fs.FileInfo) bool {
	fileInfo, err := file.Stat()
	return err == nil && os.SameFile(fileInfo, info)
}

// resolveSymlinks returns the absolute form of path with symbolic links resolved, so that an output replaces
// the linked file and not the link.
func resolveSymlinks(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if resolvedPath, err := filepath.EvalSymlinks(path); err == nil {
		return resolvedPath, nil
	}
	directory, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("the parent directory does not exist; create the directory first")
	}
	path = filepath.Join(directory, filepath.Base(path))
	// The path may be a link to a file that does not exist yet. The caller's Stat has already rejected a link cycle.
	if linkTarget, readlinkErr := os.Readlink(path); err == nil && readlinkErr == nil {
		if !filepath.IsAbs(linkTarget) {
			linkTarget = filepath.Join(directory, linkTarget)
		}
		return resolveSymlinks(linkTarget)
	}
	return path, err
}
