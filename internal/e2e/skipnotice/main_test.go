// Package skipnotice prints, once for each go test ./..., which tests are skipped because public data is absent.
package skipnotice

import (
	"fmt"
	"os"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// TestMain does not call m.Run, so the go command does not cache the result and the notice is printed on every run.
func TestMain(*testing.M) {
	notice, err := testenv.DescribeSkippedTests()
	if err == nil && notice != "" {
		_, err = openVisibleOutput().WriteString(notice)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// openVisibleOutput returns the go command's standard error on Linux, and the terminal on other Unix systems, because
// the go command discards the output of a package that passes. On other systems the notice is visible with -v.
func openVisibleOutput() *os.File {
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			return file
		}
	}
	return os.Stderr
}
