//go:build unix

package outfile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// descriptorPathPattern matches an entry of a file descriptor directory, and captures the optional process id
// and the descriptor number.
var descriptorPathPattern = regexp.MustCompile(`^/(?:dev|proc/(\d+)(?:/task/\d+)?)/fd/(\d{1,9})$`)

// openDescriptor opens the descriptor that path names, such as /dev/stderr or /dev/fd/3.
// It returns nil for any other path.
func openDescriptor(path string) (*os.File, error) {
	match := matchDescriptorPath(path)
	if match == nil {
		return nil, nil
	}
	if processID, _ := os.Readlink("/proc/self"); match[1] != "" && match[1] != processID {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // another process's descriptor cannot be duplicated
	}
	descriptor, _ := strconv.Atoi(match[2]) // the pattern allows at most 9 digits
	// A close-on-exec descriptor belongs to the Go runtime or to another output, and was not inherited.
	if flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("descriptor %d is not open; redirect it, as in %[1]d>>FILE", descriptor)
	}
	duplicateDescriptor, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(duplicateDescriptor), path), nil
}

// matchDescriptorPath returns the submatches of descriptorPathPattern for path, or nil. It resolves symbolic
// links one at a time, because the last link leads from the descriptor entry to the underlying file.
func matchDescriptorPath(path string) []string {
	const maxLinkCount = 40
	path, err := filepath.Abs(path)
	for range maxLinkCount {
		directory, directoryErr := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil || directoryErr != nil {
			return nil
		}
		path = filepath.Join(directory, filepath.Base(path))
		if match := descriptorPathPattern.FindStringSubmatch(path); match != nil {
			return match
		}
		path, err = os.Readlink(path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
	}
	return nil
}
